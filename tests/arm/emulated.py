"""A pytest plugin, under which `ingot.load` runs a program on emulated Arm processors.

The tests of other folders then test Arm as they are. Each call runs on every processor, and all
must give the same bytes.
"""

import contextlib
import functools
import json
import struct
import subprocess
import weakref
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

import pytest
import torch

import ingot
from ingot._errors import raise_error
from ingot._results import builder
from tests.operators.agreement import tensors_in

from . import qemu

# In the order of runtime/dtype.h.
_DTYPES = [torch.float32, torch.float64, torch.float16, torch.bfloat16, torch.int64]
_DTYPES += [torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool]
_CALL, _READ_WEIGHT, _WRITE_WEIGHT, _READ_STATE, _WRITE_STATE, _RESET, _SEED, _TIMEOUT = range(8)

Argument = torch.Tensor | int | float
Reply = tuple[int, bytes, list[torch.Tensor]]


def _numbers(*numbers: int) -> bytes:
    return struct.pack(f"<{len(numbers)}q", *numbers)


def _bytes_of(tensor: torch.Tensor) -> bytes:
    dense = torch.empty(tensor.numel(), dtype=tensor.dtype).copy_(tensor.detach().flatten())
    return dense.view(torch.uint8).numpy().tobytes()


def _encoded(number: int, text: bytes, tensors: Sequence[torch.Tensor]) -> bytes:
    parts = [_numbers(_DTYPES.index(x.dtype), x.dim(), *x.shape) + _bytes_of(x) for x in tensors]
    return _numbers(number, len(text)) + text + _numbers(len(parts)) + b"".join(parts)


class _Server:
    """One process of serve.cc, which describes the messages."""

    def __init__(self, cpu: str, arguments: list[str], variables: dict[str, str]) -> None:
        self.cpu = cpu
        process = subprocess.Popen(
            [qemu.EMULATE, qemu.BINARIES / "serve", *arguments],
            env=qemu.environment(cpu, **variables),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert process.stdin and process.stdout
        self._requests, self._replies = process.stdin, process.stdout
        weakref.finalize(self, process.communicate)

    def send(self, request: bytes) -> None:
        self._requests.write(request)
        self._requests.flush()

    def receive(self) -> Reply:
        code, text = self._number(), self._read(self._number())
        return code, text, [self._tensor() for _ in range(self._number())]

    def _read(self, count: int) -> bytes:
        data = self._replies.read(count)
        assert len(data) == count, f"the program crashed on {self.cpu}"
        return data

    def _number(self) -> int:
        return int.from_bytes(self._read(8), "little")

    def _tensor(self) -> torch.Tensor:
        dtype = _DTYPES[self._number()]
        tensor = torch.empty([self._number() for _ in range(self._number())], dtype=dtype)
        if data := bytearray(self._read(tensor.nbytes)):
            tensor.view(-1).copy_(torch.frombuffer(data, dtype=dtype))
        return tensor


class EmulatedProgram:
    """The part of `ingot.Program` that tests of kernels use. Arguments go by position."""

    def __init__(
        self,
        path: str | Path,
        device: str = "cpu",
        threads: int = 2,
        cpus: Sequence[str] = (),
        **variables: str,
    ) -> None:
        if not cpus:
            # On any other program this one would choose the same code as one of those two.
            middle = [qemu.WITH_DOT_PRODUCTS] * (b"dotprod" in Path(path).read_bytes())
            cpus = [qemu.PLAIN, *middle, qemu.WITH_EVERYTHING]
        arguments = [str(path), device, str(threads)]
        self._servers = [_Server(cpu, arguments, variables) for cpu in cpus]
        self._description: dict[str, Any] = json.loads(self._receive()[0])
        self._entries = {entry["name"]: entry for entry in self._description["entries"]}

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_entries", ()):
            return functools.partial(self._call, name)
        if name.startswith("_") or name not in self._names("states"):
            raise AttributeError(name)
        return self._ask(_READ_STATE, name)[1][0]

    def __call__(self, *inputs: Argument) -> Any:
        return self._call("forward", *inputs)

    def describe(self) -> dict[str, Any]:
        return self._description

    def new_instance(self) -> NoReturn:
        pytest.skip("an emulated program has one instance")

    def manual_seed(self, seed: int) -> None:
        self._ask(_SEED, str(seed))

    def reset_state(self) -> None:
        self._ask(_RESET, "")

    @contextlib.contextmanager
    def deadline(self, seconds: float) -> Iterator[None]:
        self._ask(_TIMEOUT, str(round(seconds * 1e9)))
        try:
            yield
        finally:
            self._ask(_TIMEOUT, str(2**63 - 1))

    def state_dict(self) -> dict[str, torch.Tensor]:
        return {
            name: self._ask(request, name)[1][0]
            for request, kind in ((_READ_WEIGHT, "weights"), (_READ_STATE, "states"))
            for name in self._names(kind)
        }

    def load_state_dict(self, state_dict: Mapping[str, torch.Tensor]) -> None:
        for request, kind in ((_WRITE_WEIGHT, "weights"), (_WRITE_STATE, "states")):
            for name in self._names(kind):
                self._ask(request, name, [state_dict[name]])

    def _names(self, kind: str) -> list[str]:
        saved = [each for each in self._description[kind] if each["kind"] != "constant"]
        return [name for each in saved for name in each["names"]]

    def _call(self, entry: str, *arguments: Argument) -> Any:
        inputs = tensors_in(arguments)
        number, tensors = self._ask(_CALL, entry, inputs)
        variant = self._entries[entry]["variants"][int(number)]
        for index in variant["written_inputs"]:
            inputs[index].copy_(tensors[index - len(inputs)])
        return builder(variant["structure"]["result"])([number, *tensors])

    def _ask(
        self, request: int, text: str, tensors: Sequence[torch.Tensor] = ()
    ) -> tuple[bytes, list[torch.Tensor]]:
        encoded = _encoded(request, text.encode(), tensors)
        for server in self._servers:
            server.send(encoded)
        return self._receive()

    def _receive(self) -> tuple[bytes, list[torch.Tensor]]:
        replies = [server.receive() for server in self._servers]
        if len({_encoded(*reply) for reply in replies}) > 1:
            raise AssertionError(f"{[each.cpu for each in self._servers]} disagree: {replies}")
        code, text, tensors = replies[0]
        if code != 0:
            raise_error(code, text)
        return text, tensors


def pytest_configure() -> None:
    ingot.load = EmulatedProgram  # type: ignore[assignment]
