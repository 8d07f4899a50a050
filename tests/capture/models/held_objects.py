"""No object that a model holds gets in the way, unless an entry changes it."""

import argparse
import array
import collections
import concurrent.futures
import contextvars
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import importlib.util
import io
import ipaddress
import itertools
import logging
import mmap
import os
import pathlib
import queue
import re
import threading
import types
import urllib.parse
import uuid
import warnings
import weakref
from unittest import mock

import numpy as np
import torch
from torch import nn

from tests.capture.expected import expect

CHECKPOINT = pathlib.Path(__file__).parent / "weights.pt"


def fail(*args):
    raise RuntimeError("nothing may ask this object anything")


class Touchy:
    __getattribute__ = __setattr__ = __eq__ = __len__ = __bool__ = __iter__ = __repr__ = fail
    __hash__ = None


class TouchyList(list):
    __iter__ = __len__ = __getitem__ = __eq__ = fail


class TouchyTuple(tuple):
    __iter__ = __len__ = __getitem__ = fail


class TouchySet(set):
    __iter__ = __len__ = fail


class TouchyDict(dict):
    __iter__ = __len__ = keys = items = values = fail


class TouchyIterator:
    __iter__ = __next__ = __len__ = __length_hint__ = fail


class TouchyCallable:
    __call__ = __getattr__ = fail


class Unbound:
    """As a proxy for the present request is, outside of one."""

    __class__ = __dict__ = property(fail)


class Pretender:
    def __init__(self, kind):
        self.kind = kind

    __class__ = property(lambda self: self.kind)


class CountsLookUps:
    __slots__ = ("count", "missing")

    def __init__(self):
        self.count = 0

    def __getattr__(self, name):
        self.count += 1
        return self.count


class Comparable(type):
    def __eq__(cls, other):
        return cls is other


class Unhashable(metaclass=Comparable):
    pass


class AttributeDict(dict):
    __getattr__ = dict.__getitem__


class OwnDict(dict):
    def __init__(self, **items):
        super().__init__(**items)
        self.__dict__ = self


class Mode(enum.Enum):
    SLOW, FAST = 1, 2


class Option(enum.Flag):
    SCALE, SHIFT = 1, 2


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    gain: float
    squared: float = dataclasses.field(init=False)

    def square(self):
        if not hasattr(self, "squared"):
            object.__setattr__(self, "squared", self.gain**2)
        return self.squared


class Settings:
    @functools.cached_property
    def gain(self):
        return 1.5

    @functools.cached_property
    def offsets(self):
        return torch.arange(3.0)


def lazy_module():
    spec = importlib.util.spec_from_loader("lazy", mock.Mock(create_module=lambda spec: None))
    spec.loader.exec_module = fail
    module = importlib.util.module_from_spec(spec)
    importlib.util.LazyLoader(spec.loader).exec_module(module)
    return module


def odd_tensors():
    eye = torch.eye(4)
    with warnings.catch_warnings(action="ignore"):
        return {
            "coo": eye.to_sparse(),
            "csr": eye.to_sparse_csr(),
            "bsc": eye.to_sparse_bsc(2),
            "meta": torch.empty(3, device="meta"),
            "quantized": torch.quantize_per_tensor(eye, 0.1, 0, torch.qint8),
            "mkldnn": eye.to_mkldnn(),
            "nested": torch.nested.nested_tensor([eye[0], eye[1, :2]]),
            "jagged": torch.nested.nested_tensor([eye[:1], eye[:2]], layout=torch.jagged),
            "masked": torch.masked.masked_tensor(eye, eye > 0),
            "eighth": eye.to(torch.float8_e4m3fn),
            "lazy": nn.parameter.UninitializedBuffer(),
        }


def odd_objects():
    closed, released = open(os.devnull), memoryview(b"abc")  # noqa: SIM115
    closed.close()
    released.release()
    layer, touchy = nn.Linear(2, 2), Touchy()
    optimizer = torch.optim.Adam(layer.parameters())
    layer(torch.ones(2)).sum().backward()
    optimizer.step()
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(torch.ones(4, 2)))
    return [
        *(touchy, TouchyList([1]), TouchyTuple([1]), TouchySet([1]), TouchyDict(a=1)),
        *(TouchyIterator(), Unbound(), CountsLookUps(), Unhashable(), Unhashable, Frozen(2.0)),
        *map(Pretender, (torch.Tensor, dict, list, tuple, type, np.ndarray, types.FunctionType)),
        *(types.MethodType(TouchyCallable(), touchy), functools.partial(fail, touchy)),
        *(AttributeDict(a=1), OwnDict(a=1), {Unbound(): 1}, lazy_module(), Settings()),
        *(closed, io.BytesIO(b"abc"), mmap.mmap(-1, 8), released, memoryview(b"abcd")[::2]),
        *(threading.Lock(), threading.Condition(), threading.local(), threading.Thread()),
        *(queue.Queue(), concurrent.futures.ThreadPoolExecutor(), contextvars.ContextVar("v")),
        *(weakref.proxy(Settings()), weakref.proxy(touchy), weakref.proxy(layer.weight)),
        *(weakref.ref(Settings()), weakref.WeakSet([layer]), weakref.WeakMethod(layer.forward)),
        *(mock.Mock(), mock.MagicMock(), mock.Mock(spec=torch.Tensor), mock.Mock(spec=dict)),
        *(np.fromiter([touchy], object), np.ma.masked_array([1, 2], [0, 1]), np.array(1)),
        *(np.broadcast_to(1.0, (10**6, 10**6)), np.array(["a" * 40], np.dtypes.StringDType())),
        *(np.zeros(2, "i4,O"), np.array(["2020"], "datetime64[Y]"), np.random.default_rng(0)),
        *(uuid.UUID(int=1), decimal.Decimal(1), datetime.date(2020, 1, 1), os.environ),
        *(array.array("i", [1]), itertools.cycle([1]), (n for n in range(3)), reversed([1])),
        *(collections.ChainMap({}), argparse.ArgumentParser(), RuntimeError(), list[int]),
        *(optimizer, torch.optim.lr_scheduler.StepLR(optimizer, 1), loader, iter(loader)),
        *(torch.Generator(), torch.ones(2).untyped_storage(), torch.ops.aten, torch.ops.aten.add),
        *(torch.distributions.Normal(0.0, 1.0), torch.backends.cudnn, torch.classes),
        odd_tensors(),
    ]


