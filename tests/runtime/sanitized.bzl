"""Builds a program, with all that it links, under sanitizers."""

_FLAGS = {
    # One configuration serves the fuzzers too, so the runtime is built once for both.
    "address": ["-fsanitize=address,undefined,fuzzer-no-link", "-fno-sanitize-recover=all"],
    "thread": ["-fsanitize=thread"],
}

def _sanitize_impl(_settings, attr):
    flags = _FLAGS[attr.sanitizer]
    return {
        "//command_line_option:copt": flags + ["-gline-tables-only"],
        "//command_line_option:linkopt": flags,
    }

_sanitize = transition(
    implementation = _sanitize_impl,
    inputs = [],
    outputs = ["//command_line_option:copt", "//command_line_option:linkopt"],
)

def _sanitized_impl(ctx):
    program = ctx.attr.program[0][DefaultInfo]
    link = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = link, target_file = program.files_to_run.executable, is_executable = True)
    runfiles = ctx.runfiles(ctx.files.data).merge(program.default_runfiles)
    return [DefaultInfo(executable = link, runfiles = runfiles)]

_ATTRS = {
    "data": attr.label_list(doc = "Files that need not be built again under the sanitizer.", allow_files = True),
    "program": attr.label(cfg = _sanitize, mandatory = True),
    "sanitizer": attr.string(mandatory = True, values = _FLAGS.keys()),
}

sanitized_binary = rule(implementation = _sanitized_impl, attrs = _ATTRS, executable = True)
sanitized_test = rule(implementation = _sanitized_impl, attrs = _ATTRS, test = True)
