"""The configuration in which Ingot's own tools are built."""

visibility(["//rules/...", "//runtime/python"])

_CLANG = Label("//third_party/clang:toolchain")
_PLATFORM = Label("//rules/private:tools_platform")
_OPTION = "//command_line_option:"

# Flags that users set for their own code and their own compiler. Bazel names an
# output folder after the flags that a transition changes. Lists therefore get a
# harmless value that is nobody's own: were they emptied, a user's first --copt
# would move the tools to another folder and build them again.
_DEFAULTS = {
    "collect_code_coverage": False,
    "compilation_mode": "fastbuild",
    "conlyopt": ["-DINGOT_TOOL"],
    "copt": ["-DINGOT_TOOL"],
    "cxxopt": ["-DINGOT_TOOL"],
    "features": ["ingot_tool"],
    "force_pic": False,
    "linkopt": ["-DINGOT_TOOL"],
    "per_file_copt": [],
}

def _pinned_build_impl(_settings, _attr):
    # Not the host's platform, or --platforms would move the tools too.
    pinned = dict(_DEFAULTS, extra_toolchains = [str(_CLANG)], platforms = [str(_PLATFORM)])
    return {_OPTION + name: value for name, value in pinned.items()}

def _host_build_impl(settings, _attr):
    return {_OPTION + "platforms": [settings[_OPTION + "host_platform"]]}

# Ingot's own workspace already builds everything with the pinned clang. Changing
# only the platform there lets its tests and rules share one build of the tools.
pinned_build = transition(
    implementation = _pinned_build_impl,
    inputs = [],
    outputs = [_OPTION + name for name in _DEFAULTS.keys() + ["extra_toolchains", "platforms"]],
) if _CLANG.workspace_name else transition(
    implementation = _host_build_impl,
    inputs = [_OPTION + "host_platform"],
    outputs = [_OPTION + "platforms"],
)

def _pinned_file_impl(ctx):
    file = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = file, target_file = ctx.file.src)
    return [DefaultInfo(files = depset([file]), runfiles = ctx.runfiles([file]))]

pinned_file = rule(
    implementation = _pinned_file_impl,
    doc = "One of Ingot's tools, as a file of this target's name in the user's configuration.",
    attrs = {"src": attr.label(mandatory = True, allow_single_file = True, cfg = pinned_build)},
)
