"""A checkpoint knows what it is a checkpoint of, and serves one run at a time."""

import io
import random

import pytest
import torch
from small_problems import network, train, two_classes
from test_checkpoints import assert_refused, path  # noqa: F401
from torch import nn, optim
from torch.optim import lr_scheduler as schedules
from torch.utils.data import DataLoader, Subset, SubsetRandomSampler, TensorDataset

import bbb

# ruff: noqa: F811
X, Y = two_classes()
EDITED = "is of other code: at its weights, the cost of a batch was"
ROWS, EXAMPLES = TensorDataset(X, Y), [*zip(X, Y, strict=True)]


class Laplace:
    def __init__(self, scale):
        self.scale = scale

    def log_prob(self, w):
        return -w.abs() / self.scale


class Scaled(nn.Module):
    def __init__(self, factor=1.0, function=torch.tanh, limit=None):
        super().__init__()
        self.factor, self.function, self.limit, self.calls = factor, function, limit, 0

    def forward(self, x):
        self.calls += 1
        return (self.factor * self.function(x)).clamp(-9, self.limit)


def squashing():
    return type("Activation", (nn.Module,), {"forward": lambda self, x: torch.tanh(x)})


def rectifying():
    return type("Activation", (nn.Module,), {"forward": lambda self, x: x.relu()})


def grouped(rate=0.1, split=0, schedule=lambda _: None):
    model = network()
    parameters = list(model.parameters())
    optimizer = optim.Adam([{"params": parameters[: 2 + split]}, {"params": parameters[2 + split :], "lr": rate}])
    return {"model": model, "optimizer": optimizer, "scheduler": schedule(optimizer)}


def activated(activation):
    return {"model": network(activation=activation)}


def in_turn(optimizer, gamma):
    parts = [schedules.ConstantLR(optimizer), schedules.ExponentialLR(optimizer, gamma)]
    return schedules.SequentialLR(optimizer, parts, [1])


RUNS = {  # each from 0, and from 1
    "a fold": (lambda i: {"data": (X[i::2], Y[i::2])}, "data="),
    "one label": (lambda i: {"data": (X, torch.cat([Y[1:], torch.tensor([i])]))}, "data="),
    "validation": (lambda i: {"validation": (X[i::2], Y[i::2])}, "validation data="),
    "a subset": (lambda i: {"data": DataLoader(Subset(ROWS, range(i, 20, 2)), 4, shuffle=True)}, "data="),
    "a sampler": (lambda i: {"data": DataLoader(ROWS, 4, sampler=SubsetRandomSampler(range(i, 20, 2)))}, "data="),
    "a data set of ones own": (lambda i: {"data": DataLoader(EXAMPLES[i::2], 4)}, "data="),
    "a sampler's array": (lambda i: {"data": DataLoader(ROWS, 4, sampler=torch.arange(i, 20, 2).numpy())}, "data="),
    "listed batches": (lambda i: {"data": DataLoader(ROWS, batch_sampler=[[i, 2], [3, 4]])}, "data="),
    "shuffling": (lambda i: {"data": DataLoader(ROWS, 4, shuffle=bool(i))}, "data="),
    "pruning": (lambda i: {"model": bbb.prune(network(), 0.1 + i / 2)}, "pruning="),
    "an option that was off": (lambda i: activated(lambda: Scaled(limit=[None, 0.01][i])), EDITED),
    "milestones": (lambda i: grouped(schedule=lambda o: schedules.MultiStepLR(o, [[1], [30, 60]][i])), "milestones"),
    "a function in forward": (
        lambda i: activated([squashing(), rectifying()][i]),
        EDITED,
    ),
    "an activation": (lambda i: activated([nn.ReLU, nn.Tanh][i]), "'model.1: ReLU', got 'model.1: Tanh'"),
    "a dropout rate": (lambda i: activated(lambda: nn.Dropout(0.1 + i / 2)), r"p=0\.1.*, got .*p=0\.6"),
    "an attribute": (lambda i: activated(lambda: Scaled(1.0 + i)), EDITED),
    "a function": (lambda i: activated(lambda: Scaled(function=[torch.tanh, torch.relu][i])), EDITED),
    "a prior of ones own": (lambda i: {"model": network(prior=Laplace(1 + i))}, "the prior's log density"),
    "torch's prior": (
        lambda i: {"model": network(prior=torch.distributions.Laplace(0, 1 + i))},
        "the prior's log density",
    ),
    "a prior's centre": (lambda i: {"model": bbb.centre_prior(network(init_mu_std=1 + i))}, "centres="),
    "a group's rate": (lambda i: grouped(rate=0.1 + i), r"group 1's lr=0\.1, got 1\.1"),
    "a group's members": (lambda i: grouped(split=i), "groups="),
    "T_max": (lambda i: grouped(schedule=lambda o: schedules.CosineAnnealingLR(o, 5 + i)), r"T_max.*=5, got 6"),
    "a lambda": (
        lambda i: grouped(schedule=lambda o: schedules.LambdaLR(o, lambda e: (0.5 + i / 4) ** e)),
        "lr_lambdas",
    ),
    "a later schedule": (lambda i: grouped(schedule=lambda o: in_turn(o, 0.5 + i / 4)), "gamma"),
    "a plateau's rate": (
        lambda i: grouped(0.1 + i, schedule=lambda o: schedules.ReduceLROnPlateau(o, "max", patience=0)),
        "lr=",
    ),
}


