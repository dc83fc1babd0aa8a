"""A draw belongs to its caller: threads, nested blocks, recomputation and compiled code all see the right weights."""

import copy
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from small_problems import MIXTURE, SAMPLINGS, flat, gradients, network, train, two_classes
from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import bbb

CLASSES = bbb.CategoricalLikelihood()
X, Y = two_classes()


def in_another_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def test_predicting_from_two_threads_leaves_the_uncertainty_as_it_was():
    """A barrier holds both threads inside each draw at once. The last layer would double the spread if it were on."""
    model, meet = nn.Sequential(network([3, 1], init_sigma=1.0), nn.Dropout(0.75)), threading.Barrier(2, timeout=60)
    x, noise = torch.ones(1, 3), bbb.GaussianLikelihood(0.01)
    hook = model[0].register_forward_pre_hook(lambda *_: meet.wait() and None or None)
    with bbb.seeded(0), ThreadPoolExecutor(2) as pool:
        during = [each.stddev.item() for each in pool.map(lambda _: bbb.predict(model, noise, x, 400), range(2))]
        hook.remove()
        after = bbb.predict(model, noise, x, 400).stddev.item()
    assert [*during, after] == pytest.approx([2, 2, 2], rel=0.15)
    assert all(module.training for module in model.modules())


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_a_block_holds_for_its_own_thread_and_its_own_model(sampling, compiled):
    torch.compiler.reset()
    model = network(sampling=sampling, init_sigma=1.0)
    run = torch.compile(model, fullgraph=True, backend="eager") if compiled else model
    at_mean = bbb.to_ordinary(model)(X)
    assert not torch.equal(run(X), run(X))
    with bbb.mean_weights(model):
        assert_close(run(X), at_mean)
        assert not in_another_thread(lambda: torch.equal(run(X), run(X)))
        twin = copy.deepcopy(model)
    draws = []
    for _ in range(2):
        with bbb.one_draw(model):
            draws.append(run(X))
            assert_close(draws[-1], model(X))
    assert not torch.equal(*draws) and not torch.equal(run(X), run(X)) and not torch.equal(twin(X), twin(X))


def test_blocks_may_end_in_any_order():
    model = network(init_sigma=1.0)
    first, second = bbb.one_draw(model), bbb.mean_weights(model)
    first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
    assert_close(model(X), bbb.to_ordinary(model)(X))
    second.__exit__(None, None, None)
    assert not torch.equal(model(X), model(X))


class Blocks(nn.Module):
    """The middle block runs twice, the second time inside a checkpoint inside a checkpoint."""

    def __init__(self, reentrant=None, sampling="weights"):
        super().__init__()
        options = {"prior": MIXTURE, "init_sigma": 0.3, "activation": nn.Tanh}
        self.first, self.middle = network([3, 4], **options), network([4, 5, 4], **options)
        self.last, self.reentrant = network([4, 6, 2], sampling=sampling, **options), reentrant

    def saving(self, function, x):
        return function(x) if self.reentrant is None else checkpoint(function, x, use_reentrant=self.reentrant)

    def forward(self, x):
        hidden = self.saving(self.middle, self.first(x))
        return self.saving(lambda h: self.last(self.saving(self.middle, h.tanh())), hidden)


def under(block):
    def loss(model):
        with block(model):
            return model(X).square().sum() + 0 * bbb.kl_divergence(model)

    return loss


LOSSES = {
    "the ELBO": lambda model: bbb.negative_elbo(model, CLASSES, X, Y, 1, samples=2).total,
    "one draw": under(bbb.one_draw),
    "the means": under(bbb.mean_weights),
}


@pytest.mark.filterwarnings("ignore:None of the inputs have requires_grad")
@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("loss", LOSSES)
def test_gradient_checkpointing_changes_no_gradient(loss, reentrant, sampling):
    """The backward pass runs after the block, and in another thread, as on a GPU."""
    found = []
    for model in Blocks(None, sampling), Blocks(reentrant, sampling):
        with bbb.seeded(0):
            in_another_thread(LOSSES[loss](model).backward)
        found.append(gradients(model))
    assert_close(*found, rtol=1e-4, atol=1e-4)


@pytest.mark.filterwarnings("ignore:None of the inputs have requires_grad")
@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("fused", [False, True])
def test_gradient_checkpointing_changes_no_fit(fused, reentrant):
    models = Blocks(), Blocks(reentrant)
    for model in models:
        train(model, optimizer=torch.optim.SGD(model.parameters(), lr=0.01), fused=fused)
    assert_close(*map(flat, models))


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_block_may_be_opened_inside_a_checkpoint(reentrant):
    def twice(x):
        with bbb.one_draw(model):
            return model(x) * model(x)

    found = []
    for run in twice, lambda x: checkpoint(twice, x, use_reentrant=reentrant):
        model = network(init_sigma=0.3)
        with bbb.seeded(0):
            run(X.clone().requires_grad_()).sum().backward()
        found.append(gradients(model))
    assert_close(*found)


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("shared", ["layer", "weight"])
def test_a_weight_that_is_sampled_locally_twice_is_refused(shared, fused):
    def model(sampling):
        first, second = (bbb.BayesLinear(3, 3, sampling=sampling) for _ in range(2))
        second.weight = first.weight
        return nn.Sequential(first, nn.ReLU(), first if shared == "layer" else second)

    with pytest.raises(RuntimeError, match="used twice in one forward pass.*sampling='weights'"):
        train(model("local"), fused=fused)
    with warnings.catch_warnings(action="error"):
        train(model("weights"), fused=fused)
        train(network(sampling="local"), fused=fused, samples=2, validation=(X, Y))


@pytest.mark.parametrize("fused", [False, True])
def test_a_compiled_block_inside_a_reentrant_checkpoint_sees_the_draw(fused):
    torch.compiler.reset()
    models = Blocks(), Blocks(reentrant=True)
    for model in models:
        model.forward = lambda x, m=model: m.last(m.saving(m.compiled[0], m.first(x)))
    models[0].compiled, models[1].compiled = [models[0].middle], [torch.compile(models[1].middle, backend="eager")]
    with warnings.catch_warnings(action="ignore"):
        for model in models:
            train(model, optimizer=torch.optim.SGD(model.parameters(), lr=0.01), fused=fused)
    assert_close(*map(flat, models))


@pytest.mark.parametrize("gradients", [torch.no_grad, torch.enable_grad])
def test_a_layer_that_runs_out_of_the_draws_reach_is_refused(gradients):
    class Recomputing(torch.autograd.Function):
        forward = staticmethod(gradients()(lambda ctx, x: layer(x)))

    model = nn.Sequential(layer := network())
    model.forward = lambda x: in_another_thread(lambda: layer(x))
    with pytest.raises(RuntimeError, match="ran in another thread alone"):
        bbb.predict(model, CLASSES, X, at_mean=True)
    model.forward = Recomputing.apply
    with pytest.raises(RuntimeError, match="inside an autograd.Function"):
        bbb.negative_elbo(model, CLASSES, X, Y, 1)
