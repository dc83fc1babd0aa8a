"""What a search keeps of a run: its summary, and the few other scores that need its raw outcomes."""

from collections.abc import Callable
from dataclasses import replace
from statistics import fmean

from bbb_experiments import published
from bbb_experiments.regression import predictions
from bbb_experiments.regression.curve import FAR
from bbb_experiments.runs import Record


def scored(record: Record) -> Record:
    """The record with all its scores in its summary, and without its raw outcomes."""
    more = _MORE_SCORES.get(record.experiment)
    return replace(record, summary=record.summary | (more(record) if more and not record.diverged else {}), arrays={})


def _of_digits(record: Record) -> dict[str, float]:
    """For a Bayesian network's last epoch. ``pruning_score`` is the mean of three validation errors in percent."""
    if "pruned_val" not in record.arrays:
        return {}
    errors = zip(record.arrays["fractions"], record.arrays["pruned_val"], strict=True)
    scores = {f"pruned_{100 * share:.0f}": 100 * error for share, error in errors}
    scores["pruning_score"] = fmean([record.summary["last_val_error"], scores["pruned_95"], scores["pruned_98"]])
    scores["median_sigma"] = record.arrays["median_sigma"]
    return {name: round(float(score), 6) for name, score in scores.items()}


def _of_agent(record: Record) -> dict[str, float]:
    """The regret at the paper's last step, if it went on growing as it did in the run's second half."""
    steps_left = published.BANDIT_STEPS - record.settings["steps"]
    return {"projected": round(record.summary["regret"] + steps_left * record.summary["late_rate"], 6)}


def _of_band(record: Record) -> dict[str, float]:
    """The summary's ``log_loss`` is on the data's range. ``whole_log_loss`` goes on to ``FAR``."""
    return {
        "whole_log_loss": predictions.scores(record.arrays, 0, FAR)[0],
        "collapsed": predictions.collapsed(record.arrays),
    }


_MORE_SCORES: dict[str, Callable[[Record], dict[str, float]]] = {
    "mnist": _of_digits,
    "bandit": _of_agent,
    "regression": _of_band,
}
