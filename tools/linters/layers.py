"""Checks that each folder of capture imports only those below it, as docs/architecture.md says."""

import sys

import grimp

PACKAGE = "compiler.capture"
# From the lowest. Each chain is an order in which imports may only go to the left.
_MODEL = ("base", "sizes", "ir", "heap", "generation", "model", "checkpoints")
CHAINS = (
    (*_MODEL, "lowering", "tracer", "control", "adapters", "search", "output", "cli"),
    (*_MODEL, "verify", "parity", "cli"),
    ("base", "worker"),
)


def _layer(module: str) -> str:
    return module.removeprefix(f"{PACKAGE}.").partition(".")[0]


def may_import(importer: str, imported: str) -> bool:
    # The launcher imports nothing of capture, so any layer may use it.
    return imported == "launch" or any(
        importer in chain and imported in chain[: chain.index(importer) + 1] for chain in CHAINS
    )


def complaints() -> str:
    graph = grimp.build_graph(PACKAGE, cache_dir=None)
    return "".join(
        f"{importer} imports {imported}, which is not in a layer below it\n"
        for importer in sorted(graph.modules)
        for imported in sorted(graph.find_modules_directly_imported_by(importer))
        if not may_import(_layer(importer), _layer(imported))
    )


if __name__ == "__main__":
    sys.exit(complaints() or 0)
