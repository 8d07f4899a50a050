"""Streams the answers of a program that was built as a generator. See docs/generation.md."""

import threading
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ._arguments import Mismatch
from ._arrays import as_array, for_runtime, is_array
from ._base_program import BaseProgram
from ._errors import Error
from ._native import native

# Text, a sequence of ids, or an array or a tensor of whatever the model reads.
Prompt = Any


def _as_array(prompt: Prompt) -> Any:
    if not is_array(prompt):
        prompt = np.asarray(prompt, dtype=None if len(prompt) else np.int64)
        prompt = prompt.astype(np.float32) if prompt.dtype == np.float64 else prompt
    elif hasattr(prompt, "resolve_neg"):  # It is PyTorch's, and may be on a GPU.
        prompt = prompt.detach().cpu().resolve_neg()
    try:
        return for_runtime(as_array(prompt, "the prompt"))
    except Mismatch as mismatch:
        raise Error(str(mismatch)) from None


class Generator:
    """One conversation and its key-value cache. Generators of one program share its weights.

    `tokenizer` is the model's, from transformers. Without one, only `tokens` works.
    """

    def __init__(self, program: BaseProgram, tokenizer: Any = None) -> None:
        self._instance, self.tokenizer = program._ingot, tokenizer
        self._handle = native().new_generator(self._instance.program)
        self.context, self._has_encoder = native().describe_generator(self._handle)
        self.conversation: list[dict[str, str]] = []
        # Whether max_new_tokens ended the last answer.
        self.is_cut_short = False
        self._turn, self._answer = threading.Lock(), object()

    def tokens(
        self,
        prompt: Prompt,
        *,
        max_new_tokens: int | None = None,
        temperature: float = 0.0,
        top_k: int = 0,
        top_p: float = 1.0,
        seed: int | None = None,
        stop_tokens: Iterable[int] = (),
        decoder_prompt: Iterable[int] = (),
    ) -> Iterator[int]:
        """The ids that follow the prompt, or answer the encoder's input, but the stop token."""
        if isinstance(prompt, str):
            prompt = self._encoded(prompt, add_special_tokens=True)
        array = _as_array(prompt)
        lists = list(stop_tokens), list(decoder_prompt)
        options = max_new_tokens, temperature, top_k, top_p, seed, *lists
        with self._turn:
            self._answer = answer = object()
            self._instance.push_weights()
            native().start_answer(self._handle, array, options)
        return self._following(answer)

    def generate(self, prompt: Prompt, **options: Any) -> Iterator[str]:
        """As `tokens`, but gives pieces of text. The conversation plays no part."""
        # Decoders drop the space before a text's first word, but not a sequel's.
        before = self._encoded("" if self._has_encoder else "a", add_special_tokens=False)
        return self._pieces(self.tokens(prompt, **options), before)

    def chat(self, message: str, **options: Any) -> Iterator[str]:
        """Answers the user. Once the answer is whole, both join `conversation`."""
        messages = [*self.conversation, {"role": "user", "content": message}]
        prompt = self._tokenizer().apply_chat_template(
            messages, add_generation_prompt=True, tokenize=False
        )
        tokens = self.tokens(self._encoded(prompt, add_special_tokens=False), **options)
        return self._recorded(message, self._pieces(tokens, []))

    def cancel(self) -> None:
        """From any thread, makes the answer that has begun raise `Cancelled`."""
        native().cancel_answer(self._handle)

    def _tokenizer(self) -> Any:
        if self.tokenizer is None:
            raise Error("text needs a tokenizer; give Generator the model's AutoTokenizer")
        return self.tokenizer

    def _encoded(self, text: str, add_special_tokens: bool) -> list[int]:
        encode = self._tokenizer().encode
        ids: list[int] = encode(text, add_special_tokens=add_special_tokens, verbose=False)
        return ids

    def _following(self, answer: object) -> Iterator[int]:
        while True:
            with self._turn:
                if self._answer is not answer:
                    raise Error("a later answer has begun; use a second Generator for two at once")
                token = native().next_token(self._handle)
            if isinstance(token, bool):
                self.is_cut_short = token
                return
            yield token

    def _pieces(self, tokens: Iterator[int], before: list[int]) -> Iterator[str]:
        from tokenizers.decoders import DecodeStream

        backend, stream = (
            self._tokenizer().backend_tokenizer,
            DecodeStream(skip_special_tokens=True),
        )
        ids, given = [*before], sum(len(stream.step(backend, token) or "") for token in before)
        for token in tokens:
            ids.append(token)
            if piece := stream.step(backend, token):
                given += len(piece)
                yield piece
        if unfinished := backend.decode(ids, skip_special_tokens=True)[given:]:
            yield unfinished

    def _recorded(self, message: str, pieces: Iterator[str]) -> Iterator[str]:
        answer = ""
        for piece in pieces:
            answer += piece
            yield piece
        self.conversation += [
            {"role": "user", "content": message},
            {"role": "assistant", "content": answer},
        ]
