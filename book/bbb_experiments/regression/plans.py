"""The runs behind Figure 5, and the search that chose their settings."""

from itertools import product

from bbb_experiments.config import check_scale
from bbb_experiments.regression.settings import Regression

SEEDS = range(5)
SEARCH_SEEDS = (100, 101)

# Each method tries every learning rate with every value of one setting of its own.
SEARCH_RATES = (0.001, 0.003, 0.01)
SEARCH_OWN = {"mixture": ("noise_sd", (None, 0.05, 0.07)), "ordinary": ("weight_decay", (0.0, 0.1, 1.0))}

# The settings with the lowest mean held-out log loss in that search, at a learning rate at which no run collapsed. Where
# one did, rounding decides whether the next will, so the result would not carry over to another processor.
CHOSEN = (
    Regression(method="mixture", lr=0.003, noise_sd=0.05),
    Regression(method="ordinary", lr=0.003, weight_decay=0.0),
)

SCALES = {"smoke": {"epochs": 10, "draws": 20}, "quick": {}, "paper": {}}


def plan(scale: str) -> list[Regression]:
    """Five seeds of each method. They take so little time that ``quick`` is the same as ``paper``."""
    check_scale(scale)
    return [chosen.replace(seed=seed, **SCALES[scale]) for chosen, seed in product(CHOSEN, SEEDS)]


def search() -> list[Regression]:
    """The same number of candidates for each method, on seeds that are not reported."""
    return [
        Regression(method=method, lr=lr, seed=seed, draws=100).replace(**{name: value})
        for method, (name, values) in SEARCH_OWN.items()
        for lr, value, seed in product(SEARCH_RATES, values, SEARCH_SEEDS)
    ]
