"""The other optimisers, priors and estimators that ran at the paper's scale, and under which a rule is tried again."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from bbb_experiments import mnist
from bbb_experiments.mnist.plans import SEVERAL_DRAWS, optimizer_of
from bbb_experiments.mnist.statistics import Cell, places
from bbb_experiments.published import WIDTHS
from bbb_experiments.runs import Settings

Needs = Callable[[], Sequence[Settings]]


class Variation(NamedTuple):
    """``needs`` lists the runs that the rule reads in place of the claim's own.

    Where those differ in more than the setting, ``control`` lists the nearest runs without the setting. The variation counts
    only if those agree with the claim's own, which keeps another cause from being put down to the setting.
    """

    setting: str
    case: str
    needs: Needs
    control: Needs | None = None


def of_training(*rivals: str, widths: Sequence[int] = WIDTHS) -> tuple[Variation, ...]:
    """The mixture prior and its rivals under one optimiser for all, and under other estimators."""
    narrow, wide = WIDTHS[0], WIDTHS[-1]

    def beside_rivals(row: str, *units: int, optimizer: str | None = None) -> Needs:
        return _runs({Cell(each, width, optimizer or optimizer_of(each)) for each in (row, *rivals) for width in units})

    return (
        Variation("optimiser", "Adam for every network", beside_rivals("mixture", *widths, optimizer="adam")),
        Variation(
            "optimiser",
            f"plain gradient descent for every network at {narrow} units",
            beside_rivals("mixture", narrow, optimizer="sgd"),
            beside_rivals("control", narrow),
        ),
        Variation(
            "estimator",
            f"local reparameterisation at {narrow} units",
            beside_rivals("local", narrow),
            beside_rivals("control", narrow),
        ),
        *(
            Variation(
                "estimator",
                f"the paper's estimator and {row.replace('-', ' ')} at {wide} units",
                beside_rivals(row, wide),
                beside_rivals("mixture", wide),
            )
            for row in SEVERAL_DRAWS
        ),
        Variation(
            "prior",
            "a wider prior, and the paper's estimator with one draw",
            beside_rivals("control", *widths),
            beside_rivals("two-draws", wide),
        ),
    )


def of_training_and_prior(*rivals: str) -> tuple[Variation, ...]:
    """For a claim about the widest Bayesian network that does not name its prior."""
    gaussian = _runs({Cell(row, WIDTHS[-1], optimizer_of(row)) for row in ("gaussian", *rivals)})
    return *of_training(*rivals, widths=WIDTHS[-1:]), Variation("prior", "the Gaussian prior", gaussian)


def _runs(cells: Collection[Cell]) -> Needs:
    def needs() -> list[mnist.Mnist]:
        runs = [*mnist.plan("paper"), *mnist.controls("paper")]
        return [run for run, cell in zip(runs, places(runs), strict=True) if cell in cells]

    return needs
