"""For each claim, the one comparison with the paper that a newcomer should see, and the exhibit that has the rest."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bbb_experiments import bench, published
from bbb_experiments.claims import rules
from bbb_experiments.claims.conditions import Estimate
from bbb_experiments.claims.rules import Records
from bbb_experiments.mnist import statistics
from bbb_experiments.presentation import LABELS
from bbb_experiments.published import TABLE1

Pair = tuple[str, str]  # the paper's, and ours
_BAYES = "The Bayesian network's"


class Headline(NamedTuple):
    experiment: str
    link: str
    measure: str
    compare: Callable[[Records], Pair]


def _mean_errors(records: Records, row: str) -> np.ndarray:
    """The paper's and ours, each averaged over the widths that the records have."""
    own = rules.judged_row(records) if row == "mixture" else row
    paper = np.mean([TABLE1[row][units] for units in rules.by_width(records, own)])
    return np.array([paper, statistics.mean_over_widths(records, own)])


def _error(records: Records) -> Pair:
    paper, ours = _mean_errors(records, "mixture")
    return f"{paper:.2f}%", f"{ours:.2f}%"


def _lead_over(rival: str) -> Callable[[Records], Pair]:
    def compare(records: Records) -> Pair:
        leads = _mean_errors(records, rival) - _mean_errors(records, "mixture")
        paper, ours = (f"{abs(lead):.2f} points {'higher' if lead < 0 else 'lower'}" for lead in leads)
        return paper, ours

    return compare


def _winner(records: Records, score: Callable[[dict], float]) -> Pair:
    networks = statistics.by_row(records)
    row = max(networks, key=lambda row: score(networks[row].arrays))
    return _BAYES, {"sgd": "The plain network's", "dropout": "Dropout's"}.get(row, _BAYES)


def _modes(records: Records) -> Pair:
    two = sum(statistics.snr_modes(record) is not None for record in records)
    found, seeds = ("Two", two) if 2 * two > len(records) else ("One", len(records) - two)
    return "Two", f"{found}, on {seeds} of {len(records)} seeds"


def _pruned(records: Records) -> Pair:
    rise, paper = rules.pruning_costs(records)[1], published.TABLE2
    both = {share: paper[share] - paper[0] for share in paper}, rise
    theirs, ours = (f"{each[0.95]:.2f} at 95%; {each[0.98]:.2f} at 98%" for each in both)
    return theirs, ours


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
    ms = bench.times(records[0])
    plain, fused = (rules.span(ms[step] / ms["dropout"]) for step in ("plain", "fused"))
    return f"About {published.STEP_COST} times", f"{plain} times in PyTorch, {fused} with our C code"


_DIGITS, _PRUNING = "Classifying handwritten digits", "Pruning: removing the least useful weights"
_CURVE, _MUSHROOMS = "Fitting a curve, with a band of likely values", "Learning by trial which mushrooms to eat"
_TABLE1, _GAP = "classification.ipynb#table1", "Its test error against"
_EVERY_RUN = "bandits.ipynb#figure-bandit-runs"
HEADLINES = {
    "table1": Headline(_DIGITS, _TABLE1, "Mean test error with the mixture prior", _error),
    "like-dropout": Headline(_DIGITS, _TABLE1, f"{_GAP} dropout's", _lead_over("dropout")),
    "beats-sgd": Headline(_DIGITS, _TABLE1, f"{_GAP} that network's", _lead_over("sgd")),
    "mixture-helps": Headline(_DIGITS, _TABLE1, f"{_GAP} the Gaussian's", _lead_over("gaussian")),
    "figure2": Headline(
        _DIGITS,
        "classification.ipynb#figure2",
        "Whose error is lowest in the last 50 epochs",
        lambda records: _winner(records, lambda arrays: -np.nanmean(arrays["test_error"][-50:])),
    ),
    "figure3": Headline(
        _DIGITS,
        "classification.ipynb#figure3",
        "Whose weights spread widest",
        lambda records: _winner(records, lambda arrays: arrays["weight_std"]),
    ),
    "figure4": Headline(
        _PRUNING,
        "pruning.ipynb#figure4",
        "Peaks in the density of |mean| / s.d. over all weights, after training by Adam",
        _modes,
    ),
    "table2": Headline(
        _PRUNING, "pruning.ipynb#table2", "Points of test error that pruning adds, after training by Adam", _pruned
    ),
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
    "step-cost": Headline("Speed", "speed.ipynb#figure-speed", "Time for a step against dropout's", _cost),
}
