"""Verification raises no false alarm on the test models that no other test verifies."""

import pytest

from tests.corpus.models import without_a_verdict


@pytest.mark.parametrize("model", list(without_a_verdict()), ids=lambda model: model.name)
def test_it_builds_verified(model, tmp_path):
    verdict = model.build(tmp_path).verdict
    assert verdict["calls"] or "draws random numbers" in verdict["skipped"][0], verdict
