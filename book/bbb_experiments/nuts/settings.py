"""One posterior of the small network, either sampled by NUTS or approximated by Bayes by Backprop."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from bbb import _checks as checks
from bbb_experiments.config import check_scale
from bbb_experiments.regression.curve import EDGE, GRID, Points, training_data
from bbb_experiments.regression.predictions import band_summary, scores
from bbb_experiments.runs import Arrays, Settings

METHODS = ("nuts", "gaussian")
GAP = (0.15, 0.35)
OPENING = 8  # iterations or epochs; a chain is chaotic, and soon magnifies a difference in the last digit
MAX_R_HAT, MIN_ESS_PER_CHAIN = 1.01, 100  # the advice of Vehtari et al. (2021)

SCALES: dict[str, dict[str, int]] = {
    "smoke": {"chains": 2, "warmup": 20, "draws": 20, "max_tree_depth": 6, "epochs": 10},
    "quick": {"warmup": 150, "draws": 300, "max_tree_depth": 10, "epochs": 300},
    "paper": {},
}


@dataclass(frozen=True, kw_only=True)
class Nuts(Settings):
    """One hidden layer of ReLUs, a Gaussian prior and a fixed noise, on points from the curve of Figure 5.

    A record holds the arrays of :mod:`bbb_experiments.regression.predictions`, and ``chain_spread``: for each chain or
    fit, the standard deviation of the network's output along the grid.

    Attributes:
        method: ``"nuts"``, which always runs on the CPU, or ``"gaussian"``: Bayes by Backprop with that prior.
        gap: Leave no training point between the two ends of ``GAP``.
        chains: Independent chains, whose draws are pooled; or independent fits, of which the best by the ELBO is kept.
        draws: Draws from each chain. A fit gives as many as all the chains together.
        warmup: For NUTS: iterations that tune each chain and are then dropped.
        max_tree_depth: For NUTS: an iteration takes fewer than two to this power leapfrog steps.
        epochs: For Bayes by Backprop, as are the settings after it.
        lr: Adam's first learning rate, which falls to zero along a cosine.
    """

    experiment = "nuts"
    algorithm = 1

    method: str = "nuts"
    gap: bool = False
    points: int = 60
    units: int = 20
    prior_sd: float = 0.5
    noise_sd: float = 0.07
    chains: int = 4
    draws: int = 500
    warmup: int = 1000
    max_tree_depth: int = 12
    epochs: int = 3000
    batch_size: int = 15
    lr: float = 0.04

    def check(self) -> None:
        checks.one_of("method", self.method, METHODS)
        if type(self.gap) is not bool:
            raise ValueError(f"gap must be True or False, got {self.gap!r}")
        self.check_each(checks.count, "points", "units", "chains", "draws", "warmup", "max_tree_depth", "epochs")
        self.check_each(checks.count, "batch_size")
        self.check_each(checks.positive, "prior_sd", "noise_sd", "lr")
        if self.draws < 4:
            raise ValueError(f"draws must be at least 4, or convergence cannot be judged, got {self.draws!r}")

    @property
    def data(self) -> Points:
        return training_data(self.points, self.seed, GAP if self.gap else None)

    def summarise(self, arrays: Arrays) -> dict[str, Any]:
        spread = arrays["outputs"].astype(float).std(axis=0)
        summary: dict[str, Any] = band_summary(arrays) | {
            "spread_middle": float(np.interp(np.mean(GAP), GRID, spread)),
            "spread_far": float(spread[-1]),
            "log_loss_sides": (scores(arrays, 0, GAP[0])[0] + scores(arrays, GAP[1], EDGE)[0]) / 2,
            "log_loss_middle": scores(arrays, *GAP)[0],
            "log_loss_beyond": scores(arrays, EDGE, np.inf)[0],
        }
        if self.method == "gaussian":
            return summary | {"free_energy": float(arrays["free_energy"].min())}
        r_hat, ess = float(arrays["r_hat"].max()), float(arrays["ess"].min())
        divergences, leapfrogs = int(arrays["divergent"][:, self.warmup :].sum()), arrays["leapfrogs"][:, self.warmup :]
        return summary | {
            "r_hat": r_hat,
            "ess": ess,
            "divergences": divergences,
            "leapfrogs": float(leapfrogs.mean()),
            "cut_short": float((leapfrogs == 2**self.max_tree_depth - 1).mean()),
            "converged": r_hat < MAX_R_HAT and ess >= MIN_ESS_PER_CHAIN * self.chains and not divergences,
        }

    def relative_cost(self) -> float:
        return self.chains * (self.warmup + self.draws if self.method == "nuts" else self.epochs)

    def kernels(self) -> tuple[str, ...]:
        return ("jax",) if self.method == "nuts" else ("c", "gpu")


def plan(scale: str) -> list[Nuts]:
    """Both methods, on data without and with the gap."""
    check_scale(scale)
    return [Nuts(gap=gap, method=method).replace(**SCALES[scale]) for gap, method in product((False, True), METHODS)]
