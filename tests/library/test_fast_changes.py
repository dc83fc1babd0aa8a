"""Whatever happens between epochs, and whoever is watching, the fused step does what the plain one does.

Sigma is next to zero, so that their different noises do not show.
"""

import copy
import warnings
from collections import Counter
from contextlib import ExitStack

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from small_problems import network, ordinary_network, train, two_classes
from torch import nn
from torch.nn.modules import module as modules
from torch.optim import optimizer as optimizers
from torch.testing import assert_close
from torch.utils.data import DataLoader, TensorDataset

import bbb

pytestmark = pytest.mark.usefixtures("kernel")
X, Y = two_classes()
MODELS = {
    "perceptron": lambda: network(init_sigma=1e-9),
    "any module": lambda: nn.Sequential(*network(init_sigma=1e-9, activation=nn.Tanh), nn.LayerNorm(2, eps=1.0)),
    "local": lambda: network(init_sigma=1e-9, sampling="local"),
    "ordinary": lambda: ordinary_network(dropout=0),
}


class Run:
    """A model and its optimiser. Each method but the first few is something that ``on_epoch`` may do to them."""

    def __init__(self, model, adam, stack):
        self.model, self.stack, self.calls = MODELS[model](), stack, Counter()
        parameters = self.model.parameters()
        self.optimizer = torch.optim.Adam(parameters, 0.01, eps=0.1) if adam else torch.optim.SGD(parameters, 0.01)
        self.group = self.optimizer.param_groups[0]

    @property
    def weight(self):
        return next(self.model.parameters())

    def watch(self, register):
        self.stack.enter_context(register(lambda *_: self.calls.update([register.__name__])))

    def nothing(self):
        pass

    def rebind(self):
        self.weight.data = 0.5 * self.weight.data

    def rebind_transposed(self):
        self.weight.data = self.weight.data.T.contiguous().T

    def share_memory(self):
        self.model.share_memory()

    def freeze(self):
        self.model[0].requires_grad_(False)

    def thaw(self):
        self.model.requires_grad_(True)

    def load_pruned(self):
        if bbb.posteriors(self.model):
            self.model.load_state_dict(bbb.prune(self.model, 0.3).state_dict())

    def double(self):
        self.model.double()
        self.reload_optimizer()

    def single(self):
        self.model.float()
        self.reload_optimizer()

    def reload_optimizer(self):
        self.optimizer.load_state_dict(copy.deepcopy(self.optimizer.state_dict()))
        self.group = self.optimizer.param_groups[0]

    def forget_moments(self):
        self.optimizer.state.clear()

    def momentum(self):
        self.group.update({"momentum": 0.5} if "momentum" in self.group else {"betas": (0.5, 0.9)})

    def decay(self):
        self.group.update(weight_decay=0.5, lr=torch.tensor(0.02))

    def maximise(self):
        self.group["maximize"] = not self.group["maximize"]

    def narrow_prior(self):
        for q in bbb.posteriors(self.model):
            q.prior = bbb.GaussianPrior(0.3)

    def swap_activation(self):
        self.model[1] = nn.Softsign()

    def patch_forward(self):
        self.model[1].forward = torch.sin

    def clip_gradients(self):
        step = self.optimizer.step
        self.optimizer.step = lambda closure: step(lambda: (closure(), nn.utils.clip_grad_norm_(self.weight, 0.1))[0])

    def read_the_means(self):
        self.model[0].register_forward_hook(lambda layer, x, output: output + self.weight.sum())

    def cool_each_step(self):
        self.model.register_forward_pre_hook(lambda *_: self.group.update(lr=0.9 * self.group["lr"]))

    def watch_gradient(self):
        if self.weight.requires_grad:
            self.watch(self.weight.register_hook)

    def watch_accumulation(self):
        if self.weight.requires_grad:
            self.watch(self.weight.register_post_accumulate_grad_hook)

    def watch_backward(self):
        self.watch(self.model[-1].register_full_backward_pre_hook)

    def watch_every_module(self):
        self.watch(modules.register_module_forward_hook)

    def watch_optimizer(self):
        self.watch(self.optimizer.register_step_pre_hook)

    def watch_every_optimizer(self):
        self.watch(optimizers.register_optimizer_step_post_hook)

    def stop_watching(self):
        self.stack.close()


CHANGES = list(vars(Run))[list(vars(Run)).index("nothing") : list(vars(Run)).index("stop_watching") + 1]


def outcome(model, adam, changes, fused):
    """All that a user could see of a run: its parameters and gradients after each epoch, and the hooks' calls."""
    seen = []

    def on_epoch(epoch):
        seen.append(copy.deepcopy((run.model.state_dict(), [p.grad for p in run.model.parameters()])))
        getattr(run, [*changes, "nothing"][epoch - 1])()

    with ExitStack() as stack, warnings.catch_warnings(action="ignore"):
        run = Run(model, adam, stack)
        try:
            train(run.model, epochs=len(changes) + 1, optimizer=run.optimizer, on_epoch=on_epoch, fused=fused)
        except (RuntimeError, bbb.DivergenceError) as error:
            return seen, run.calls, type(error)
    return seen, run.calls, None


def assert_alike(model, adam, changes, monkeypatch):
    monkeypatch.setattr(torch, "randperm", lambda rows, device: torch.arange(rows))
    (ours, *rest), (theirs, *expected) = (outcome(model, adam, changes, fused) for fused in (True, False))
    assert rest == expected
    assert_close(ours, theirs, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("model", MODELS)
def test_each_change(model, change, monkeypatch):
    assert_alike(model, len(change) % 2, [change], monkeypatch)


@settings(max_examples=60)
@example("perceptron", True, ["freeze", "thaw", "double", "single", "rebind"])
@given(st.sampled_from(list(MODELS)), st.booleans(), st.lists(st.sampled_from(CHANGES), min_size=2, max_size=4))
def test_random_changes(model, adam, changes):
    with pytest.MonkeyPatch.context() as monkeypatch:
        assert_alike(model, adam, changes, monkeypatch)


def test_the_history_is_fused_only_if_every_epoch_was():
    model = network()
    assert not train(model, fused=True, on_epoch=lambda _: model[0].requires_grad_(False) and None).fused


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
@pytest.mark.parametrize("name", MODELS)
def test_torchs_default_dtype_does_not_reach_the_kernel(name, dtype):
    models, data = [MODELS[name]() for _ in range(2)], DataLoader(TensorDataset(X, Y), 8)
    torch.set_default_dtype(dtype)
    try:
        for model, fused in zip(models, (True, False), strict=True):
            assert train(model, data, fused=fused).fused == fused
    finally:
        torch.set_default_dtype(torch.float32)
    assert_close(*(model.state_dict() for model in models), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("change", [lambda mu: setattr(mu, "data", 0.9 * mu.data), lambda mu: mu.detach().mul_(0.9)])
def test_a_parameter_may_be_changed_between_steps_but_not_replaced_within_one(change):
    def collate(examples):
        change(model[0].weight.mu)
        return torch.utils.data.default_collate(examples)

    states = []
    for fused in True, False:
        train(model := MODELS["perceptron"](), DataLoader(TensorDataset(X, Y), 8, collate_fn=collate), fused=fused)
        states.append(model.state_dict())
    assert_close(*states)
    model.register_forward_hook(lambda *_: model.training and model.share_memory() and None or None)
    with pytest.raises(RuntimeError, match="in the middle of a step, which needs fused=False"):
        train(model, fused=True)
