"""Fixtures for tests under the emulator."""

import collections

import pytest

from . import fake_tensors


@pytest.fixture
def current(monkeypatch):
    return fake_tensors.install(monkeypatch)


@pytest.fixture
def calls_of(tmp_path, monkeypatch):
    """Counts the driver's calls during `work`, and returns them after its result."""

    def counted(work):
        log = tmp_path / "calls"
        log.write_text("")
        with monkeypatch.context() as patch:
            patch.setenv("INGOT_EMULATOR_LOG", str(log))
            result = work()
        return result, collections.Counter(log.read_text().splitlines())

    return counted
