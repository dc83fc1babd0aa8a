"""The other optimisers, priors and estimators that ran at the paper's scale, and under which a rule is tried again."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from bbb_experiments import mnist, regression
from bbb_experiments.published import WIDTHS
from bbb_experiments.regression.plans import OTHER_PRIOR
from bbb_experiments.runs import Settings

Needs = Callable[[], Sequence[Settings]]


class Variation(NamedTuple):
    """``needs`` lists the runs that the rule reads in place of the claim's own.

    Where those are narrower networks, ``control`` lists Table 1's runs at that width. The variation counts only if those
    agree with the claim's own, which keeps an effect of the width from being put down to the setting.
    """

    setting: str
    case: str
    needs: Needs
    control: Needs | None = None


def of_training(*rivals: str) -> tuple[Variation, Variation]:
    """The mixture prior and its rivals under plain gradient descent, and under local reparameterisation."""
    narrow, control = WIDTHS[0], _runs(WIDTHS[0], "mixture", *rivals)
    descent, local = _runs(narrow, "mixture", *rivals, optimizer="sgd"), _runs(narrow, "local", *rivals)
    return (
        Variation("optimiser", f"plain gradient descent at {narrow} units", descent, control),
        Variation("estimator", f"local reparameterisation at {narrow} units", local, control),
    )


def of_training_and_prior(*rivals: str) -> tuple[Variation, ...]:
    """For a claim about the widest Bayesian network that does not name its prior."""
    gaussian = Variation("prior", "the Gaussian prior", _runs(WIDTHS[-1], "gaussian", *rivals))
    control = Variation(
        "prior",
        "the control's wider prior, and its other settings",
        lambda: [mnist.recipe("control", "paper", WIDTHS[-1]), *_runs(WIDTHS[-1], *rivals)()],
    )
    return *of_training(*rivals), gaussian, control


def of_pruning() -> tuple[Variation, ...]:
    case = f"the closed-form slab and a narrower prior at {WIDTHS[0]} units"
    return Variation("estimator", case, _runs(WIDTHS[0], "slab"), _runs(WIDTHS[0], "mixture")), *of_training_and_prior()


def _runs(units: int, *rows: str, optimizer: str = "adam") -> Needs:
    wanted = {(row, units, optimizer) for row in rows}
    return lambda: [run for run in mnist.plan("paper") if (run.row, run.units, run.optimizer) in wanted]


def bands(prior: str) -> Needs:
    return lambda: [run for run in regression.compared("paper") if run.method in (prior, "ordinary")]


OF_BANDS = (
    Variation("prior", "the scale mixture", bands(OTHER_PRIOR)),
    Variation(
        "prior", "the scale mixture and the rate that won on the data's range alone", lambda: regression.plan("paper")
    ),
)
