"""The configuration in which Ingot's own tools are built."""

visibility("//rules/...")

_CLANG = Label("//third_party/clang:toolchain")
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

def _pinned_build_impl(settings, _attr):
    # Ingot's own workspace already builds everything with the pinned clang.
    # Changing nothing there lets its tests and rules share one build of the tools.
    toolchains = settings[_OPTION + "extra_toolchains"]
    if not _CLANG.workspace_name and "//%s:%s" % (_CLANG.package, _CLANG.name) in toolchains:
        return {}
    pinned = dict(
        _DEFAULTS,
        extra_toolchains = [str(_CLANG)],
        platforms = [settings[_OPTION + "host_platform"]],
    )
    return {_OPTION + name: value for name, value in pinned.items()}

pinned_build = transition(
    implementation = _pinned_build_impl,
    inputs = [_OPTION + "extra_toolchains", _OPTION + "host_platform"],
    outputs = [_OPTION + name for name in _DEFAULTS.keys() + ["extra_toolchains", "platforms"]],
)
