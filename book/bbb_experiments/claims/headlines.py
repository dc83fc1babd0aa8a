"""For each claim, the one comparison with the paper that a newcomer should see, and the exhibit that has the rest."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bbb_experiments import published
from bbb_experiments.claims import classification, rules
from bbb_experiments.claims.conditions import Estimate, Records
from bbb_experiments.mnist import statistics
from bbb_experiments.presentation import LABELS
from bbb_experiments.published import TABLE1

Pair = tuple[str, str]  # the paper's, and ours


class Headline(NamedTuple):
    experiment: str
    link: str
    measure: str
    compare: Callable[[Records], Pair]


def _error(records: Records) -> Pair:
    paper, ours = TABLE1["mixture"], classification.errors(records, "mixture")
    units = max(ours, key=lambda units: ours[units].mean() - paper[units])
    return f"{paper[units]:.2f} at {units} units; we allow 0.15 more", f"{Estimate.of(ours[units]):.2f}"


def _paper_gap(rival: str, *widths: int) -> str:
    return f"{np.mean([TABLE1['mixture'][units] - TABLE1[rival][units] for units in widths]):.2f}".replace("-", "−")


def _mean_gap(records: Records) -> Pair:
    gaps, ours = Estimate.each(classification.gaps(records, "dropout")), classification.mean_gap(records, "dropout")
    worse = [units for units, gap in gaps.items() if gap.low > 0]
    where = f"; significantly worse at {classification.slashed(worse, 'd')} units" if worse else ""
    return f"{_paper_gap('dropout', *gaps)}; we allow 0.10", f"{ours:.2f}{where}"


def _worst_gap(rival: str) -> Callable[[Records], Pair]:
    """At a width where the mixture is not ahead, or else where its lead is least sure."""

    def compare(records: Records) -> Pair:
        gaps = Estimate.each(classification.gaps(records, rival))
        units = max(gaps, key=lambda units: (gaps[units].mean >= 0, gaps[units].high))
        return (
            f"{_paper_gap(rival, units)} at {units} units; an interval that holds zero earns “partly” at best",
            f"{gaps[units]:.2f}",
        )

    return compare


def _end_gap(records: Records) -> Pair:
    gap, rival = max((gap, rival) for rival, gap in classification.end_gaps(records).items())
    return "Below zero", f"{gap:.2f} against {statistics.NAMES[rival]}"


def _spread_gap(records: Records) -> Pair:
    gap, rival = min((gap, rival) for rival, gap in classification.spread_gaps(records).items())
    return "Above zero", f"{gap:.5f} against {statistics.NAMES[rival]}"


def _modes(records: Records) -> Pair:
    two = sum(statistics.snr_modes(record) is not None for record in records)
    found, seeds = ("Two", two) if 2 * two > len(records) else ("One", len(records) - two)
    return "Two", f"{found}, on {seeds} of {len(records)} seeds"


def _pruned(records: Records) -> Pair:
    rise, paper = rules.pruning_costs(records)[1], published.TABLE2
    both = {share: paper[share] - paper[0] for share in paper}, rise
    theirs, ours = (f"{each[0.95]:.2f} at 95% and {each[0.98]:.2f} at 98%" for each in both)
    return f"{theirs}; we allow 0.15 and 0.30", ours


def _widening(records: Records) -> Pair:
    bayesian, ordinary = (rules.band_ratios(records, each) for each in (False, True))
    doubled = f"{np.sum(ordinary >= 2)} of {len(ordinary)}"
    return (
        "It grows, and an ordinary one does not",
        f"{Estimate.of(bayesian):.1f} times; an ordinary one doubles in {doubled} runs",
    )


def _lead_in_regret(records: Records) -> Pair:
    regret = rules.regrets(records)
    rival = str(regret.drop(columns="thompson").mean().idxmin())
    gap = Estimate.of(regret["thompson"] - regret[rival])
    return "Below zero", f"{gap:,.0f}; that rival is {LABELS[rival]}"


def _late_rate(records: Records) -> Pair:
    rates = rules.late_rates(records)
    return "Almost none; we allow 0.05", f"{Estimate.of(rates):.2f}; the median run has {np.median(rates):.2f}"


def _stalls(records: Records) -> Pair:
    stalled = rules.stalls(records)
    return "Not counted; one run earns “partly”", f"{sum(stalled)} of {len(stalled)}, or {Estimate.of(stalled):.0%}"


def _cost(records: Records) -> Pair:
    plain, fused = (max(rules.step_costs(records, step)) for step in ("plain", "fused"))
    both = max(rules.step_costs(records, "fused", "kernel-dropout"))
    ours = f"{plain:.1f} times in PyTorch; {fused:.2f} in our C code, or {both:.1f} if dropout runs in C too"
    return f"About {published.STEP_COST} times; we allow 2.5, and “partly” if only our C code meets that", ours


_DIGITS, _PRUNING = "Classifying handwritten digits", "Pruning: removing the least useful weights"
_CURVE, _MUSHROOMS = "Fitting a curve, with a band of likely values", "Learning by trial which mushrooms to eat"
_TABLE1, _GAP = "classification.ipynb#table1", "Its test error minus"
_WORST = "at the size where ours fares worst"
_EVERY_RUN = "bandits.ipynb#figure-bandit-runs"
HEADLINES = {
    "table1": Headline(_DIGITS, _TABLE1, f"The mixture prior's test error in percent, {_WORST}", _error),
    "like-dropout": Headline(_DIGITS, _TABLE1, f"{_GAP} dropout's, in points, averaged over the sizes", _mean_gap),
    "beats-sgd": Headline(_DIGITS, _TABLE1, f"{_GAP} that network's, in points, {_WORST}", _worst_gap("sgd")),
    "mixture-helps": Headline(_DIGITS, _TABLE1, f"{_GAP} the Gaussian's, in points, {_WORST}", _worst_gap("gaussian")),
    "figure2": Headline(
        _DIGITS,
        "classification.ipynb#figure2",
        f"{_GAP} its best rival's, in points, over the last 50 epochs",
        _end_gap,
    ),
    "figure3": Headline(
        _DIGITS, "classification.ipynb#figure3", "Their standard deviation, minus the widest rival's", _spread_gap
    ),
    "figure4": Headline(
        _PRUNING,
        "pruning.ipynb#figure4",
        "Peaks in the density of |mean| / s.d. over all weights",
        _modes,
    ),
    "table2": Headline(_PRUNING, "pruning.ipynb#table2", "Points of test error that pruning adds", _pruned),
    "figure5": Headline(_CURVE, "regression.ipynb#figure5", "How much the band widens", _widening),
    "figure6": Headline(
        _MUSHROOMS,
        "bandits.ipynb#figure6",
        "The Bayesian agent's mean regret, or reward lost, minus its best rival's",
        _lead_in_regret,
    ),
    "flat-regret": Headline(_MUSHROOMS, _EVERY_RUN, "Mean regret per step in the second half", _late_rate),
    "greedy-stalls": Headline(
        _MUSHROOMS, _EVERY_RUN, "Runs in which it eats under 5% of the first 1,000 mushrooms", _stalls
    ),
    "step-cost": Headline("Speed", "speed.ipynb#figure-speed", "Time for a step against dropout's, at worst", _cost),
}
