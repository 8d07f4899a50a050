"""The published models at full size, with their weights from huggingface.co."""

import pytest

from tests.operators import runners

from . import published
from .case import CASES
from .checking import check

NAMES = [name for name, case in CASES.items() if case.build.__module__ == published.__name__]


@pytest.mark.parametrize("name", NAMES)
def test_pretrained(name, tmp_path):
    def compiled(built):
        return runners.compiled(built, tmp_path / "program")

    # Three images in ViT are more work than a build verifies in one call.
    check(name, tmp_path, compiled, True, may_pass_budget=name == "vit")
