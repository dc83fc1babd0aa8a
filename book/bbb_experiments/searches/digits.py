"""The stages of the search on MNIST, and what the longer ones found."""

from collections.abc import Sequence

import pandas as pd
from matplotlib import ticker

from bbb_experiments.mnist import Mnist
from bbb_experiments.mnist.error_tables import ROWS, SHORT_LABELS, TUNED, row_label
from bbb_experiments.mnist.statistics import OPTIMISER_NAMES
from bbb_experiments.presentation import COLOURS, Figure, Table, subplots
from bbb_experiments.runs import Record
from bbb_experiments.searches.results import frame

STAGES = ("mnist-short", "mnist-long", "mnist-wide")
ADAMS_BETA2 = 0.999  # torch's default, which a setting of None stands for


def winners(searched: Sequence[Record]) -> dict[tuple[str, str], Record]:
    """For each optimiser and row of Table 1, the run with the lowest validation error."""
    sound = (record for record in searched if not record.diverged)
    worst_first = sorted(sound, key=lambda record: record.summary["val_error"])[::-1]
    return {(record.settings["optimizer"], Mnist.from_dict(record.settings).row): record for record in worst_first}


def stages_table(stages: Sequence[Sequence[Record]]) -> Table:
    data = pd.concat([_runs(stage) for stage in stages], ignore_index=True)
    found = data.groupby(["optimizer", "row", "epochs", "units"])["val_error"].agg(["min", "size"])
    cells = found.apply(lambda runs: f"{runs['min']:.2f} ({runs['size']:.0f})", axis=1).unstack(["epochs", "units"])
    cells = cells.loc[[(name, row) for name in OPTIMISER_NAMES for row in ROWS if (name, row) in cells.index]]
    cells.index = pd.Index([row_label(row, optimizer) for optimizer, row in cells.index], name="Method")
    cells.columns = pd.Index([f"{epochs} epochs, {units} units" for epochs, units in cells.columns])
    return Table(
        "mnist-stages",
        "The stages of the search on MNIST",
        "The lowest validation error in percent, and in brackets the number of settings tried, each on one seed. The "
        "optimiser is Adam unless a row says otherwise. The CSV file has every run.",
        frame=cells.fillna("–"),
        data=data.dropna(axis=1, how="all"),
        records=[record for stage in stages for record in stage],
    )


def finalists_table(
    searched: Sequence[Record], name: str = "mnist-finalists", title: str = "The third stage of the search on MNIST"
) -> Table:
    data, chosen = _runs(searched), winners(searched).values()
    cells = {
        "Method": [
            f"**{label}**" if record in chosen else label
            for label, record in zip(data["row"].map(SHORT_LABELS), searched, strict=True)
        ],
        "Settings": [Mnist.from_dict(record.settings).describe(*TUNED) for record in searched],
        "Error": data["val_error"].map("{:.2f}".format),
    }
    if any(record.settings["init_sigma"] for record in searched):
        cells["95% pruned"] = data["pruned_95"].map("{:.2f}".format, na_action="ignore").fillna("–")
    return Table(
        name,
        title,
        f"Validation error in percent, at {data['units'].max()} units and within {data['epochs'].max()} epochs. The "
        "rows in bold are the chosen ones.",
        frame=pd.DataFrame(cells),
        data=data.dropna(axis=1, how="all"),
        records=searched,
    )


def probes_table(probes: Sequence[Record]) -> Table:
    data = _runs(probes).fillna({"beta2": ADAMS_BETA2})
    cells = {
        "KL shares": data["kl_shares"],
        r"$\beta_2$": data["beta2"].map("{:g}".format),
        "Units": data["units"],
        "Error": data["last_val_error"].map("{:.2f}".format),
        "95% pruned": data["pruned_95"].map("{:.2f}".format),
        "Likelihood cost": (data["likelihood_cost"] / 1000).map("{:.1f}".format),
        "Free energy": data["free_energy"].map("{:,.0f}".format),
    }
    return Table(
        "mnist-probes",
        "KL shares and Adam's memory",
        f"The mixture prior after {data['epochs'].max()} epochs, with all other settings alike. Errors are percentages "
        "of the validation set, and costs are thousands of nats.",
        frame=pd.DataFrame(cells),
        data=data.dropna(axis=1, how="all"),
        records=probes,
    )


def drift_chart(searched: Sequence[Record]) -> Figure:
    """Where the Bayesian runs with a short memory end, against their learning rate times their epochs."""
    shown = [record for record in searched if record.settings["init_sigma"] and record.settings.get("beta2")]
    data = _runs(shown).assign(
        drift=lambda runs: runs["lr"] * runs["epochs"],
        median_sigma=[float(record.arrays["median_sigma"]) for record in shown],
    )
    titles = {"median_sigma": r"Median $\sigma$", "last_val_error": "Error (%)", "pruned_95": "95% pruned (%)"}
    figure, panels = subplots(1, len(titles), wide=True, height=2.8, sharex=True)
    for axes, (measure, title) in zip(panels, titles.items(), strict=True):
        for (row, units, epochs), runs in data.groupby(["row", "units", "epochs"]):
            short = epochs == data["epochs"].min()
            look = {"marker": "^" if row == "gaussian" else "o"} | ({"ms": 4} if short else {"mfc": "none", "ms": 8})
            label = f"{SHORT_LABELS[str(row)]}, {units} units, {epochs} epochs" if axes is panels[0] else None
            axes.plot(runs["drift"], runs[measure], ls="", color=COLOURS[str(row)], label=label, **look)
        axes.set(title=title, xlim=(0, None), ylim=(0 if measure == "median_sigma" else 1, None))
        axes.xaxis.set_major_locator(ticker.MultipleLocator(0.2))
        axes.grid(axis="y")
    panels[1].set_xlabel("drift: learning rate × epochs")
    panels[2].set_yscale("log")
    panels[2].set_yticks([1, 2, 5, 10], labels=["1", "2", "5", "10"])
    panels[2].minorticks_off()
    figure.legend(loc="outside lower center", ncols=2, fontsize=7, columnspacing=0.8, handletextpad=0.1)
    return Figure(
        "mnist-drift",
        "How far the posterior drifts",
        r"Every Bayesian run of the longer stages with $\beta_2 = 0.9$, after its last epoch. Errors are on the "
        "validation set. Runs of one colour may differ in their prior's numbers, which the CSV file gives.",
        alt="Three scatter plots against the learning rate times the epochs. Sigma rises, the error is level but "
        "for the two ends, and the error after pruning falls.",
        figure=figure,
        data=data.dropna(axis=1, how="all"),
        records=shown,
    )


def _runs(searched: Sequence[Record]) -> pd.DataFrame:
    return frame(searched).reset_index()
