"""The embed program, copied away from its build, against eager PyTorch."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
from transformers import BertModel, BertTokenizer

VOCABULARY = Path(os.environ["VOCABULARY"])
CAT, KITTEN = "a cat sat on the mat", "a kitten is on the rug"
SENTENCES = [CAT, KITTEN, "", "Crème brûlée, s'il vous plaît!", "Stocks fell sharply. " * 100]


@pytest.fixture(scope="module")
def program(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return Path(shutil.copy(os.environ["EMBED"], tmp_path_factory.mktemp("elsewhere")))


@pytest.fixture(scope="module")
def eager() -> torch.Tensor:
    """Embeds each sentence alone, so that no padding or mask is involved."""
    model = BertModel.from_pretrained(VOCABULARY.parent).eval()
    tokenizer = BertTokenizer(vocab=str(VOCABULARY))
    means = []
    for sentence in SENTENCES:
        inputs = tokenizer(sentence, truncation=True, max_length=256, return_tensors="pt")
        with torch.no_grad():
            means.append(model(**inputs).last_hidden_state[0].mean(dim=0))
    return torch.nn.functional.normalize(torch.stack(means), dim=1)


def run(program: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [program, *arguments], cwd=program.parent, env={}, capture_output=True, text=True
    )


@pytest.mark.parametrize("rows", [[0], [2], [0, 1], [0, 1, 2, 3, 4]], ids=str)
def test_embeddings_match_eager(program: Path, eager: torch.Tensor, rows: list[int]) -> None:
    result = run(program, "--vectors", *(SENTENCES[row] for row in rows))
    assert result.returncode == 0, result.stderr
    vectors = [[float(word) for word in line.split()] for line in result.stdout.splitlines()]
    torch.testing.assert_close(torch.tensor(vectors), eager[rows], atol=1e-4, rtol=0)


def test_prints_the_similarity(program: Path, eager: torch.Tensor) -> None:
    label, value = run(program, CAT, KITTEN).stdout.split()
    assert label == "similarity:"
    assert float(value) == pytest.approx(float(eager[0] @ eager[1]), abs=1e-4)


def test_refuses_text_that_is_not_utf8(program: Path) -> None:
    result = run(program, CAT, os.fsdecode("café".encode("latin-1")))
    assert result.returncode == 1
    assert result.stderr == "embed: row 1: the text is not valid UTF-8 at byte 3\n"


def test_explains_its_usage(program: Path) -> None:
    result = run(program, CAT)
    assert result.returncode == 2
    assert "usage" in result.stderr


def test_loads_only_the_c_library(program: Path) -> None:
    listing = subprocess.run(["ldd", program], capture_output=True, text=True, check=True).stdout
    libraries = set(re.findall(r"(\w+)\.so\S* =>", listing))
    assert "libc" in libraries
    assert libraries <= {"libc", "libdl", "libm", "libpthread", "librt"}
