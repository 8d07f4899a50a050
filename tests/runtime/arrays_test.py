"""Calls on NumPy's arrays and through DLPack, against eager PyTorch."""

import gc
import re
import weakref

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torch.utils import _pytree as pytree

import ingot


@pytest.fixture(params=["numpy", "torch"])
def program(request):
    return ingot.load("tests/runtime/calls.ingot", threads=2, framework=request.param)


class Foreign:
    """Another library's array, of which only DLPack is known."""

    def __init__(self, array, device=(1, 0)):
        self.array, self.device = array, device

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.device


class OldForeign(Foreign):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


def as_tensors(tree):
    return pytree.tree_map_only(np.ndarray, lambda x: torch.from_numpy(x.copy()), tree)


def normal(*shape):
    return torch.randn(shape).numpy()


def assert_same(arrays, tensors):
    assert not any(map(torch.is_tensor, pytree.tree_leaves(arrays)))
    assert_close(as_tensors(arrays), tensors)


@pytest.fixture
def agree(program, eager_calls):
    def check(entry, *args, **kwargs):
        expected = getattr(eager_calls, entry)(*as_tensors(args), **as_tensors(kwargs))
        assert_same(getattr(program, entry)(*args, **kwargs), expected)

    return check


def refused(message):
    return pytest.raises(ingot.GuardError, match=re.escape(message))


