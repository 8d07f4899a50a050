"""A team's week: ten small models, and who edits and builds them when."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace

MACHINES = ("ana", "ben")
DAYS = 5
EDITS_A_DAY = 4
EDITS = ("activation", "comment", "classes", "rename", "range", "width", "revert")
ACTIVATIONS = ("relu", "gelu", "silu", "tanh", "sigmoid", "softplus")
# Its layer, its input, and what it computes from them. `w` is the width.
FAMILIES = {
    "mlp": ("nn.Linear(w, w)", "f32[B, {w}]", "f(layer(x))"),
    "gated": ("nn.Linear(w, w)", "f32[B, {w}]", "F.layer_norm(x + x * f(layer(x)), [w])"),
    "bag": ("nn.Embedding(100, w)", "i64[B, 12]", "f(layer(x).mean(1))"),
    "signal": ("nn.Conv1d(2, w, 3)", "f32[B, 2, 40]", "f(layer(x)).amax(2)"),
    "pooled": ("nn.Linear(w, 1)", "f32[B, 6, {w}]", "f((layer(x).softmax(1) * x).sum(1))"),
}
SOURCE = """{comments}from torch import nn
from torch.nn import functional as F

w, f = {width}, F.{activation}

class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.{layer_name}, self.head = {layer}, nn.Linear(w, {classes})

    def forward(self, x):
        layer = self.{layer_name}
        return self.head({body}).log_softmax(1)
"""


@dataclass(frozen=True)
class Model:
    family: str
    width: int
    activation: str = "relu"
    classes: int = 10
    layer_name: str = "layer"
    largest_batch: int = 64
    comments: int = 0

    def source(self) -> str:
        layer, _, body = FAMILIES[self.family]
        fields = vars(self) | {"comments": "# A note.\n" * self.comments}
        return SOURCE.format(**fields, layer=layer, body=body)

    def flags(self) -> list[str]:
        argument = FAMILIES[self.family][1].format(w=self.width)
        return [f"--entry=forward(x: {argument})", f"--dim=B=1..{self.largest_batch}"]


@dataclass(frozen=True)
class Build:
    machine: str
    name: str
    model: Model


@dataclass(frozen=True)
class Clean:
    """`bazel clean`, which leaves Ingot's local cache."""

    machine: str


class Evict:
    """The server drops the older half of what it holds."""


def _edited(model: Model, kind: str, choose: random.Random) -> Model:
    others = [name for name in ACTIVATIONS if name != model.activation]
    return {
        "activation": replace(model, activation=choose.choice(others)),
        "comment": replace(model, comments=model.comments + 1),
        "classes": replace(model, classes=model.classes + 1),
        "rename": replace(model, layer_name=model.layer_name + "s"),
        "range": replace(model, largest_batch=model.largest_batch * 2),
        "width": replace(model, width=model.width + 16),
    }[kind]


def events() -> Iterator[Build | Clean | Evict]:
    """Each morning both machines build everything. The author of an edit builds it at once."""
    choose = random.Random(0)
    models = {f"{kind}{width}": Model(kind, width) for kind in FAMILIES for width in (32, 64)}
    name, earlier = next(iter(models.items()))
    for day in range(DAYS):
        if day == 3:
            yield Evict()
        if day >= 3:
            yield Clean(MACHINES[day % 2])
        for machine in MACHINES:
            yield from (Build(machine, *each) for each in models.items())
        for number in range(day * EDITS_A_DAY, (day + 1) * EDITS_A_DAY):
            kind = EDITS[number % len(EDITS)]
            if kind == "revert":
                models[name] = earlier
            else:
                name = choose.choice(list(models))
                earlier, models[name] = models[name], _edited(models[name], kind, choose)
            yield Build(MACHINES[number % 2], name, models[name])
