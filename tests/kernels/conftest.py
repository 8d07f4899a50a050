import pytest

import ingot
from tests.operators import runners


@pytest.fixture(scope="module")
def built(request, tmp_path_factory):
    """The program of the test module's `captured()`, with every CPU variant."""
    return runners.build(request.module.captured(), tmp_path_factory.mktemp("program"))


@pytest.fixture(params=runners.CPU_VARIANTS if runners.DEVICE == "cpu" else ["baseline"])
def load(request, built, monkeypatch):
    """`load(threads)` gives that program on one CPU variant."""
    order = runners.CPU_VARIANTS
    if order.index(request.param) < order.index(runners.best_cpu()):
        pytest.skip(f"this CPU lacks {request.param}")
    monkeypatch.setenv("INGOT_CPU", request.param)
    return lambda threads=2: ingot.load(built, runners.DEVICE, threads)
