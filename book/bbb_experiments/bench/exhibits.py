"""The benchmark's record as text, as a table of ratios and as a chart."""

import math
from typing import NamedTuple

import pandas as pd

from bbb_experiments.bench import gpu_tests
from bbb_experiments.bench.contenders import IVON, PEERS
from bbb_experiments.presentation import COLOURS, Figure, Table, style, subplots
from bbb_experiments.runs import Record

BLITZ = "blitz-bayesian-pytorch"
NAMES = {
    "products": "matrix products alone",
    "kernel-dropout": "dropout, our routines",
    "dropout": "dropout, torch.nn",
    "fused": "bbb, fused",
    "fused-local": "bbb, fused, local draws",
    "plain": "bbb, plain",
    BLITZ: "blitz",
    IVON: "IVON",
}
_OPTIMISERS = {"sgd": "SGD", "adam": "Adam"}
_DROPOUTS = {"dropout": "ordinary torch", "dropout-graph": "a CUDA graph"}


class Target(NamedTuple):
    """What the project aims at for a ratio of two steps' times."""

    above: str
    below: str
    limit: float
    at_most: bool = True
    adam_only: bool = False

    def met(self, ratio: float) -> bool:
        return ratio <= self.limit if self.at_most else ratio >= self.limit


TARGETS = {
    "fused / dropout": Target("fused", "dropout", 1.0),
    "fused / dropout on our routines": Target("fused", "kernel-dropout", 1.3),
    "fused / fastest matrix products": Target("fused", "products", 1.6),
    "fastest peer / fused": Target("peer", "fused", 2, at_most=False),
    "blitz / fused": Target(BLITZ, "fused", 5, at_most=False),
    "plain / blitz": Target("plain", BLITZ, 1.0),
    "IVON / fused": Target(IVON, "fused", 2, at_most=False, adam_only=True),
    "fused local draws / fused weight draws": Target("fused-local", "fused", 2.2, adam_only=True),
}
GPU_TARGETS = {
    "fused / dropout with torch's fused Adam": Target("fused", "dropout-fused-optimizer", 0.5, adam_only=True),
    "fused / the same dropout in a CUDA graph": Target("fused", "dropout-graph", 1.3, adam_only=True),
    "plain / fused": Target("plain", "fused", 8, at_most=False, adam_only=True),
}
SMALL_TARGETS = {
    "A default fit / an ordinary network's loop": Target("fit", "loop", 1.0),
    "A default fit / MLPRegressor": Target("fit", "mlp-regressor", math.inf),
    "A default fit / IVON's loop": Target("fit", "ivon", math.inf),
    "4,000 one-batch epochs / 400 of ten batches": Target("one-batch-epochs", "ten-batch-epochs", 1.3),
    "A prediction's 100 draws / 100 ordinary passes": Target("predict", "passes", 2),
}
_HEADLINE = {
    "fused": "Bayes by Backprop, fused step",
    "plain": "Bayes by Backprop, plain step",
    "peer": "The fastest other Bayes by Backprop",
    "dropout": "Dropout in ordinary torch",
    "products": "The matrix products alone",
}


def times(record: Record) -> pd.DataFrame:
    """Milliseconds, with a row for each case. ``products`` and ``peer`` are the fastest of their kind, IVON apart."""
    steps = record.summary["steps"]
    cases = pd.MultiIndex.from_frame(pd.DataFrame(steps)[["threads", "units", "optimizer"]])
    frame = pd.DataFrame([step["ms"] for step in steps], index=cases)
    frame["products"] = frame.filter(like="products-").min(axis=1)
    if peers := [name for name in PEERS if name in frame]:
        frame["peer"] = frame[peers].min(axis=1)
    return frame


def ratios(record: Record) -> pd.DataFrame:
    """A row for each target that could be measured, and a column for each case. It is NaN where no aim is set."""
    ms = times(record)
    under_adam = ms.index.get_level_values("optimizer") == "adam"
    measured = {
        name: (ms[t.above] / ms[t.below]).where(under_adam | (not t.adam_only))
        for name, t in _targets(record).items()
        if {t.above, t.below} <= {*ms}
    }
    return pd.DataFrame(measured).T.dropna(axis=1, how="all")


def findings(record: Record) -> str:
    """What the record shows under Adam, in a few sentences of Markdown. It speaks only of what was timed."""
    ms = times(record).xs("adam", level="optimizer")
    dropout = "dropout" if _on_cpu(record) else "dropout-graph"
    sentences = {
        ("plain", "fused"): "The plain step takes {} times as long as the fused one.",
        ("fused", dropout): f"The fused step takes {{}} times as long as dropout in {_DROPOUTS[dropout]}.",
        ("fused-local", "fused"): "Local draws take {} times as long as weight draws.",
        (IVON, "fused"): "IVON, a variational optimiser that aims at the cost of Adam, takes {} times as long as ours.",
    }
    return " ".join(text.format(_span(ms[a] / ms[b])) for (a, b), text in sentences.items() if {a, b} <= {*ms})


def report(record: Record) -> str:
    summary = record.summary
    parts = [f"Milliseconds for a step, on {summary['hardware']}"]
    parts += [times(record).T.to_string(float_format="{:.3f}".format)]
    parts += [
        "Ratios (* misses its target)",
        _marked(ratios(record), _targets(record), "{:.2f} ", "{:.2f}*").to_string(),
    ]
    if bandit := summary.get("bandit_ms"):
        parts.append(
            f"A step of the bandit: {bandit['fused']:.1f} ms fused and {bandit['plain']:.1f} ms plain, "
            f"a ratio of {bandit['plain'] / bandit['fused']:.1f}"
        )
        parts += [f"Peak memory in MB, by {part} stage: {peaks}" for part, peaks in summary["peak_mb"].items() if peaks]
    if "small_ms" in summary:
        parts += ["Small fits", small_ratios(record).to_string(float_format="{:.2f}".format)]
    if "tests" in record.provenance:
        parts.append(gpu_tests.outcome(record))
    return "\n\n".join(parts)


