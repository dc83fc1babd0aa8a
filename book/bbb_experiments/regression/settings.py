"""One regression run: a network fitted to points from the paper's curve."""

import math
from dataclasses import dataclass
from typing import Any

from bbb import _checks as checks
from bbb_experiments.regression.predictions import band_summary
from bbb_experiments.runs import BAYESIAN, MIXTURE, Arrays, Recipe

_BAYESIAN = BAYESIAN | {"neg_log_sigma1": 0.0, "init_sigma": 0.01, "noise_sd": None}
DEFAULTS: dict[str, dict[str, Any]] = {
    "mixture": _BAYESIAN | MIXTURE,
    "ordinary": {"weight_decay": 0.0},
    "gaussian": _BAYESIAN,
    "fixed-noise": {"weight_decay": 0.0, "noise_sd": None},
}
OPENING_EPOCHS = 3  # those that a replay trains


@dataclass(frozen=True, kw_only=True)
class Regression(Recipe):
    """The seed decides the data too, so both methods meet the same points. The learning rate falls along a cosine.

    Attributes:
        method: "mixture" or "gaussian" for Bayes by Backprop with that prior; "ordinary" for an ordinary network whose
            second output is its noise; "fixed-noise" for an ordinary network with one noise for all inputs.
        points: The number of training points.
        noise_sd: The observation noise, where there is one for all inputs. With None it is learned.
        weight_decay: An ordinary network's, against a loss that is summed over the batch.
        draws: Draws of the weights for prediction.
    """

    experiment = "regression"
    algorithm = 1
    rank_by = "log_loss"

    method: str = "mixture"
    points: int = 200
    units: int = 100
    epochs: int = 800
    batch_size: int = 40
    lr: float = 0.003
    noise_sd: float | None = None
    weight_decay: float | None = None
    draws: int = 500

    def check(self) -> None:
        checks.one_of("method", self.method, DEFAULTS)
        self.fill_in(self.method, DEFAULTS)
        super().check()
        self.check_each(checks.count, "points", "epochs", "draws")
        self.check_each(checks.positive, "noise_sd")
        self.check_each(checks.non_negative, "weight_decay")

    def place(self) -> str:
        return self.method

    def summarise(self, arrays: Arrays) -> dict[str, Any]:
        return band_summary(arrays)

    def relative_cost(self) -> float:
        steps = 4 + math.ceil(self.points / self.batch_size)  # an epoch's overhead is some four steps
        return self.epochs * steps * max(1, self.units / 100) ** 2  # a narrower network is all overhead
