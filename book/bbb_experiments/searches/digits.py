"""What the shares, the first values, the prior and the learning rate do on MNIST."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes

from bbb_experiments.mnist.error_tables import SHORT_LABELS
from bbb_experiments.presentation import COLOURS, Figure, style, subplots
from bbb_experiments.runs import Record
from bbb_experiments.searches.axes import log_scale
from bbb_experiments.searches.results import behind, frame, pairs

_ERRORS = {"last_val_error": "Error (%)", "pruned_95": "With 95% removed (%)"}
_LEGEND: dict[str, Any] = {"loc": "outside upper center", "ncols": 2}
_EFFECTS = {  # the name of a setting's figure, its words, and how its axis is labelled
    "init_sigma": ("first-sigma", "first standard deviation", r"first $\sigma$"),
    "neg_log_sigma1": ("prior-width", "prior's width", r"$-\ln \sigma_1$, from wide to narrow"),
}


def shares_chart(probes: Sequence[Record]) -> Figure:
    """The narrowest runs, which differ in their shares and in Adam's memory alone."""
    runs = frame(probes).query("units == units.min()").fillna({"beta2": 0.999})  # None stands for torch's default
    runs["free_energy"] = (runs["likelihood_cost"] + runs["complexity_cost"]) / 1000
    runs = runs.sort_values(["kl_shares", "beta2"])
    labels = [rf"{run.kl_shares}, $\beta_2$ = {run.beta2:g}" for run in runs.itertuples()]
    colours = [COLOURS["mixture"], *[style.GREY] * (len(runs) - 1)]
    titles = {"last_val_error": ("Error (%)", "{:.2f}"), "free_energy": ("Objective (1,000 nats)", "{:.0f}")}
    figure, panels = subplots(1, 2, height=1.7, sharey=True)
    for axes, (score, (title, form)) in zip(panels, titles.items(), strict=True):
        axes.bar_label(axes.barh(labels, runs[score], 0.65, color=colours), fmt=form, padding=3)
        axes.set(title=title, xlim=(0, 1.2 * runs[score].max()), ylim=(len(runs) - 0.5, -0.5))
    return Figure(
        "mnist-shares",
        "The shares of the complexity cost, and Adam's memory",
        f"The mixture prior under Adam, with the recipe's choice in blue. Lower is better in both panels. {_setting(runs)}",
        alt="Two bar charts. Geometric shares with a short memory have the lowest error and the highest objective.",
        figure=figure,
        data=runs[["key", "kl_shares", "beta2", *titles]],
        records=behind(runs, probes),
        scale="short",
    )


def effect_chart(searched: Sequence[Record], setting: str) -> Figure:
    """A line joins runs with the paper's objective that differ in this setting alone."""
    name, words, label = _EFFECTS[setting]
    runs = pairs(searched, setting).query("kl_scale == 1")
    figure, panels = subplots(1, 2, height=2.4, sharex=True)
    for axes, score in zip(panels, _ERRORS, strict=True):
        for (method, _), line in runs.groupby(["method", "line"]):
            axes.plot(line[setting], line[score], "o-", lw=0.9, **_look(str(method)))
        axes.set(xlabel=label, xticks=runs[setting].unique(), xmargin=0.15)
    _finish_errors(*panels)
    figure.legend(*_distinct_labels(panels[0]), **_LEGEND)
    return Figure(
        name,
        f"The effect of the {words}",
        f"Each line joins runs that differ in the {words} and in nothing else. {_setting(runs)}",
        alt=f"Two panels of lines against the {words}: the error of the whole network, and the error after pruning.",
        figure=figure,
        data=runs[["key", "line", "method", setting, *_ERRORS]],
        records=behind(runs, searched),
        scale="short",
    )


def rate_chart(searched: Sequence[Record]) -> Figure:
    """Where the Bayesian runs with a short memory end, against their learning rate times their epochs."""
    runs = frame(searched).dropna(subset=["init_sigma", "beta2"]).eval("rate_times_epochs = lr * epochs")
    figure, panels = subplots(1, 3, height=2.4, sharex=True)
    for axes, score in zip(panels, ["median_sigma", *_ERRORS], strict=True):
        for method, own in runs.groupby("method"):
            axes.plot(own["rate_times_epochs"], own[score], "o", **_look(str(method)))
    panels[0].set(title=r"Median $\sigma$", xlim=(0, None), ylim=(0, None))
    panels[0].xaxis.set_major_locator(ticker.MultipleLocator(0.2))
    panels[0].grid(axis="y")
    panels[1].set_xlabel("learning rate × epochs")
    _finish_errors(*panels[1:])
    figure.legend(*_distinct_labels(panels[0]), **_LEGEND)
    return Figure(
        "mnist-rate",
        "The learning rate times the epochs",
        rf"A dot is a run with geometric shares and $\beta_2 = 0.9$. The priors' widths vary. {_setting(runs)}",
        alt="Three scatter plots against the learning rate times the epochs. Sigma rises, the error is level but "
        "for the two ends, and the error after pruning falls.",
        figure=figure,
        data=runs[["key", "method", "units", "epochs", "lr", "rate_times_epochs", "median_sigma", *_ERRORS]],
        records=behind(runs, searched),
        scale="short",
    )


def _setting(runs: pd.DataFrame) -> str:
    """The sentence that lets a caption stand alone."""
    sizes = (f"{units} units after {epochs} epochs" for (units, epochs), _ in runs.groupby(["units", "epochs"]))
    return f"Errors are on MNIST's validation images, at {' or '.join(sizes)}, on one seed."


def _look(method: str) -> dict[str, Any]:
    return {"color": COLOURS[method], "label": SHORT_LABELS[method], "mfc": "white" if method == "gaussian" else None}


def _distinct_labels(axes: Axes) -> tuple[list[Any], list[str]]:
    handles = {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    return list(handles.values()), list(handles)


def _finish_errors(whole: Axes, pruned: Axes) -> None:
    for axes, title in zip((whole, pruned), _ERRORS.values(), strict=True):
        axes.set_title(title)
        axes.grid(axis="y")
    log_scale(pruned)
    pruned.set_ylim(1, None)
