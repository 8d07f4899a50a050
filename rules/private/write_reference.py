"""Writes docs/rule-reference.md from the `doc` strings of the rules.

Stardoc would need Bazel's registry and a JVM build. Starlark parses as Python.
"""

import ast
from pathlib import Path
from typing import Any

ROOT = Path(__file__).absolute().parents[2]
PAGE = ROOT / "docs/rule-reference.md"

INTRODUCTION = """\
# Rule reference

Use this page to look up an attribute of a rule, or a field of a provider. [Bazel rules](rules.md)
has complete examples. Unless a section says otherwise, load each name from `//rules:defs.bzl`:

```starlark
load("@rules_ingot//rules:defs.bzl", "torch_export", "torch_parity_test")
```

An *export* is a `torch_export` target, its *program* is the compiled model, and an *entry* is one
of the program's methods. *Capture* is the step that traces the model into a graph.

`tools/python rules/private/write_reference.py` generates this page from the rules.
"""
# The heading, the file under rules/, and the name there.
SECTIONS = [
    ("torch_export", "private/torch_export.bzl", "_torch_export"),
    ("torch_parity_test", "private/torch_parity_test.bzl", "torch_parity_test"),
    ("torch_onnx", "private/inspection.bzl", "torch_onnx"),
    ("ingot_tokenizer", "private/ingot_tokenizer.bzl", "_ingot_tokenizer"),
    ("ingot_generator", "private/ingot_generator.bzl", "_program"),
    ("ingot_py_library", "python/defs.bzl", "_module"),
    ("IngotProgramInfo", "private/providers.bzl", "IngotProgramInfo"),
    ("IngotModelInfo", "private/providers.bzl", "IngotModelInfo"),
    ("The module extension's python tag", "extensions.bzl", "_python"),
    ("hub_model", "private/hub_model.bzl", "hub_model"),
]


def find_value(file: str, name: str) -> Any:
    for statement in ast.parse((ROOT / "rules" / file).read_text()).body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=found)], value=value) if found == name:
                return value
    raise LookupError(f"{file} does not define {name}")


def keywords(call: ast.Call) -> dict[str | None, Any]:
    return {keyword.arg: keyword.value for keyword in call.keywords}


def attribute_rows(attributes: ast.Dict) -> list[str]:
    """Leaves out the private attributes, and the outputs that the macro names."""
    rows = ["| Attribute | Type | Meaning |", "|---|---|---|"]
    for key, call in zip(attributes.keys, attributes.values, strict=True):
        assert key and isinstance(call, ast.Call)
        name, kind = ast.literal_eval(key), ast.unparse(call.func).removeprefix("attr.")
        if name.startswith("_") or kind == "output":
            continue
        settings = keywords(call)
        meaning = ast.literal_eval(settings["doc"])
        if "mandatory" in settings:
            meaning = f"Required. {meaning}"
        if "default" in settings:
            meaning += f" By default, `{ast.literal_eval(settings['default'])}`."
        rows.append(f"| `{name}` | {kind.replace('_', ' ')} | {meaning} |")
    return rows


def field_rows(fields: ast.Dict) -> list[str]:
    rows = [f"| `{name}` | {meaning} |" for name, meaning in ast.literal_eval(fields).items()]
    return ["| Field | Meaning |", "|---|---|", *rows]


def section(heading: str, file: str, name: str) -> str:
    parts = keywords(find_value(file, name))
    # Of `shared | own | {overrides}`, only the rule's own are listed.
    if isinstance(parts.get("attrs"), ast.BinOp):
        parts["attrs"] = parts["attrs"].left.right
    if isinstance(parts.get("attrs"), ast.Name):
        parts["attrs"] = find_value(file, parts["attrs"].id)
    rows = attribute_rows(parts["attrs"]) if "attrs" in parts else field_rows(parts["fields"])
    return "\n".join([f"## {heading}", "", ast.literal_eval(parts["doc"]), "", *rows, ""])


def reference() -> str:
    return "\n".join([INTRODUCTION, *(section(*place) for place in SECTIONS)])


if __name__ == "__main__":
    PAGE.write_text(reference())
