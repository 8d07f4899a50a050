"""transformers' own `generate`, called inside an entry."""

import re

import pytest
import torch

from compiler.capture.base.errors import Refusal
from tests.capture import commands, harness
from tests.operators import runners

from .checking import IMPORTED

SOURCE = """
import torch, transformers

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        config = transformers.LlamaConfig(
            vocab_size=8, hidden_size=16, intermediate_size=8, num_hidden_layers=1,
            num_attention_heads=4, num_key_value_heads=2, initializer_range=0.5,
            eos_token_id=4, pad_token_id=0,
        )
        self.model = transformers.LlamaForCausalLM(config)

    def forward(self, ids, n):
        return {call}

def build():
    return Model().eval()
"""
CALL_LINE = SOURCE.splitlines().index("        return {call}") + 1
ENTRIES, DIMS = ["forward(ids: i64[B, T] in 0..7, n: N)"], {"B": (2, 4), "T": (2, 64), "N": (1, 99)}
ADVICE = r"generate with the rule `ingot_generator` \(docs/generation\.md\)"


def model(call, rewritten=True):
    return harness.load_source(SOURCE.format(call=call), "chat.py", rewritten).build()


def refusal(call):
    with pytest.raises(Refusal) as raised:
        runners.capture(model(call), ENTRIES, DIMS)
    return raised.value.message("")


def test_it_is_one_loop_that_gives_eagers_tokens(tmp_path):
    call = "self.model.generate(ids, max_new_tokens=n)"
    built = commands.build_source(
        SOURCE.format(call=call), ENTRIES, DIMS, tmp_path, modules=IMPORTED
    )
    harness.check_verdict(built)
    assert harness.count_of(built, "while") == 1
    run, eager, ends = harness.runner(built, tmp_path), model(call, rewritten=False), set()
    for rows, length, n in [(2, 2, 1), (2, 3, 2), (3, 9, 4), (4, 20, 40), (2, 5, 99)]:
        ids = torch.randint(8, (rows, length))
        expected = eager(ids, n)
        assert run("forward", {"ids": ids, "n": n})[0].tolist() == expected.tolist()
        ends.add("limit" if expected.shape[1] == length + n else "eos")
    assert ends == {"limit", "eos"}


def test_a_refusal_of_its_own_line_points_to_the_generator():
    message = refusal("self.model.generate(ids, max_new_tokens=n, max_time=5.0)")
    assert re.match(rf"ingot: chat.py:{CALL_LINE}: this line reads a clock[^;]*; {ADVICE}", message)
    assert re.search(r"The library's line is transformers/\S+\.py:\d+", message), message


def test_a_refusal_of_a_line_that_it_calls_keeps_its_remedy_too():
    options = "max_new_tokens=3, custom_generate=lambda *a, **k: len(f'{n}')"
    message = refusal(f"self.model.generate(ids, {options})")
    assert re.match(rf"ingot: chat.py:{CALL_LINE}: .*, or {ADVICE}", message), message


def test_another_refusal_does_not():
    message = refusal("self.model(ids).logits + len(f'{n}')")
    assert message.startswith(f"ingot: chat.py:{CALL_LINE}: "), message
    assert "generat" not in message
