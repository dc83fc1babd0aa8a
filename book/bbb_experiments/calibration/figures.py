"""The chapter's figures, each drawn from the record alone."""

from typing import Any

import matplotlib.figure
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.metrics import roc_curve

from bbb_experiments.calibration import measures
from bbb_experiments.calibration.comparison import Comparison
from bbb_experiments.calibration.methods import AVERAGING, NAMES
from bbb_experiments.presentation import COLOURS, Figure, style, subplots

LINES: dict[str, dict[str, Any]] = {
    "bayesian": {"color": COLOURS["mixture"], "lw": 1.9, "zorder": 3},
    "sgd": {"color": COLOURS["sgd"]},
    "temperature": {"color": COLOURS["temperature"], "ls": (0, (3, 2))},
    "mc-dropout": {"color": COLOURS["mc-dropout"], "ls": "-."},
    "ensemble": {"color": COLOURS["ensemble"], "ls": (0, (1, 1))},
}
_TILE = 30  # an image and its margin, in pixels


def reliability(comparison: Comparison) -> Figure:
    figure, axes = subplots(2, 3, height=4.0, sharex=True)
    *panels, totals = axes.flat
    frames = []
    for panel, (method, seen) in zip(panels, comparison.outcomes.items(), strict=True):
        accuracy, confidence, counts = measures.reliability(seen["test_wrong"], seen["test_doubt"])
        low, high = np.transpose([*map(measures.wilson, accuracy, counts)])
        colour = LINES[method]["color"]
        panel.axline((0.5, 0.5), slope=1, color=style.GREY, lw=0.6)
        panel.vlines(confidence, low, high, color=colour, alpha=0.4)
        panel.plot(confidence, accuracy, "o", color=colour, ms=3, clip_on=False)
        panel.set(title=NAMES[method], xlim=(0.1, 1.03), ylim=(0, 1.03))
        panel.set(xticks=(0.25, 0.5, 0.75, 1), yticks=(0, 0.5, 1))
        totals.plot(confidence, counts, **LINES[method] | {"lw": 1})
        columns = {"confidence": confidence, "accuracy": accuracy, "low": low, "high": high, "images": counts}
        frames.append(pd.DataFrame({"method": method} | columns))
    totals.set(title="Digits in each bin", yscale="log")
    totals.minorticks_off()
    for panel in axes[:, 0]:
        panel.set_ylabel("share correct")
    figure.supxlabel("confidence")
    return Figure(
        "reliability",
        "Reliability diagrams",
        f"The test digits are sorted into {measures.BINS} bins by confidence. A point below the diagonal is a bin in "
        "which the method is too sure, and one above it is too modest. The bars are 95% Wilson intervals. The last "
        "panel counts the digits in each bin, on a logarithmic axis.",
        alt="Five panels of accuracy against confidence, one for each method, each with the diagonal of perfect "
        "calibration. A sixth panel counts the digits at each confidence.",
        figure=figure,
        data=pd.concat(frames),
        **comparison.source,
    )


def coverage(comparison: Comparison) -> Figure:
    figure, axes = subplots(wide=True, height=2.8)
    frames = []
    for method, seen in comparison.outcomes.items():
        errors = measures.selective_error(seen["test_wrong"], seen["test_doubt"])
        kept = np.unique(np.linspace(0.7 * len(errors), len(errors), 301).round().astype(int))
        frames.append(pd.DataFrame({"method": method, "coverage": kept / len(errors), "error": errors[kept - 1]}))
        axes.plot(100 * frames[-1]["coverage"], 100 * frames[-1]["error"], label=NAMES[method], **LINES[method])
    axes.set(xlabel="coverage: digits answered (%)", ylabel="error on those answered (%)")
    axes.set(xlim=(70, 100), ylim=(0, None))
    axes.legend(loc="upper left")
    return Figure(
        "error-coverage",
        "Error against coverage",
        "Each method answers only the test digits of which it is surest. At the right-hand edge it answers all of "
        "them. The faster a curve falls to the left, the better the method knows which answers to withhold.",
        alt="Five curves of the error against the share of digits answered, from 70 to 100 per cent.",
        figure=figure,
        data=pd.concat(frames),
        **comparison.source,
    )


