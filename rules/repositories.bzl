"""Set-up for users of a WORKSPACE file."""

load("//rules/private:environments.bzl", "declare_environments")
load("//rules/private:hub_model.bzl", _hub_model = "hub_model")
load("//rules/private:python_environment.bzl", "python_environment")
load("//rules/private:sources.bzl", "declare_sources")

hub_model = _hub_model

# buildifier: disable=unnamed-macro
def ingot_repositories(interpreter = "", requirements = None):
    """Declares the pinned environments and registers Ingot's toolchains.

    Args:
      interpreter: As in the module extension's `python` tag.
      requirements: Likewise.
    """
    declare_environments()
    declare_sources()
    python_environment(name = "ingot_python", interpreter = interpreter, requirements = requirements)
    native.register_toolchains(str(Label("//rules:toolchain")), str(Label("//third_party/clang:default_toolchain")))