def headline_table(record: Record) -> Table:
    ms = times(record).xs((1, "adam"), level=("threads", "optimizer"))
    data = ms[[name for name in _HEADLINE if name in ms]].T.rename(index=_HEADLINE, columns="{} units".format)
    return Table(
        "speed-steps",
        "Milliseconds for a training step",
        f"The paper's MNIST network at batch 128, under Adam, on one thread of {record.summary['hardware']}. Each time "
        f"is the median of {record.settings['rounds']} rounds of `bbb-reproduce bench`.",
        frame=data.map("{:.1f}".format).rename_axis(index="Step", columns=None),
        data=data.rename_axis(index="step", columns=None),
        records=[record],
    )


def ratio_table(record: Record) -> Table:
    measured, targets = ratios(record), _targets(record)
    ends = measured.agg(["min", "max"], axis=1).set_axis(["Lowest", "Highest"], axis=1)
    cases = [f"{units}, {_OPTIMISERS[optimizer]}, {threads}" for threads, units, optimizer in measured.columns]
    return Table(
        "speed-ratios" if _on_cpu(record) else "speed-ratios-gpu",
        "Ratios of the times of a step" + ("" if _on_cpu(record) else " on a GPU"),
        f"Over all the widths, optimisers and numbers of threads, on {record.summary['hardware']}. A ratio in bold misses "
        "this project's aim. The CSV file has every case.",
        frame=_beside_aims(ends, targets),
        data=measured.set_axis(cases, axis=1).rename_axis("ratio"),
        records=[record],
    )


def small_ratios(record: Record) -> pd.Series:
    ms = record.summary["small_ms"]
    return pd.Series({name: ms[t.above] / ms[t.below] for name, t in SMALL_TARGETS.items() if t.below in ms})


def small_table(record: Record) -> Table:
    data = small_ratios(record).to_frame("Measured")
    return Table(
        "speed-small",
        "Ratios of the times of small fits",
        "One hidden layer of 50 units, on random numbers in the shape of UCI Concrete, on one thread of "
        f"{record.summary['hardware']}. Both sides of a ratio take as many steps. A ratio in bold misses this project's aim.",
        frame=_beside_aims(data, SMALL_TARGETS),
        data=data.rename_axis("ratio"),
        records=[record],
    )


def chart(record: Record) -> Figure:
    ms = times(record)
    one_thread = ms.loc[1]
    names = [name for name in dict.fromkeys([*NAMES, *PEERS]) if name in ms]
    palette = dict.fromkeys(("fused", "fused-local", "plain"), COLOURS["mixture"]) | {"products": style.INK}
    colours = [COLOURS["dropout"] if "dropout" in name else palette.get(name, style.GREY) for name in names]
    widths = list(one_thread.index.unique("units"))
    height = 0.1 + 0.5 * len(names)
    figure, panels = subplots(2, len(widths), wide=True, height=height, sharey=True, sharex="col", squeeze=False)
    for (units, optimizer), row in one_thread[names].iterrows():  # type: ignore[misc]
        axes = panels[list(_OPTIMISERS).index(optimizer), widths.index(units)]
        bars = axes.barh([NAMES.get(name, name) for name in names], row, color=colours, height=0.7)
        axes.bar_label(bars, fmt="{:.1f}", padding=2, fontsize=7.5)
        axes.set(title=f"{units} units, {_OPTIMISERS[optimizer]}", xlim=(0, 1.2 * one_thread.loc[units].max(axis=None)))
    panels[0, 0].invert_yaxis()
    figure.supxlabel("milliseconds for one step (shorter is better)")
    return Figure(
        "speed",
        "The cost of a training step",
        f"Forward pass, backward pass and update, at batch 128 on one thread of {record.summary['hardware']}: medians of "
        f"{record.settings['rounds']} interleaved rounds of `bbb-reproduce bench`. Ours and blitz have the mixture prior; "
        "the other libraries have a Gaussian one, which is cheaper.",
        alt="Bar charts of the time of one step, for two widths and two optimisers: the matrix products alone, dropout, "
        "our fused and plain steps, and other Bayesian libraries.",
        figure=figure,
        data=ms,
        records=[record],
    )


def _on_cpu(record: Record) -> bool:
    return record.provenance.get("device", "cpu") == "cpu"


def _targets(record: Record) -> dict[str, Target]:
    return TARGETS if _on_cpu(record) else GPU_TARGETS


def _span(values: pd.Series) -> str:
    return " to ".join(dict.fromkeys(f"{end:.1f}" for end in (values.min(), values.max())))


def _marked(values: pd.DataFrame, targets: dict[str, Target], met: str, missed: str) -> pd.DataFrame:
    def mark(row: pd.Series) -> pd.Series:
        target = targets[str(row.name)]
        return row.map(lambda ratio: "–" if pd.isna(ratio) else (met if target.met(ratio) else missed).format(ratio))

    return values.apply(mark, axis=1)


def _beside_aims(values: pd.DataFrame, targets: dict[str, Target]) -> pd.DataFrame:
    frame, aims = _marked(values, targets, "{:.2f}", "**{:.2f}**"), map(targets.__getitem__, values.index)
    frame.insert(0, "Aim", [f"{'≤' if t.at_most else '≥'} {t.limit:g}" if t.limit < math.inf else "–" for t in aims])
    return frame.rename_axis("Ratio")
