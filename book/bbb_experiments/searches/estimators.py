"""How the estimator decides whether one network can be both accurate and prunable."""

from collections.abc import Mapping, Sequence

import pandas as pd

from bbb_experiments.presentation import COLOURS, Figure, subplots
from bbb_experiments.runs import Record
from bbb_experiments.searches.axes import log_scale
from bbb_experiments.searches.results import behind, frame

_ERRORS = {"last_val_error": "Error (%)", "pruned_95": "With 95% removed", "pruned_98": "With 98% removed"}
_NETWORKS = {  # by their names in mnist.plans
    "mixture": ("One draw, wider prior", COLOURS["one-draw"]),
    "two-draws": ("Two draws", COLOURS["two-draws"]),
    "five-draws": ("Five draws", COLOURS["five-draws"]),
    "slab": ("Closed form (our variant)", COLOURS["slab"]),
}


def draws_chart(searched: Sequence[Record]) -> Figure:
    """The runs with the paper's estimator, against the draws that each step averages."""
    runs = frame(searched).query("closed_form.isna()").sort_values("samples")
    figure, panels = subplots(1, len(_ERRORS), height=2.4, sharex=True, sharey=True)
    for axes, (score, title) in zip(panels, _ERRORS.items(), strict=True):
        for (rate, line), dashes in zip(runs.groupby("rho_lr"), ("--", "-"), strict=True):
            look = {"ls": dashes, "color": COLOURS["mixture"], "mfc": "white" if dashes == "--" else None}
            axes.plot(line["samples"], line[score], marker="o", label=rf"rate for $\rho$: {rate:g}", **look)
        axes.set(title=title, xticks=runs["samples"].unique())
        axes.grid(axis="y")
    panels[1].set_xlabel("draws of the weights in each step")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return Figure(
        "mnist-draws",
        "The number of draws",
        rf"The paper's estimator with the narrower prior, and a rate of {runs['lr'].max():g} for $\mu$. Errors are on "
        f"MNIST's validation images, at {runs['units'].max()} units after {runs['epochs'].max()} epochs, on "
        "one seed.",
        alt="Three panels against the number of draws. The error falls with more draws, both whole and with 95% of "
        "the weights removed. With 98% removed it is lowest at two draws.",
        figure=figure,
        data=runs[["key", "samples", "rho_lr", *_ERRORS]],
        records=behind(runs, searched),
        scale="short",
    )


def cuts_chart(networks: Mapping[str, Record]) -> Figure:
    """The validation error of full-length runs, against the share of their weights that is removed."""
    first = next(iter(networks.values()))
    errors = {_NETWORKS[name][0]: 100 * record.arrays["pruned_val"] for name, record in networks.items()}
    data = pd.DataFrame(errors, index=pd.Index(first.arrays["fractions"], name="removed"))
    figure, axes = subplots(wide=True, height=2.5)
    for label, colour in map(_NETWORKS.__getitem__, networks):
        axes.plot(data.index.map("{:.0%}".format), data[label], "o-", color=colour, label=label)
    axes.set(xlabel="weights removed", ylabel="error (%)", ylim=(1, 5))
    log_scale(axes, (1, 1.5, 2, 3, 5))
    axes.grid(axis="y")
    axes.legend(loc="upper left")
    return Figure(
        "mnist-cuts",
        "Deep cuts after a full run",
        f"Errors are on MNIST's validation images, at {first.settings['units']} units after "
        f"{first.settings['epochs']} epochs, on one seed. All but the network of one draw have the narrower prior.",
        alt="Four curves of the error against the share of weights removed. One draw leaves the chart first, two and "
        "five draws rise after 95%, and the closed form stays nearly level.",
        figure=figure,
        data=data,
        records=list(networks.values()),
        scale="paper",
    )
