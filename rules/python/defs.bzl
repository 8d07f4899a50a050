"""ingot_py_library: an exported program as a Python module."""

load("@rules_python//python:defs.bzl", "py_library")
load("//rules/private:model.bzl", "display_label")
load("//rules/private:providers.bzl", "IngotProgramInfo")

_COMMON_ATTRIBUTES = ("tags", "target_compatible_with", "testonly")

def _module_impl(ctx):
    # Beside the module, which then needs no runfiles library to find it.
    ctx.actions.symlink(output = ctx.outputs.program, target_file = ctx.attr.export[IngotProgramInfo].program)
    ctx.actions.expand_template(
        template = ctx.file._template,
        output = ctx.outputs.module,
        substitutions = {"{label}": display_label(ctx.attr.export.label)},
    )

_module = rule(
    implementation = _module_impl,
    doc = "Makes [a Python module](rules.md#calling-a-model-from-python), `<package>.<name>`, whose `load()` returns an exported program. Load this rule from `@rules_ingot//rules/python:defs.bzl`. It also takes the attributes of `py_library` other than `srcs`.",
    attrs = {
        "export": attr.label(doc = "A `torch_export` target, or the `:name.program` of an `ingot_generator`.", mandatory = True, providers = [IngotProgramInfo]),
        "module": attr.output(mandatory = True),
        "program": attr.output(mandatory = True),
        "_template": attr.label(default = ":module.py.tpl", allow_single_file = True),
    },
)

def ingot_py_library(name, export, data = [], deps = [], **kwargs):
    """Declares the module, and the py_library that holds it.

    Args:
      name: The library's name, and the module's.
      export: The rule's attribute.
      data: As for py_library.
      deps: Likewise.
      **kwargs: Other attributes of py_library.
    """
    _module(
        name = name + ".module",
        export = export,
        module = name + ".py",
        program = name + ".ingot",
        **{key: kwargs[key] for key in _COMMON_ATTRIBUTES if key in kwargs}
    )
    py_library(
        name = name,
        srcs = [name + ".py"],
        data = data + [name + ".ingot"],
        deps = deps + [Label(":ingot")],
        **kwargs
    )