def inputs(comparison: Comparison) -> Figure:
    pixels, angles = (comparison.record.arrays[name] for name in ("example_pixels", "angles"))
    figure, axes = subplots(wide=True, height=1.15)
    _mosaic(axes, pixels, gap=4)
    for column, angle in enumerate(angles):
        axes.text((column + 0.5) * _TILE, -3, f"{angle}°", ha="center", size=7)
    return Figure(
        "shifted-inputs",
        "Inputs unlike the training set",
        "Above, the first test digit at every angle. Below, the first test images of Fashion-MNIST.",
        alt="A row that shows one digit turning from upright to upside down, above a row of small grey garments.",
        figure=figure,
        data=pd.DataFrame({"angle": angles, "fashion_index": range(len(angles))}),
        **comparison.source,
    )


def rotation(comparison: Comparison) -> Figure:
    angles, labels = (comparison.record.arrays[name] for name in ("angles", "rotated_labels"))
    titles = {
        "accuracy": "accuracy (%)",
        "confidence": "mean confidence (%)",
        "calibration_error": "calibration error (%)",
        "epistemic": "epistemic entropy (nats)",
    }
    figure, axes = subplots(2, 2, height=4.3, sharex=True)
    panels, frames = dict(zip(titles, axes.flat, strict=True)), []
    for method, seen in comparison.outcomes.items():
        wrong, doubt = seen["rotated_wrong"], seen["rotated_doubt"]
        curves = {
            "accuracy": 100 * (1 - wrong.mean(0)),
            "confidence": 100 * (1 - doubt.mean(0)),
            "calibration_error": [100 * measures.calibration_error(*at) for at in zip(wrong.T, doubt.T, strict=True)],
        } | ({"epistemic": seen["rotated_epistemic"].mean(0)} if method in AVERAGING else {})
        for name, curve in curves.items():
            panels[name].plot(angles, curve, label=NAMES[method], **LINES[method])
        frames.append(pd.DataFrame({"method": method, "angle": angles} | curves))
    for name, panel in panels.items():
        panel.set(ylabel=titles[name], xticks=angles[::3], ylim=(0, 102 if panel in axes[0] else None))
        panel.grid(axis="y")
    for panel in axes[1]:
        panel.set_xlabel("rotation (degrees)")
    _legend(figure, axes[0, 0])
    return Figure(
        "rotation",
        "Digits turned by 0 to 180 degrees",
        f"{len(labels):,} of the {len(comparison.record.arrays['test_labels']):,} test digits, evenly spaced through "
        "the set, at each angle. For a calibrated method the upper two panels would be the same. The ordinary network and "
        "temperature scaling give the same answers, so they share one curve of accuracy.",
        alt="Four panels against the angle of rotation: accuracy, mean confidence, calibration error and epistemic "
        "entropy, with a curve for each method.",
        figure=figure,
        data=pd.concat(frames),
        **comparison.source,
    )


