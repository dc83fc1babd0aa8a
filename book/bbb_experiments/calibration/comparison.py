"""Who wins each measure, and whether by more than the sampling error of the test images."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from bbb_experiments.calibration import measures, outcomes
from bbb_experiments.calibration.measures import GROUPS, MEASURES
from bbb_experiments.calibration.methods import NAMES
from bbb_experiments.calibration.settings import Calibration
from bbb_experiments.errors import UserError
from bbb_experiments.presentation import listed
from bbb_experiments.runs import Record

OURS = "bayesian"
IN_A_SENTENCE = NAMES | {
    "sgd": "the ordinary network",
    "temperature": "temperature scaling",
    "ensemble": "the ensemble",
}


def half_width(left_out: Iterable[float]) -> float:
    r"""Of a 95% interval, from a statistic's values :math:`\theta_g` without each of the G groups of images.

    .. math:: t_{G-1, 0.975} \sqrt{\frac{G - 1}{G} \sum_g (\theta_g - \bar\theta)^2}
    """
    return float(stats.t.ppf(0.975, GROUPS - 1) * np.sqrt((GROUPS - 1) * np.var(list(left_out))))


class Comparison:
    """A record of :class:`Calibration`, ready to be read.

    ``networks`` are the records of its networks. Given them, an exhibit's provenance includes their training.

    Attributes:
        outcomes: For each method, what it made of each image.
        scores: A row for each method, and a column for each measure.
    """

    def __init__(self, record: Record, scale: str | None = None, networks: Sequence[Record] = ()) -> None:
        if record.diverged:
            raise UserError(f"there is nothing to compare, since a network diverged: {record.summary['diverged']}")
        self.record, self.scale, self.networks = record, scale, networks
        self.outcomes = outcomes.by_method(record.arrays)
        self.scores = pd.DataFrame.from_dict({method: record.summary[method] for method in NAMES}, orient="index")
        self._left_out = {method: pd.DataFrame(measures.jackknife(seen)) for method, seen in self.outcomes.items()}

    @property
    def source(self) -> dict[str, Any]:
        """The provenance of an exhibit."""
        seeds = sorted({network.seed for network in Calibration.from_dict(self.record.settings).networks})
        return {"records": [self.record, *self.networks], "scale": self.scale, "seeds": seeds}

    def interval(self, measure: str, method: str) -> tuple[float, float]:
        """The method's score, and the half-width of its interval."""
        return self.scores.at[method, measure], half_width(self._left_out[method][measure])

    def difference(self, measure: str, method: str, rival: str) -> tuple[float, float]:
        """As :meth:`interval`, for the method's score less the rival's. Both are scored on the same images."""
        paired = self._left_out[method][measure] - self._left_out[rival][measure]
        return self.scores.at[method, measure] - self.scores.at[rival, measure], half_width(paired)

    def standing(self, measure: str, method: str, rival: str) -> str:
        """Whether the method is "better" or "worse" than its rival, or it is "unclear": within the sampling error."""
        difference, margin = self.difference(measure, method, rival)
        if abs(difference) <= margin:
            return "unclear"
        return "better" if (difference > 0) == MEASURES[measure].higher_is_better else "worse"

    def rivals(self, measure: str, method: str = OURS) -> list[str]:
        return [rival for rival in self.scores[measure].dropna().index if rival != method]

    def winners(self, measure: str) -> list[str]:
        """The method with the best score, or all of those that tie for it."""
        scores = self.scores[measure]
        return list(scores.index[scores == (scores.max() if MEASURES[measure].higher_is_better else scores.min())])

    def overall(self) -> str:
        """A Markdown list that says, for each rival, on which measures Bayes by Backprop wins and loses."""
        lines = []
        for rival in self.rivals("error"):
            standings = {name: self.standing(name, OURS, rival) for name in MEASURES if rival in self.rivals(name)}
            better, worse, unclear = (
                [_lower(MEASURES[name].title) for name in standings if standings[name] == word]
                for word in ("better", "worse", "unclear")
            )
            lines.append(
                f"- **Against {IN_A_SENTENCE[rival]}**, Bayes by Backprop wins on {listed(better) or 'no measure'}. "
                f"It loses on {listed(worse) or 'none'}."
                + f" On the other {len(unclear)} of {len(standings)} the difference is within the sampling error."
                * (0 < len(unclear) < len(standings))
            )
        return "\n".join(lines)


def _lower(title: str) -> str:
    return title if title.startswith(("AUROC", "Brier")) else title.lower()
