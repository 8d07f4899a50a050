"""The C++ tokenizer, called through driver.cc."""

import json
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import environ
from tempfile import NamedTemporaryFile
from typing import Any

from compiler.tokenizer.prepare import prepare

STRATEGIES = ["longest_first", "only_first", "only_second"]
SIDES = ["right", "left"]

type Text = str | bytes
# A row's ids, type ids and attention mask.
type Row = tuple[list[int], list[int], list[int]]


class Failure(Exception):
    """A Status that is not ok."""


@dataclass
class Options:
    """Truncation and padding are the arguments of `enable_truncation` and `enable_padding`."""

    add_special_tokens: bool = True
    match_special_tokens: bool = True
    truncation: dict[str, Any] | None = None
    padding: dict[str, Any] | None = None

    def numbers(self) -> list[int]:
        out: list[int] = [self.add_special_tokens, self.match_special_tokens, bool(self.truncation)]
        if cut := self.truncation:
            out += [cut["max_length"], STRATEGIES.index(cut.get("strategy", STRATEGIES[0]))]
            out.append(SIDES.index(cut.get("direction", SIDES[0])))
        out.append(bool(self.padding))
        if pad := self.padding:
            out += [pad["pad_id"], pad.get("length") or 0, pad.get("pad_to_multiple_of", 1)]
            out += [SIDES.index(pad.get("direction", SIDES[0])), pad.get("pad_type_id", 0)]
        return out


def _word(argument: Text | int) -> str:
    if isinstance(argument, int):
        return str(int(argument))
    return "x" + (argument.encode() if isinstance(argument, str) else argument).hex()


def _text(word: str) -> str:
    """Fails unless it is valid UTF-8."""
    return bytes.fromhex(word[1:]).decode()


@dataclass
class Driver:
    process: subprocess.Popen[str]
    prepared_size: int

    def ask(self, command: str, *arguments: Text | int) -> Any:
        assert self.process.stdin and self.process.stdout
        print(command, *map(_word, arguments), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        if isinstance(answer, dict):
            raise Failure(_text(answer["error"]))
        return answer

    def encode(
        self, inputs: Sequence[Text | tuple[Text, Text]], options: Options | None = None
    ) -> list[Row]:
        texts = [text for item in inputs for text in (item if isinstance(item, tuple) else [item])]
        command = "pairs" if len(texts) > len(inputs) else "encode"
        (rows, length), ids, types, mask = self.ask(
            command, *(options or Options()).numbers(), *texts
        )
        assert len(ids) == len(types) == len(mask) == rows * length
        spans = (slice(row * length, (row + 1) * length) for row in range(rows))
        return [(ids[span], types[span], mask[span]) for span in spans]

    def decode(self, ids: Sequence[int], skip_special_tokens: bool = True) -> str:
        return _text(self.ask("decode", skip_special_tokens, *ids))

    def stream(self, ids: Sequence[int], skip_special_tokens: bool = True) -> list[str]:
        """A piece for each id, and what Finish gives."""
        return [_text(word) for word in self.ask("stream", skip_special_tokens, *ids)]


@contextmanager
def start(tokenizer_json: str) -> Iterator[Driver]:
    prepared = prepare(tokenizer_json.encode())
    with NamedTemporaryFile(buffering=0) as file:
        file.write(prepared)
        command = [environ["TOKENIZER_DRIVER"], file.name]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
            yield Driver(process, len(prepared))
    assert process.returncode == 0
