"""The files of sentence-transformers/all-MiniLM-L6-v2."""

_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
_SHA256 = {
    "config.json": "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41",
    "model.safetensors": "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
    "vocab.txt": "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3",
}
_FOLDER_VARIABLE = "INGOT_MINILM_DIR"

def _from_hub(ctx):
    """Returns the folder in which Hugging Face's client keeps the files.

    Unlike Bazel's downloader, it knows the user's mirror, certificates and model cache.
    """
    ctx.report_progress("Downloading %s (90 MB)" % _MODEL)
    result = ctx.execute(
        [ctx.path(ctx.attr._python), ctx.path(ctx.attr._download), _MODEL, _REVISION] + _SHA256.keys(),
        environment = {"INGOT_NO_BUILD": "1"},
        timeout = 4 * 3600,
    )
    if result.return_code != 0:
        fail("Could not download %s: %s\nTo use your own copy, set %s to a folder with %s." % (
            _MODEL,
            result.stderr.strip(),
            _FOLDER_VARIABLE,
            ", ".join(_SHA256),
        ))
    return result.stdout.strip()

def _minilm_impl(ctx):
    folder = ctx.getenv(_FOLDER_VARIABLE) or _from_hub(ctx)
    if not folder.startswith("/"):
        fail("%s must be an absolute path, not '%s'." % (_FOLDER_VARIABLE, folder))
    for name, sha256 in _SHA256.items():
        if not ctx.path(folder + "/" + name).exists:
            fail("%s has no %s; check %s." % (folder, name, _FOLDER_VARIABLE))

        # Copies the file and checks it.
        url = "file://" + folder.replace("%", "%25").replace(" ", "%20") + "/" + name
        ctx.download(url, name, sha256 = sha256, canonical_id = url)
    ctx.file("BUILD.bazel", "exports_files(%r)\n" % _SHA256.keys())

minilm = repository_rule(
    implementation = _minilm_impl,
    attrs = {
        "_download": attr.label(default = Label(":download.py")),
        "_python": attr.label(default = Label("//tools:python")),
    },
)
