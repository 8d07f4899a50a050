"""A program with `backward` as a torch.nn.Module: autograd, optimizers, modes and randomness."""

import copy
import functools
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import ingot
from compiler.capture.base.errors import Refusal
from tests.capture.harness import load
from tests.operators import runners
from tests.training.harness import through_autograd

PROGRAMS = Path(__file__).with_name("programs.py")
ROWS = {"B": (2, 20000)}


def eager_model(name, rewritten=False):
    torch.manual_seed(0)
    found = getattr(load(PROGRAMS, rewritten), name)
    return found() if isinstance(found, type) else found


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @functools.cache
    def path(name, entries, backward, is_training, is_old):
        model = eager_model(name, rewritten=True)
        model = model if is_training else model.eval()
        captured = runners.capture(model, entries, ROWS, backward=backward)
        for entry in captured.graph["entries"] if is_old else ():
            for variant in entry["variants"]:
                del variant["structure"]["writes"]
                variant["structure"].pop("statistics", None)
        return runners.build(captured, tmp_path_factory.mktemp(name), runners.best_cpu())

    def fresh(name, *entries, backward=("forward",), is_training=True, is_old=False, **options):
        return ingot.load(path(name, entries, backward, is_training, is_old), threads=2, **options)

    return fresh


@pytest.fixture
def heads(built):
    program = built("TwoHeads", "forward(x: f32[B, 4])", "score(x: f32[B, 4])")
    return program, eager_model("TwoHeads")


@pytest.fixture
def regularised(built):
    entries = [f"{name}(x: f32[B, 4])" for name in ("forward", "turns", "noise")]
    return built("Regularised", *entries, backward=("forward", "turns"))


def gradients(model):
    return {name: parameter.grad for name, parameter in model.named_parameters()}


def test_what_requires_a_gradient_and_what_gets_one_is_as_in_eager(heads):
    x = torch.randn(5, 4)
    found = []
    for model in heads:
        model.trunk.bias.requires_grad_(False)
        results = model(x)
        results[0].square().sum().backward()
        flags = [each.requires_grad for each in (*results, *model.parameters())]
        found.append((flags, gradients(model)))
    assert found[0][1]["right.weight"] is None
    assert_close(*found)


