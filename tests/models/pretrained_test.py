"""The published models at full size, with their weights from huggingface.co."""

import pytest

from tests.operators import runners

from . import published
from .case import CASES

NAMES = [name for name, case in CASES.items() if case.build.__module__ == published.__name__]


@pytest.mark.parametrize("name", NAMES)
def test_pretrained(name, tmp_path):
    case = CASES[name]
    case.check(case.model(True), lambda captured: runners.compiled(captured, tmp_path))
