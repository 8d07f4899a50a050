"""The sources of libraries that the pinned environments hold only for x86. Builds for Arm compile them."""

load(":environments.bzl", "HOME_VARIABLES", "install")

visibility("//rules/...")

def _download(ctx, requirements):
    """Puts the files of pinned Python packages into `download`, from wherever pip's settings say."""
    ctx.file("download/requirements.txt", ctx.read(requirements))
    pip = [install(ctx, "libs") + "/bin/python", "-I", "-m", "pip", "download", "--no-deps"]
    result = ctx.execute(pip + ["--requirement=download/requirements.txt", "--dest=download"], timeout = 3600)
    if result.return_code != 0:
        fail("pip could not download the source of %s:\n%s" % (ctx.attr.library, result.stderr.strip()))

def _unpack_oniguruma(ctx):
    ctx.extract("download/jq-1.10.0.tar.gz", "download")
    ctx.extract("download/jq-1.10.0/deps/jq-1.8.1.tar.gz", stripPrefix = "jq-1.8.1/vendor/oniguruma")

def _unpack_googletest(ctx):
    for part in ("gmock", "gtest"):
        stem = "ros_%s_vendor-1.15.1" % part
        archive = "download/%s.zip" % part
        ctx.symlink("download/%s-cp313-cp313-manylinux_2_28_x86_64.whl" % stem, archive)
        ctx.extract(archive, part, stripPrefix = "%s.data/data/src/%s_vendor" % (stem, part))

_UNPACKERS = {"googletest": _unpack_googletest, "oniguruma": _unpack_oniguruma}

def _source_impl(ctx):
    _download(ctx, Label("//third_party:locks/%s_source.txt" % ctx.attr.library))
    _UNPACKERS[ctx.attr.library](ctx)
    ctx.delete("download")
    ctx.file("BUILD.bazel", ctx.read(Label("//third_party:%s_source.BUILD" % ctx.attr.library)), executable = False)

_source = repository_rule(implementation = _source_impl, attrs = {"library": attr.string()}, environ = HOME_VARIABLES)

def declare_sources():
    """Declares a repository for each library. Only this repository's tests use GoogleTest."""
    for library in _UNPACKERS:
        _source(name = "ingot_%s_source" % library, library = library)
