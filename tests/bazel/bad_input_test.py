"""Each mistake is one short message with the target, the place and the remedy."""

from dataclasses import dataclass, field

import numpy as np
import pytest
from safetensors.numpy import save_file
from workspace import Workspace

LINEAR = "import torch\ndef build():\n    return torch.nn.Linear(3, 2)\n"
DIFFERS = (
    "import torch\ndef build():\n"
    "    return lambda x: x if torch.compiler.is_compiling() or x.sum() > 99 else -x\n"
)


@dataclass
class Mistake:
    expected: list[str]
    source: str = LINEAR
    attributes: dict[str, object] = field(default_factory=dict)
    weights: dict[str, tuple[int, ...]] | None = None


MISTAKES = {
    "syntax_error": Mistake(["model.py:2", "SyntaxError"], "import torch\ndef build(:\n"),
    "exception": Mistake(
        ["model.py:2", "no checkpoint"], "def build():\n    raise ValueError('no checkpoint')\n"
    ),
    "wrong_model_name": Mistake(["biuld"], attributes={"model": "model:biuld"}),
    "malformed_entry": Mistake(["f33"], attributes={"entries": ["forward(x: f33[1, 3])"]}),
    "undeclared_import": Mistake(["model.py:1", "helper", "srcs"], "import helper\n" + LINEAR),
    "undeclared_file": Mistake(
        ["model.py:2", "notes.txt", "data"],
        "import pathlib\n(pathlib.Path(__file__).parent / 'notes.txt').read_text()\n" + LINEAR,
    ),
    "unsupported_operator": Mistake(
        ["model.py:3", "linalg"],
        "import torch\ndef build():\n    return lambda x: torch.linalg.svdvals(x)\n",
    ),
    "differs_from_eager": Mistake(["model.py:3", "differs from eager"], DIFFERS),
    "missing_weight": Mistake(["bias", "weights.safetensors"], weights={"weight": (2, 3)}),
    "misshapen_weight": Mistake(["weight", "[3, 3]"], weights={"weight": (3, 3), "bias": (2,)}),
    "unknown_cuda_arch": Mistake(["sm_1"], attributes={"cuda_archs": ["sm_1"]}),
    "unknown_cpu_variant": Mistake(["neon", "avx2"], attributes={"cpu_variants": ["neon"]}),
}


def declare(workspace: Workspace, package: str, mistake: Mistake) -> None:
    # These exist, but no attribute names them.
    workspace.write(f"{package}/helper.py", "")
    workspace.write(f"{package}/notes.txt", "")
    attributes = dict(mistake.attributes)
    if mistake.weights:
        attributes["weights"] = "weights.safetensors"
        tensors = {name: np.zeros(shape, np.float32) for name, shape in mistake.weights.items()}
        save_file(tensors, workspace.folder / package / "weights.safetensors")
    workspace.declare(package, mistake.source, **attributes)


@pytest.mark.parametrize("name", MISTAKES)
def test_one_short_message(consumer: Workspace, name: str) -> None:
    declare(consumer, name, MISTAKES[name])
    build = consumer.attempt("build", f"//{name}:model.ingot")
    assert build.status == 1
    lines = build.messages()
    message = "\n".join(lines)
    for words in [f"//{name}:model", *MISTAKES[name].expected]:
        assert words in message, build.stderr
    assert len(lines) <= 6, message
    assert "Traceback" not in build.stderr
    assert not consumer.output(f"{name}/model.ingot").exists()


def test_a_library_that_differs_from_eager_fails_each_time(consumer: Workspace) -> None:
    declare(consumer, "unfaithful", Mistake([], DIFFERS))
    for _ in range(2):
        build = consumer.attempt("build", "//unfaithful:model")
        assert build.status == 1 and "differs from eager" in build.stderr
