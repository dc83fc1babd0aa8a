"""The benchmark measures what it says it does. No test looks at how fast anything is."""

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from bbb_experiments import bench
from bbb_experiments.bench import contenders, memory, products, timing
from bbb_experiments.errors import UserError
from bbb_experiments.runs.records import load_all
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
    small = {"widths": (16,), "threads": (1,), "rounds": 1, "images": 10, "bandit_steps": 1}
    made = bench.measure(Workspace.open("smoke", tmp_path, device="cpu"), **small)
    [record] = load_all(tmp_path / "records", "bench")
    assert record.summary == made.summary
    ms, ratios = bench.times(record).loc[1, 16, "adam"], bench.ratios(record)[1, 16, "adam"]
    assert ratios["fused / dropout"] == ms["fused"] / ms["dropout"]
    assert ms["products"] == min(ms[name] for name in products.routines("cpu"))
    assert "A step of the bandit" in bench.report(record)
    assert len(bench.chart(record).figure.axes) == 2


def test_it_needs_the_fused_step(tmp_path):
    with pytest.raises(UserError, match="fused step"):
        bench.measure(Workspace.open("smoke", tmp_path, fused=False))
