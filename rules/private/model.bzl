"""A model's files and settings, as capture and the parity test both need them."""

load("@rules_cc//cc:defs.bzl", "CcInfo")

IngotModelInfo = provider(
    doc = "What it takes to construct an exported model in eager PyTorch.",
    fields = {
        "data": "list of Files that the model may read",
        "flags": "list of command-line arguments that name no file",
        "import_roots": "list of folders, written as short paths",
        "srcs": "list of Files that the model may import",
    },
)

def display_label(label):
    """Returns `label` as its user would write it."""
    repository = "@" + label.workspace_name if label.workspace_name else ""
    return "%s//%s:%s" % (repository, label.package, label.name)

def _repository_root(label):
    return "../" + label.workspace_name if label.workspace_name else "."

def _package_roots(label):
    """Both `import rnn` and `import path.to.rnn` work."""
    root = _repository_root(label)
    return [(root + "/" + label.package).removeprefix("./").removesuffix("/") or ".", root]

def _python_import_root(ctx, runfiles_path):
    if runfiles_path == ctx.workspace_name:
        return "."
    if runfiles_path.startswith(ctx.workspace_name + "/"):
        return runfiles_path.removeprefix(ctx.workspace_name + "/")
    return "../" + runfiles_path

def _dependency(ctx, dep):
    """Returns the files and import roots that one of `deps` brings."""

    # buildifier: disable=native-py-info
    python = dep[PyInfo] if PyInfo in dep else None
    if python:
        files = depset(transitive = [python.transitive_sources, dep[DefaultInfo].default_runfiles.files]).to_list()
        roots = [_python_import_root(ctx, path) for path in python.imports.to_list()]
        return files, roots + [_repository_root(file.owner) for file in files]
    if CcInfo in dep:
        fail("%s is a C++ library, but deps takes Python libraries and files." % display_label(dep.label))
    files = dep[DefaultInfo].files.to_list()
    return files, _package_roots(dep.label)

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
    return flags

def collect_model(ctx):
    """Reads a torch_export's attributes.

    Args:
      ctx: The rule's context.

    Returns:
      An IngotModelInfo.
    """
    srcs, data = list(ctx.files.srcs), list(ctx.files.data)
    roots = _package_roots(ctx.label)
    for src in ctx.files.srcs:
        roots += _package_roots(src.owner)
    for dep in ctx.attr.deps:
        dep_files, dep_roots = _dependency(ctx, dep)
        srcs += [file for file in dep_files if file.extension == "py"]
        data += [file for file in dep_files if file.extension != "py"]
        roots += dep_roots
    return IngotModelInfo(srcs = _unique(srcs), data = _unique(data), import_roots = _unique(roots), flags = _flags(ctx))

def model_arguments(model, locate):
    """Returns the model's command line; `locate` turns a short path into one the program can open."""
    return (
        model.flags +
        ["--src=" + locate(file.short_path) for file in model.srcs] +
        ["--data=" + locate(file.short_path) for file in model.data] +
        ["--import-root=" + locate(root) for root in model.import_roots]
    )
