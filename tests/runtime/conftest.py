import pytest
import torch

import ingot
from tests.runtime import models


@pytest.fixture(autouse=True)
def seeded_and_without_gradients():
    torch.manual_seed(1)
    with torch.no_grad():
        yield


@pytest.fixture
def calls():
    return ingot.load("tests/runtime/calls.ingot", threads=2)


@pytest.fixture
def eager_calls():
    return models.calls()


@pytest.fixture
def stateful():
    return ingot.load("tests/runtime/stateful.ingot")


@pytest.fixture
def eager_stateful():
    return models.stateful()


@pytest.fixture
def recurrent():
    return ingot.load("tests/runtime/recurrent.ingot")


@pytest.fixture
def eager_recurrent():
    return models.recurrent()
