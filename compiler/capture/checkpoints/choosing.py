"""Finds a model's state dict in weights files by trying each, and loads it."""

import argparse
import functools
import json
import shlex
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

from ..base.errors import Kind, Refusal
from ..base.forking import forked
from ..base.tensor_kinds import QUANTIZE_REMEDY
from .hooks import has_inner_weights
from .protocol import Misfit, is_unused, is_weight, load_state
from .reading import TOP_KEY, StateDict, foreign_class, joined, read_state_dicts
from .saved_names import saved_names

_MOST_PREFIXES = 8


def add_flags(parser: argparse.ArgumentParser) -> None:
    for flag in ("weights", "unused-weights"):
        parser.add_argument(f"--{flag}", action="append", default=[])
    parser.add_argument("--weights-key", default="")


@dataclass
class _Candidate:
    """A dict of the files, with `extra` taken from before its names, or `absent` put there."""

    key: str
    source: StateDict
    extra: str = ""
    absent: str = ""
    renames: Mapping[str, str] = field(default_factory=dict)
    misfit: Misfit = field(default_factory=Misfit)

    def own_name(self, name: str) -> str:
        name = self.absent + name.removeprefix(self.extra)
        return self.renames.get(name, name)

    @functools.cached_property
    def spellings(self) -> dict[str, str]:
        """The files' name for each of those that the model is given."""
        return {self.own_name(name): name for name in self.source if name.startswith(self.extra)}

    @functools.cached_property
    def state(self) -> StateDict:
        values = ((own, self.source[name]) for own, name in self.spellings.items())
        state = OrderedDict((n, v) for n, v in values if is_weight(n, v) or not foreign_class(v))
        if versions := getattr(self.source, "_metadata", None):
            inside = [path for path in versions if f"{path}.".startswith(self.extra)]
            moved = (
                self.absent + f"{path}.".removeprefix(self.extra).lstrip(".") for path in inside
            )
            pairs = zip(moved, inside, strict=True)
            vars(state)["_metadata"] = {new.rstrip("."): versions[old] for new, old in pairs}
        return state

    def attempt(self, root: torch.nn.Module, unused: list[str]) -> None:
        """In a copy of the process, since hooks may change anything."""
        for name, value in self.state.items():
            if kind := foreign_class(value):
                self.misfit.error = f"{name} holds a {kind}, whose code Ingot does not run"
                return
        mine = [own for own, name in self.spellings.items() if is_unused(name, unused)]
        self.misfit = forked(lambda: load_state(root, self.state, unused + mine))
        self.misfit.unexpected = [self.spellings.get(n, n) for n in self.misfit.unexpected] + [
            name
            for name, value in self.source.items()
            if not name.startswith(self.extra)
            if is_weight(name, value) and not is_unused(name, unused)
        ]

    @property
    def fits(self) -> bool:
        return not self.misfit.missing and not self.misfit.error

    @property
    def full_key(self) -> str:
        return joined(self.key, self.extra.rstrip(".")) if self.extra else self.key

    def taken(self) -> StateDict:
        for name in self.misfit.dropped:
            self.state.pop(name, None)
        return self.state

    def identity(self) -> frozenset[Any]:
        return frozenset(
            (name, value.data_ptr() if torch.is_tensor(value) else id(value))
            for name, value in self.taken().items()
        )


