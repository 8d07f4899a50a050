"""A tensor that is not dense CPU memory is refused by the name of its kind, whatever its sizes."""

import torch
from torch import nn

from tests.capture.expected import expect


def diagonal(x):
    return torch.arange(len(x)).expand(2, -1)


class Holds(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("held", self.converted(torch.rand(3, 3)))


@expect(refusal="makes an? sparse tensor")
def makes_coo(x):
    return torch.sparse_coo_tensor(diagonal(x), x[:, 0], (len(x), len(x))) @ x  # here


@expect(refusal="makes an? sparse tensor")
def makes_csr(x):
    rows = torch.arange(len(x) + 1)
    return torch.sparse_csr_tensor(rows, rows[1:] - 1, x[:, 0], (len(x), len(x))) @ x  # here


@expect(refusal="makes an? sparse tensor")
def makes_sparse_the_old_way(x):
    return torch.sparse.FloatTensor(diagonal(x), x[:, 0], (len(x), len(x))) @ x  # here


@expect(refusal="makes an? sparse tensor")
def makes_sparse_by_converting(x):
    return x.to_sparse().to_dense()  # here


@expect(refusal="makes an? sparse tensor")
def makes_csc_by_converting(x):
    return x.to_sparse_csc().to_dense()  # here


@expect(refusal="makes an? sparse tensor")
def makes_sparse_by_a_layout(x):
    return x + torch.zeros(x.shape, layout=torch.sparse_coo)  # here


@expect(refusal="makes an? sparse tensor")
def makes_sparse_diagonals(x):
    return torch.sparse.spdiags(x.T, torch.arange(3), (len(x), len(x))) @ x  # here


@expect(refusal="torch.sparse.mm is for sparse tensors.*; use torch.mm")
def sparse_mm_of_dense(x):
    return torch.sparse.mm(x, x.T)  # here


@expect(refusal="torch.sparse.mm is for sparse tensors")
def sparse_reduced_mm_of_dense(x):
    return torch.sparse.mm(x, x.T, "sum")  # here


@expect(refusal="torch.sparse.addmm is for sparse tensors")
def sparse_addmm_of_dense(x):
    return torch.sparse.addmm(x @ x.T, x, x.T)  # here


@expect(refusal="torch.sparse.sampled_addmm is for sparse tensors")
def sparse_sampled_addmm_of_dense(x):
    return torch.sparse.sampled_addmm(x @ x.T, x, x.T)  # here


@expect(refusal="torch.sparse.sum is for sparse tensors")
def sparse_sum_of_dense(x):
    return torch.sparse.sum(x, 0)  # here


@expect(refusal="torch.sparse.softmax is for sparse tensors")
def sparse_softmax_of_dense(x):
    return torch.sparse.softmax(x, 0)  # here


@expect(refusal="torch.sparse.log_softmax is for sparse tensors")
def sparse_log_softmax_of_dense(x):
    return torch.sparse.log_softmax(x, 0)  # here


@expect(refusal="torch.sparse.spsolve is for sparse tensors")
def sparse_spsolve_of_dense(x):
    return torch.sparse.spsolve(x.T @ x, x[0])  # here


@expect(refusal="torch.smm is for sparse tensors")
def sparse_smm_of_dense(x):
    return torch.smm(x, x.T)  # here


@expect(refusal="torch.hspmm is for sparse tensors")
def sparse_hspmm_of_dense(x):
    return torch.hspmm(x, x.T)  # here


@expect(refusal="torch.sspaddmm is for sparse tensors")
def sparse_sspaddmm_of_dense(x):
    return torch.sspaddmm(x @ x.T, x, x.T)  # here


@expect(refusal="Tensor.sparse_mask is for sparse tensors")
def sparse_mask_of_dense(x):
    return x.sparse_mask(x)  # here


@expect(refusal="makes an? nested tensor")
def makes_nested(x):
    return torch.nested.nested_tensor([x, x[:1]]).to_padded_tensor(0)  # here


@expect(refusal="makes an? nested tensor")
def makes_jagged(x):
    return torch.nested.as_nested_tensor([x, x[:1]], layout=torch.jagged).values()  # here


@expect(refusal="makes an? quantized tensor")
def makes_quantized(x):
    return torch.quantize_per_tensor(x, 0.1, 0, torch.qint8).dequantize()  # here


@expect(refusal="makes an? mkldnn tensor")
def makes_mkldnn(x):
    return x.to_mkldnn().to_dense()  # here


@expect(refusal="makes an? meta tensor")
def makes_meta(x):
    return x * torch.empty(len(x), device="meta").numel()  # here


@expect(refusal="makes an? meta tensor")
def makes_meta_by_moving(x):
    return x.to("meta")  # here


@expect(refusal="makes an? meta tensor")
def makes_meta_from_a_list(x):
    return torch.tensor([len(x)], device="meta")  # here


@expect(refusal="makes a meta tensor")
def makes_meta_by_default(x):
    with torch.device("meta"):
        return torch.ones(len(x))  # here


@expect(refusal="uses held, an? sparse tensor")
class UsesCoo(Holds):
    def converted(self, dense):
        return dense.to_sparse()

    def forward(self, x):
        return torch.sparse.mm(self.held, x.T)  # here


@expect(refusal="uses held, an? sparse tensor")
class UsesCsr(Holds):
    def converted(self, dense):
        return dense.to_sparse_csr()

    def forward(self, x):
        return self.held @ x.T  # here


@expect(refusal="uses held, an? sparse tensor")
class UsesSparseValues(Holds):
    def converted(self, dense):
        return dense.to_sparse()

    def forward(self, x):
        return x * self.held.values()[:3]  # here


@expect(refusal="uses held, an? nested tensor")
class UsesNested(Holds):
    def converted(self, dense):
        return torch.nested.nested_tensor(list(dense))

    def forward(self, x):
        return x @ self.held.to_padded_tensor(0)  # here


@expect(refusal="uses held, an? nested tensor")
class UsesJagged(Holds):
    def converted(self, dense):
        return torch.nested.nested_tensor([dense], layout=torch.jagged)

    def forward(self, x):
        return x @ self.held.values()  # here


@expect(refusal="uses held, an? quantized tensor")
class UsesQuantized(Holds):
    def converted(self, dense):
        return torch.quantize_per_tensor(dense, 0.1, 0, torch.qint8)

    def forward(self, x):
        return x @ self.held.dequantize()  # here


@expect(refusal="uses held, an? mkldnn tensor")
class UsesMkldnn(Holds):
    def converted(self, dense):
        return dense.to_mkldnn()

    def forward(self, x):
        return x @ self.held.to_dense()  # here


@expect(refusal="uses held, an? meta tensor")
class UsesMeta(Holds):
    def converted(self, dense):
        return dense.to("meta")

    def forward(self, x):
        return x * self.held[0]  # here


@expect(refusal="uses layer.weight, a lazy parameter")
class UsesALazyModule(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.LazyLinear(2)

    def forward(self, x):
        return self.layer(x)  # here


@expect(variants=1)
class FollowsTheAdviceForSparseTensors(nn.Module):
    def __init__(self):
        super().__init__()
        links = torch.rand(3, 3).tril().to_sparse()
        self.dense, self.places, self.values = links.to_dense(), links.indices(), links.values()

    def forward(self, x):
        rows, columns = self.places
        summed = torch.zeros_like(x.T).index_add(0, rows, x.T[columns] * self.values[:, None])
        return self.dense @ x.T, summed