@pytest.mark.parametrize("name", RUNS)
def test_another_run_is_refused_and_the_same_one_resumes_with_new_objects_or_with_its_own(name, path):
    def run(number):
        return {"model": network()} | RUNS[name][0](number)

    train(**(first := run(0)), epochs=3, checkpoint=path)
    assert_refused(path, RUNS[name][1], **run(1), epochs=4)
    train(**first, epochs=4, checkpoint=path)
    assert_refused(path, RUNS[name][1], **run(1), epochs=5)
    assert train(**run(0), epochs=5, checkpoint=path).epochs == train(**run(0), epochs=5).epochs


def test_random_transforms_do_not_make_a_data_set_another(path):
    class Jittered(list):
        def __getitem__(self, row):
            x, y = super().__getitem__(row)
            return x + jitter.random(), y

    jitter = random.Random(0)
    for epochs in 1, 2:
        assert len(train(network(), DataLoader(Jittered(EXAMPLES), 4), epochs, checkpoint=path)) == epochs
    assert_refused(path, "data=", data=DataLoader(Jittered(EXAMPLES[::-1]), 4))


def test_a_second_run_on_one_path_is_refused_while_the_first_lasts(path):
    def intrude(epoch):
        with pytest.raises(ValueError, match=f"{path} is in use by another run"):
            train(network(), epochs=3, checkpoint=path)

    train(network(), checkpoint=path, on_epoch=intrude)
    assert len(train(network(), epochs=3, checkpoint=path)) == 3 and list(path.parent.iterdir()) == [path]


def test_ctrl_c_while_saving_is_an_interrupt_and_loses_nothing(path, monkeypatch):
    class Interrupted(io.FileIO):
        def write(self, data):
            raise KeyboardInterrupt

    run = grouped(schedule=lambda optimizer: schedules.ExponentialLR(optimizer, 0.5))
    train(**run, checkpoint=path)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(type(path), "open", lambda file, mode: (Interrupted if "w" in mode else io.FileIO)(file, mode))
        train(**run, epochs=3, checkpoint=path)
    assert len(train(**run, epochs=3, checkpoint=path)) == 3 and list(path.parent.iterdir()) == [path]


def test_what_on_epoch_changed_and_a_checkpoint_cannot_restore_must_be_changed_again(path):
    model = network()
    train(model, checkpoint=path, on_epoch=lambda _: model[0].requires_grad_(False) and None)
    assert_refused(path, "had come to groups=.*make that change again")
    (model := network())[0].requires_grad_(False)
    assert len(train(model, epochs=3, checkpoint=path)) == 3


def test_a_number_edited_in_forward_is_refused(path):
    def scaled(factor):
        return network(activation=type("Activation", (nn.Module,), {"forward": lambda _, x: factor * x}))

    train(scaled(1.0), checkpoint=path)
    assert_refused(path, EDITED, scaled(1.1))


def test_a_run_under_the_default_rates_cannot_be_lengthened(path):
    train(network(), checkpoint=path, lr=None)
    assert_refused(path, "epochs=2, got 3", epochs=3, lr=None)


@pytest.mark.usefixtures("kernel")
@pytest.mark.parametrize("began_fused", [False, True])
def test_left_to_choose_its_step_a_run_is_never_refused_for_it(began_fused, path):
    train(network(), checkpoint=path, fused=began_fused)
    model = network()
    if began_fused:
        model[0].weight.mu.register_post_accumulate_grad_hook(lambda _: None)
    history = train(model, epochs=3, checkpoint=path, fused=None)
    assert len(history) == 3 and not history.fused
