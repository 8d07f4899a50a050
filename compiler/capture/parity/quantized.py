"""What a quantised program is held to: eager with the values that the program computes with."""

import functools
import weakref

import torch
from torch import Tensor

import ingot

from ..base.errors import Kind, Refusal
from ..verify.interpreter import Symbols, Values
from ..verify.ir_parser import Node
from ..verify.rounding import Float64Interpreter

# The most that quantising moves an element, as a share of the weight's largest.
_REACH = {"int8": 1 / 64, "int8-dynamic": 1 / 64, "int4": 1 / 3}
_SMALLEST_F16 = 2**-24
_VIEWS = {"cast", "reshape", "permute", "slice", "broadcast"}


def quantized_weights(path: str) -> dict[str, str]:
    """The form of each quantised weight, by its name."""
    weights = ingot.load(path).describe()["weights"]
    return {each["names"][0]: each["quantization"] for each in weights if each["quantization"]}


@torch.no_grad()
def take_quantized(root: torch.nn.Module, path: str, forms: dict[str, str]) -> None:
    """Gives the model the program's values, which must be its own but for rounding."""
    if not forms:
        return
    program = ingot.load(path)
    ours, theirs = (torch.nn.Module.state_dict(each, keep_vars=True) for each in (program, root))
    for name, form in forms.items():
        distance = (ours[name].float() - theirs[name].float()).abs().max()
        if not distance <= _REACH[form] * theirs[name].abs().max() + _SMALLEST_F16:
            reason = f"{name} is further from eager's than {form} explains"
            raise Refusal(reason, "have {model} make the same model each time", kind=Kind.MISMATCH)
        theirs[name].copy_(ours[name])


class RoundedActivations(Float64Interpreter):
    """Adds the errors of rounding each row or column that meets a weight to 127 steps."""

    is_coarse = True

    @functools.cached_property
    def _views_of_weights(self) -> weakref.WeakValueDictionary[int, Tensor]:
        return weakref.WeakValueDictionary()

    def _is_weight(self, name: str, values: Values) -> bool:
        return id(values[name][0]) in self._views_of_weights

    def _node(self, node: Node, symbols: Symbols, values: Values) -> list[Tensor]:
        results = super()._node(node, symbols, values)
        if node.op == "weight" or (node.op in _VIEWS and self._is_weight(node.operands[0], values)):
            self._views_of_weights[id(results[0])] = results[0]
        return results

    def _rounded(self, x: Tensor, axis: int) -> Tensor:
        if not x.numel():
            return x
        steps = torch.empty_like(x).uniform_(-0.5, 0.5, generator=self._generator)
        return x + steps * (self._noise / 127 * x.abs().amax(axis, keepdim=True))

    def compute(
        self, node: Node, sizes: list[int], operands: list[Tensor], values: Values, shape: list[int]
    ) -> Tensor:
        if node.op == "matmul" and node.types[0].dtype == torch.float32 and self._noise:
            left, right = operands
            if [self._is_weight(name, values) for name in node.operands] == [True, False]:
                operands = [left, self._rounded(right, -2)]
            elif right.dim() == 2:
                operands = [self._rounded(left, -1), right]
        return super().compute(node, sizes, operands, values, shape)
