"""An addition to the paper: :class:`bbb.sklearn.BayesRegressor`, with no arguments, on three raw UCI tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bbb import _checks as checks
from bbb.sklearn import BayesRegressor
from bbb_experiments.config import check_scale
from bbb_experiments.data import UCI_TABLES, load_table
from bbb_experiments.runs import Arrays, Record, Run, Settings

SPLITS = range(3)
OPENING = 2  # epochs of a brief fit, which a replay repeats


@dataclass(frozen=True, kw_only=True)
class Tables(Settings):
    """One fit. The seed is also the number of the split. With ``epochs`` None, the estimator has all its defaults."""

    experiment = "tables"
    algorithm = 1  # raise it when the library's defaults change
    tolerance = 2e-3

    table: str = "concrete"
    epochs: int | None = None

    @property
    def dataset(self) -> tuple[str, ...]:  # type: ignore[override]
        return (self.table,)

    def check(self) -> None:
        checks.one_of("table", self.table, UCI_TABLES)
        self.check_each(checks.count, "epochs")

    def kernels(self) -> tuple[str, ...]:
        return ("estimator",)

    def summarise(self, arrays: Arrays) -> dict[str, Any]:
        return {
            "rmse": round(float(np.sqrt(np.mean(arrays["residual"] ** 2))), 6),
            "log_likelihood": round(float(arrays["log_density"].mean()), 6),
            "coverage": round(float(np.mean(abs(arrays["level"] - 0.5) <= 0.45)), 6),  # of the 90% intervals
        }


def run(settings: Tables, run: Run) -> Arrays:
    return _outcomes(settings, run, settings.epochs) | replay(settings, run)


def replay(settings: Tables, run: Run) -> Arrays:
    return {"opening": _outcomes(settings, run, OPENING)["residual"]}


def plan(scale: str) -> list[Tables]:
    check_scale(scale)
    return [
        Tables(table=table, seed=split, epochs=OPENING if scale == "smoke" else None)
        for table in UCI_TABLES
        for split in SPLITS
    ]


def means(records: Sequence[Record]) -> pd.DataFrame:
    """A row for each table, with its means over the splits."""
    return pd.DataFrame({"table": each.settings["table"]} | each.summary for each in records).groupby("table").mean()


def _outcomes(settings: Tables, run: Run, epochs: int | None) -> Arrays:
    train, test = load_table(settings.table, run.workspace.data).split(settings.seed)
    estimator = BayesRegressor(epochs=epochs, random_state=settings.seed).fit(train[:, :-1], train[:, -1])
    run.confirm(settings, estimator.history_.fused, "cpu")
    predictive, y = estimator.predict_distribution(test[:, :-1]), test[:, -1]
    return {
        "residual": y - predictive.mean.numpy(),
        "log_density": predictive.log_prob(y).numpy(),
        "level": predictive.cdf(y).numpy(),
    }
