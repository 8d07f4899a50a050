"""The files of the examples' pretrained models."""

def _from_hub(ctx):
    """Returns the folder in which Hugging Face's client keeps the files.

    Unlike Bazel's downloader, it knows the user's mirror, certificates and model cache.
    """
    ctx.report_progress("Downloading " + ctx.attr._model)
    result = ctx.execute(
        [ctx.path(ctx.attr._python), ctx.path(ctx.attr._download), ctx.attr._model, ctx.attr._revision] + ctx.attr._sha256.keys(),
        environment = {"INGOT_NO_BUILD": "1"},
        timeout = 4 * 3600,
    )
    if result.return_code != 0:
        fail("Could not download %s: %s\nTo use your own copy, set %s to a folder with %s." % (
            ctx.attr._model,
            result.stderr.strip(),
            ctx.attr._folder_variable,
            ", ".join(ctx.attr._sha256),
        ))
    return result.stdout.strip()

def _hub_model_impl(ctx):
    folder = ctx.getenv(ctx.attr._folder_variable) or _from_hub(ctx)
    if not folder.startswith("/"):
        fail("%s must be an absolute path, not '%s'." % (ctx.attr._folder_variable, folder))
    for name, sha256 in ctx.attr._sha256.items():
        if not ctx.path(folder + "/" + name).exists:
            fail("%s has no %s; check %s." % (folder, name, ctx.attr._folder_variable))

        # Copies the file and checks it.
        url = "file://" + folder.replace("%", "%25").replace(" ", "%20") + "/" + name
        ctx.download(url, name, sha256 = sha256, canonical_id = url)
    ctx.file("BUILD.bazel", "exports_files(%r)\n" % ctx.attr._sha256.keys())

def _hub_model(model, revision, folder_variable, sha256):
    return repository_rule(
        implementation = _hub_model_impl,
        attrs = {
            "_download": attr.label(default = Label(":download.py")),
            "_folder_variable": attr.string(default = folder_variable),
            "_model": attr.string(default = model),
            "_python": attr.label(default = Label("//tools:python")),
            "_revision": attr.string(default = revision),
            "_sha256": attr.string_dict(default = sha256),
        },
    )

minilm = _hub_model(
    model = "sentence-transformers/all-MiniLM-L6-v2",
    revision = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    folder_variable = "INGOT_MINILM_DIR",
    sha256 = {
        "config.json": "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41",
        "model.safetensors": "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
        "vocab.txt": "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3",
    },
)

distilgpt2 = _hub_model(
    model = "distilbert/distilgpt2",
    revision = "2290a62682d06624634c1f46a6ad5be0f47f38aa",
    folder_variable = "INGOT_DISTILGPT2_DIR",
    sha256 = {
        "config.json": "4ec5947c1d59fee6212cdf3b0ec1a53eac02092554c5ff0a733488cbd2c64f3a",
        "merges.txt": "1ce1664773c50f3e0cc8842619a93edc4624525b728b188a9e0be33b7726adc5",
        "model.safetensors": "e1ff18884359fe8beb795a5f414feb85a6ce3d929ad019c0d958c039d2b94a1b",
        "vocab.json": "196139668be63f3b5d6574427317ae82f612a97c5d1cdaf36ed2256dbf636783",
    },
)