def read_only(array):
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(bytearray(1) + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def packed(array):
    """A field of records, whose strides are not whole elements."""
    records = np.zeros(array.shape, [("tag", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


class Subclass(np.ndarray):
    pass


LAYOUTS = {
    "dense": lambda x: x,
    "columns": np.asfortranarray,
    "transposed": lambda x: x.swapaxes(2, 3),
    "reversed": lambda x: x[::-1, :, ::-1, ::-1],
    "sliced": lambda x: x[1::2],
    "one reversed": lambda x: x[:1][::-1],
    "empty": lambda x: x[:0],
    "broadcast": lambda x: np.broadcast_to(x[0, 0, 0], x.shape),
    "windows": lambda x: np.lib.stride_tricks.as_strided(x, x.shape, (4, 4, 4, 4)),
    "read-only": read_only,
    "unaligned": unaligned,
    "packed": packed,
    "subclass": lambda x: x.view(Subclass),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_eagers_values(agree, layout):
    agree("twice", LAYOUTS[layout](normal(4, 2, 4, 4)))


@pytest.mark.parametrize("kind", [Foreign, OldForeign])
@pytest.mark.parametrize("layout", ["dense", "transposed", "reversed", "sliced", "empty"])
def test_dlpack_gives_eagers_values(program, eager_calls, kind, layout):
    x = LAYOUTS[layout](normal(4, 2, 4, 4))
    assert_same(program.twice(kind(x)), eager_calls.twice(as_tensors(x)))


def test_tensors_may_be_among_arrays(program):
    a, b = normal(2, 4)
    assert_same(program.subtract(torch.from_numpy(a), b), torch.from_numpy(a - b))
    with refused("a cannot be read through DLPack"):
        program.subtract(torch.ones(4, requires_grad=True), b)
    with refused("a is a negated view"):
        program.subtract(torch.complex(torch.ones(4), torch.ones(4)).conj().imag, b)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.ones((2, 5)), "x has type f64, not f32"),
        (np.ones((2, 5), "i4"), "x has type i32, not f32"),
        (np.ones((2, 5), ">f4"), "x is byte-swapped; pass its astype('float32')"),
        (np.ones((2, 5), "u4"), "x has type uint32, which no program takes"),
        (np.ones((2, 5), "c8"), "x has type complex64, which no program takes"),
        (np.ones((2, 5), "g"), "x has type float128, which no program takes"),
        (np.ones((2, 5), object), "x has type object, which no program takes"),
        (np.zeros((2, 5), [("a", "f4")]), "which no program takes"),
        (np.ma.ones((2, 5), "f4"), "x has a mask"),
        (np.ones((5000, 5), "f4"), "x.shape[0] = 5000 is outside 1..4096"),
        (np.float32(1), "x has rank 0, not 2"),
        ([[1.0] * 5], "x is a list, not a"),
        (Foreign(np.ones((2, 5), "u4")), "which no program takes"),
        (Foreign(np.ones((2, 5), ">f4")), "x cannot be read through DLPack"),
        (Foreign(np.ones((2, 5), "f4"), device=(2, 0)), "x is not in the CPU's memory"),
    ],
)
def test_a_wrong_array_is_named_and_leaves_the_program_usable(program, agree, x, message):
    with refused(message):
        program(x)
    agree("forward", normal(3, 5))


@pytest.mark.parametrize("dtype", ["u8", ">i8", "m8[s]", "V2", "u2", "f2", "u1", "S1"])
def test_a_type_of_the_same_width_does_not_pass_for_another(program, dtype):
    """The entry takes i64, bf16 and bool."""
    with pytest.raises(ingot.GuardError, match="twice: x (has type|is byte-swapped)"):
        program.twice(np.zeros(3, dtype))


def test_each_listed_type(program, agree):
    for dtype in (np.int64, np.longlong, np.bool_):
        agree("twice", np.arange(5).astype(dtype))
    x = torch.randn(5).bfloat16()
    assert_same(program.twice(Foreign(x)), (x + x).float())


def test_any_byte_but_zero_is_true(program, eager_calls):
    """Pillow gives a black-and-white image's pixels as 255."""
    a, b = np.array([[0, 255, 2, 1, 0, 4] * 2, [0, 1, 4, 255, 8, 0] * 2], np.uint8)
    results = program.masks(a.view(bool), b.view(bool))
    expected = eager_calls.masks(torch.from_numpy(a != 0), torch.from_numpy(b != 0))
    assert [x.tolist() for x in results] == [x.tolist() for x in expected]


def test_arguments_and_results_have_eagers_structure(program, agree):
    a, b = normal(2, 3)
    agree("flagged", b=b, a=a, negate=np.True_)
    agree("scaled", a, np.float64(0.5), np.int32(4))
    agree("optional", a, b, "mul")
    agree("keyed", {"b": b, "a": a})
    agree("listed", [a, b])
    agree("top", normal(6))
    summary = program.summary(a)
    assert (type(summary.total), summary.total.shape) == (np.ndarray, ())
    assert (summary.total, summary.rows) == (pytest.approx(a.sum(), abs=1e-6), 3)
    with pytest.raises(ingot.CheckError, match="out of range"):
        program.look_up(np.array([10]))


@pytest.mark.parametrize("layout", [lambda x: x, lambda x: x[::-1], unaligned])
def test_a_written_input_is_written_back(program, layout):
    total, x = layout(np.arange(3, dtype="f4")), normal(3)
    expected = total + x
    assert program.accumulate(total, x).tolist() == (expected * 2).tolist()
    assert total.tolist() == expected.tolist()


def test_dlpack_writes_back_only_where_it_says_that_it_may(program):
    total, x = np.zeros(3, "f4"), np.ones(3, "f4")
    program.accumulate(Foreign(total), x)
    for unwritable in (OldForeign(total), Foreign(read_only(total.view()))):
        with refused("total is written in place, but is read-only"):
            program.accumulate(unwritable, x)
    assert total.tolist() == [1, 1, 1]


def test_an_input_that_cannot_take_a_write_is_refused(program):
    x = np.arange(4, dtype="f4")
    for total, message in [
        (read_only(x[:3]), "is read-only"),
        (np.frombuffer(bytes(12), "f4"), "is read-only"),
        (packed(x[:3]), "is not aligned"),
        (x[:0:-1], "shares memory with x"),
    ]:
        with refused(f"total is written in place, but {message}"):
            program.accumulate(total, x[:3])
    assert x.tolist() == [0, 1, 2, 3]


def test_results_are_the_callers_own_and_outlast_the_program(eager_calls):
    program = ingot.load("tests/runtime/calls.ingot", framework="numpy")
    x = normal(4)
    before = x.copy()
    for result in program.aliases(x):
        result.fill(9)
    assert x.tolist() == before.tolist()
    inputs = [normal(size, 5) for size in (4096, 1, 300, 4096, 2, 2)]
    views = [program(x)[::-1] for x in inputs]
    del program
    gc.collect()
    assert_same(views, [eager_calls(as_tensors(x)).flip(0) for x in inputs])


def test_a_call_keeps_no_input_and_a_dropped_result_is_reused(program):
    x = normal(4096, 5).copy()
    address = program(x).ctypes.data
    others = [np.empty((4096, 3), "f4") for _ in range(8)]  # These would take freed memory.
    assert program(Foreign(x)).ctypes.data == address
    reference = weakref.ref(x)
    del x, others
    assert reference() is None


def test_a_module_sees_its_held_tensors_in_a_call_on_arrays(stateful, eager_stateful):
    x, ids, total = normal(4), np.arange(18), stateful.total
    for model in (stateful, eager_stateful):
        model.mix.bias += 1
    assert_same(stateful(ids), eager_stateful(as_tensors(ids)))
    assert_same(stateful.add(x), eager_stateful.add(as_tensors(x)))
    assert_close(total, eager_stateful.total)
    with pytest.raises(ingot.Error, match="a view of the program's state total"):
        stateful.add(total.numpy()[::-1])
