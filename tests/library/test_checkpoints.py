import errno
import io
import os
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import torch
from small_problems import MIXTURE, flat, network, ordinary_network, train, two_classes, two_targets
from torch import nn, optim
from torch.testing import assert_close
from torch.utils.data import DataLoader, RandomSampler, TensorDataset

import bbb
from bbb.checkpoints import FORMAT_VERSION


@pytest.fixture
def path(tmp_path):
    return tmp_path / "runs" / "run.pt"


def scheduled(schedule, optimizer=optim.Adam, **options):
    model = network(prior=MIXTURE)
    optimizer = optimizer(model.parameters(), lr=0.01, **options)
    return {"model": model, "optimizer": optimizer, "scheduler": schedule(optimizer), "validation": two_classes(seed=1)}


def shuffled(sampler):
    rows, generator = TensorDataset(*two_classes()), torch.Generator().manual_seed(0)
    how = (
        {"sampler": RandomSampler(rows, generator=generator)} if sampler else {"shuffle": True, "generator": generator}
    )
    return {"model": network(), "data": DataLoader(rows, 8, **how)}


def cosine(optimizer):
    return optim.lr_scheduler.CosineAnnealingLR(optimizer, 5)


def plateau(optimizer):
    return optim.lr_scheduler.ReduceLROnPlateau(optimizer, mode="max", patience=2, threshold=1.0)


RUNS = {
    "Adam on a cosine": lambda: scheduled(cosine) | {"samples": 2, "kl_shares": "geometric"},
    "SGD on milestones": lambda: scheduled(lambda sgd: optim.lr_scheduler.MultiStepLR(sgd, [1, 3]), optim.SGD),
    "a plateau": lambda: scheduled(plateau),
    "a learned noise": lambda: {
        "model": network(),
        "data": two_targets(),
        "likelihood": bbb.GaussianLikelihood(learn=True),
    },
    "every default": lambda: {
        "model": network(),
        "data": two_targets(),
        "likelihood": bbb.GaussianLikelihood(),
        "lr": None,
    },
    "one cycle": lambda: scheduled(lambda adam: optim.lr_scheduler.OneCycleLR(adam, 0.1, epochs=5, steps_per_epoch=3)),
    "dropout": lambda: {"model": ordinary_network(0.5)},
    "batch norm": lambda: {"model": nn.Sequential(network(), nn.BatchNorm1d(2))},
    "a loader's generator": lambda: shuffled(sampler=False),
    "a sampler's generator": lambda: shuffled(sampler=True),
    "early stopping": lambda: {"model": network(), "monitor": "epoch", "patience": 3},
    "NumPy numbers": lambda: {
        "model": network(),
        "lr": np.float64(0.01),
        "kl_scale": np.float64(2),
        "seed": np.int64(3),
    },
}
PLAIN_RUNS = {
    "momentum": lambda: scheduled(cosine, optim.SGD, momentum=0.9),
    "local sampling": lambda: {"model": network(sampling="local")},
    "pruned": lambda: {"model": bbb.prune(network(), 0.5)},
}


@pytest.mark.parametrize(("name", "fused"), [(n, False) for n in RUNS | PLAIN_RUNS] + [(n, True) for n in RUNS])
def test_an_interrupted_run_ends_bit_for_bit_as_a_whole_one(name, fused, path, device):
    def run(interrupt_at=None, **options):
        def on_epoch(epoch):
            trained_epochs.append(epoch)
            if epoch == interrupt_at:
                raise KeyboardInterrupt
            return {"epoch": epoch}

        options |= (RUNS | PLAIN_RUNS)[name]() | {"validation_samples": 2}
        history = train(epochs=5, on_epoch=on_epoch, fused=fused, device="cpu" if fused else device, **options)
        return history, [options[part].state_dict() for part in ("model", "likelihood") if part in options]

    trained_epochs = []
    whole, whole_state = run()
    trained_epochs.clear()
    with pytest.raises(KeyboardInterrupt):
        run(interrupt_at=3, checkpoint=path)
    for _ in range(2):  # the second time there is nothing left to train
        history, state = run(checkpoint=path)
        assert (history.epochs, history.best_epoch, history.fused) == (whole.epochs, whole.best_epoch, fused)
        assert_close((state, history.best_state), (whole_state, whole.best_state), rtol=0, atol=0, check_device=False)
    assert trained_epochs == [1, 2, 3, *range(3, len(whole) + 1)]


def test_a_run_without_a_seed_can_be_lengthened(path):
    seed = train(network(), epochs=1, seed=None, checkpoint=str(path)).seed
    assert train(network(), epochs=3, seed=None, checkpoint=path).epochs == train(network(), epochs=3, seed=seed).epochs


