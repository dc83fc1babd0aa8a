"""The paper's claims: what each says, the conditions that judge it, and the runs that it needs."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from bbb_experiments import mnist, published, regression, study
from bbb_experiments.claims import classification, rules
from bbb_experiments.claims.classification import slashed
from bbb_experiments.claims.conditions import Finding, Records
from bbb_experiments.published import TABLE1, TABLE2, WIDTHS
from bbb_experiments.runs import Settings

Needs = Callable[[], Sequence[Settings]]


class Claim(NamedTuple):
    """``needs`` lists the study's runs that the rule reads. None is the benchmark."""

    id: str
    text: str
    paper: str
    main: str
    also: str
    needs: Needs | None
    rule: Callable[[Records], Finding]


def _paper(row: str) -> str:
    return slashed(TABLE1[row].values()) + "%"


def _cells(*rows: str) -> Needs:
    return lambda: [run for run in study.table1() if run.row in rows]


def _widest() -> list[mnist.Mnist]:
    return mnist.compared("paper")


def _agents(*names: str) -> Needs:
    return lambda: [run for run in study.figure6() if not names or run.name in names]


CLAIMS = (
    Claim(
        "table1",
        "The twelve error rates of Table 1",
        f"mixture {_paper('mixture')} at {slashed(WIDTHS, 'd')} units",
        "the three mixture cells are at most 0.15 points above the paper's",
        "the other nine are at most 0.25 points above",
        _cells(*TABLE1),
        classification.table1,
    ),
    Claim(
        "like-dropout",
        "The mixture prior matches dropout",
        f"{_paper('mixture')} against {_paper('dropout')}",
        "averaged over the widths, it is at most 0.10 points worse",
        "at no width is it significantly worse",
        _cells("mixture", "dropout"),
        classification.like_dropout,
    ),
    Claim(
        "beats-sgd",
        "The mixture prior beats the unregularised network",
        f"{_paper('mixture')} against {_paper('sgd')}",
        "it is better at each width",
        "it is significantly better at each",
        _cells("mixture", "sgd"),
        classification.beats("sgd"),
    ),
    Claim(
        "mixture-helps",
        "The mixture prior beats the Gaussian prior",
        f"{_paper('mixture')} against {_paper('gaussian')}",
        "it is better at each width",
        "it is significantly better at each",
        _cells("mixture", "gaussian"),
        classification.beats("gaussian"),
    ),
    Claim(
        "figure2",
        "Bayes by Backprop ends lowest; the unregularised network learns first, then overfits",
        "as drawn in its Figure 2",
        "Bayes by Backprop is lowest over the last 50 epochs",
        "the unregularised network is first under 2.5%, and ends 0.10 points or more above its best 50 epochs in a row",
        _widest,
        classification.figure2,
    ),
    Claim(
        "figure3",
        "Bayes by Backprop's weights spread widest",
        "as drawn in its Figure 3",
        "they have the largest standard deviation",
        "dropout's exceeds the unregularised network's",
        _widest,
        classification.figure3,
    ),
    Claim(
        "figure4",
        "Signal-to-noise has two modes",
        "as drawn in its Figure 4",
        "on most seeds the density has two peaks, the lower at least 1% of the higher, with a dip under 90% of the lower",
        "on most seeds the 75% cut lies between them",
        study.table2,
        rules.figure4,
    ),
    Claim(
        "table2",
        "Pruning costs almost nothing",
        f"{slashed(TABLE2.values())}% with {slashed(TABLE2, '.0%')} removed",
        "the unpruned error is at most 1.55%, and rises by at most 0.15 points at 95%",
        "it rises by at most 0.10 points at 75% and 0.30 at 98%",
        study.table2,
        rules.table2,
    ),
    Claim(
        "figure5",
        "Uncertainty grows away from the data",
        "as drawn in its Figure 5",
        "on every seed the interquartile band, noise included, is at x = 1.2 at least twice its mean width on the data",
        "on no seed is that true of an ordinary network which predicts its own variance",
        lambda: regression.judged("paper"),
        rules.figure5,
    ),
    Claim(
        "figure6",
        "Thompson sampling has the least regret",
        "as drawn in its Figure 6",
        "its mean regret at the end is the lowest of the four",
        "the 5% agent's is the highest",
        _agents(),
        rules.figure6,
    ),
    Claim(
        "flat-regret",
        "Thompson sampling's regret goes almost flat",
        "as drawn in its Figure 6",
        "the second half of the run adds at most 0.05 a step",
        "it adds at most 0.01",
        _agents("thompson"),
        rules.flat_regret,
    ),
    Claim(
        "greedy-stalls",
        "The greedy agent starts by eating nothing",
        "as drawn in its Figure 6",
        f"in some run it eats under {rules.STALLED_BELOW:.0%} of the first 1,000 mushrooms",
        "it does so in most runs",
        _agents("greedy"),
        rules.greedy_stalls,
    ),
    Claim(
        "step-cost",
        "A step costs about twice dropout's",
        f"about {published.STEP_COST} times",
        "the fused step costs at most 2.5 times dropout's, in every case of the benchmark",
        "so does the plain one",
        None,
        rules.step_cost,
    ),
)
RULES = {claim.id: claim for claim in CLAIMS}