def detection(comparison: Comparison) -> Figure:
    figure, axes = subplots(1, 2, height=2.9, sharex=True, sharey=True)
    false_alarms, frames = np.geomspace(1e-3, 1, 151), []
    for panel, quantity, methods in zip(axes, ("entropy", "epistemic"), (NAMES, AVERAGING), strict=True):
        for method in methods:
            caught = np.interp(false_alarms, *roc_curve(*measures.detection(comparison.outcomes[method], quantity))[:2])
            panel.plot(100 * false_alarms, 100 * caught, label=NAMES[method], **LINES[method])
            columns = {"method": method, "score": quantity, "digits_flagged": false_alarms, "garments_flagged": caught}
            frames.append(pd.DataFrame(columns))
        panel.plot(100 * false_alarms, 100 * false_alarms, color=style.GREY, lw=0.6, label="Chance")
        panel.set(xscale="log", xlabel="digits flagged (%)", xlim=(0.1, 100), ylim=(0, 102))
        panel.set_xticks((0.1, 1, 10, 100), ("0.1", "1", "10", "100"))
        panel.minorticks_off()
        panel.grid(axis="y")
    axes[0].set(title="By entropy", ylabel="garments flagged (%)")
    axes[1].set(title="By epistemic entropy")
    _legend(figure, axes[0])
    return Figure(
        "fashion-detection",
        "Telling garments from digits",
        "An image is flagged if its score passes a threshold, and each curve follows the threshold through all its "
        "values. Higher is better. The horizontal axis is logarithmic, since only a few false alarms are bearable. "
        f"There are {len(comparison.outcomes['sgd']['fashion_entropy']):,} garments.",
        alt="Two panels of the share of garments flagged against the share of digits flagged, with a curve for each "
        "method and one for chance.",
        figure=figure,
        data=pd.concat(frames),
        **comparison.source,
    )


def extremes(comparison: Comparison) -> Figure:
    arrays, rows, gap = comparison.record.arrays, [], 30
    figure, axes = subplots(1, 2, height=2.4, gridspec_kw={"wspace": 0.08})
    for panel, part in zip(axes, ("aleatoric", "epistemic"), strict=True):
        _mosaic(panel, np.stack([arrays[f"{method}_{part}_pixels"] for method in AVERAGING]), gap)
        panel.set_title(f"Most {part} entropy", pad=16)
        for row, method in enumerate(AVERAGING):
            seen, top = comparison.outcomes[method], row * (_TILE + gap)
            panel.text(1, top - 3, NAMES[method], color=LINES[method]["color"], size=7)
            for rank, index in enumerate(arrays[f"{method}_{part}_indices"]):
                label, guess, epistemic = (seen[f"test_{name}"][index] for name in ("labels", "predicted", "epistemic"))
                text = str(label) if label == guess else f"{label}→{guess}"
                panel.text((rank + 0.5) * _TILE, top + _TILE + 1, text, ha="center", va="top", size=6.5)
                rows.append((method, part, index, label, guess, seen["test_entropy"][index] - epistemic, epistemic))
    return Figure(
        "uncertain-digits",
        "The most uncertain digits",
        "The test digits with the most of each kind of entropy, in falling order. Under each is its label and, after "
        "an arrow, the method's answer if that is wrong.",
        alt="Two blocks of handwritten digits, one for each kind of entropy, with a row for Bayes by Backprop, one for "
        "MC dropout and one for the ensemble.",
        figure=figure,
        data=pd.DataFrame(rows, columns=["method", "most", "index", "label", "predicted", "aleatoric", "epistemic"]),
        **comparison.source,
    )


def _mosaic(axes: Axes, pixels: np.ndarray, gap: int) -> None:
    """Draw images of shape (rows, columns, 28, 28) as one, with ``gap`` blank pixels under each row."""
    tiles = np.pad(pixels.astype(float), ((0, 0), (0, 0), (1, 1 + gap), (1, 1)), constant_values=np.nan)
    picture = np.vstack([np.hstack(list(row)) for row in tiles])[: -gap // 2]
    # Contours, not an image, so that the exports stay vector drawings.
    axes.contourf(picture, levels=np.linspace(-1, 255, 9), cmap="gray_r", vmin=0, vmax=240)
    axes.set(aspect="equal", xlim=(-0.5, picture.shape[1] - 0.5), ylim=(len(picture) - 0.5, -0.5))
    axes.set_axis_off()


def _legend(figure: matplotlib.figure.Figure, axes: Axes) -> None:
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
