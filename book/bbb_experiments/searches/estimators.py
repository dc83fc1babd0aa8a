"""The search for one network that is both accurate and prunable."""

import math
from collections.abc import Sequence
from itertools import cycle

import pandas as pd

from bbb_experiments import published
from bbb_experiments.mnist import statistics
from bbb_experiments.mnist.outcomes import SNR_EDGES
from bbb_experiments.presentation import COLOURS, Figure, Table, style, subplots
from bbb_experiments.runs import Record, settings_of
from bbb_experiments.searches.results import frame

SCORED = {"last_val_error": "Whole", "pruned_95": "95% pruned", "pruned_98": "98% pruned"}


def pruning_ranking(searched: Sequence[Record]) -> pd.DataFrame:
    """A row for each run, best first. Its score is the mean of three validation errors of the last epoch."""
    runs = frame(searched).reset_index()
    runs["signal_removed"] = [math.nan if run.diverged else statistics.signal_removed(run, 0.98) for run in searched]
    return runs.assign(score=runs[list(SCORED)].mean(axis=1, skipna=False)).sort_values("score", ignore_index=True)


def estimators_table(
    searched: Sequence[Record], name: str = "mnist-estimators", title: str = "Accuracy and pruning together"
) -> Table:
    data = pruning_ranking(searched)
    cells = {
        "Complexity cost": ["closed-form slab" if form == "slab" else "drawn" for form in data["closed_form"]],
        "Draws": data["samples"],
        r"Rate for $\mu$": data["lr"].map("{:g}".format),
        r"Rate for $\rho$": data["rho_lr"].map("{:g}".format),
    } | {heading: data[error].map("{:.2f}".format) for error, heading in (SCORED | {"score": "Score"}).items()}
    cells["Signal cut"] = data["signal_removed"].map("{:.0%}".format)
    return Table(
        name,
        title,
        f"Validation error in percent, at {data['units'].max()} units after {data['epochs'].max()} epochs, on one seed. "
        "The score is the mean of the three errors, and was fixed before the runs. “Signal cut” is the share of "
        r"$\sum (\mu / \sigma)^2$ that is lost when 98% of the weights are removed.",
        frame=pd.DataFrame(cells),
        data=data.dropna(axis=1, how="all"),
        records=searched,
    )


def estimators_chart(searched: Sequence[Record]) -> Figure:
    """The signal-to-noise of the largest set of runs that differ in their estimator alone."""
    alike: dict[object, list[Record]] = {}
    for record in searched:
        alike.setdefault(settings_of(record).replace(closed_form=None, samples=1), []).append(record)
    shown = max(alike.values(), key=len)
    figure, axes = subplots(wide=True, height=2.6)
    data = pd.DataFrame(index=pd.Index(statistics.centres(SNR_EDGES).round(6), name="log10_snr"))
    looks = cycle([(style.GREY, "--"), (COLOURS["two-draws"], "-"), (style.INK, ":"), (style.GREEN, "-.")])
    for record in shown:
        slab, draws = record.settings.get("closed_form"), record.settings["samples"]
        label = "closed-form slab" if slab else f"the paper's, {draws} draw{'s' * (draws > 1)}"
        data[label] = statistics.snr_density(record)
        colour, line = (COLOURS["mixture"], "-") if slab else next(looks)
        axes.plot(data[label], line, color=colour, label=label)
        axes.plot(statistics.snr_cut(record, 0.95), 0, "^", color=colour, clip_on=False)
    axes.set(xlabel=r"$\log_{10} (|\mu| / \sigma)$", ylabel="density", xlim=published.FIGURE4_AXIS, ylim=(0, None))
    axes.legend(loc="upper left")
    return Figure(
        "estimators-snr",
        "Signal-to-noise under each estimator",
        "Runs of the table above that have the same rates, and differ in their estimator alone. Below each triangle lie "
        "95% of the weights.",
        alt="Densities of the signal-to-noise ratio on a logarithmic axis, one for each estimator.",
        figure=figure,
        data=data[data.any(axis=1)],
        records=shown,
    )
