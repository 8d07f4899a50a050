"""Makes the model that a command line describes."""

import argparse
import importlib
import inspect
import os
import sys
from typing import Any

import sympy
import torch

from ..base.context import user_files
from ..base.errors import Kind, Refusal
from ..base.source_lines import defined_at, raised_at
from ..launch import holds_packages
from .entries import dimension, parse_dims, parse_entry, parse_type
from .exported import load_exported
from .hub_cache import use_cache
from .importing import Compile, SourceFinder, compile_unchanged
from .signatures import suggestion


def model_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, allow_abbrev=False)
    for flag in ("src", "import-root", "data", "library", "entry", "dim", "backward"):
        parser.add_argument(f"--{flag}", action="append", default=[])
    for flag in ("label", "model", "examples", "fallback", "root", "hub-cache"):
        parser.add_argument(f"--{flag}", default="")
    parser.add_argument("--generator", action="store_true")
    for flag in ("context", "max-state-length"):
        parser.add_argument(f"--{flag}", type=int, default=0)
    for flag in ("pretrained", "dtype", "encoder-input"):
        parser.add_argument(f"--{flag}", default="")
    return parser


class Loaded:
    """The entries, and the sources ready to be imported."""

    def __init__(
        self, options: argparse.Namespace, compile_source: Compile = compile_unchanged
    ) -> None:
        self._options = options
        self.dims = parse_dims(options.dim)
        self.entries = [parse_entry(text, self.dims) for text in options.entry]
        for path in options.src:
            if not os.path.isfile(path):
                raise Refusal(f"there is no file {path}", "correct {srcs}", kind=Kind.DECLARATION)
        for path in options.library:
            try:
                torch.ops.load_library(path)
            except OSError as error:
                raise Refusal(
                    f"cannot load {path}: {error.__cause__ or error}", kind=Kind.DECLARATION
                ) from error
        libraries = [r for r in map(os.path.abspath, options.import_root) if holds_packages(r)]
        installed = tuple(folder + os.sep for folder in libraries)
        roots = [root for root in options.import_root if not holds_packages(root)]
        sources = [path for path in options.src if not path.endswith(".pt2")]
        sources = [path for path in sources if not os.path.abspath(path).startswith(installed)]
        self._finder = SourceFinder(sources, roots, compile_source, options.root)
        self._finder.install()
        if options.hub_cache:
            use_cache(options.hub_cache)

    def make_model(self) -> Any:
        options = self._options
        if options.model.endswith(".pt2"):
            return load_exported(options.model, options.src + options.data)
        return self._made_generator() if options.generator else self._made(options.model)

    def make_examples(self, model: Any) -> Any:
        if not self._options.examples:
            return None
        make = self._callable(self._options.examples, "{examples}")
        parameters = inspect.signature(make).parameters.values()
        return make(model) if any(p.default is p.empty for p in parameters) else make()

    def _made_generator(self) -> Any:
        """Its entries follow from the model. Only this needs transformers."""
        from ..generation.equip import Source, equip
        from ..generation.pretrained import load_pretrained

        options, source = self._options, None
        if options.model and options.dtype:
            remedy = "leave it out, and choose the type in that function"
            raise Refusal("{dtype} does not apply to {model}", remedy, kind=Kind.DECLARATION)
        if options.encoder_input:
            spec = parse_type(options.encoder_input, self.dims)
            most = {dimension(name): high for name, (_, high) in self.dims.items()}
            shape = (int(sympy.sympify(size).subs(most)) for size in spec.shape)
            source = Source(options.encoder_input, tuple(shape))
        if options.model:
            model = self._made(options.model)
        else:
            model = load_pretrained(options.pretrained, options.root, options.dtype)
        entries, dims, options.max_state_length = equip(model, options.context, source)
        self.dims = parse_dims(options.dim + dims)
        self.entries += [parse_entry(text, self.dims) for text in entries]
        return model

    def _made(self, name: str) -> Any:
        make = self._callable(name, "{model}")
        if isinstance(make, torch.nn.Module):
            return make
        try:
            inspect.signature(make).bind()
        except TypeError:
            remedy = "name a function with no arguments that returns the model"
            raise Refusal(
                f"{name} needs arguments", remedy, defined_at(make), kind=Kind.DECLARATION
            ) from None
        model = make()
        if model is None or isinstance(model, torch.Tensor | tuple | list | str | int | float):
            what = "None" if model is None else f"a {type(model).__name__}"
            raise Refusal(
                f"{name} returned {what}",
                "return the model",
                defined_at(make),
                kind=Kind.DECLARATION,
            )
        return model

    def _callable(self, name: str, attribute: str) -> Any:
        module, _, path = (part.strip() for part in name.partition(":"))
        module = module.removesuffix(".py").replace("/", ".")
        if not module or not path or module.startswith("."):
            raise Refusal(
                f"{attribute} is {name!r}", "write it as module:callable", kind=Kind.DECLARATION
            )
        # The user's module may have the name of one that is loaded already, such as `token`.
        shadowed = (
            sys.modules.pop(module, None)
            if self._finder.declared(module, None) and "." not in module
            else None
        )
        try:
            found: Any = importlib.import_module(module)
        except ModuleNotFoundError as error:
            if raised_at(error) or not f"{module}.".startswith(f"{error.name}."):
                raise
            stems = [os.path.splitext(os.path.basename(file))[0] for file in user_files()]
            reason = f"{attribute} names the module {module}{suggestion(module, stems)}"
            raise Refusal(
                f"{reason}, which no source defines",
                "add its file to {srcs}",
                kind=Kind.DECLARATION,
            ) from None
        finally:
            if shadowed is not None:
                sys.modules[module] = shadowed
        for part in path.split("."):
            if not hasattr(found, part):
                reason = f"{module} has no {part}{suggestion(part, dir(found))}"
                raise Refusal(reason, f"correct {attribute}", kind=Kind.DECLARATION)
            found = getattr(found, part)
        if not callable(found):
            raise Refusal(
                f"{name} cannot be called", f"name a function in {attribute}", kind=Kind.DECLARATION
            )
        return found
