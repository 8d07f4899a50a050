"""Shrunken models against eager, at several sizes."""

import os

import pytest
import torch
import transformers as hf

from tests.operators import runners

from . import architectures, idioms, published  # noqa: F401  Each registers its cases.
from .case import CASES, with_trained_look
from .checking import check

IDIOMS = [name for name, case in CASES.items() if case.build.__module__ == idioms.__name__]
# These have many kernels, and are compiled only in :compiled_test.
SLOW = (
    []
    if os.environ.get("INGOT_COMPILED")
    else ["distilgpt2", "mobilenet", "t5", "unet", "whisper_log_mel", *IDIOMS]
)


@pytest.mark.parametrize("name", [name for name in CASES if name not in SLOW])
def test_compiled(name, tmp_path):
    check(name, tmp_path, lambda built: runners.compiled(built, tmp_path / "program"))


# Even its capture takes half a minute.
SLOWEST = "busy_experts"


@pytest.mark.parametrize("name", [name for name in SLOW or IDIOMS if name != SLOWEST])
def test_interpreted(name, tmp_path):
    check(name, tmp_path, runners.interpreted)


class Generator(hf.GPT2LMHeadModel):
    def step(self, ids, cache):
        """`cache` is [layers, 2, batch, heads, tokens, width]."""
        past = hf.DynamicCache()
        for layer in range(self.config.n_layer):
            past.update(cache[layer, 0], cache[layer, 1], layer)
        logits = self(input_ids=ids, past_key_values=past, use_cache=True, logits_to_keep=1).logits
        parts = [part for layer in past.layers for part in (layer.keys, layer.values)]
        return {"token": logits.argmax(-1), "cache": torch.stack(parts).unflatten(0, (-1, 2))}


def test_greedy_generation_with_a_cache(tmp_path):
    torch.manual_seed(0)
    sizes = {"vocab_size": 1000, "n_embd": 48, "n_layer": 2, "n_head": 3}
    config = hf.GPT2Config(bos_token_id=None, eos_token_id=None, initializer_range=0.3, **sizes)
    model = with_trained_look(Generator(config)).eval()
    entry = "step(ids: i64[B, T], cache: f32[2, 2, B, 3, P, 16])"
    dims = {"B": (1, 8), "T": (1, 64), "P": (0, 64)}
    program = runners.load(runners.capture(model, [entry], dims), tmp_path)
    prompt = torch.randint(1000, (3, 5))
    state, tokens = {"token": prompt, "cache": torch.zeros(2, 2, 3, 3, 0, 16)}, [prompt]
    for _ in range(20):
        state = program.step(state["token"], state["cache"])
        tokens.append(state["token"])
    expected = model.generate(prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=20)
    assert len(expected[:, 5:].unique()) > 10
    assert torch.cat(tokens, 1).tolist() == expected.tolist()
