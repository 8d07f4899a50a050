"""Renders with driver.cc and with transformers, and compares the two."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from os import environ
from random import Random

from jinja2 import TemplateError
from transformers.utils.chat_template_utils import render_jinja_template

from compiler.chat.prepare import prepare
from tests.tokenizer import texts

# Of ingot::StatusCode.
OK, INVALID_ARGUMENT, CORRUPT, UNSUPPORTED = 0, 3, 5, 6
VARIABLES: dict[str, object] = {"bos_token": "<s>", "eos_token": "</s>"}
MARKERS = ["<think>", "</think>", "<think>\nHm.\n</think>\n\n", "/no_think", '"\\', "{{ x }}"]

type Outcome = tuple[int, str]


@dataclass
class Conversation:
    messages: list[tuple[str, str]]
    add_generation_prompt: bool = True


def conversations(count: int) -> list[Conversation]:
    """A quarter have their roles in an order that many templates reject."""
    random, made = Random(count), []
    for index in range(count):
        roles = ["system"] * random.randrange(2)
        roles += (["user", "assistant"] * 3)[: random.randint(1, 6)]
        if index % 4 == 3:
            roles = random.choices(["system", "user", "assistant", "tool", "critic"], k=len(roles))
        messages = [(role, _content(random)) for role in roles]
        made.append(Conversation(messages, random.random() < 0.6))
    return made


def _content(random: Random) -> str:
    before, after = (random.choice(texts.SPACES) * random.randrange(3) for _ in range(2))
    return before + texts.text(random, MARKERS) + after


def render(jobs: Sequence[tuple[bytes, Conversation]]) -> list[Outcome]:
    lines = []
    for prepared, conversation in jobs:
        parts = (part for message in conversation.messages for part in message)
        words = (f"x{part.encode(errors='surrogateescape').hex()}" for part in parts)
        lines.append(f"x{prepared.hex()} {conversation.add_generation_prompt:d} {' '.join(words)}")
    output = subprocess.check_output([environ["CHAT_DRIVER"]], input="\n".join(lines), text=True)
    answers = (line.split(" x") for line in output.splitlines())
    return [(int(code), bytes.fromhex(text).decode()) for code, text in answers]


def expected(source: str, conversation: Conversation) -> tuple[int, str | None]:
    """The message of an error is given only if it is the template's own."""
    messages = [{"role": role, "content": content} for role, content in conversation.messages]
    try:
        rendered, _ = render_jinja_template(
            [messages],
            chat_template=source,
            add_generation_prompt=conversation.add_generation_prompt,
            **VARIABLES,
        )
    except (TemplateError, ArithmeticError, LookupError, TypeError, ValueError) as error:
        return INVALID_ARGUMENT, str(error) if type(error) is TemplateError else None
    return OK, rendered[0]


def assert_agrees(source: str, cases: Sequence[Conversation]) -> list[Outcome]:
    prepared = prepare(source, VARIABLES)
    outcomes = render([(prepared, case) for case in cases])
    for case, outcome in zip(cases, outcomes, strict=True):
        code, text = expected(source, case)
        wanted = (code, outcome[1] if text is None else text)
        assert outcome == wanted, f"{outcome!a} is not {wanted!a} for {case!a}"
    return outcomes
