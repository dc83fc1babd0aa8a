"""The rules on Table 1 and Figures 2 and 3. catalogue.py says each in words.

An error is a table in percent, with a row for each seed and a column for each test image. A difference of two pairs their
seeds and their images.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from bbb_experiments.claims.conditions import Estimate, Finding, Records, every
from bbb_experiments.mnist import statistics
from bbb_experiments.mnist.plans import BASELINES
from bbb_experiments.published import TABLE1
from bbb_experiments.runs import Record


def errors(records: Records, row: str) -> dict[int, np.ndarray]:
    """At each width."""
    return {cell.units: _wrong(seeds) for cell, seeds in sorted(statistics.cells(records).items()) if cell.row == row}


def gaps(records: Records, rival: str) -> dict[int, np.ndarray]:
    """The Bayesian network's error minus the rival's, at each width."""
    theirs = errors(records, rival)
    return {units: ours - theirs[units] for units, ours in errors(records, "mixture").items()}


def mean_gap(records: Records, rival: str) -> Estimate:
    return Estimate.of(np.mean([*gaps(records, rival).values()], axis=0))


def table1(records: Records) -> Finding:
    own = {units: Estimate.of(error - TABLE1["mixture"][units]) for units, error in errors(records, "mixture").items()}
    rest = {
        (row, units): Estimate.of(error - TABLE1[row][units])
        for row in (*BASELINES, "gaussian")
        for units, error in errors(records, row).items()
    }
    worst = max(rest.values())
    ours = f"points above the paper's: the mixture {_at_widths(own)}; the worst of the rest {worst:.2f}"
    far_below = [cell for cell, excess in rest.items() if excess.at_most(-0.25)]
    if bettered := [
        f"{statistics.NAMES[row]} at {slashed(widths, 'd')}"
        for row in TABLE1
        if (widths := [units for name, units in far_below if name == row])
    ]:
        ours += f". The paper's error is bettered by 0.25 or more with {' and '.join(bettered)}"
    main = every(excess.at_most(0.15) for excess in own.values())
    return Finding(main, every(excess.at_most(0.25) for excess in rest.values()), ours)


def like_dropout(records: Records) -> Finding:
    worse, by_width = mean_gap(records, "dropout"), Estimate.each(gaps(records, "dropout"))
    ours = f"its error minus dropout's, in points: {worse:.2f} on average; {_at_widths(by_width)}"
    return Finding(worse.at_most(0.10), all(gap.low <= 0 for gap in by_width.values()), ours)


def beats(rival: str) -> Callable[[Records], Finding]:
    def rule(records: Records) -> Finding:
        by_width = Estimate.each(gaps(records, rival))
        ours = f"its error minus that with {statistics.NAMES[rival]}, in points: {_at_widths(by_width)}"
        better = every(gap.below(0) for gap in by_width.values())
        return Finding(better, all(gap.high < 0 for gap in by_width.values()), ours)

    return rule


def end_gaps(records: Records) -> dict[str, Estimate]:
    """The Bayesian network's error over the last 50 epochs, minus each baseline's."""
    return _against_baselines(records, lambda seeds: _centred(_wrong(seeds, "last"), map(_end, seeds)))


def figure2(records: Records) -> Finding:
    found, ends = statistics.seeds_by_row(records), end_gaps(records)
    sgd = found.pop("sgd")
    first = every(Estimate.of(_crossings(sgd) - _crossings(seeds)).below(0) for seeds in found.values())
    rise = Estimate.of(_centred(_wrong(sgd, "last") - _wrong(sgd), (_end(run) - _best_stretch(run) for run in sgd)))
    ours = (
        f"over the last 50 epochs, its error minus that with {_by_rival(ends, '.2f')}; "
        f"SGD is {'' if first else 'not '}first under 2.5%, and ends {rise:.2f} points above its best"
    )
    return Finding(every(gap.below(0) for gap in ends.values()), first & rise.at_least(0.10), ours)


def spread_gaps(records: Records) -> dict[str, Estimate]:
    """The standard deviation of the Bayesian network's weights, minus each baseline's."""
    return _against_baselines(records, _spreads)


def figure3(records: Records) -> Finding:
    found, wider = statistics.seeds_by_row(records), spread_gaps(records)
    between = Estimate.of(_spreads(found["dropout"]) - _spreads(found["sgd"]))
    ours = f"its standard deviation minus that with {_by_rival(wider, '.4f')}; dropout's minus SGD's: {between:.4f}"
    return Finding(every(gap.above(0) for gap in wider.values()), between.above(0), ours)


def slashed(values: Any, style: str = ".2f") -> str:
    return " / ".join(format(value, style) for value in values)


def _at_widths(estimates: dict[int, Estimate]) -> str:
    return f"{slashed(estimates.values())} at {slashed(estimates, 'd')} units"


def _by_rival(estimates: dict[str, Estimate], style: str) -> str:
    return ", and with ".join(f"{statistics.NAMES[row]} is {each:{style}}" for row, each in estimates.items())


def _against_baselines(records: Records, measure: Callable[[Records], np.ndarray]) -> dict[str, Estimate]:
    found = statistics.seeds_by_row(records)
    return {row: Estimate.of(measure(found["mixture"]) - measure(found[row])) for row in BASELINES}


def _wrong(seeds: Records, epoch: str = "best") -> np.ndarray:
    return 100.0 * np.stack([run.arrays[f"{epoch}_predicted"] != run.arrays["labels"] for run in seeds])


def _centred(table: np.ndarray, means: Iterable[float]) -> np.ndarray:
    """A curve keeps no images. So it gives each seed's mean, and an epoch that does keep them gives their spread."""
    return table - table.mean(axis=1, keepdims=True) + np.fromiter(means, float)[:, None]


def _end(run: Record) -> float:
    return 100 * float(np.nanmean(run.arrays["test_error"][-50:]))


def _best_stretch(run: Record) -> float:
    """The lowest mean of the scored epochs among 50 in a row: of three, if only every 20th is scored."""
    step = run.settings.get("score_every") or 1
    scored, count = run.arrays["test_error"][step - 1 :: step], -(-50 // step)
    return 100 * float(np.convolve(scored, np.ones(count) / count, "valid").min())


def _crossings(seeds: Records) -> np.ndarray:
    """How many epochs pass before the error is under 2.5%."""
    return np.array([np.append(run.arrays["test_error"] < 0.025, True).argmax() for run in seeds])


def _spreads(seeds: Records) -> np.ndarray:
    return np.array([run.arrays["weight_std"] for run in seeds])