HELD = odd_objects()


@expect(variants=1)
class HoldsAPath(nn.Linear):
    def __init__(self):
        super().__init__(3, 2)
        self.folder = CHECKPOINT.parent / "runs"


@expect(loops=1)
class HoldsOddObjects(nn.Module):
    shared = odd_objects()

    def __init__(self):
        super().__init__()
        self.own, self.total = odd_objects(), torch.zeros(3)
        vars(self).update({f"part{i}": part for i, part in enumerate(self.own)})

    def forward(self, x):
        for row in x:
            self.total = self.total * 0.5 + row
        return self.total


@expect(loops=1)
class HoldsOddObjectsWithoutBeingAModule:
    def __init__(self):
        self.layer = nn.Linear(3, 3)
        vars(self).update({f"part{i}": part for i, part in enumerate(odd_objects())})

    def forward(self, x):
        held = self.part0
        return torch.stack([self.layer(row) for row in x if held is not None])


@expect()
class RegistersOddTensors(nn.Module):
    def __init__(self):
        super().__init__()
        self.spare, self.sketch = nn.LazyLinear(2), nn.Linear(2, 2, device="meta")
        for name, tensor in odd_tensors().items():
            self.register_buffer(name, tensor)
        self.register_buffer("total", torch.zeros(3))

    def forward(self, x):
        self.total = self.total + x.mean(0)
        return x * self.total * self.coo.shape[0]


class UsesOrdinaryObjects(nn.Module):
    def __init__(self):
        super().__init__()
        self.path, self.pattern = pathlib.Path("runs") / "size12.pt", re.compile(r"\d+")
        self.lock, self.log = threading.RLock(), logging.getLogger("held_objects")
        self.file = open(os.devnull, "w")  # noqa: SIM115
        self.flags, self.frozen = argparse.Namespace(gain=2.0), Frozen(3.0)
        self.settings, self.table = Settings(), types.MappingProxyType({"gain": 0.5})
        self.proxy, self.stub = weakref.proxy(self.settings), mock.MagicMock(gain=0.25)
        self.objects, self.bytes = np.array([2, "a"], object), memoryview(b"\x02\x03")
        self.loader = torch.utils.data.DataLoader(range(6), batch_size=2)
        self.optimizer = torch.optim.SGD([nn.Parameter(torch.ones(1))], lr=0.5)
        self.dotted, self.defaults = AttributeDict(gain=3), collections.defaultdict(int)
        self.network, self.third = ipaddress.ip_network("192.0.2.0/30"), fractions.Fraction(1, 3)

    def step(self, x):
        with self.lock:
            self.log.debug("reading %s", self.path)
            print("step", file=self.file)
        numbers = [
            *(int(self.pattern.search(self.path.stem)[0]), len(str(self.path)), self.flags.gain),
            *(CHECKPOINT.suffix == ".pt", Mode(2).value, (Option.SCALE | Option.SHIFT).value),
            *(self.frozen.square(), self.proxy.gain, self.table["gain"], self.stub.gain),
            *(self.objects[0], self.bytes[1], len(self.loader), self.dotted.gain),
            *(self.optimizer.param_groups[0]["lr"], self.defaults["absent"], float(self.third)),
            *(self.network.num_addresses, len(urllib.parse.urlsplit("a://b/c").path)),
        ]
        return x * sum(numbers) + self.settings.offsets


@expect(variants=1)
class UsesOrdinaryObjectsOnce(UsesOrdinaryObjects):
    def forward(self, x):
        return self.step(x)


@expect()
class UsesOrdinaryObjectsInALoop(UsesOrdinaryObjects):
    def forward(self, x):
        return torch.stack([self.step(row) for row in x])


@expect(refusal="changes the Python value self.counter.count with every call|later calls depend")
class CountsInASlot(nn.Module):
    def __init__(self):
        super().__init__()
        self.counter = CountsLookUps()

    def forward(self, x):
        return x * self.counter.missing


@expect(refusal="changes the Python value self.table.calls")
class CountsBehindAMappingProxy(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = types.MappingProxyType({"calls": [0]})

    def forward(self, x):
        self.table["calls"][0] += 1  # here
        return x * self.table["calls"][0]


@expect(refusal="changes the Python value self.objects.calls")
class CountsInAnObjectArray(nn.Module):
    def __init__(self):
        super().__init__()
        self.objects = np.array([types.SimpleNamespace(calls=0)], object)

    def forward(self, x):
        self.objects[0].calls += 1  # here
        return x * self.objects[0].calls


@expect(refusal="changes self.bytes, which lasts")
class CountsInAMemoryView(nn.Module):
    def __init__(self):
        super().__init__()
        self.bytes = memoryview(bytearray(1))

    def forward(self, x):
        self.bytes[0] += 1  # here
        return x * self.bytes[0]
