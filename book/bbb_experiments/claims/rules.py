"""The rules that judge the paper's claims from records. catalogue.py says each in words.

A rule gives its main condition, its further one, and what we measured. Error rates are in percent and are means over
seeds; "significantly" is McNemar's test at 5%, on each cell's first seed. A rule reads whichever widths it is given, and
if it is given no mixture prior, it judges the Bayesian network that stands in for it.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bbb_experiments import bandit, bench, published
from bbb_experiments.claims.conditions import (
    Condition,
    Estimate,
    at_most,
    below,
    every,
    noise_of_difference,
    noise_of_mean,
    noise_of_means,
)
from bbb_experiments.mnist import statistics
from bbb_experiments.presentation import LABELS
from bbb_experiments.published import TABLE1
from bbb_experiments.runs import Record

Records = Sequence[Record]
STALLED_BELOW = 0.05  # the share of its first 1,000 mushrooms that an agent eats
_BAYESIAN = {"mixture": "mixture", "local": "mixture", "gaussian": "Gaussian prior"}  # in order of preference


class Finding(NamedTuple):
    main: Any
    also: Any
    ours: str


def judged_row(records: Records) -> str:
    rows = {cell.row for cell in statistics.cells(records)}
    return next(row for row in _BAYESIAN if row in rows)


def by_width(records: Records, row: str) -> dict[int, list[Record]]:
    return {cell.units: seeds for cell, seeds in sorted(statistics.cells(records).items()) if cell.row == row}


def _errors(records: Records, row: str) -> np.ndarray:
    return np.array([statistics.mean(seeds) for seeds in by_width(records, row).values()])


def _first_seeds(records: Records, row: str, rival: str) -> list[tuple[Record, Record]]:
    """At each width."""
    return [(seeds[0], by_width(records, rival)[units][0]) for units, seeds in by_width(records, row).items()]


def _significantly_better(records: Records, row: str, rival: str) -> list[bool]:
    pairs = _first_seeds(records, row, rival)
    return [statistics.wrong(a).sum() < statistics.wrong(b).sum() and statistics.mcnemar(a, b) < 0.05 for a, b in pairs]


def _paired_noise(first: Record, second: Record) -> float:
    disputed = statistics.wrong(first) != statistics.wrong(second)
    return noise_of_difference(100 * disputed.mean(), len(disputed))


def listed(values: Any, style: str = ".2f") -> str:
    return " / ".join(format(value, style) for value in values)


def table1(records: Records) -> Finding:
    cells, judged = dict(sorted(statistics.cells(records).items())), judged_row(records)
    errors = [[record.summary["test_error"] for record in seeds] for seeds in cells.values()]
    paper = [TABLE1["mixture" if cell.row == judged else cell.row][cell.units] for cell in cells]
    excess, noise = np.array([np.mean(seeds) for seeds in errors]) - paper, noise_of_means(errors)
    own = np.array([cell.row == judged for cell in cells])
    ours = (
        f"mixture {listed(_errors(records, judged))}%; the rest {excess[~own].min():+.2f} to {excess[~own].max():+.2f}"
    )
    ours += " points from the paper's"
    far_below = [cell for cell, by in zip(cells, excess, strict=True) if at_most(by, -0.25)]
    if bettered := [
        f"{statistics.NAMES[row]} at {listed(widths, 'd')}"
        for row in TABLE1
        if (widths := [cell.units for cell in far_below if cell.row == row])
    ]:
        ours += f". The paper's error is bettered by 0.25 or more with {' and '.join(bettered)}"
    return Finding(at_most(excess[own], 0.15, noise[own]), at_most(excess[~own], 0.25, noise[~own]), ours)


def like_dropout(records: Records) -> Finding:
    judged = judged_row(records)
    worse = _errors(records, judged) - _errors(records, "dropout")
    noise = np.linalg.norm([_paired_noise(*pair) for pair in _first_seeds(records, judged, "dropout")]) / len(worse)
    never_worse = Condition(not any(_significantly_better(records, "dropout", judged)))
    return Finding(at_most(worse.mean(), 0.10, noise), never_worse, _against(records, "dropout"))


def beats(rival: str) -> Callable[[Records], Finding]:
    def rule(records: Records) -> Finding:
        judged = judged_row(records)
        gaps, pairs = _errors(records, judged) - _errors(records, rival), _first_seeds(records, judged, rival)
        better = every(
            Condition(below(gap, 0).holds, sure=statistics.mcnemar(*pair) < 0.05)
            for gap, pair in zip(gaps, pairs, strict=True)
        )
        return Finding(better, Condition(all(_significantly_better(records, judged, rival))), _against(records, rival))

    return rule


def _against(records: Records, rival: str) -> str:
    judged = judged_row(records)
    p = listed((statistics.mcnemar(*pair) for pair in _first_seeds(records, judged, rival)), ".2g")
    return f"{listed(_errors(records, judged))}% against {listed(_errors(records, rival))}%, with p = {p}"


def best_stretch(curve: np.ndarray, every: int) -> float:
    """The lowest mean of the scored epochs among 50 in a row: of three, if only every 20th is scored."""
    scored, count = curve[every - 1 :: every], -(-50 // every)
    return float(np.convolve(scored, np.ones(count) / count, "valid").min())


def figure2(records: Records) -> Finding:
    """A curve keeps no images, so its noise is that of the paired test at the chosen epochs."""
    found, judged = statistics.by_row(records), judged_row(records)
    curves = {row: 100 * record.arrays["test_error"] for row, record in found.items()}
    ends = {row: np.nanmean(curve[-50:]) for row, curve in curves.items()}
    noise = {row: _paired_noise(found[judged], found[row]) for row in ("dropout", "sgd")}
    crossing = {row: np.append(curve < 2.5, True).argmax() for row, curve in curves.items()}
    rise = ends["sgd"] - best_stretch(curves["sgd"], found["sgd"].settings.get("score_every") or 1)
    first = below(crossing["sgd"], [crossing["dropout"], crossing[judged]])
    scored = "" if found[judged].settings.get("curve_samples") else " at its mean weights"
    ours = (
        f"last 50 epochs: {_BAYESIAN[judged]} {ends[judged]:.2f}%{scored}, "
        f"dropout {ends['dropout']:.2f}%, no regulariser (“SGD”) {ends['sgd']:.2f}%; "
        f"SGD is {'' if first else 'not '}first under 2.5%, and ends {rise:.2f} points above its best"
    )
    lowest = every(below(ends[judged], ends[row], noise[row]) for row in noise)
    return Finding(lowest, first & at_most(0.10, rise, noise["sgd"]), ours)


def figure3(records: Records) -> Finding:
    """It measures all the weights of one run, so no noise is allowed for."""
    found, judged = statistics.by_row(records), judged_row(records)
    bayesian, dropout, sgd = (float(found[row].arrays["weight_std"]) for row in (judged, "dropout", "sgd"))
    ours = f"standard deviations: {_BAYESIAN[judged]} {bayesian:.3f}, dropout {dropout:.3f}, no regulariser {sgd:.3f}"
    return Finding(below([dropout, sgd], bayesian), below(sgd, dropout), ours)


def figure4(records: Records) -> Finding:
    """Each condition must hold on most seeds."""
    modes = [statistics.snr_modes(record) for record in records]
    cuts = [statistics.snr_cut(record, published.FIGURE4_CUT) for record in records]
    two = [pair is not None for pair in modes]
    between = [pair is not None and pair[0] < cut < pair[1] for pair, cut in zip(modes, cuts, strict=True)]
    ours = f"two modes on {sum(two)} of {len(two)} seeds, with the 75% cut between them on {sum(between)}"
    return Finding(Estimate.of(two).above(0.5), Estimate.of(between).above(0.5), ours)


def pruning_costs(records: Records) -> tuple[Estimate, dict[float, Estimate]]:
    """The unpruned error in percent, and its rise with each share of the weights removed."""
    wrong = 100.0 * np.stack([record.arrays["pruned_wrong"] for record in records], axis=1)
    by_share = dict(zip(records[0].arrays["fractions"].tolist(), wrong, strict=True))
    return Estimate.of(by_share[0]), {share: Estimate.of(by_share[share] - by_share[0]) for share in (0.75, 0.95, 0.98)}


def table2(records: Records) -> Finding:
    whole, rise = pruning_costs(records)
    ours = f"{whole:.2f} percent wrong when whole, and a rise in points of "
    ours += ", ".join(f"{each:.2f} at {share:.0%}" for share, each in rise.items())
    main = whole.at_most(1.55) & rise[0.95].at_most(0.15)
    return Finding(main, rise[0.75].at_most(0.10) & rise[0.98].at_most(0.30), ours)


def band_ratios(records: Records, ordinary: bool) -> np.ndarray:
    return np.array(
        [each.summary["band_ratio"] for each in records if (each.settings["method"] == "ordinary") == ordinary]
    )


def figure5(records: Records) -> Finding:
    """A condition is unsure if the interval of the mean ratio holds the threshold."""
    bayesian, ordinary = band_ratios(records, ordinary=False), band_ratios(records, ordinary=True)

    def on_every_seed(ratios: np.ndarray, doubles: bool) -> Condition:
        return Condition(bool(np.all((ratios >= 2) == doubles)), sure=not Estimate.of(ratios).contains(2))

    def said(ratios: np.ndarray) -> str:
        return f"{Estimate.of(ratios):.1f} times, and doubles on {np.sum(ratios >= 2)} of {len(ratios)} seeds"

    ours = f"the Bayesian band grows {said(bayesian)}; the ordinary network's, {said(ordinary)}"
    return Finding(on_every_seed(bayesian, doubles=True), on_every_seed(ordinary, doubles=False), ours)


def regrets(records: Records) -> pd.DataFrame:
    """A row for each seed, and a column for each agent."""
    runs = bandit.summaries(records)
    return runs.pivot(index="seed", columns="agent", values="regret")[runs["agent"].unique()]


def figure6(records: Records) -> Finding:
    """Agents are compared on the same seeds, and so on the same mushrooms."""
    regret = regrets(records)
    least = (Estimate.of(regret[agent] - regret["thompson"]) for agent in regret.columns.drop("thompson"))
    most = (Estimate.of(regret["epsilon-5"] - regret[agent]) for agent in regret.columns.drop("epsilon-5"))
    ours = "mean regret: " + ", ".join(f"{LABELS[str(name)]} {Estimate.of(each):,.0f}" for name, each in regret.items())
    return Finding(every(lead.above(0) for lead in least), every(lag.above(0) for lag in most), ours)


def late_rates(records: Records) -> list[float]:
    return [record.summary["late_rate"] for record in records]


def flat_regret(records: Records) -> Finding:
    rate = Estimate.of(rates := late_rates(records))
    ours = f"{rate:.3f} a step in the second half, and {np.median(rates):.3f} in the median run"
    return Finding(rate.at_most(0.05), rate.at_most(0.01), ours)


def stalls(records: Records) -> list[bool]:
    return [record.summary["early_share_eaten"] < STALLED_BELOW for record in records]


def greedy_stalls(records: Records) -> Finding:
    share = Estimate.of(stalled := stalls(records))
    ours = f"it does in {sum(stalled)} of {len(stalled)} runs, which is {share:.0%}"
    return Finding(share.above(0), share.above(0.5), ours)


def step_cost(records: Records) -> Finding:
    """The worst case of all widths, optimisers and numbers of threads decides. Its noise is that of the rounds."""
    ms, arrays = bench.times(records[0]), records[0].arrays
    rounds = dict(zip(arrays["names"].tolist(), arrays["times"].swapaxes(0, 1), strict=True))
    fused, plain = ms["fused"] / ms["dropout"], ms["plain"] / ms["dropout"]
    noise = {name: list(map(noise_of_mean, rounds[name] / rounds["dropout"])) for name in ("fused", "plain")}
    ours = f"{span(plain)} times in plain PyTorch and {span(fused)} with our fused C step (SGD and Adam)"
    if "kernel-dropout" in ms:
        ours += f"; {span(ms['fused'] / ms['kernel-dropout'])} if dropout is fused too"
    return Finding(at_most(fused, 2.5, noise["fused"]), at_most(plain, 2.5, noise["plain"]), ours)


def span(ratios: Collection[float]) -> str:
    return f"{min(ratios):.1f} to {max(ratios):.1f}"
