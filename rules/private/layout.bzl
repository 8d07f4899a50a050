"""Puts a model's files where its code looks for them."""

load(":hub_model.bzl", "plain_name")
load(":model.bzl", "model_arguments")

visibility("//rules/...")

ModelLayoutInfo = provider(
    doc = "The files that a model's Python reads, as actions and tests see them.",
    fields = {
        "action_arguments": "List of strings: the model's command line in an action.",
        "files": "List of Files.",
        "test_arguments": "List of strings: the same in a test's runfiles.",
    },
)

_HUB_CACHE = ".hub"

def _exec_path(short_path):
    return "external/" + short_path.removeprefix("../") if short_path.startswith("../") else short_path

def _hub_parts(file):
    """Returns the parts of a hub_model's file's path in the cache, or None for another file."""
    parts = file.owner.name.split("/")
    is_hub = len(parts) > 2 and parts[0].startswith("models--") and parts[1] in ("refs", "snapshots")
    return parts if is_hub and not file.owner.package else None

def _folders_of(path):
    parts = path.split("/")
    return ["/".join(parts[:end]) for end in range(1, len(parts))]

def _beside_sources(ctx, taken):
    """Returns the `data` of other repositories, by the paths that they would have in this package."""
    by_name = {}
    for file in depset(ctx.files.data).to_list():
        parts = _hub_parts(file)
        if file.owner.workspace_name == ctx.label.workspace_name or (parts and parts[1] == "refs"):
            continue
        name = file.short_path.removeprefix("../%s/" % file.owner.workspace_name).removeprefix(file.owner.package + "/")
        by_name.setdefault("/".join(parts[3:]) if parts else name, []).append(file)

    package = "".join([part + "/" for part in (ctx.label.workspace_root, ctx.label.package) if part])
    placed, files = {}, dict(taken)
    folders = {folder: None for path in taken for folder in _folders_of(path)} if by_name else {}
    for name, namesakes in by_name.items():
        for file in namesakes:
            is_ambiguous = len(namesakes) > 1 or package + name in taken
            path = package + (plain_name(file.owner.workspace_name) + "/" if is_ambiguous else "") + name
            if path not in files and path not in folders and not [f for f in _folders_of(path) if f in files]:
                placed[path] = file
                files[path] = file
                folders.update({folder: None for folder in _folders_of(path)})
    return placed

def _hub_cache(files):
    """Returns the cache's files by their paths, and the text of each `refs/main`."""
    cached, commits = {}, {}
    for file in files:
        parts = _hub_parts(file)
        if parts:
            cached["/".join([_HUB_CACHE] + parts)] = file
            if parts[1] == "snapshots":
                commits.setdefault(parts[0], {})[parts[2]] = None

    # Code that names no revision gets the declared one, unless there are two.
    return cached, {"%s/%s/refs/main" % (_HUB_CACHE, model): of.keys()[0] for model, of in commits.items() if len(of) == 1}

def lay_out(ctx, model):
    """Links the files into one tree, unless they are all where the model expects them.

    Args:
      ctx: The rule's context.
      model: An IngotModelInfo.

    Returns:
      A ModelLayoutInfo.
    """
    files = depset(model.srcs + model.data).to_list()
    own = {_exec_path(file.short_path): file for file in files}
    cached, refs = _hub_cache(model.data)
    beside = _beside_sources(ctx, own)
    added = beside | cached
    if not added and all([file.is_source for file in files]):
        return ModelLayoutInfo(
            action_arguments = model_arguments(model, _exec_path),
            files = files,
            test_arguments = model_arguments(model, lambda short_path: short_path),
        )

    tree, made = "_ingot/%s/files/" % ctx.label.name, {}
    for path, file in (own | added).items():
        made[path] = (ctx.actions.declare_directory if file.is_directory else ctx.actions.declare_file)(tree + path)
        if beside and file in ctx.files.srcs:
            # A copy, since `Path(__file__).resolve()` would follow a link out of the tree.
            ctx.actions.run_shell(
                mnemonic = "IngotCopy",
                command = 'cp -- "$1" "$2"',
                arguments = [file.path, made[path].path],
                inputs = [file],
                outputs = [made[path]],
            )
        else:
            ctx.actions.symlink(output = made[path], target_file = file)
    for path, commit in refs.items():
        made[path] = ctx.actions.declare_file(tree + path)
        ctx.actions.write(made[path], commit)

    def arguments(root):
        return (
            model_arguments(model, lambda short_path: (root + _exec_path(short_path)).removesuffix("/.")) +
            ["--data=" + root + path for path in added.keys() + refs.keys()] +
            ["--root=" + root] +
            (["--hub-cache=" + root + _HUB_CACHE] if cached else [])
        )

    path, link = made.items()[0]
    return ModelLayoutInfo(
        action_arguments = arguments(link.path.removesuffix(path)),
        # The model may also open a file by its path from the working folder.
        files = made.values() + files,
        test_arguments = arguments(link.short_path.removesuffix(path)),
    )
