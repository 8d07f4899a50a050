"""What a trace assumes of the caller's tensors is a guard, but only where it matters."""

import torch
from torch import nn

from tests.capture.expected import expect

PAIR = "forward(a: f32[T, 3], b: f32[T, 3])"


@expect(assumes={"contiguous": [0]})
def writes_what_contiguous_gave(x):
    x = x.contiguous()
    x -= 1
    return x * 2


@expect(PAIR, assumes={"contiguous": [1]})
def writes_a_reshape_of_a_result(a, b):
    y = b * 2
    y.reshape(-1).neg_()
    return a.reshape(-1), y


@expect()
class WritesAReshapeAndDropsItsSource(nn.Module):
    def forward(self, x):
        return (x * 2).flatten().relu_(), (x + 1).contiguous().add_(1)


@expect()
def makes_it_contiguous_if_need_be(x):
    return (x if x.is_contiguous() else x.contiguous()).view(-1)


@expect(assumes={"contiguous": [0]})
def reads_a_stride(x):
    return x * x.stride(0)


@expect(assumes={"contiguous": [0]})
def asks_whether_contiguous_copied(x):
    return x * (2 if x.contiguous() is x else 3)


@expect(assumes={"contiguous": [0], "starts_storage": [0]})
def places_a_view_in_the_storage(x):
    return x.as_strided([2], [1], 1)


@expect(refusal="asks whether a tensor is contiguous, which eager does not promise")
def branches_on_strides_that_are_open(x):
    y = torch.einsum("ti,tj->ji", x, x)
    return y if y.is_contiguous() else -y  # here


@expect(PAIR, assumes={"distinct": [[0, 1]]})
def asks_whether_two_are_one(a, b):
    return a if a is b else a - b


@expect(PAIR, assumes={"distinct": [[0, 1]]})
def counts_distinct_tensors(a, b):
    return a * len({a, b}) + len({id(a), id(b)})


@expect("forward(a: f32[T, 3], b: i64[T])")
def two_that_cannot_be_one(a, b):
    return a if a is b else -a


@expect(assumes={"needs_no_gradient": [0]})
def asks_about_a_gradient(x):
    return x * (2 if x.requires_grad else 3)
