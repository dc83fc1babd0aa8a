"""The benchmark measures what it says it does. No test looks at how fast anything is."""

from importlib import import_module
from pathlib import Path

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

import bbb
from bbb._fit.batches import Batches
from bbb._fit.schedule import Schedule
from bbb.fast import graphs
from bbb_experiments import bench
from bbb_experiments.bench import contenders, memory, products, timing
from bbb_experiments.bench import small as small_fits
from bbb_experiments.errors import UserError
from bbb_experiments.records import Record, load_all
from bbb_experiments.workspace import Workspace

SIZES, X, Y = [784, 16, 16, 10], torch.rand(128, 784), torch.zeros(128, dtype=torch.int64)


def test_the_products_are_those_of_a_step():
    counts = []
    for step in products.products("products-torch", SIZES, 128, "cpu"), contenders.other("dropout", SIZES, "sgd", X, Y):
        with FlopCounterMode(display=False) as counter:
            step()
        counts.append(counter.get_total_flops())
    assert counts == [2 * 128 * (2 * 784 * 16 + 3 * 16 * 16 + 3 * 16 * 10)] * 2


@pytest.mark.parametrize("name", products.routines("cpu"))
def test_every_routine_gives_the_product(name, kernel):
    a, b, c = torch.randn(9, 7).T, torch.randn(9, 5), torch.zeros(7, 5)
    result = products._PRODUCT[name](a, b, c)()
    torch.testing.assert_close(result.to_dense() if name == "products-onednn" else c, a @ b)


def test_rivals_take_turns():
    calls = []
    with timing.threads(1):
        times = timing.interleaved([lambda: calls.append("a"), lambda: calls.append("b")], rounds=2, device="cpu")
    assert "".join(calls) == "aaaabbbb" * 2 and times.shape == (2, 2)


def test_a_small_benchmark_makes_a_record_a_report_and_a_chart(tmp_path, kernel, monkeypatch):
    monkeypatch.setattr(memory, "peaks", lambda measure, *sizes: measure(*sizes) if memory.STATUS.exists() else [])
    monkeypatch.setattr(timing, "CALLS", 1)
    small = {"widths": (16,), "threads": (1,), "rounds": 1, "images": 10, "bandit_steps": 1, "small_epochs": 1}
    made = bench.measure(Workspace.open("smoke", tmp_path, device="cpu"), **small)
    [record] = load_all(tmp_path / "records", "bench")
    assert record.summary == made.summary
    ms, ratios = bench.times(record).loc[1, 16, "adam"], bench.ratios(record)[1, 16, "adam"]
    assert ratios["fused / dropout"] == ms["fused"] / ms["dropout"]
    assert ms["products"] == min(ms[name] for name in products.routines("cpu"))
    assert ratios["IVON / fused"] == ms["ivon-opt"] / ms["fused"]
    assert ratios["fused local draws / fused weight draws"] == ms["fused-local"] / ms["fused"]
    assert bench.ratio_table(record).data.loc["IVON / fused"].isna().tolist() == [True, False]
    assert bench.headline_table(record).data.iat[0, 0] == ms["fused"]
    small = record.summary["small_ms"]
    assert bench.small_table(record).data.iat[0, 0] == small["fit"] / small["loop"]
    assert "IVON" in bench.findings(record) and "Local draws" in bench.findings(record)
    assert "A step of the bandit" in bench.report(record)
    assert len(bench.chart(record).figure.axes) == 2


def test_the_released_record_speaks_only_of_what_it_timed():
    record = Record.load(Path(__file__).parents[1] / "fixtures" / "records" / "bench-05f486318521.json")
    assert bench.ratios(record).shape == (6, 8) and "IVON" not in bench.findings(record) + bench.report(record)
    highest = bench.ratio_table(record).frame["Highest"]
    assert highest["fused / fastest matrix products"].startswith("**") and "*" not in highest["blitz / fused"]


def test_the_small_fits_rivals_take_as_many_epochs_as_a_default_fit():
    parts = torch.nn.ModuleDict({"model": bbb.BayesLinear(1, 1)})
    batches = Batches(
        "data", parts.model, bbb.GaussianLikelihood(1.0), [torch.ones(small_fits.ROWS, 1)] * 2, small_fits.BATCH
    )
    assert Schedule(parts, batches, None, None, None, None).epochs == small_fits.DEFAULT_EPOCHS


def test_the_local_contender_takes_the_fused_step_with_local_draws(kernel, monkeypatch):
    steps, fuse = [], contenders.fuse
    monkeypatch.setattr(contenders, "fuse", lambda *given: steps.append(fuse(*given)) or steps[-1])
    for name in "fused", "fused-local":
        contenders.ours(name, SIZES, "adam", X, Y)()
    assert [(step.fused, bool(step.local)) for step in steps] == [(True, False), (True, True)]


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
@pytest.mark.parametrize("name", [*contenders.ON_A_GPU, contenders.IVON])
def test_each_rival_really_trains(name, optimizer, device, monkeypatch):
    monkeypatch.setattr(contenders, "RATE", 0.3 if name == contenders.IVON else 1e-3)
    if device.type == "cpu":
        monkeypatch.syspath_prepend(Path(__file__).parents[1] / "library")
        monkeypatch.setattr(graphs, "capture", import_module("taped_graph").capture)
    with bbb.seeded(0, device=device):
        step = contenders.other(name, SIZES, optimizer, torch.rand_like(X, device=device), Y.to(device))
        costs = [step().item() for _ in range(20)]
    assert costs[-1] < 0.8 * costs[0]


def test_a_small_benchmark_on_a_gpu_has_its_three_ratios(tmp_path, device):
    if device.type != "cuda":
        pytest.skip("needs a GPU")
    record = bench.measure(Workspace.open("smoke", tmp_path, device=str(device)), widths=(16,), rounds=1)
    assert bench.ratios(record).shape == (3, 1) and {"cuda", "triton"} <= record.provenance["versions"].keys()


def test_it_needs_the_fused_step(tmp_path):
    with pytest.raises(UserError, match="fused step"):
        bench.measure(Workspace.open("smoke", tmp_path, fused=False))
