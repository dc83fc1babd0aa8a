"""The runs behind Tables 1 and 2 and Figures 2 to 4, at each scale."""

from collections import Counter
from collections.abc import Sequence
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
PAPER_ROWS = tuple(published.TABLE1)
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

# The search ran at 1200 units. Where its winner diverges at another width, a runner-up stands in: of the three that
# tie, the one with the lowest rate.
DIVERGED = Mnist(**CHOSEN_FOR_PAPER["sgd"]["sgd"], **SCALES["paper"], optimizer="sgd", units=800)
_RUNNER_UP = DIVERGED.replace(lr=2e-3, init_mu_std=0.01)

# Changes to the mixture's settings above, which were chosen for accuracy alone. Those that prune are each estimator's
# best in searches/mnist-pruning.toml, with rates scaled as above. At full length the slab scored best on the validation
# set, so at the paper's scale it takes the mixture's row.
_PRUNABLE = {"pi": 0.75, "neg_log_sigma1": 2, "neg_log_sigma2": 8, "curve_samples": 10}
VARIANTS: dict[str, dict[str, Any]] = {
    "slab": _PRUNABLE | {"closed_form": "slab", "rho_lr": 5e-4},
    "two-draws": _PRUNABLE | {"samples": 2, "rho_lr": 7.5e-4},
    "five-draws": _PRUNABLE | {"samples": 5, "rho_lr": 7.5e-4},
    "control": {},
    "local": {"sampling": "local"},
}
SEVERAL_DRAWS = ("two-draws", "five-draws")  # the paper's estimator, with the slab's prior

# What turns a full-length run into one that a reader can wait for. It is scored on the validation set alone.
SHORT = {"units": 100, "epochs": 20, "lr": 5e-3, "test_samples": 10, "test": False}


def recipe(row: str, scale: str, units: int = 400, seed: int = 0, optimizer: str = "adam") -> Mnist:
    """The settings of one row of Table 1. Under ``smoke`` the network is narrow, whatever ``units`` says."""
    check_scale(scale)
    checks.one_of("optimizer", optimizer, CHOSEN)
    checks.one_of("row", row, [*CHOSEN[optimizer], *VARIANTS])
    rows = (CHOSEN_FOR_PAPER if scale == "paper" else CHOSEN)[optimizer]
    row = "slab" if (row, scale, optimizer) == ("mixture", "paper", "adam") else row
    chosen = rows["mixture"] | VARIANTS[row] if row in VARIANTS else rows[row]
    units = WIDTHS[scale][0] if scale == "smoke" else units
    run = Mnist(**chosen, **SCALES[scale], optimizer=optimizer, units=units)
    return (_RUNNER_UP if run == DIVERGED else run).replace(seed=seed)


def plan(scale: str) -> list[Mnist]:
    """Every run of Table 1. ``quick`` has only the paper's four methods and weight decay."""
    check_scale(scale)
    runs = [recipe(row, scale, units) for row in PAPER_ROWS for units in WIDTHS[scale]]
    runs.append(recipe("weight-decay", scale))
    if scale != "quick":
        runs += [recipe(row, scale, seed=seed) for row in ("dropout", "mixture") for seed in (1, 2)]
        runs += [recipe("local", scale), *(recipe("scaled", scale, units) for units in WIDTHS[scale])]
        runs += [recipe(row, scale, optimizer="sgd") for row in PAPER_ROWS]
    if scale == "paper":
        runs += [recipe(row, scale, units, optimizer="sgd") for row in BASELINES for units in WIDTHS[scale][1:]]
        runs += [recipe("mixture", scale, WIDTHS[scale][-1], seed) for seed in (1, 2)]
    return runs


def optimizer_of(row: str) -> str:
    """The optimiser under which a row is judged. The paper defines its baselines by plain gradient descent."""
    return "sgd" if row in BASELINES else "adam"


def judged(runs: Sequence[Mnist]) -> list[Mnist]:
    """Each row under one optimiser: the one on which it is judged, unless the other has run at more widths."""
    widths = Counter(cell[:2] for cell in {(run.row, run.optimizer, run.units) for run in runs})

    def best(row: str) -> str:
        return max(CHOSEN, key=lambda name: (widths[row, name], name == optimizer_of(row)))

    return [run for run in runs if run.optimizer == best(run.row)]


def controls(scale: str) -> list[Mnist]:
    """The mixture under the paper's estimator, wherever Table 1 has the closed-form slab. Wide ones have one seed."""
    replaced = [run for run in plan(scale) if run.closed_form and (run.units == WIDTHS[scale][0] or not run.seed)]
    runs = [recipe("control", scale, run.units, run.seed) for run in replaced]
    return runs and [*runs, *(recipe(row, scale, WIDTHS[scale][-1]) for row in SEVERAL_DRAWS)]


def control_name(run: Mnist) -> str | None:
    """Which kind of control is trained as this run is, if any. They may be scored in other ways."""
    scoring = {name: getattr(run, name) for name in ("curve_samples", "test_samples", "score_every")}
    named = {recipe(row, "paper", run.units, run.seed).replace(**scoring): row for row in (*SEVERAL_DRAWS, "control")}
    return named.get(run)


def all_runs(scale: str) -> list[Mnist]:
    """What the two chapters train. No one table holds them all."""
    return [*plan(scale), *controls(scale), *pruned(scale)]


def shortened(run: Mnist, changes: dict[str, Any] = SHORT) -> Mnist:
    """The run with the ``changes``. If ``rho`` has a rate of its own, that keeps its ratio to the means'."""
    rho_lr = run.rho_lr and round(run.rho_lr * changes.get("lr", run.lr) / run.lr, 12)
    return run.replace(**{"rho_lr": rho_lr} | changes)


def short() -> Mnist:
    """The short run that ships with the book, for a reader to compare their own with."""
    return shortened(recipe("mixture", "paper", WIDTHS["paper"][-1]))


def short_pruned() -> Mnist:
    """Likewise for Table 2's network."""
    return shortened(pruned("paper")[0])


def compared(scale: str) -> list[Mnist]:
    """What Figures 2 and 3 show: the first seed of the widest mixture, and of its baselines under each optimiser."""
    shown = WIDTHS[scale][-1], 0
    return [run for run in plan(scale) if (run.units, run.seed) == shown and run.row in (*BASELINES, "mixture")]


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
    others = [recipe(row, "paper", wide) for row in ("two-draws", "control", "gaussian")]
    return [*closed, *others, recipe("mixture", "paper", narrow, optimizer="sgd")]


def ranked() -> list[Mnist]:
    """The networks on which the rankings are compared. The study's runs measure only one ranking."""
    return [recipe(row, "paper", WIDTHS["paper"][-1], 0, optimizer_of(row)) for row in ("five-draws", *BASELINES)]
