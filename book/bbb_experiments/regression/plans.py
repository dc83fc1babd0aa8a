"""The runs behind Figure 5, and those that show how far it turns on the settings."""

from itertools import product
from typing import Any

from bbb_experiments import study
from bbb_experiments.config import check_scale
from bbb_experiments.regression.settings import Regression

SEEDS = study.REGRESSION_SEEDS
OTHER_SEEDS = range(5)

# Each network's settings with the lowest mean score in searches/regression-range.toml.
WINNERS = {method: Regression(method=method, **own) for method, own in study.FIGURE5.items()}
# The verdict is of the prior with the lower score.
JUDGED_PRIOR = "gaussian"
DRAWS = 200  # a record keeps every draw

SCALES = {"smoke": {"epochs": 10, "draws": 20}, "quick": {}, "paper": {}}

# The winners of the smaller search, searches/regression-near.toml, which scores on the data's range alone.
CHOSEN = (
    Regression(method="mixture", lr=0.003, noise_sd=0.05),
    Regression(method="ordinary", lr=0.003, weight_decay=0.0),
)

# What the chapter's controls offer. The last prior, the middle sigma and number of points, and a scale of 1 are Figure 5's.
EXPLORED_PRIORS: dict[str, dict[str, Any]] = {
    "scale mixture": {"method": "mixture", "pi": 0.75, "neg_log_sigma2": 8},
    "narrow Gaussian, s.d. 0.14": {"neg_log_sigma1": 2},
    "Gaussian, s.d. 1": {},
}
EXPLORED: dict[str, tuple[Any, ...]] = {
    "init_sigma": (0.001, 0.01, 0.1),
    "kl_scale": (0.01, 0.1, 1),
    "points": (20, 200, 1000),
}


def compared(scale: str) -> list[Regression]:
    """Four networks on ten seeds. They take so little time that ``quick`` is the same as ``paper``."""
    check_scale(scale)
    runs = product(WINNERS.values(), SEEDS)
    return [winner.replace(seed=seed, draws=DRAWS).replace(**SCALES[scale]) for winner, seed in runs]


def judged(scale: str) -> list[Regression]:
    """The two networks of Figure 5 and of its verdict."""
    return [run for run in compared(scale) if run.method in (JUDGED_PRIOR, "ordinary")]


def first_seed(scale: str) -> list[Regression]:
    return [run for run in compared(scale) if run.seed == SEEDS[0]]


def plan(scale: str) -> list[Regression]:
    """Five seeds of the smaller search's two winners, which show how far the result turns on the settings."""
    check_scale(scale)
    return [chosen.replace(seed=seed, **SCALES[scale]) for chosen, seed in product(CHOSEN, OTHER_SEEDS)]


def explored() -> list[Regression]:
    """Figure 5's first network with every setting of the controls. An epoch keeps its five batches."""
    start = WINNERS["gaussian"].replace(draws=100)
    return [
        start.replace(**prior).replace(init_sigma=sigma, kl_scale=kl_scale, points=points, batch_size=points // 5)
        for prior, sigma, kl_scale, points in product(EXPLORED_PRIORS.values(), *EXPLORED.values())
    ]