def test_several_calls_precede_one_backward_and_gradients_accumulate(heads):
    batches = [torch.randn(rows, 4) for rows in (3, 40, 7)]
    found = []
    for model in heads:
        leaves = [x.clone().requires_grad_() for x in batches]
        for _ in range(2):
            results = [model(x) for x in leaves]
            sum(left.mul_(2).sum() + model(right)[0].sum() for left, right, _ in results).backward()
        found.append(([x.grad for x in leaves], gradients(model)))
    assert_close(*found, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("off", [torch.no_grad, torch.inference_mode])
def test_nothing_is_tracked_while_gradients_are_off(heads, off):
    x = torch.randn(5, 4)
    with off():
        ours, eager = (model(x) for model in heads)
    assert not ours[0].requires_grad
    assert_close(ours, eager)


@pytest.mark.parametrize("options", [{}, {"foreach": True}, {"fused": True}], ids=str)
def test_every_entry_sees_what_the_optimizer_changed(heads, options):
    x = torch.randn(5, 4)
    optimizers = [torch.optim.AdamW(model.parameters(), lr=0.1, **options) for model in heads]
    for _ in range(3):
        for model, optimizer in zip(heads, optimizers, strict=True):
            optimizer.zero_grad()
            model(x)[0].square().sum().backward()
            with torch.no_grad():
                model.score(x)
            optimizer.step()
        with torch.no_grad():
            assert_close(*((model.score(x), model(x)) for model in heads), rtol=1e-4, atol=1e-4)
    assert_close(heads[0].new_instance().score(x), heads[1].score(x), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", ["trunk.weight", "trunk.bias", "left.weight", "gain"])
def test_a_broadcast_between_steps_is_seen(heads, name):
    x, found = torch.randn(5, 4), []
    for model in heads:
        optimizer, results = torch.optim.SGD(model.parameters(), lr=0.1), []
        for _ in range(2):
            model(x)[0].sum().backward()
            optimizer.step()
            results.append(model.score(x))
            # As a collective does, it leaves the version as it is.
            model.get_parameter(name).data.numpy()[1] += 1
            results += [model.score(x), model(x)]
        found.append(results)
    assert_close(*found)


def test_an_assigned_parameter_is_the_one_that_trains(heads):
    x, first, found = torch.randn(5, 4), torch.randn(4, 4), []
    for model in heads:
        weight = model.left.weight = torch.nn.Parameter(first.clone())
        optimizer = torch.optim.SGD([weight], lr=0.1)
        for _ in range(2):
            model(x)[0].square().sum().backward()
            optimizer.step()
        found.append((weight, model(x)))
    assert_close(*found)


def test_weights_go_to_the_eager_model_and_back(heads):
    program, eager = heads
    x, before = torch.randn(5, 4), copy.deepcopy(eager.state_dict())
    optimizer = torch.optim.SGD(program.parameters(), lr=0.1)
    for _ in range(2):
        program(x)[1].sum().backward()
        optimizer.step()
        eager.load_state_dict(program.state_dict())
        assert not torch.equal(eager.trunk.weight, before["trunk.weight"])
        assert_close(program(x), eager(x))
        for model in heads:
            model.load_state_dict(before)
        assert_close(program(x), eager(x))


def test_saved_values_go_unless_the_graph_is_retained(heads):
    program, _ = heads
    loss = program(torch.randn(5, 4))[0].sum()
    loss.backward(retain_graph=True)
    first = program.trunk.weight.grad.clone()
    loss.backward()
    assert_close(program.trunk.weight.grad, 2 * first)
    with pytest.raises(RuntimeError, match="second time"):
        loss.backward()


def test_a_change_before_the_backward_pass_is_an_error(heads):
    program, _ = heads
    x = torch.randn(5, 4)
    changes = [
        (lambda: x.add_(1), "inplace operation"),
        (lambda: program.left.weight.data.add_(1), "inplace operation"),
        (lambda: program.gain.data.add_(1), "gain was changed"),
        (lambda: program.gain[0].data.add_(1), "gain was changed"),
        (lambda: setattr(program.left, "weight", torch.nn.Parameter(torch.eye(4))), "was changed"),
    ]
    for change, message in changes:
        loss = program(x)[0].sum()
        change()
        with pytest.raises(RuntimeError, match=message):
            loss.backward()


def test_what_has_no_backward_pass_raises(heads):
    program, _ = heads
    x = torch.randn(5, 4, requires_grad=True)
    with pytest.raises(ingot.Error, match="no double backward"):
        torch.autograd.grad(program(x)[0].sum(), x, create_graph=True)
    with pytest.raises(ingot.Error, match="score was built without a backward pass"):
        (program(x)[0] + program.score(x.detach())).sum().backward()
    program.gain.requires_grad_()
    with pytest.raises(ingot.Error, match="gain was frozen"):
        program(x)


def test_backward_must_name_an_entry():
    with pytest.raises(Refusal, match="froward.*forward"):
        runners.capture(eager_model("TwoHeads"), ["forward(x: f32[2, 4])"], backward=["froward"])


def test_a_function_of_its_weights_passes_gradcheck(built):
    entry = "forward(x: f64[B, 3], weight: f64[3, 3], bias: f64[3], rate: float)"
    program = built("recurrence", entry)
    shapes = [(6, 3), (3, 3), (3,)]
    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    assert torch.autograd.gradcheck(lambda *given: program(*given, 0.5), inputs)


def test_a_weights_gradient_is_summed_over_any_number_of_steps(built):
    program, eager = built("Gates", "forward(x: f32[B, 8, 4])"), eager_model("Gates")
    for steps in (2, 64, 65, 200):
        x = torch.randn(steps, 8, 4)
        found = [through_autograd(m, m.named_parameters(), [x]) for m in (program, eager)]
        assert_close(*found)


def test_an_argument_that_is_written_is_saved_first(built):
    program = built("rectifies_its_argument", "forward(x: f32[B], weight: f32[B])")
    x, weight = torch.tensor([-1.0, 2.0]), torch.ones(2, requires_grad=True)
    y = program(x, weight)
    assert x.tolist() == [0, 2]
    x.zero_()
    y.sum().backward()
    assert weight.grad.tolist() == [0, 2]
    with pytest.raises(ingot.Error, match="wrote to x, which requires a gradient"):
        program(weight * 1, weight)


@pytest.mark.parametrize("entry", ["forward", "turns"])
def test_dropout_is_seedable_and_its_backward_drops_the_same(regularised, entry):
    def dropped(x):
        result = getattr(regularised, entry)(x)
        return result[0] if entry == "forward" else result

    x = torch.ones(10000, 4, requires_grad=True)
    torch.manual_seed(1)
    first, second = dropped(x), dropped(x)
    first.sum().backward()
    assert_close(x.grad, first)
    assert_close(first.unique(), torch.tensor([0, 4 / 3]))
    kept, later = first != 0, second != 0
    assert kept.float().mean() == pytest.approx(0.75, abs=0.01)
    for a, b in ((kept, later), (kept[1:], kept[:-1]), (kept[:, 1:], kept[:, :-1])):
        assert (a & b).float().mean() == pytest.approx(0.75**2, abs=0.01)
    torch.manual_seed(1)
    with torch.no_grad():
        assert torch.equal(dropped(x), first)


def test_random_operators_have_their_distributions(regularised):
    torch.manual_seed(2)
    uniform, normal, coins = regularised.noise(torch.ones(20000, 4))
    levels = torch.linspace(0.05, 0.95, 19)
    assert_close(uniform.quantile(levels), levels, rtol=0, atol=0.01)
    assert_close(torch.special.ndtr(normal.quantile(levels)), levels, rtol=0, atol=0.01)
    assert coins.mean().item() == pytest.approx(0.1, abs=0.005)


def test_statistics_and_modes_follow_eager(regularised):
    eager = eager_model("Regularised")
    assert regularised.training
    for is_training in (True, True, False, True, False):
        x = torch.randn(6, 4) * 3 + 1
        ours, theirs = (model.train(is_training)(x) for model in (regularised, eager))
        # The first result is dropout's, whose random numbers are not eager's.
        first = 1 if is_training else 0
        assert_close(ours[first:], theirs[first:])
        assert_close(dict(regularised.state_dict()), dict(eager.state_dict()))
    assert [name for name, _ in regularised.named_buffers()] == [*dict(eager.named_buffers())]
    with pytest.raises(ingot.Error, match="forward in eval mode was built without a backward"):
        ours[0].sum().backward()


def test_a_submodules_mode_takes_effect_or_raises(regularised, heads):
    x, eager = torch.randn(6, 4), eager_model("Regularised")
    with pytest.raises(ingot.Error, match="norm cannot be in eval mode while the program is not"):
        regularised.norm.eval()
    assert regularised.norm.training
    regularised.training = False
    with pytest.raises(ingot.Error, match="modules are in different modes"):
        regularised(x)
    regularised.norm.training = False
    assert_close(regularised(x), eager.eval()(x))
    for model in heads:
        model.train().trunk.eval()
    assert_close(heads[0](x), heads[1](x))


def test_a_module_that_was_built_in_eval_mode_shows_it(built):
    program, eager = built("PartlyFrozen", "forward(x: f32[B, 4])"), eager_model("PartlyFrozen")
    x = torch.randn(6, 4) * 3 + 1
    for model in (program, eager):
        model.eval().train()[0].eval()
    assert [m.training for m in program.modules()] == [m.training for m in eager.modules()]
    assert_close(program(x), eager(x))
    with pytest.raises(ingot.Error, match="0 was built in eval mode"):
        program[0].train()


@pytest.mark.parametrize("is_old", [False, True])
def test_a_new_instance_has_the_mode_and_what_was_learned_but_no_history(built, is_old):
    program = built("Learner", "forward(x: f32[B, 4])", is_old=is_old)
    eager, x = eager_model("Learner"), torch.randn(6, 4) * 3 + 1
    for model in (program, eager):
        model(x)
        model.eval()(x)
    eager.h = torch.zeros(4)
    if is_old:  # Nothing in such a file tells this buffer from a user's.
        eager.average.zero_()
    other = program.new_instance()
    assert not any(module.training for module in other.modules())
    assert_close(other.state_dict(), eager.state_dict())
    program.reset_state()
    expected = eager(x)
    assert_close(other(x), expected)
    assert_close(program(x), expected)
    other.train()(x)
    assert_close(program.state_dict(), eager.state_dict())


@pytest.mark.parametrize("framework", ["numpy", "torch"])
def test_calls_on_arrays_follow_the_mode_and_learn_statistics(built, framework):
    program = built("Learner", "forward(x: f32[B, 4])", framework=framework)
    eager, x = eager_model("Learner"), torch.randn(6, 4) * 3 + 1
    for is_training in (True, False, True, False):
        ours = program.train(is_training)(x.numpy())
        assert_close(torch.from_numpy(ours), eager.train(is_training)(x))
    other, eager.h = program.new_instance(), torch.zeros(4)
    program.reset_state()
    expected = eager(x)
    for each in (program, other):
        assert_close(torch.from_numpy(each(x.numpy())), expected)


def test_without_pytorch_each_instance_has_its_own_random_numbers(built):
    entries = [f"{name}(x: f32[B, 4])" for name in ("forward", "turns", "noise")]
    load = functools.partial(built, "Regularised", *entries, backward=("forward", "turns"))
    first, module, x = load(framework="numpy"), load(), torch.ones(8, 4)
    draws = [each.noise(x)[0] for each in (first, first.new_instance(), load(framework="numpy"))]
    assert len({draw.tobytes() for draw in draws}) == 3
    for each in (first, module):
        each.manual_seed(7)
    assert first.noise(x)[0].tolist() == module.noise(x)[0].tolist()


def test_a_program_of_the_first_release_refuses_a_doubtful_rollback(built):
    program = built("Learner", "forward(x: f32[B, 4])", is_old=True)
    x, saved, snapshot, copied = torch.randn(6, 4), program.h, program.state_dict(), program.h + 0
    first = program.eval()(x)
    for restore in (
        lambda: setattr(program, "h", saved),
        lambda: program.load_state_dict(snapshot),
    ):
        with pytest.raises(ingot.Error, match=r"save a clone\(\) of h"):
            restore()
    program.h += 1
    program.h = copied
    assert_close(program(x), first)


def test_state_that_requires_a_gradient_raises(built):
    program = built("Learner", "forward(x: f32[B, 4])")
    program.h = torch.ones(4, requires_grad=True) * 2
    with pytest.raises(ingot.Error, match="h is state, which can have no gradient"):
        program(torch.randn(6, 4))


def test_a_mode_that_was_not_built_raises_only_if_it_differs(built, heads):
    program = built("Regularised", "forward(x: f32[B, 4])", is_training=False)
    x = torch.randn(5, 4)
    assert_close(program(x), eager_model("Regularised").eval()(x))
    with pytest.raises(ingot.Error, match="built in eval mode"):
        program.train()(x)
    assert_close(heads[0].train()(x), heads[0].eval()(x))
