"""The runs behind Tables 1 and 2 and Figures 2 to 4 at each scale, and the networks that stand beside them."""

from typing import Any

from bbb import _checks as checks
from bbb_experiments import published, study
from bbb_experiments.config import check_scale
from bbb_experiments.mnist.settings import Mnist

SCALES: dict[str, dict[str, Any]] = {
    "smoke": {"epochs": 5, "train_size": 2000, "test_samples": 2},
    "quick": {"epochs": 25, "test_samples": 10},
    "paper": {"epochs": published.MNIST_EPOCHS, "test_samples": 30},
}
WIDTHS = {"smoke": (48,), "quick": (400,), "paper": published.WIDTHS}
BASELINES = ("sgd", "dropout")

Choices = dict[str, dict[str, dict[str, Any]]]  # settings, by optimiser and row

# For `smoke` and `quick`: those with the lowest validation error in searches/mnist-short.toml.
CHOSEN: Choices = {
    "adam": {
        "sgd": {"method": "sgd", "init_mu_std": 0.01},
        "weight-decay": {"method": "weight-decay", "weight_decay": 0.01},
        "dropout": {"method": "dropout", "hidden_dropout": 0.25},
        "gaussian": {"method": "gaussian", "kl_shares": "geometric", "init_sigma": 0.01, "neg_log_sigma1": 0},
        "mixture": {"method": "mixture", "kl_shares": "geometric", "init_sigma": 0.01, "neg_log_sigma2": 8},
        "scaled": {"method": "mixture", "kl_scale": 0.02, "init_sigma": 0.04},
    },
    "sgd": {
        "sgd": {"method": "sgd", "init_mu_std": 0.04},
        "dropout": {"method": "dropout", "hidden_dropout": 0.25},
        "gaussian": {"method": "gaussian", "init_sigma": 0.01},
        "mixture": {"method": "mixture", "init_sigma": 0.01},
    },
}

# Those with the lowest validation error in the last stage of the search that the row had: mnist-baselines.toml,
# mnist-wide.toml, or else mnist-long.toml. A Bayesian network's rate under Adam is scaled so that the rate times the
# epochs stays as it was there.
_FIRST_VALUES = {"init_sigma": 0.025, "init_mu_std": 0.01}
_CLIPPED = {"kl_shares": "geometric", "beta2": 0.9, **_FIRST_VALUES}
CHOSEN_FOR_PAPER: Choices = {
    "adam": {
        "sgd": {"method": "sgd", "lr": 5e-4, "init_mu_std": 0.003},
        "weight-decay": {"method": "weight-decay", "weight_decay": 0.01},
        "dropout": {"method": "dropout", "input_dropout": 0.35, "hidden_dropout": 0.25},
        "gaussian": {"method": "gaussian", "lr": 3.5e-4, "neg_log_sigma1": 2, **_CLIPPED},
        "mixture": {"method": "mixture", "lr": 5e-4, **_CLIPPED},
        "scaled": {"method": "mixture", "lr": 5e-4, "kl_scale": 0.03, "neg_log_sigma1": 3, **_FIRST_VALUES},
    },
    "sgd": {
        "sgd": {"method": "sgd", "lr": 4e-3, "init_mu_std": 0.003},
        "dropout": {"method": "dropout", "lr": 2e-3, "input_dropout": 0.35, "hidden_dropout": 0.1},
        "gaussian": {"method": "gaussian", "neg_log_sigma1": 0, "init_sigma": 0.05},
        "mixture": {"method": "mixture", "pi": 0.75, "neg_log_sigma1": 0, "init_sigma": 0.05},
    },
}

# The search ran at 1200 units, and its winner diverges at 800. So the study takes a runner-up.
DIVERGED = Mnist(**CHOSEN_FOR_PAPER["sgd"]["sgd"], **SCALES["paper"], optimizer="sgd", units=800)

# Changes to the mixture's settings above, which were chosen for accuracy alone. Those that prune are each estimator's
# best in searches/mnist-pruning.toml, with rates scaled as above.
_PRUNABLE = {"pi": 0.75, "neg_log_sigma1": 2, "neg_log_sigma2": 8, "curve_samples": 10}
VARIANTS: dict[str, dict[str, Any]] = {
    "slab": _PRUNABLE | {"closed_form": "slab", "rho_lr": 5e-4},
    "two-draws": _PRUNABLE | {"samples": 2, "rho_lr": 7.5e-4},
    "five-draws": _PRUNABLE | {"samples": 5, "rho_lr": 7.5e-4},
    "local": {"sampling": "local"},
}

