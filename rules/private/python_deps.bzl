"""Reads Python libraries by their attributes.

Their provider has another identity in each release of Bazel and of
rules_python, and naming it would make every user depend on one of those.
"""

visibility("//rules/...")

PythonLibraryInfo = provider(
    doc = "A target with a py_library's attributes.",
    fields = {"import_roots": "depset of its and its dependencies' `imports`, as short paths"},
)

def repository_root(label):
    """Returns the short path of the repository that holds `label`."""
    return "../" + label.workspace_name if label.workspace_name else "."

def package_path(label, relative = "."):
    """Finds a folder.

    Args:
      label: A target.
      relative: The folder's path from the target's package.

    Returns:
      Its short path.
    """
    parts = []
    for part in (label.package + "/" + relative).split("/"):
        if part == ".." and parts:
            parts.pop()
        elif part not in ("", "."):
            parts.append(part)
    return "/".join([repository_root(label)] + parts).removeprefix("./")

def _python_libraries_impl(target, ctx):
    if not hasattr(ctx.rule.attr, "imports"):
        return []
    deps = [dep[PythonLibraryInfo] for dep in getattr(ctx.rule.attr, "deps", []) if PythonLibraryInfo in dep]
    return [PythonLibraryInfo(import_roots = depset(
        [package_path(target.label, folder) for folder in ctx.rule.attr.imports] + [repository_root(target.label)],
        transitive = [dep.import_roots for dep in deps],
        order = "preorder",
    ))]

python_libraries = aspect(implementation = _python_libraries_impl, attr_aspects = ["deps"])
