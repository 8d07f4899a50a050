"""Carries kernel source into the compiler as string literals."""

def quoted(name, srcs):
    """Writes each `x.inc` of `srcs` as a raw string literal in `x.quoted.inc`.

    Args:
      name: Of the filegroup that holds the results.
      srcs: Files of kernel source.
    """
    outs = [src.removesuffix(".inc") + ".quoted.inc" for src in srcs]
    for src, out in zip(srcs, outs):
        native.genrule(
            name = name + "_" + src.removesuffix(".inc"),
            srcs = [src],
            outs = [out],
            cmd = """{ printf 'R"kernel('; cat $<; echo ')kernel"'; } >$@""",
        )
    native.filegroup(name = name, srcs = outs)
