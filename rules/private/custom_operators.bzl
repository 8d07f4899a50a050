"""The C++ libraries in a torch_export's `deps`, which register operators with LibTorch."""

load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_common")
load(":python_deps.bzl", "PythonLibraryInfo")

visibility("//rules/...")

def is_operator_library(dep):
    return CcInfo in dep and PythonLibraryInfo not in dep

def _always_linked(library, cc):
    if library.alwayslink or not (library.static_library or library.pic_static_library):
        return library
    return cc_common.create_library_to_link(
        actions = cc["actions"],
        cc_toolchain = cc["cc_toolchain"],
        feature_configuration = cc["feature_configuration"],
        static_library = library.static_library,
        pic_static_library = library.pic_static_library,
        alwayslink = True,
    )

def _whole(dep, cc):
    """Nothing refers to a registration, so a linker would otherwise drop it."""
    inputs = [
        cc_common.create_linker_input(
            owner = given.owner,
            libraries = depset([_always_linked(library, cc) for library in given.libraries]),
            user_link_flags = given.user_link_flags,
            additional_inputs = depset(given.additional_inputs),
        ) if given.owner == dep.label else given
        for given in dep[CcInfo].linking_context.linker_inputs.to_list()
    ]
    return cc_common.create_linking_context(linker_inputs = depset(inputs, order = "topological"))

def custom_operators(ctx, cc):
    """Links the operators for capture, and for the users of the rule.

    Args:
      ctx: The rule's context.
      cc: The arguments that cc_common's actions share.

    Returns:
      A struct of `linking_contexts`, and `libraries`: no File, or one that Python can load.
    """
    contexts = [_whole(dep, cc) for dep in ctx.attr.deps if is_operator_library(dep)]
    if not contexts:
        return struct(linking_contexts = [], libraries = [])
    linked = cc_common.link(
        linking_contexts = contexts,
        output_type = "dynamic_library",
        **dict(cc, name = cc["name"] + "_operators")
    ).library_to_link
    return struct(
        linking_contexts = contexts,
        libraries = [linked.resolved_symlink_dynamic_library or linked.dynamic_library],
    )
