"""The study: the runs on which the verdicts rest. The book's page "The study's protocol" says it in words.

Every setting is written out, so that no change of a default or of another plan can move it.
"""

from itertools import product
from typing import Any

from bbb_experiments import published
from bbb_experiments.registry import settings_class

FIRST_SEED = 10  # no search, pilot or other run has used these
MNIST_SEEDS, REGRESSION_SEEDS, BANDIT_SEEDS = (range(FIRST_SEED, FIRST_SEED + count) for count in (3, 10, 15))

_MNIST: dict[str, Any] = {
    "epochs": 600,
    "batch_size": 128,
    "schedule": "cosine",
    "score_every": 20,
    "test_samples": 100,
}
_DESCENT = {"optimizer": "sgd", "lr": 2e-3}
_BAYESIAN = {
    "optimizer": "adam",
    "beta2": 0.9,
    "kl_shares": "geometric",
    "kl_scale": 1,
    "sampling": "weights",
    "init_mu_std": 0.01,
    "init_sigma": 0.025,
    "curve_samples": 30,
}

TABLE1: dict[str, dict[str, Any]] = {
    "sgd": _DESCENT | {"method": "sgd", "init_mu_std": 0.01},
    "dropout": _DESCENT | {"method": "dropout", "input_dropout": 0.35, "hidden_dropout": 0.1},
    "gaussian": _BAYESIAN | {"method": "gaussian", "neg_log_sigma1": 2, "samples": 1, "lr": 3.5e-4, "rho_lr": 2e-4},
    "mixture": _BAYESIAN
    | {"method": "mixture", "pi": 0.5, "neg_log_sigma1": 1, "neg_log_sigma2": 6, "samples": 1, "lr": 5e-4},
}
TABLE2: dict[str, Any] = _BAYESIAN | {
    "method": "mixture",
    "pi": 0.75,
    "neg_log_sigma1": 2,
    "neg_log_sigma2": 8,
    "samples": 5,
    "lr": 5e-4,
    "rho_lr": 7.5e-4,
}

_CURVE = {"points": 200, "units": 100, "epochs": 800, "batch_size": 40, "optimizer": "adam", "draws": 200}
_BAYESIAN_CURVE = {"noise_sd": 0.05, "neg_log_sigma1": 0, "init_sigma": 0.01, "samples": 1, "kl_shares": "uniform"}
FIGURE5: dict[str, dict[str, Any]] = {
    "gaussian": _BAYESIAN_CURVE | {"lr": 0.003},
    "mixture": _BAYESIAN_CURVE | {"lr": 0.01, "pi": 0.75, "neg_log_sigma2": 8},
    "ordinary": {"lr": 0.01, "init_mu_std": 0.3, "weight_decay": 0},
    "fixed-noise": {"lr": 0.01, "noise_sd": 0.05, "weight_decay": 1},
}

_BANDIT = {
    "steps": 50_000,
    "stretch": 500,
    "units": 100,
    "buffer": 4096,
    "updates": 64,
    "batch_size": 64,
    "reward_sd": 1,
}
_THOMPSON = {"pi": 0.5, "neg_log_sigma1": 0, "neg_log_sigma2": 6, "init_sigma": 0.02, "kl_shares": "geometric"}
FIGURE6: list[dict[str, Any]] = [
    _THOMPSON | {"agent": "thompson", "samples": 1, "draws": 2, "init_mu_std": 0.1, "lr": 3e-5, "halving": 5000},
    {"agent": "greedy", "epsilon": 0, "init_mu_std": 0.15, "lr": 1.5e-5, "halving": 5000},
    {"agent": "greedy", "epsilon": 0.01, "init_mu_std": 0.2, "lr": 3e-6},
    {"agent": "greedy", "epsilon": 0.05, "init_mu_std": 0.2, "lr": 9e-6, "halving": 5000},
]


def table1() -> list[Any]:
    """The runs of Table 1 and Figures 2 and 3, a seed at a time."""
    runs = product(MNIST_SEEDS, published.WIDTHS, TABLE1.values())
    return [settings_class("mnist")(**_MNIST | row, units=units, seed=seed) for seed, units, row in runs]


def table2() -> list[Any]:
    """The runs of Table 2 and Figure 4."""
    return [settings_class("mnist")(**_MNIST | TABLE2, units=1200, seed=seed) for seed in MNIST_SEEDS]


def figure5() -> list[Any]:
    runs = product(REGRESSION_SEEDS, FIGURE5.items())
    return [settings_class("regression")(**_CURVE | own, method=method, seed=seed) for seed, (method, own) in runs]


def figure6() -> list[Any]:
    runs = product(BANDIT_SEEDS, FIGURE6)
    return [settings_class("bandit")(**_BANDIT | agent, optimizer="adam", seed=seed) for seed, agent in runs]


PARTS = {part.__name__: part for part in (table1, table2, figure5, figure6)}
