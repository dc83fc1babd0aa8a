"""The rules that judge the paper's claims from records. catalogue.py says each in words.

A rule gives its main condition, its further one, and what we measured. Error rates are in percent and are means over
seeds; "significantly" is McNemar's test at 5%, on each cell's first seed.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from bbb_experiments import bandit, bench, published
from bbb_experiments.mnist import statistics
from bbb_experiments.mnist.statistics import Cell
from bbb_experiments.published import TABLE1, WIDTHS
from bbb_experiments.runs import Record

Records = Sequence[Record]
STALLED_BELOW = 0.05  # the share of its first 1,000 mushrooms that an agent eats


class Finding(NamedTuple):
    main: Any
    also: Any
    ours: str


def _at_most(value: Any, limit: float) -> bool:
    """An error that is exactly on its limit passes, whatever floating point makes of the difference."""
    return bool(np.all(np.round(value, 6) <= limit))


def _errors(records: Records, row: str) -> np.ndarray:
    cells = statistics.cells(records)
    return np.array([statistics.mean(cells[Cell(row, units)]) for units in WIDTHS])


def _first_seeds(records: Records, row: str, rival: str) -> list[tuple[Record, Record]]:
    """At each width."""
    cells = statistics.cells(records)
    return [(cells[Cell(row, units)][0], cells[Cell(rival, units)][0]) for units in WIDTHS]


def _significantly_better(records: Records, row: str, rival: str) -> list[bool]:
    pairs = _first_seeds(records, row, rival)
    return [statistics.wrong(a).sum() < statistics.wrong(b).sum() and statistics.mcnemar(a, b) < 0.05 for a, b in pairs]


def listed(values: Any, style: str = ".2f") -> str:
    return " / ".join(format(value, style) for value in values)


def table1(records: Records) -> Finding:
    excess = {row: _errors(records, row) - list(TABLE1[row].values()) for row in TABLE1}
    others = np.array([excess[row] for row in TABLE1 if row != "mixture"])
    ours = f"mixture {listed(_errors(records, 'mixture'))}%; the rest {others.min():+.2f} to {others.max():+.2f} points"
    lower = [
        f"{statistics.NAMES[row]} at {listed(widths, 'd')}"
        for row in TABLE1
        if (widths := [n for n, by in zip(WIDTHS, excess[row], strict=True) if _at_most(by, -0.25)])
    ]
    ours += f" from the paper's, with {', '.join(lower)} at least 0.25 below" if lower else " from the paper's"
    return Finding(_at_most(excess["mixture"], 0.15), _at_most(others, 0.25), ours)


def like_dropout(records: Records) -> Finding:
    mixture, dropout = _errors(records, "mixture"), _errors(records, "dropout")
    never_worse = not any(_significantly_better(records, "dropout", "mixture"))
    return Finding(_at_most(np.mean(mixture - dropout), 0.10), never_worse, _against(records, "dropout"))


def beats(rival: str) -> Callable[[Records], Finding]:
    def rule(records: Records) -> Finding:
        mixture, other = _errors(records, "mixture"), _errors(records, rival)
        clearly = all(_significantly_better(records, "mixture", rival))
        return Finding(np.all(np.round(mixture - other, 6) < 0), clearly, _against(records, rival))

    return rule


def _against(records: Records, rival: str) -> str:
    p = listed((statistics.mcnemar(*pair) for pair in _first_seeds(records, "mixture", rival)), ".2g")
    return f"{listed(_errors(records, 'mixture'))}% against {listed(_errors(records, rival))}%, with p = {p}"


def figure2(records: Records) -> Finding:
    curves = {row: 100 * record.arrays["test_error"] for row, record in statistics.by_row(records).items()}
    ends = {row: curve[-50:].mean() for row, curve in curves.items()}
    crossing = {row: np.append(curve < 2.5, True).argmax() for row, curve in curves.items()}
    rise = ends["sgd"] - np.convolve(curves["sgd"], np.ones(50) / 50, "valid").min()
    first = crossing["sgd"] < min(crossing["dropout"], crossing["mixture"])
    ours = (
        f"last 50 epochs: mixture {ends['mixture']:.2f}% at its mean weights, "
        f"dropout {ends['dropout']:.2f}%, no regulariser (“SGD”) {ends['sgd']:.2f}%; "
        f"SGD is {'' if first else 'not '}first under 2.5%, and ends {rise:.2f} points above its best"
    )
    return Finding(ends["mixture"] < min(ends["dropout"], ends["sgd"]), first and _at_most(-rise, -0.10), ours)


def figure3(records: Records) -> Finding:
    found = statistics.by_row(records)
    mixture, dropout, sgd = (float(found[row].arrays["weight_std"]) for row in ("mixture", "dropout", "sgd"))
    ours = f"standard deviations: mixture {mixture:.3f}, dropout {dropout:.3f}, no regulariser {sgd:.3f}"
    return Finding(mixture > max(dropout, sgd), dropout > sgd, ours)


def figure4(records: Records) -> Finding:
    modes, cut = statistics.snr_modes(records[0]), statistics.snr_cut(records[0], published.FIGURE4_CUT)
    peaks = f"modes at {10 ** modes[0]:.2g} and {10 ** modes[1]:.2g}" if modes else "one mode"
    return Finding(modes, modes and modes[0] < cut < modes[1], f"{peaks}; the cut at {10**cut:.2g}")


def table2(records: Records) -> Finding:
    errors = statistics.pruned_errors(records[0])
    rise = {share: error - errors[0] for share, error in errors.items()}
    main = _at_most(errors[0], 1.55) and _at_most(rise[0.95], 0.15)
    return Finding(main, _at_most(rise[0.75], 0.10) and _at_most(rise[0.98], 0.30), pruned(errors))


def pruned(errors: dict[float, float]) -> str:
    return f"{listed(errors[share] for share in (0, 0.75, 0.95, 0.98))}% with 0 / 75 / 95 / 98% removed"


def figure5(records: Records) -> Finding:
    bayesian, ordinary = (
        np.array([record.summary["band_ratio"] for record in records if record.settings["method"] == method])
        for method in ("mixture", "ordinary")
    )
    ours = f"the band grows {listed(bayesian, '.1f')} times; the ordinary network's, {listed(ordinary, '.1f')}"
    return Finding(np.all(bayesian >= 2), np.all(ordinary < 2), ours)


def figure6(records: Records) -> Finding:
    regret = bandit.summaries(records).groupby("agent", sort=False)["regret"].mean()
    ours = "mean regret: " + ", ".join(f"{agent} {value:,.0f}" for agent, value in regret.items())
    least = regret["thompson"] < regret.drop("thompson").min()
    return Finding(least, regret["epsilon-5"] > regret.drop("epsilon-5").max(), ours)


def flat_regret(records: Records) -> Finding:
    rate = statistics.mean(records, "late_rate")
    return Finding(_at_most(rate, 0.05), _at_most(rate, 0.01), f"{rate:.3f} a step in the second half")


def greedy_stalls(records: Records) -> Finding:
    eaten = np.array([record.summary["early_share_eaten"] for record in records])
    stalled = eaten < STALLED_BELOW
    return Finding(stalled.any(), stalled.mean() > 0.5, f"it eats {listed(100 * eaten, '.1f')}% of the first 1,000")


def step_cost(records: Records) -> Finding:
    """The worst case of all widths, optimisers and numbers of threads decides."""
    ms = bench.times(records[0])
    fused, plain = ms["fused"] / ms["dropout"], ms["plain"] / ms["dropout"]
    ours = f"{_span(plain)} times in plain PyTorch and {_span(fused)} with our fused C step (SGD and Adam)"
    if "kernel-dropout" in ms:
        ours += f"; {_span(ms['fused'] / ms['kernel-dropout'])} if dropout is fused too"
    return Finding(fused.max() <= 2.5, plain.max() <= 2.5, ours)


def _span(ratios: Collection[float]) -> str:
    return f"{min(ratios):.1f} to {max(ratios):.1f}"
