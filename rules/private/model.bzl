"""A model's files and settings, as capture and the parity test both need them."""

load(":custom_operators.bzl", "is_operator_library")
load(":providers.bzl", "IngotModelInfo")
load(":python_deps.bzl", "PythonLibraryInfo", "package_path", "repository_root")

visibility("//rules/...")

def display_label(label):
    """Returns `label` as its user would write it."""
    repository = "@" + label.workspace_name if label.workspace_name else ""
    return "%s//%s:%s" % (repository, label.package, label.name)

def _package_roots(label):
    """Both `import rnn` and `import path.to.rnn` work."""
    return [package_path(label), repository_root(label)]

def _dependency(dep):
    """Returns the files and import roots that one of `deps` brings."""
    if PythonLibraryInfo in dep:
        files = depset(transitive = [dep[DefaultInfo].files, dep[DefaultInfo].default_runfiles.files])
        return files.to_list(), dep[PythonLibraryInfo].import_roots.to_list()
    if is_operator_library(dep):
        return [], []
    return dep[DefaultInfo].files.to_list(), _package_roots(dep.label)

def _unique(items):
    return {item: None for item in items}.keys()

def _flags(ctx):
    flags = ["--label=" + display_label(ctx.label), "--model=" + ctx.attr.model]
    flags += ["--entry=" + entry for entry in ctx.attr.entries]
    flags += ["--dim=%s=%s" % dim for dim in ctx.attr.dims.items()]
    flags += ["--backward=" + entry for entry in ctx.attr.backward]
    if ctx.attr.examples:
        flags.append("--examples=" + ctx.attr.examples)
    if ctx.attr.fallback:
        flags.append("--fallback=" + ctx.attr.fallback)
    if ctx.attr.max_state_length:
        flags.append("--max-state-length=%d" % ctx.attr.max_state_length)
    return flags

def collect_model(ctx, libraries, flags):
    """Reads a torch_export's attributes.

    Args:
      ctx: The rule's context.
      libraries: The shared libraries that register its custom operators.
      flags: More arguments for capture.

    Returns:
      An IngotModelInfo.
    """
    srcs, data = list(ctx.files.srcs), list(ctx.files.data)
    roots = _package_roots(ctx.label)
    for src in ctx.files.srcs:
        roots += _package_roots(src.owner)
    for dep in ctx.attr.deps:
        dep_files, dep_roots = _dependency(dep)
        srcs += [file for file in dep_files if file.extension == "py"]
        data += [file for file in dep_files if file.extension != "py"]
        roots += dep_roots
    return IngotModelInfo(srcs = _unique(srcs), data = _unique(data + libraries), libraries = libraries, import_roots = _unique(roots), flags = _flags(ctx) + flags)

def model_arguments(model, locate):
    """Returns the model's command line; `locate` turns a short path into one the program can open."""
    return (
        model.flags +
        ["--src=" + locate(file.short_path) for file in model.srcs] +
        ["--data=" + locate(file.short_path) for file in model.data] +
        ["--library=" + locate(file.short_path) for file in model.libraries] +
        ["--import-root=" + locate(root) for root in model.import_roots]
    )
