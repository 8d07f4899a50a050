"""transformers' own `generate`, called inside an entry."""

import re

import pytest

from compiler.capture.base.errors import Refusal
from tests.capture import harness
from tests.operators import runners

SOURCE = """
import torch, transformers

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        config = transformers.LlamaConfig(
            vocab_size=8, hidden_size=16, intermediate_size=8, num_hidden_layers=1,
            num_attention_heads=4, num_key_value_heads=2, initializer_range=0.5,
            eos_token_id=2, pad_token_id=0,
        )
        self.model = transformers.LlamaForCausalLM(config).eval()

    def forward(self, ids, n):
        return {call}
"""
CALL_LINE = len(SOURCE.splitlines())
ADVICE = r"generate with the rule `ingot_generator` \(docs/generation\.md\)"


def model(call, rewritten=True):
    return harness.load_source(SOURCE.format(call=call), "chat.py", rewritten).Model()


def refusal(call):
    with pytest.raises(Refusal) as raised:
        runners.capture(
            model(call), ["forward(ids: i64[1, T], n: N)"], {"T": (2, 64), "N": (1, 99)}
        )
    return raised.value.message("")


def test_a_refusal_inside_it_points_to_the_generator():
    options = "max_new_tokens=3, custom_generate=lambda *a, **k: len(f'{n}')"
    message = refusal(f"self.model.generate(ids, {options})")
    assert re.match(rf"ingot: chat.py:{CALL_LINE}: .*, or {ADVICE}", message), message


def test_another_refusal_does_not():
    message = refusal("self.model(ids).logits + len(f'{n}')")
    assert message.startswith(f"ingot: chat.py:{CALL_LINE}: ") and "generat" not in message, message
