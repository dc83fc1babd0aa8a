"""The methods' scores, and the differences between them."""

import pandas as pd

from bbb_experiments.calibration.comparison import OURS, Comparison
from bbb_experiments.calibration.measures import BINS, MEASURES
from bbb_experiments.calibration.methods import AVERAGING, NAMES
from bbb_experiments.presentation import Table

ON_DIGITS = ("error", "log_loss", "brier", "calibration_error", "selective_error")
UNDER_SHIFT = tuple(name for name in MEASURES if name not in ON_DIGITS)
_INTERVALS = "Each ± gives a 95% interval for the sampling of the test images, and the best score is in bold."


def scores(comparison: Comparison) -> Table:
    caption = (
        f"Lower is better. The log loss is in nats, and the calibration error has {BINS} bins of equal width. "
        f"There are {len(comparison.record.arrays['test_labels']):,} digits."
    )
    return _scores(comparison, ON_DIGITS, "calibration-scores", "Five methods on the test digits", caption)


def shift(comparison: Comparison) -> Table:
    caption = (
        "The calibration error pools the rotated digits of every angle but 0, and lower is better. The AUROC is for "
        "telling Fashion-MNIST from the test digits, and higher is better. A single network has no epistemic entropy."
    )
    return _scores(comparison, UNDER_SHIFT, "calibration-shift", "Five methods on unfamiliar inputs", caption)


def differences(comparison: Comparison) -> Table:
    rows = []
    for name, measure in MEASURES.items():
        for rival in comparison.rivals(name):
            difference, margin = comparison.difference(name, OURS, rival)
            standing = comparison.standing(name, OURS, rival)
            text = f"{difference:+.{measure.decimals}f} ± {margin:.{measure.decimals}f}".replace("-", "−")
            cell = {"better": f"**{text}**", "worse": f"*{text}†*", "unclear": text}[standing]
            rows.append((name, rival, difference, margin, standing, cell))
    data = pd.DataFrame(rows, columns=["measure", "rival", "difference", "half_width", "standing", "cell"])
    cells = data.pivot(index="measure", columns="rival", values="cell").loc[list(MEASURES), comparison.rivals("error")]
    return Table(
        "calibration-differences",
        "Bayes by Backprop against each rival",
        "Its score less the rival's, with a 95% interval. Where the interval excludes zero, a win for Bayes by "
        "Backprop is in bold, and a loss is in italics with a dagger. That is decided before rounding.",
        frame=cells.rename(index=_heading, columns=NAMES).rename_axis(index="Measure", columns=None),
        data=_by_row(data.drop(columns="cell"), "measure", "rival").loc[list(MEASURES)],
        **comparison.source,
    )


def entropies(comparison: Comparison) -> Table:
    rows = []
    for method in AVERAGING:
        seen = comparison.outcomes[method]
        for inputs, part, chosen in (
            ("Digits it gets right", "test", ~seen["test_wrong"]),
            ("Digits it gets wrong", "test", seen["test_wrong"]),
            ("Garments", "fashion", slice(None)),
        ):
            entropy, epistemic = (pd.Series(seen[f"{part}_{name}"][chosen]) for name in ("entropy", "epistemic"))
            rows.append((NAMES[method], inputs, len(entropy), (entropy - epistemic).mean(), epistemic.mean()))
    data = pd.DataFrame(rows, columns=["Method", "Inputs", "Images", "Aleatoric", "Epistemic"])
    cells = {name: data[name].map("{:.3f}".format, na_action="ignore") for name in ("Aleatoric", "Epistemic")}
    return Table(
        "calibration-entropies",
        "The two parts of the entropy",
        r"Means over the images, in nats. A uniform guess among ten classes has an entropy of $\ln 10 \approx 2.3$.",
        frame=data.assign(Images=data["Images"].map("{:,}".format), **cells),
        data=data,
        **comparison.source,
    )


def _scores(comparison: Comparison, measures: tuple[str, ...], name: str, title: str, caption: str) -> Table:
    rows, cells = [], pd.DataFrame("", pd.Index(NAMES.values(), name="Method"), [_heading(each) for each in measures])
    for measure in measures:
        for method in comparison.scores[measure].dropna().index:
            value, margin = comparison.interval(measure, method)
            text = " ± ".join(f"{number:.{MEASURES[measure].decimals}f}" for number in (value, margin))
            wins = method in comparison.winners(measure)
            cells.at[NAMES[method], _heading(measure)] = f"**{text}**" if wins else text
            rows.append((measure, method, value, margin))
    data = pd.DataFrame(rows, columns=["measure", "method", "score", "half_width"])
    return Table(
        name,
        title,
        f"{caption} {_INTERVALS}",
        frame=cells,
        data=_by_row(data, "method", "measure").loc[list(NAMES)],
        **comparison.source,
    )


def _by_row(data: pd.DataFrame, row: str, column: str) -> pd.DataFrame:
    """From a line for each cell to a line for each row of the table, with each cell's numbers side by side."""
    return data.pivot(index=row, columns=column).swaplevel(axis=1)[data[column].unique()]


def _heading(name: str) -> str:
    measure = MEASURES[name]
    return f"{measure.title} ({measure.unit})" if measure.unit else measure.title
