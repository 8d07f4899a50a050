"""The caches of transformers as state that grows."""

import pytest
import torch

from .growing_programs import assert_agree, pair

IDS = "forward(ids: i64[1, T] in 0..49)"


@pytest.mark.parametrize("name", ["dynamic_cache", "sliding_cache", "lazy_static_cache"])
def test_the_caches_of_transformers(name, tmp_path):
    program, model = pair(name, [IDS, "forget()"], tmp_path)
    for lengths in [(5, 1, 1, 9, 1, 3), (1, 1, 9, 2)]:
        assert_agree(program, model, [torch.randint(50, (1, length)) for length in lengths])
        program.forget()
        model.forget()