def _prefixed(
    key: str, source: StateDict, own: list[str], renames: Mapping[str, str]
) -> Iterator[_Candidate]:
    """The dict under each other spelling that its names suggest."""
    saved = {name: other for other, name in renames.items()}
    for scheme in ({}, renames) if renames else ({},):
        samples = [saved.get(name, name) if scheme else name for name in own]
        samples = samples[:2] + samples[len(samples) // 2 :][:1] + samples[-2:]
        prefixes = {("", ""): None} if scheme else {}
        for sample, name in ((sample, name) for sample in samples for name in source):
            if name.endswith(f".{sample}"):
                prefixes[name.removesuffix(sample), ""] = None
            elif sample.endswith(f".{name}"):
                prefixes["", sample.removesuffix(name)] = None
        for extra, absent in list(prefixes)[:_MOST_PREFIXES]:
            yield _Candidate(key, source, extra, absent, scheme)


def _with_key(dicts: dict[str, StateDict], key: str) -> dict[str, StateDict]:
    """The dict of this key, or else the part of a dict whose names start so."""
    if key in dicts:
        return {key: dicts[key]}
    for outer, source in dicts.items():
        part = _Candidate(outer, source, key.removeprefix(joined(outer, "")) + ".")
        if key.startswith(joined(outer, "")) and part.state:
            return {key: part.state}
    reason = f"{{weights}} has no state dict {key!r}"
    raise Refusal(reason, f"choose one of {', '.join(map(repr, dicts))}", kind=Kind.DECLARATION)


def load_weights(root: torch.nn.Module, options: argparse.Namespace) -> StateDict:
    """Returns what the model was given."""
    dicts = read_state_dicts(options.weights)
    if options.weights_key:
        dicts = _with_key(dicts, options.weights_key)
    own, renames, tried = list(root.state_dict(keep_vars=True)), saved_names(root), []
    for key, source in dicts.items():
        plain = _Candidate(key, source)
        plain.attempt(root, options.unused_weights)
        others = [] if plain.fits else list(_prefixed(key, source, own, renames))
        for candidate in others:
            candidate.attempt(root, options.unused_weights)
        tried += [plain, *others]
    fitting = sorted((c for c in tried if c.fits), key=lambda c: -len(c.misfit.unexpected))
    fitting = list({candidate.identity(): candidate for candidate in fitting}.values())
    if len(fitting) > 1:
        raise _ambiguous(fitting, options)
    best = fitting[0] if fitting else max(tried, key=lambda c: len(c.state.keys() & set(own)))
    if not best.fits or best.misfit.unexpected:
        refusal = _explained(best, options)
        if not best.fits and has_inner_weights(root):
            refusal.remedy = (
                f"have {{model}} load a quantized model's weights, or {QUANTIZE_REMEDY}"
            )
        raise refusal
    load_state(root, best.taken())
    return best.state


def _ambiguous(fitting: list[_Candidate], options: argparse.Namespace) -> Refusal:
    keys = [candidate.full_key for candidate in fitting]
    names = " and ".join("the top level" if key == TOP_KEY else repr(key) for key in keys)
    lines = " or ".join(
        f"weights_key = {json.dumps(key)}" if options.label else f"--weights-key {shlex.quote(key)}"
        for key in keys
    )
    reason = f"several state dicts fit the model: {names}"
    return Refusal(reason, f"choose one with {lines}", kind=Kind.DECLARATION)


def _first_of(names: list[str]) -> str:
    return repr(names[0]) + (f" and {len(names) - 1} more" if len(names) > 1 else "")


def _pattern_for(name: str, needed: set[str]) -> str:
    """The widest that matches none of the needed names."""
    prefixes = (name[: at + 1] for at, letter in enumerate(name) if letter == ".")
    free = (p for p in prefixes if not any(other.startswith(p) for other in needed))
    return next((f"{prefix}*" for prefix in free), name)


def _explained(candidate: _Candidate, options: argparse.Namespace) -> Refusal:
    misfit = candidate.misfit
    if misfit.error:
        reason, remedy = f"PyTorch cannot load {{weights}} ({misfit.error})", ""
    elif misfit.missing:
        reason, remedy = f"{{weights}} has no {_first_of(misfit.missing)}", ""
        reason += (
            f", and the model lacks {_first_of(misfit.unexpected)}" if misfit.unexpected else ""
        )
    else:
        needed = candidate.source.keys() - set(misfit.unexpected)
        found = sorted({_pattern_for(name, needed) for name in misfit.unexpected})
        patterns = options.unused_weights + found
        flags = " ".join(f"--unused-weights {shlex.quote(pattern)}" for pattern in patterns)
        line = f"unused_weights = {json.dumps(patterns)}" if options.label else flags
        reason = f"the model lacks {_first_of(misfit.unexpected)}"
        remedy = f"use the model that these weights are from, or leave them out with {line}"
    remedy = remedy or "supply what torch.save(model.state_dict(), 'weights.pt') writes"
    return Refusal(reason, remedy, misfit.position, Kind.DECLARATION)
