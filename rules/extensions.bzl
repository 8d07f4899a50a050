"""The module extension that declares Ingot's pinned environments."""

load("//rules/private:environments.bzl", "declare_environments")

environments = module_extension(
    doc = "Declares the pinned environments. Each is installed when a build first needs it.",
    implementation = lambda _: declare_environments(),
)
