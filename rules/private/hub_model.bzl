"""hub_model: a model of the Hugging Face Hub as a repository.

Its files lie as in the client's cache, under `models--org--name/snapshots/<commit>/`,
and each has an alias at the top. So a file says which model it is of, whatever
target it comes through.
"""

load(":environments.bzl", "HOME_VARIABLES", "install")

visibility("//rules/...")

_MAIN = Label("//compiler/capture:fetch_main.py")

HUB_ATTRIBUTES = {
    "files": attr.string_list(doc = "The files to take, as patterns such as `*.json`. By default, the settings, the tokenizer and [one format of the weights](hub.md#which-files)."),
    "folder": attr.string(doc = "A folder that has the files, in place of a download: an absolute path, or a path from the workspace."),
    "folder_variable": attr.string(doc = "An environment variable that, when it is set, takes the place of `folder`."),
    "repo_id": attr.string(doc = "The model's name on the Hub, as its code gives it to `from_pretrained`.", mandatory = True),
    "revision": attr.string(doc = "A commit, a tag or a branch.", default = "main"),
    "sha256": attr.string_dict(doc = "Each file's SHA-256, by its name. These files take the place of the default ones. The build prints the pins that are missing."),
}

def plain_name(repository):
    """Returns the name that a repository was declared with, given its canonical one."""
    return repository.replace("+", "~").split("~")[-1]

def _folder(ctx):
    folder = (ctx.attr.folder_variable and ctx.getenv(ctx.attr.folder_variable)) or ctx.attr.folder
    if not folder:
        return None
    path = ctx.path(folder) if folder.startswith("/") else ctx.workspace_root.get_child(folder)
    ctx.watch(path)
    return path

def _fetch(ctx, name, folder):
    """Runs Hugging Face's client, which inherits the user's environment.

    Bazel would record any variable that this rule read, so it must never read a token.
    """
    python = install(ctx, "libs") + "/bin/python"
    request = {key: getattr(ctx.attr, key) for key in ("files", "repo_id", "revision", "sha256")}
    request["folder"] = str(folder) if folder else ""
    ctx.file("request.json", json.encode(request), executable = False, legacy_utf8 = False)
    ctx.report_progress("Getting the files of " + ctx.attr.repo_id)
    result = ctx.execute(
        [python, "-I", "-B", "-X", "utf8", ctx.path(_MAIN), "--out=.", "--request=request.json"],
        environment = {"HF_HUB_DISABLE_PROGRESS_BARS": "1"},
        timeout = 24 * 3600,
    )
    ctx.delete("request.json")
    if result.return_code != 0:
        fail("@%s: %s" % (name, result.stderr.strip() or "the download ended with status %d" % result.return_code))
    return json.decode(result.stdout)

def _pins(ctx, name, fetched, folder):
    """Returns the message that gives the attributes to paste."""
    lines = ["@%s is not pinned. Put this in its declaration:" % name]

    # Another revision keeps its name, which the model's code may ask for.
    if ctx.attr.revision == "main" and not folder:
        lines.append("    revision = %r," % fetched["commit"])
    lines += ["    sha256 = {"] + ["        %r: %r," % pin for pin in fetched["sha256"].items()] + ["    },"]
    return "\n".join(lines)

def _hub_model_impl(ctx):
    name, folder = plain_name(ctx.name), _folder(ctx)
    fetched = _fetch(ctx, name, folder)
    paths = {file: fetched["snapshot"] + "/" + file for file in fetched["sha256"]}
    lines = ['package(default_visibility = ["//visibility:public"])']
    lines.append("filegroup(name = %r, srcs = %r)" % (name, [":" + path for path in paths.values() + fetched["refs"]]))
    lines += ["alias(name = %r, actual = %r)" % (file, ":" + path) for file, path in paths.items() if file != name]
    unpinned = [file for file in paths if not ctx.attr.sha256.get(file)]
    if unpinned:
        # Not printed here, where it would be seen once and scroll away.
        lines.append("print(%r)" % _pins(ctx, name, fetched, folder))
    if unpinned and folder:
        folder.readdir(watch = "auto")
        for file in unpinned:
            ctx.watch(folder.get_child(file))
    ctx.file("BUILD.bazel", "\n".join(lines) + "\n", executable = False)

hub_model = repository_rule(
    doc = "Makes a repository of [a model on the Hugging Face Hub](hub.md). `@name` is all of its files, and `@name//:config.json` is one. It is the `hub` extension's `model` tag, and for `WORKSPACE` it loads from `@rules_ingot//rules:repositories.bzl`.",
    implementation = _hub_model_impl,
    attrs = HUB_ATTRIBUTES,
    environ = HOME_VARIABLES,
)
