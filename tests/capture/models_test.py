"""Every model in `models/` gives eager's results, or is refused as its decorator says."""

import pytest

from tests.capture.harness import MODELS, check, names_in

CASES = [(path.name, name) for path in sorted(MODELS.glob("*.py")) for name in names_in(path.name)]


@pytest.mark.parametrize(("file", "name"), CASES)
def test_model(file, name, tmp_path):
    check(file, name, tmp_path)