def assert_refused(path, message, model=None, **options):
    """The error names the file, and neither the file nor the model changes."""
    model = model or network()
    contents, parameters = path.read_bytes(), flat(model)
    with pytest.raises(ValueError, match=message) as error:
        train(model, checkpoint=path, **options)
    assert str(path) in str(error.value)
    assert path.read_bytes() == contents and torch.equal(flat(model), parameters)


@pytest.mark.filterwarnings("ignore::bbb.FitWarning")
def test_a_checkpoint_of_another_run_is_refused(path):
    run = {"data": two_targets(), "likelihood": bbb.GaussianLikelihood(0.5)}
    train(network(), checkpoint=path, **run)
    model = network()
    adam = optim.Adam(model.parameters())
    for change, message in (
        ({"seed": 1}, "seed=0, got 1"),
        ({"lr": 0.5}, r"lr=0\.001, got 0\.5"),
        ({"batch_size": 7}, "batch_size=8, got 7"),
        ({"data": two_targets(40)}, "batches=3, got 5"),
        ({"samples": 2}, "samples=1, got 2"),
        ({"kl_shares": "geometric"}, "kl_shares='uniform', got 'geometric'"),
        ({"kl_scale": 0.1}, r"kl_scale=1\.0, got 0\.1"),
        ({"closed_form": False}, "closed_form=None, got False"),
        ({"fused": True}, "fused=False, got True"),
        ({"epochs": 1}, "holds 2 epochs already, got epochs=1"),
        ({"likelihood": bbb.GaussianLikelihood(0.25)}, r"sigma=0\.5.*, got .*sigma=0\.25"),
        ({"model": network([3, 5, 2])}, r"shapes=\[\(4, 3\).*, got \[\(5, 3\)"),
        ({"model": bbb.prune(network(), 0.5)}, "shapes="),
        ({"model": network(prior=bbb.GaussianPrior(2.0))}, r"priors=.*1\.0.*, got .*2\.0"),
        ({"model": network(sampling="local")}, "sampling=.*weights.*, got .*local"),
        ({"model": model, "optimizer": optim.SGD(model.parameters())}, "optimizer='Adam', got 'SGD'"),
        ({"model": model, "optimizer": optim.Adam(model.parameters(), weight_decay=0.1)}, "weight_decay=0, got 0.1"),
        ({"model": model, "optimizer": adam, "scheduler": cosine(adam)}, "scheduler=.*, got 'CosineAnnealingLR'"),
    ):
        assert_refused(path, message, **run | change)


def test_a_damaged_checkpoint_is_refused(path):
    model = network()
    train(model, checkpoint=path)
    good = path.read_bytes()
    flipped = bytearray(good)
    flipped[good.index(model[0].weight.mu.detach().numpy().tobytes())] ^= 1
    for damaged in b"", b"<html>", good[: len(good) // 2], good[:-30], flipped:
        path.write_bytes(damaged)
        assert_refused(path, "is damaged")


def test_other_files_are_not_taken_for_checkpoints(path):
    train(network(), checkpoint=path)
    good = torch.load(path)
    for contents, message in (
        (good | {"format": FORMAT_VERSION + 1}, f"has format {FORMAT_VERSION + 1}, which needs a newer bbb"),
        (good | {"object": Fraction(1, 2)}, "is damaged"),  # nothing but tensors and plain values is unpickled
        (network().state_dict(), "checkpoint must be a file that fit wrote"),
        (torch.ones(3), "checkpoint must be a file that fit wrote"),
    ):
        torch.save(contents, path)
        assert_refused(path, message)
    with pytest.raises(OSError, match=path.parent.name):
        train(network(), checkpoint=path.parent)


def no_space(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


class SmallDisk(io.FileIO):
    def write(self, data):
        return no_space() if self.tell() + len(data) > 1000 else super().write(data)


@pytest.mark.parametrize("noticed", ["while writing", "while syncing"])
def test_a_full_disk_leaves_the_earlier_checkpoint(noticed, path, monkeypatch):
    train(network(), epochs=1, checkpoint=path)
    earlier = path.read_bytes()
    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"checkpoint .*run\.pt: .*No space left"):
        if noticed == "while writing":
            patch.setattr(Path, "open", lambda file, mode: SmallDisk(file, mode))
        else:
            patch.setattr(os, "fsync", no_space)
        train(network(), epochs=2, checkpoint=path)
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == earlier
    assert train(network(), checkpoint=path).epochs == train(network()).epochs


def test_what_a_killed_writer_left_behind_does_no_harm(path):
    train(network(), epochs=1, checkpoint=path)
    path.with_name(path.name + ".partial").write_bytes(path.read_bytes()[:100])
    assert train(network(), checkpoint=path).epochs == train(network()).epochs
    assert list(path.parent.iterdir()) == [path]
