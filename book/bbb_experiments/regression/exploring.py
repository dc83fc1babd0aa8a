"""What the regression chapter gives a reader to play with: sliders over shipped runs, and a run of their own."""

from itertools import product

import pandas as pd

from bbb_experiments.presentation import COLOURS, Figure, style, subplots
from bbb_experiments.presentation.controls import Controls
from bbb_experiments.regression.curve import FAR, GRID, curve
from bbb_experiments.regression.figures import draw_band
from bbb_experiments.regression.plans import EXPLORED, EXPLORED_PRIORS, compared, explored
from bbb_experiments.regression.predictions import band_summary, quantiles
from bbb_experiments.regression.settings import Regression
from bbb_experiments.runs import Arrays, runner


def band_controls() -> Controls:
    titles = {"init_sigma": "First σ", "kl_scale": "Weight of the KL", "points": "Training points"}
    sliders = {"Prior": list(EXPLORED_PRIORS)}
    sliders |= {titles[name]: [f"{value:g}" for value in values] for name, values in EXPLORED.items()}
    figure, axes = subplots(wide=True, height=2.9)
    alt = "A wavy cloud of points with the median and the interquartile band of a Bayesian network, for the chosen settings."
    controls, colour = Controls("band-controls", alt, figure, sliders, start=(2, 1, 2, 1)), COLOURS["mixture"]
    states = product(*(range(len(values)) for values in sliders.values()))
    for state, settings in zip(states, explored(), strict=True):
        record = runner.shipped_record(settings)
        if not any(state[:-1]):  # the points depend on the last slider alone
            points = axes.plot(record.arrays["x"], record.arrays["y"], "x", color=style.GREY, ms=2.5, mew=0.5, zorder=1)
            controls.only_at((None, None, None, state[-1]), points)
        lower, median, upper = quantiles(record.arrays)
        band = axes.fill_between(GRID, lower, upper, color=colour, alpha=0.3, lw=0, zorder=2)
        controls.only_at(state, [band, *axes.plot(GRID, median, color=colour, lw=1)])
        controls.readouts[state] = (
            "The band is {width_on_data:.2f} wide on the data, where it holds {coverage_on_data:.0%} of fresh points, and "
            "{band_ratio:.1f} times as wide at x = {far}."
        ).format(far=FAR, **record.summary)
    axes.plot(GRID, curve(GRID), "--", color=style.GREY, lw=0.8, label="noise-free curve")
    axes.set(xlabel="input $x$", ylabel="target $y$", xlim=(GRID[0], FAR), ylim=(-1, 3))
    axes.legend(loc="upper left")
    return controls


def beside_shipped(settings: Regression, arrays: Arrays) -> Figure:
    """The band of a run that has no record, beside that of Figure 5's first network."""
    shipped = compared("paper")[0]
    figure, panels = subplots(1, 2, height=2.7, sharey=True)
    runs, frames = {"The book's": runner.shipped_record(shipped).arrays, "Yours": arrays}, []
    for panel, (whose, outcomes), colour in zip(panels, runs.items(), (style.BLUE, style.PINK), strict=True):
        draw_band(panel, outcomes, band := quantiles(outcomes), colour)
        panel.set(xlabel="input $x$", title=f"{whose}: grows {band_summary(outcomes)['band_ratio']:.1f} times")
        frames.append(pd.DataFrame({"run": whose, "x": GRID, "lower": band[0], "median": band[1], "upper": band[2]}))
    panels[0].set_ylabel("target $y$")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, fontsize=7)
    return Figure(
        "your-band",
        "Your band beside the book's",
        f"Yours differs from the first panel of Figure 5 in {settings.differences(shipped)}.",
        alt="Two panels, each a wavy cloud of points with a median and an interquartile band.",
        figure=figure,
        data=pd.concat(frames),
        seeds=[settings.seed],
    )
