"""Each derivative of `torch.func` and of autograd is refused by its name. `vmap` is none."""

import torch
from torch import nn
from torch.autograd import forward_ad, functional
from torch.func import functional_call, grad, stack_module_state, vmap

from tests.capture.expected import expect


def energy(x):
    return x.sin().sum()


@expect(refusal="torch.func.grad is not supported")
def takes_grad(x):
    return grad(energy)(x)  # here


@expect(refusal="torch.func.grad_and_value is not supported")
def takes_grad_and_value(x):
    return torch.func.grad_and_value(energy)(x)  # here


@expect(refusal="torch.func.grad is not supported")
def takes_grad_of_each_row(x):
    return vmap(grad(energy))(x)  # here


@expect(refusal="torch.func.vjp is not supported")
def takes_vjp(x):
    return torch.func.vjp(torch.sin, x)[1](x)  # here


@expect(refusal="torch.func.jvp is not supported")
def takes_jvp(x):
    return torch.func.jvp(torch.sin, (x,), (x,))  # here


@expect(refusal="torch.func.linearize is not supported")
def takes_linearize(x):
    return torch.func.linearize(torch.sin, x)[1](x)  # here


@expect(refusal="torch.func.jacrev is not supported")
def takes_jacrev(x):
    return torch.func.jacrev(energy)(x)  # here


@expect(refusal="torch.func.jacfwd is not supported")
def takes_jacfwd(x):
    return torch.func.jacfwd(energy)(x)  # here


@expect(refusal="torch.func.hessian is not supported")
def takes_hessian(x):
    return torch.func.hessian(energy)(x)  # here


@expect(refusal="functional.jacobian is not supported")
def takes_functional_jacobian(x):
    return functional.jacobian(energy, x)  # here


@expect(refusal="functional.hessian is not supported")
def takes_functional_hessian(x):
    return functional.hessian(energy, x)  # here


@expect(refusal="functional.vjp is not supported")
def takes_functional_vjp(x):
    return functional.vjp(energy, x)  # here


@expect(refusal="functional.jvp is not supported")
def takes_functional_jvp(x):
    return functional.jvp(energy, x, x)  # here


@expect(refusal="functional.vhp is not supported")
def takes_functional_vhp(x):
    return functional.vhp(energy, x, x)  # here


@expect(refusal="functional.hvp is not supported")
def takes_functional_hvp(x):
    return functional.hvp(energy, x, x)  # here


@expect(refusal="torch.func.functionalize is not supported")
def takes_functionalize(x):
    return torch.func.functionalize(energy)(x)  # here


@expect(refusal="torch.func.grad_and_value is not supported")
class KeepsATransformedMethod(nn.Linear):
    def __init__(self):
        super().__init__(3, 1)
        self.forces = torch.func.grad_and_value(self.energy)

    def energy(self, x):
        return super().forward(x).sum()

    def forward(self, x):
        return self.forces(x)  # here


@expect(refusal="hessian is not supported")
class KeepsAHessian(nn.Module):
    def __init__(self):
        super().__init__()
        self.curvature = torch.func.hessian(energy)

    def forward(self, x):
        return self.curvature(x)  # here


@expect(refusal="forward-mode AD")
def makes_a_dual_tensor(x):
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, x)  # here
        return forward_ad.unpack_dual(dual.sin()).tangent


@expect(refusal="torch.autograd.grad is not supported")
def asks_autograd(x):
    with torch.enable_grad():
        x = x.detach().requires_grad_()
        return torch.autograd.grad(energy(x), x)  # here


@expect(refusal="Tensor.backward is not supported")
def runs_backward(x):
    with torch.enable_grad():
        x = x.detach().requires_grad_()
        energy(x).backward()  # here
    return x.grad


@expect(refusal="torch.func.grad is not supported")
def catches_the_refusal(x):
    try:
        return grad(energy)(x)  # here
    except BaseException:
        return x


@expect("forward(x: f32[4, 3])")
def maps_over_rows(x):
    return vmap(energy)(x)


@expect()
class LendsWeightsToAMetaModule(nn.Module):
    def __init__(self):
        super().__init__()
        self.sketch = nn.Linear(3, 2, device="meta")
        self.stacked, _ = stack_module_state([nn.Linear(3, 2) for _ in range(2)])

    def forward(self, x):
        weights = {name: both[1] for name, both in self.stacked.items()}
        return functional_call(self.sketch, weights, x)
