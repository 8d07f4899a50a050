"""Set-up for users of a WORKSPACE file."""

load("//rules/private:environments.bzl", "declare_environments")

# buildifier: disable=unnamed-macro
def ingot_repositories():
    """Declares the pinned environments and registers the exporter's toolchain."""
    declare_environments()
    native.register_toolchains(str(Label("//rules:toolchain")))
