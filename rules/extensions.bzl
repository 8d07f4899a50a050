"""The module extensions that declare Ingot's pinned environments, and models of the Hub."""

load("//rules/private:environments.bzl", "declare_environments")
load("//rules/private:hub_model.bzl", "HUB_ATTRIBUTES", "hub_model")
load("//rules/private:python_environment.bzl", "python_environment")
load("//rules/private:sources.bzl", "declare_sources")

def _environments_impl(ctx):
    choices = [tag for module in ctx.modules if module.is_root for tag in module.tags.python]
    if len(choices) > 1:
        fail("MODULE.bazel may choose Ingot's Python only once.")
    declare_environments()
    declare_sources()
    python_environment(
        name = "ingot_python",
        interpreter = choices[0].interpreter if choices else "",
        requirements = choices[0].requirements if choices else None,
    )

    # Nothing here depends on the machine, so it stays out of MODULE.bazel.lock.
    return ctx.extension_metadata(reproducible = True)

_python = tag_class(
    doc = "Chooses the Python that captures models. Only the root module's choice counts.",
    attrs = {
        "interpreter": attr.string(doc = "A Python that has PyTorch: an absolute path, a path from the workspace, or a name on `PATH`. `--repo_env=INGOT_PYTHON=...` overrides it."),
        "requirements": attr.label(doc = "A pip requirements file, whose packages are added to the pinned Python."),
    },
)

environments = module_extension(
    doc = "Declares the pinned environments. Each is installed when a build first needs it.",
    implementation = _environments_impl,
    tag_classes = {"python": _python},
)

def _hub_impl(ctx):
    declared = {}
    for module in ctx.modules:
        for tag in module.tags.model:
            attributes = {name: getattr(tag, name) for name in HUB_ATTRIBUTES}
            first, theirs = declared.setdefault(tag.name, (module.name, attributes))
            if theirs != attributes:
                fail("Two different Hub models are named '%s', in the modules '%s' and '%s'. Rename one." % (tag.name, first, module.name))
    for name, (_, attributes) in declared.items():
        hub_model(name = name, **attributes)

    # The tags say it all, so it stays out of MODULE.bazel.lock.
    return ctx.extension_metadata(reproducible = True)

hub = module_extension(
    doc = "Declares models of the Hugging Face Hub. Each is downloaded when a build first needs it.",
    implementation = _hub_impl,
    tag_classes = {"model": tag_class(attrs = dict(HUB_ATTRIBUTES, name = attr.string(mandatory = True)))},
)
