"""The variational posterior beside the sampled one, and whether the sampler can be believed."""

from collections.abc import Sequence

import pandas as pd

from bbb_experiments.nuts.settings import GAP, MAX_R_HAT, METHODS, MIN_ESS_PER_CHAIN
from bbb_experiments.presentation import COLOURS, Figure, Table, style, subplots
from bbb_experiments.regression.curve import EDGE, FAR, GRID
from bbb_experiments.regression.figures import draw_band, summaries
from bbb_experiments.regression.predictions import quantiles
from bbb_experiments.runs import Record, refuse_diverged

NAMES = {"nuts": "NUTS", "gaussian": "Bayes by Backprop"}
DATA = {False: "No gap", True: "With a gap"}
LEVELS = (0.025, 0.25, 0.5, 0.75, 0.975)


def convergence(records: Sequence[Record]) -> str:
    """A sentence or two, in Markdown, on whether the chains may stand for the posterior."""
    failed = [DATA[record.settings["gap"]].lower() for record in _sampled(records) if not record.summary["converged"]]
    if failed:
        return f"**The sampler has not converged** ({'; '.join(failed)}), so its bands are not the true posterior's."
    return "The sampler passes all three checks of convergence."


def diagnostics_table(records: Sequence[Record], scale: str) -> Table:
    data = summaries(_sampled(records))
    cells = {
        "Data": data["gap"].map(DATA),
        "Chains × draws": data["chains"].astype(str) + " × " + data["draws"].astype(str),
        r"Largest $\hat R$": data["r_hat"].map("{:.3f}".format),
        "Smallest effective size": data["ess"].map("{:,.0f}".format),
        "Divergences": data["divergences"],
        "Steps a draw": data["leapfrogs"].map("{:,.0f}".format),
        "Cut short": data["cut_short"].map("{:.1%}".format),
        "Converged": data["converged"].map({True: "yes", False: "**no**"}),
    }
    return Table(
        "nuts-diagnostics",
        "The sampler's diagnostics",
        rf"$\hat R$ and the effective sample size are the worst over the network's outputs at {len(GRID)} inputs from "
        rf"{GRID[0]} to {FAR}. Convergence asks for $\hat R$ under {MAX_R_HAT}, {MIN_ESS_PER_CHAIN} effective draws for "
        "each chain, and no divergence after the warm-up. A path is cut short if it reaches the limit on its steps.",
        frame=pd.DataFrame(cells).set_index("Data").T.rename_axis(index="Measure", columns=None),
        records=_sampled(records),
        scale=scale,
    )


def bands_figure(records: Sequence[Record], scale: str) -> Figure:
    refuse_diverged(records)
    figure, axes = subplots(2, 2, height=4.8, sharex="row", sharey="row")
    frames = []
    for record in records:
        method, gap = record.settings["method"], record.settings["gap"]
        panel, band = axes[int(gap), METHODS.index(method)], quantiles(record.arrays, LEVELS)
        draw_band(panel, record.arrays, band[1:4], COLOURS[method])
        panel.fill_between(GRID, band[0], band[4], color=COLOURS[method], alpha=0.13, lw=0, label="95% band")
        panel.set_title(f"{NAMES[method]}, {DATA[gap].lower()}")
        columns = {f"quantile_{level}": values for level, values in zip(LEVELS, band, strict=True)}
        frames.append(pd.DataFrame({"method": method, "gap": gap, "x": GRID} | columns))
        panel.set(xlabel="input $x$", ylabel="" if METHODS.index(method) else "target $y$")
    axes[1, 0].set(xticks=(0, *GAP, EDGE), xlim=(-0.04, EDGE + 0.04), ylim=(-0.4, 1.15))
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return Figure(
        "nuts-bands",
        "The sampled posterior and its approximation",
        "Predictive bands, observation noise included, for the same network, prior, likelihood and data. The lower "
        "row is enlarged around the gap. " + convergence(records),
        alt="Four panels of predictive bands around a wavy cloud of points: NUTS on the left and Bayes by Backprop on "
        "the right, with the middle of the cloud missing in the lower row.",
        figure=figure,
        data=pd.concat(frames),
        records=records,
        scale=scale,
    )


def spread_figure(records: Sequence[Record], scale: str) -> Figure:
    refuse_diverged(records)
    figure, axes = subplots(1, 2, height=2.8, sharex=True, sharey=True)
    frames, lines = [], {}
    for record in records:
        method, gap = record.settings["method"], record.settings["gap"]
        for number, spread in enumerate(record.arrays["chain_spread"]):
            (lines[NAMES[method]],) = axes[int(gap)].plot(GRID, spread, color=COLOURS[method], lw=0.9)
            frames.append(pd.DataFrame({"method": method, "gap": gap, "chain": number, "x": GRID, "spread": spread}))
    for panel, gap in zip(axes, DATA, strict=True):
        for span in [(0, GAP[0]), (GAP[1], EDGE)] if gap else [(0, EDGE)]:
            panel.axvspan(*span, color=style.GREY, alpha=0.12, lw=0)
        panel.set(title=DATA[gap], xlabel="input $x$", yscale="log", xlim=(GRID[0], FAR))
    axes[0].set_ylabel("spread of the output")
    figure.legend(lines.values(), lines.keys(), loc="outside upper right", ncols=2)
    return Figure(
        "nuts-spread",
        "Uncertainty about the function",
        "The spread is the standard deviation of the network's output over draws of the weights. It leaves out the "
        "observation noise, and has a logarithmic axis. There is a line for each chain and for each variational "
        "fit. The training data lie in the grey strips. " + convergence(records),
        alt="Two panels of the output's standard deviation against the input, for NUTS and for Bayes by Backprop, "
        "without and with a gap in the data.",
        figure=figure,
        data=pd.concat(frames),
        records=records,
        scale=scale,
    )


def scores_table(records: Sequence[Record], scale: str) -> Table:
    data, middle = summaries(records), sum(GAP) / 2
    cells = {
        "Data": data["gap"].map(DATA),
        "Method": data["method"].map(NAMES),
        f"Spread at {middle}": data["spread_middle"].map("{:.3f}".format),
        f"Spread at {FAR}": data["spread_far"].map("{:.3f}".format),
    } | {f"Log loss, {part}": data[f"log_loss_{part}"].map("{:.2f}".format) for part in ("sides", "middle", "beyond")}
    return Table(
        "nuts-scores",
        "The two posteriors, measured",
        "The spread is the standard deviation of the network's output. The log loss is in nats for each fresh point, "
        f"and lower is better. The middle is $x$ from {GAP[0]} to {GAP[1]}, the sides are the rest of 0 to {EDGE}, and "
        f"beyond runs from there to {FAR}. " + convergence(records),
        frame=pd.DataFrame(cells),
        data=data,
        records=records,
        scale=scale,
    )


def _sampled(records: Sequence[Record]) -> list[Record]:
    return [record for record in records if record.settings["method"] == "nuts"]
