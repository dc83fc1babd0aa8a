"""Two processes under DistributedDataParallel, on a problem whose posterior is known."""

import pytest
import torch
from small_problems import flat
from torch import distributed, multiprocessing
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, IterableDataset, TensorDataset

import bbb

X, Y = torch.tensor([[1.0], [0.5], [0.5], [-0.5]]), torch.tensor([[3.0], [2.0], [0.0], [1.0]]).expand(-1, 100)
PRECISION = 1 + X.square().sum().item()
MEAN = (X * Y)[:, 0].sum().item() / PRECISION


class Stream(IterableDataset):
    def __init__(self, x, y):
        self.rows = [*zip(x, y, strict=True)]

    def __len__(self):
        return len(self.rows)

    def __iter__(self):
        return iter(self.rows)


def fitted(rank, data, likelihood, epochs=150, **options):
    with bbb.seeded(rank):
        model = DistributedDataParallel(bbb.BayesLinear(1, 100, bias=False, init_sigma=0.3))
    optimizer = torch.optim.Adam([*model.parameters(), *likelihood.parameters()], lr=0.05, betas=(0.9, 0.99))
    options |= {"optimizer": optimizer, "scheduler": torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 150)}
    history = bbb.fit(model, likelihood, data, epochs, seed=rank, progress=False, **options)
    weight = model.module.weight
    state = flat(torch.nn.ModuleList([model, likelihood])).tolist()
    return {
        "posterior": [weight.mu.mean().item(), weight.sigma.mean().item()],
        "state": state,
        "epochs": history.epochs,
    }


def replica(rank, folder):
    distributed.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
    own, rows, noise = (X[rank::2], Y[rank::2]), TensorDataset(X, Y), bbb.GaussianLikelihood
    found = {
        "shards": fitted(rank, own, noise(1.0)),
        "a sampler": fitted(rank, DataLoader(rows, 2, sampler=DistributedSampler(rows)), noise(1.0)),
        "streams": fitted(rank, DataLoader(Stream(*own), 2), noise(1.0)),
        "a found noise": fitted(rank, own, noise(), 4),
        "the same data": fitted(rank, (X, Y), noise(1.0)),
        "whole": fitted(rank, own, noise(learn=True), 4, validation=own, samples=2),
    }
    for epochs in 2, 4:
        found["resumed"] = fitted(
            rank, own, noise(learn=True), epochs, validation=own, samples=2, checkpoint=folder / "c.pt"
        )
    with pytest.raises(ValueError, match=r"same number of batches, got \[2, 1\]"):
        fitted(rank, own, noise(1.0), batch_size=rank + 1)
    torch.save(found, folder / f"{rank}.pt")
    distributed.destroy_process_group()


def test_replicas_agree_and_the_prior_counts_once(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    multiprocessing.spawn(replica, (tmp_path,), nprocs=2)
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
    assert first == second and first["resumed"] == first["whole"]
    for name in "shards", "a sampler", "streams", "the same data":
        assert first[name]["posterior"] == pytest.approx([MEAN, PRECISION**-0.5], abs=0.03), name
    assert first["shards"]["epochs"][-1]["nll"] == pytest.approx(first["the same data"]["epochs"][-1]["nll"], rel=0.15)
