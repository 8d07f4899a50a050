"""Functions of `x: f32[B, 6]`, which holds small whole numbers, that need LibTorch."""

import torch

j0 = torch.special.bessel_j0
WEIGHT = torch.linspace(-1, 1, 24).reshape(6, 4)


@torch.library.custom_op("fallback_test::scaled", mutates_args=())
def scaled(x: torch.Tensor, factor: float, repeats: int) -> torch.Tensor:
    return torch.from_numpy(x.numpy().repeat(repeats, 0) * factor)


@torch.library.custom_op("fallback_test::positives", mutates_args=())
def positives(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    return x[x > 0], x.sum(1)


@torch.library.custom_op("fallback_test::count_into", mutates_args=("total",))
def count_into(x: torch.Tensor, total: torch.Tensor) -> None:
    total += (x > 0).sum(0)


def between_kernels(x):
    return torch.linalg.inv(x.T @ x + torch.eye(6)).tanh() @ WEIGHT


def special_functions(x):
    return j0(x * 2) + torch.i0(x), torch.polygamma(x.shape[1], x.abs() + 1)


def several_results(x):
    values, indices = torch.mode(x + torch.arange(6) / 8, 1)
    return values * 2, indices + 1, *torch.frexp(x)


def nonzero(x):
    places = torch.nonzero(x > 1)
    return places, j0(x[places[:, 0], places[:, 1]]).sum(), places.shape[0] * 2


def rows_by_mask(x):
    rows = j0(x[x[:, 0] > 0])
    return (rows @ WEIGHT).softmax(-1), torch.cat([rows, x]).mean(0)


def unique(x):
    values, inverse, counts = torch.unique(x.long(), return_inverse=True, return_counts=True)
    return j0(values.float()) * counts, values[inverse] + x


def one_size_after_another(x):
    large = positives(x)[0]
    return torch.unique(large * 2)[:, None] + large, torch.bincount(large.long(), minlength=2)


def update_by_mask(x):
    y = x.clone()
    y[x < 0] *= j0(x[x < 0])
    return y


def equal_masks(x):
    return j0(x[x > 0]) * (x + 1)[x > 0]


def routed_to_experts(x):
    choice, result = x.argmax(1) % 3, torch.zeros(x.shape[0], 4)
    for expert in range(3):
        (rows,) = torch.where(choice == expert)
        result.index_add_(0, rows, j0(x[rows] @ WEIGHT * (expert + 1)))
    return result


def spectrum(x):
    bins = torch.fft.rfft(x * 2)
    bins = torch.lerp(bins, bins.flip(1), 0.5 + 0.25j)
    filtered = torch.fft.irfft(bins[:, :3].conj() * (1 + 2j), n=6)
    return bins.abs(), bins.T.real, filtered, torch.view_as_real(bins.exp())


def in_a_loop(x):
    total = torch.zeros(6)
    for t in range(x.shape[0]):
        total = torch.special.i0e(total + x[t])
    return total


def size_as_argument(x):
    return torch.slice_copy(x, 0, x.shape[0] // 2), torch.special.zeta(x.abs() + 2, x.shape[0])


def custom_without_description(x):
    return scaled(x + 1, 0.5, 2).reshape(-1, 12) - 1


def custom_with_sizes_from_values(x):
    chosen, sums = positives(x)
    return chosen * 2, sums + x[:, 0]


def custom_that_writes(x):
    total = torch.ones(2, 6)
    count_into(x, total[1])
    return total


def branches_on_a_size_from_libtorch(x):
    return x if positives(x)[0].numel() > 2 else -x
