"""What a torch_export tells the rules that depend on it, beside CcInfo."""

visibility("//rules/...")

IngotProgramInfo = provider(
    doc = "Every export provides this, for your own rules that use its compiled program.",
    fields = {
        "captured_weights": "The File of the tensors that capture stored.",
        "cpu_variants": "List of strings: the CPU variants that were asked for; empty for all.",
        "cuda_archs": "List of strings: the GPU architectures that it has code for.",
        "graph": "The captured graph, a File.",
        "header": "The generated header, a File.",
        "program": "The `.ingot` File.",
        "source_map": "The File that gives the graph's source lines.",
        "unquantized": "With `quantize`, the `.ingot` File of the same model without it; else None.",
        "weights": "List of the Files in the `weights` attribute.",
        "weights_flags": "List of strings: `weights_key` and `unused_weights`, as flags of `ingot build`.",
    },
)

IngotModelInfo = provider(
    doc = "Every export provides this too. It has what a rule needs to construct the model in eager PyTorch.",
    fields = {
        "data": "List of the Files that the model may read.",
        "flags": "List of strings: those arguments of capture that do not name a file.",
        "import_roots": "List of folders to import from, written as short paths.",
        "libraries": "List of the Files in `data` that register custom operators.",
        "srcs": "List of the Files that the model may import.",
    },
)
