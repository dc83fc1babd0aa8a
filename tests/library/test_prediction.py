import math

import pytest
import torch
from small_problems import SAMPLINGS, constant_layer, flat, network, ordinary_network, two_classes
from torch import nn
from torch.multiprocessing.reductions import StorageWeakRef
from torch.overrides import TorchFunctionMode
from torch.testing import assert_close
from torch.utils.data import DataLoader, SubsetRandomSampler, TensorDataset

import bbb

CLASSES = bbb.CategoricalLikelihood()
X = two_classes()[0]


class PeakMemory(TorchFunctionMode):
    """The most bytes that were ever held at once by tensors made inside the block."""

    def __init__(self, *existing):
        super().__init__()
        self.alive, self.peak = {StorageWeakRef(tensor.untyped_storage()): 0 for tensor in existing}, 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if isinstance(result, torch.Tensor):
            self.alive = {storage: size for storage, size in self.alive.items() if not storage.expired()}
            self.alive.setdefault(StorageWeakRef(result.untyped_storage()), result.untyped_storage().nbytes())
            self.peak = max(self.peak, sum(self.alive.values()))
        return result


def peak_memory(model, likelihood, x, samples):
    with PeakMemory(x, *model.parameters()) as memory:
        bbb.predict(model, likelihood, x, samples)
    return memory.peak


@pytest.mark.parametrize("likelihood", [CLASSES, bbb.GaussianLikelihood(1.0)], ids=["classes", "regression"])
def test_one_draw_of_the_weights_is_held_at_a_time(likelihood):
    model = network([3, *[100] * 6, 2])
    one_draw = sum(q.mu.nbytes for q in bbb.posteriors(model))
    assert one_draw <= peak_memory(model, likelihood, X[:2], samples=4) < 1.5 * one_draw


def test_memory_for_classification_does_not_grow_with_the_draws():
    model = network([3, 10])
    assert peak_memory(model, CLASSES, X, 40) == peak_memory(model, CLASSES, X, 3) > 0


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_the_prediction_is_the_mean_of_the_draws_probabilities(sampling, device):
    model = network(sampling=sampling, init_sigma=1.0).to(device)
    with bbb.seeded(0, device=device):
        outputs = bbb.sample_outputs(model, X, 7)
    with bbb.seeded(0, device=device):
        predictive = bbb.predict(model, CLASSES, X, 7)
    assert outputs.shape == (7, 20, 2) and outputs.device.type == device.type and outputs.std(0).min() > 0.1
    assert not outputs.requires_grad and not predictive.probs.requires_grad
    assert_close(predictive.probs, outputs.softmax(-1).mean(0))


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_a_draw_is_one_function_across_all_batches(sampling):
    outputs = bbb.sample_outputs(network(sampling=sampling, init_sigma=1.0), X.repeat(2, 1), 3, batch_size=7)
    assert_close(outputs[:, :20], outputs[:, 20:])


def test_the_band_holds_both_the_posterior_and_the_noise():
    with bbb.seeded(0):
        predictive = bbb.predict(constant_layer(1, 0.5, 0.5**0.5), bbb.GaussianLikelihood(1.0), [[1.0]], 1000)
    assert (predictive.mean.item(), predictive.stddev.item()) == pytest.approx((0.5, 1.225), abs=0.06)


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_at_the_mean_the_prediction_is_deterministic(sampling):
    model, state = network([3, 2], sampling=sampling, init_sigma=1.0), torch.get_rng_state()
    first, second = (bbb.predict(model, CLASSES, X, at_mean=True).probs for _ in range(2))
    assert torch.equal(first, second) and torch.equal(torch.get_rng_state(), state)
    assert_close(first, (X @ model[0].weight.mu.T + model[0].bias.mu).softmax(-1))


def test_an_ordinary_network_runs_once_without_dropout():
    model, calls = ordinary_network(dropout=0.5), []
    model.register_forward_hook(lambda *_: calls.append(None))
    probabilities = bbb.predict(model, CLASSES, X, 10).probs
    assert len(calls) == 1
    assert_close(probabilities, model.eval()(X).softmax(-1))


def test_the_model_is_left_as_it_was():
    model = nn.Sequential(network(), nn.BatchNorm1d(2), nn.Dropout().eval())
    parameters, modes = flat(model), [module.training for module in model.modules()]
    bbb.predict(model, CLASSES, X)
    assert torch.equal(flat(model), parameters) and [module.training for module in model.modules()] == modes
    assert model[1].num_batches_tracked == 0 and not torch.equal(model[0](X), model[0](X))


def test_arrays_of_doubles_and_empty_inputs_are_accepted():
    from_tensor, from_array = (bbb.predict(network(), CLASSES, x, at_mean=True) for x in (X, X.double().numpy()))
    assert torch.equal(from_tensor.probs, from_array.probs)
    assert bbb.predict(network(), CLASSES, X[:0]).probs.shape == (0, 2)


def test_nan_in_the_inputs_is_named():
    with pytest.raises(ValueError, match=r"x must be finite, got nan at index \[0, 2\]"):
        bbb.predict(network(), CLASSES, [[0, 0, math.nan]])


def test_by_default_two_calls_mostly_agree_on_the_least_certain_rows():
    model, x = network([3, 16, 2], init_sigma=0.2), two_classes(500)[0]
    with bbb.seeded(0):
        first, second = (set(bbb.predict(model, CLASSES, x).epistemic.topk(50).indices.tolist()) for _ in range(2))
    assert len(first & second) >= 35


@pytest.mark.parametrize("read", [lambda p: p.mean, lambda p: p.stddev, lambda p: p.icdf(0.9)])
def test_an_input_that_asks_for_a_gradient_gets_the_true_one(read):
    model, noise = network([3, 4, 1], init_sigma=0.3, activation=nn.Tanh).double(), bbb.GaussianLikelihood(0.2)

    def acquisition(x):
        with bbb.seeded(0):
            return read(bbb.predict(model, noise, x, 5)).sum() + x.square().sum()

    assert torch.autograd.gradcheck(acquisition, X[:1].double().requires_grad_(), atol=1e-4)


@pytest.mark.parametrize(
    "rows", [X, TensorDataset(X), TensorDataset(X, X[:, 0]), [{"input": x, "labels": 0} for x in X]]
)
def test_a_loader_predicts_as_its_tensor_does(rows):
    model, found = network(init_sigma=1.0), []
    for x in X, DataLoader(rows, 7):
        with bbb.seeded(0):
            found.append(bbb.predict(model, CLASSES, x, 3).probs)
    assert_close(*found)


def test_a_loader_that_shuffles_is_refused():
    for how in {"shuffle": True}, {"sampler": SubsetRandomSampler(range(20))}:
        with pytest.raises(ValueError, match="must not shuffle"):
            bbb.predict(network(), CLASSES, DataLoader(X, 7, **how))