# What turns a full-length run into one that a reader can wait for. It is scored on the validation set alone.
SHORT = {"units": 100, "epochs": 20, "lr": 5e-3, "test_samples": 10, "test": False}


def recipe(row: str, scale: str, units: int = 400, seed: int = 0, optimizer: str = "adam") -> Mnist:
    """The settings that the search chose for a network. Under ``smoke`` it is narrow, whatever ``units`` says."""
    check_scale(scale)
    checks.one_of("optimizer", optimizer, CHOSEN)
    checks.one_of("row", row, [*CHOSEN[optimizer], *VARIANTS])
    rows = (CHOSEN_FOR_PAPER if scale == "paper" else CHOSEN)[optimizer]
    chosen = rows["mixture"] | VARIANTS[row] if row in VARIANTS else rows[row]
    units = WIDTHS[scale][0] if scale == "smoke" else units
    return Mnist(**chosen, **SCALES[scale], optimizer=optimizer, units=units, seed=seed)


def optimizer_of(row: str) -> str:
    """The optimiser of a row of Table 1. The paper defines its baselines by plain gradient descent."""
    return "sgd" if row in BASELINES else "adam"


def plan(scale: str) -> list[Mnist]:
    """Every run of Table 1: the study's, or at a smaller scale one for each of the paper's methods."""
    if scale == "paper":
        return [*study.table1(), *study.table2()]
    return [recipe(row, scale, optimizer=optimizer_of(row)) for row in published.TABLE1]


def all_runs(scale: str) -> list[Mnist]:
    """What the two chapters train."""
    return list(dict.fromkeys([*plan(scale), *pruned(scale)]))


def controls(scale: str) -> list[Mnist]:
    """Table 1's methods under the other optimiser, and other estimators and regularisers. They decide no verdict."""
    seeds = {"sgd": 5, "dropout": 3, "slab": 3, "local": 1, "weight-decay": 1, "scaled": 1}
    narrow = [recipe(row, scale, seed=seed) for row, count in seeds.items() for seed in range(count)]
    wider = [recipe(row, scale, units) for row in BASELINES for units in WIDTHS[scale][1:]]
    return [*narrow, *wider, *(recipe(row, scale, optimizer="sgd") for row in ("gaussian", "mixture"))]


def shortened(run: Mnist, changes: dict[str, Any] = SHORT) -> Mnist:
    """The run with the ``changes``. If ``rho`` has a rate of its own, that keeps its ratio to the means'."""
    rho_lr = run.rho_lr and round(run.rho_lr * changes.get("lr", run.lr) / run.lr, 12)
    return run.replace(**{"rho_lr": rho_lr} | changes)


def widest_mixture() -> Mnist:
    """The first seed of the study's mixture in Figures 2 and 3."""
    return next(run for run in compared("paper") if run.prior)


def short() -> Mnist:
    """The short run that ships with the book, for a reader to compare their own with."""
    return shortened(widest_mixture())


def short_pruned() -> Mnist:
    """Likewise for Table 2's network."""
    return shortened(pruned("paper")[0])


def compared(scale: str) -> list[Mnist]:
    """What Figures 2 and 3 show: the widest mixture with one draw, and its two baselines."""
    runs = study.table1() if scale == "paper" else plan(scale)
    return [run for run in runs if run.units == WIDTHS[scale][-1] and run.row in (*BASELINES, "mixture")]


def pruned(scale: str) -> list[Mnist]:
    """What Table 2 and Figure 4 show: the study's runs, or at a smaller scale the first of them, shortened."""
    check_scale(scale)
    if scale == "paper":
        return study.table2()
    smaller = {"units": WIDTHS[scale][0], "lr": SHORT["lr"], "curve_samples": SCALES[scale]["test_samples"]}
    return [shortened(study.table2()[0], SCALES[scale] | smaller)]


def variants() -> list[Mnist]:
    """The Bayesian networks that stand beside Table 2's. Gradient descent ran only at the least width."""
    narrow, *_, wide = WIDTHS["paper"]
    closed = [recipe("slab", "paper", wide, seed) for seed in range(3)]
    table1 = [run for run in study.table1() if run.prior and run.units == wide]
    return [*closed, *table1, recipe("two-draws", "paper", wide), recipe("mixture", "paper", narrow, optimizer="sgd")]


def ranked() -> list[Mnist]:
    """The networks on which the rankings are compared. The study's runs measure only one ranking."""
    return [recipe(row, "paper", WIDTHS["paper"][-1], 0, optimizer_of(row)) for row in ("five-draws", *BASELINES)]
