"""Builds a binary for Arm in the middle of a build for this machine."""

def _to_arm_impl(_settings, _attr):
    return {"//command_line_option:platforms": [str(Label("//rules/platforms:linux_aarch64"))]}

_to_arm = transition(implementation = _to_arm_impl, inputs = [], outputs = ["//command_line_option:platforms"])

def _for_arm_impl(ctx):
    binary = ctx.attr.binary[0][DefaultInfo]
    built = binary.files_to_run.executable
    link = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = link, target_file = built)

    # Under its own name it would clash with the same binary for x86.
    data = [file for file in binary.default_runfiles.files.to_list() if file != built]
    return [DefaultInfo(files = depset([link]), runfiles = ctx.runfiles([link] + data))]

for_arm = rule(implementation = _for_arm_impl, attrs = {"binary": attr.label(cfg = _to_arm, mandatory = True)})
