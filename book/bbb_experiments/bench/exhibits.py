"""The benchmark's record as text, as a table of ratios and as a chart."""

from typing import NamedTuple

import pandas as pd

from bbb_experiments.bench.contenders import PEERS
from bbb_experiments.presentation import COLOURS, Figure, Table, style, subplots
from bbb_experiments.runs import Record

BLITZ = "blitz-bayesian-pytorch"
NAMES = {
    "products": "matrix products alone",
    "kernel-dropout": "dropout, our routines",
    "dropout": "dropout, torch.nn",
    "fused": "bbb, fused",
    "plain": "bbb, plain",
    BLITZ: "blitz",
}
_OPTIMISERS = {"sgd": "SGD", "adam": "Adam"}


class Target(NamedTuple):
    """What the project aims at for a ratio of two steps' times."""

    above: str
    below: str
    limit: float
    at_most: bool = True

    def met(self, ratio: float) -> bool:
        return ratio <= self.limit if self.at_most else ratio >= self.limit


TARGETS = {
    "fused / dropout": Target("fused", "dropout", 1.0),
    "fused / dropout on our routines": Target("fused", "kernel-dropout", 1.3),
    "fused / fastest matrix products": Target("fused", "products", 1.6),
    "fastest peer / fused": Target("peer", "fused", 2, at_most=False),
    "blitz / fused": Target(BLITZ, "fused", 5, at_most=False),
    "plain / blitz": Target("plain", BLITZ, 1.0),
}


def times(record: Record) -> pd.DataFrame:
    """Milliseconds, with a row for each case. ``products`` and ``peer`` are the fastest of their kind."""
    steps = record.summary["steps"]
    cases = pd.MultiIndex.from_frame(pd.DataFrame(steps)[["threads", "units", "optimizer"]])
    frame = pd.DataFrame([step["ms"] for step in steps], index=cases)
    frame["products"] = frame.filter(like="products-").min(axis=1)
    if peers := [name for name in PEERS if name in frame]:
        frame["peer"] = frame[peers].min(axis=1)
    return frame


def ratios(record: Record) -> pd.DataFrame:
    """A row for each target that could be measured, and a column for each case."""
    ms = times(record)
    measured = {name: ms[t.above] / ms[t.below] for name, t in TARGETS.items() if {t.above, t.below} <= {*ms}}
    return pd.DataFrame(measured).T


def report(record: Record) -> str:
    summary, measured = record.summary, ratios(record)
    parts = [f"Milliseconds for a step, on {summary['hardware']}"]
    parts += [times(record).T.to_string(float_format="{:.2f}".format)]
    parts += ["Ratios (* misses its target)", _marked(measured, "{:.2f} ", "{:.2f}*").to_string()]
    if bandit := summary.get("bandit_ms"):
        parts.append(
            f"A step of the bandit: {bandit['fused']:.1f} ms fused and {bandit['plain']:.1f} ms plain, "
            f"a ratio of {bandit['plain'] / bandit['fused']:.1f}"
        )
        parts += [f"Peak memory in MB, by {part} stage: {peaks}" for part, peaks in summary["peak_mb"].items() if peaks]
    return "\n\n".join(parts)


def ratio_table(record: Record) -> Table:
    measured = ratios(record)
    frame = _marked(measured, "{:.2f}", "**{:.2f}**")
    frame.columns = [f"{units}, {_OPTIMISERS[optimizer]}, {threads}" for threads, units, optimizer in frame.columns]
    frame.insert(0, "Aim", [f"{'≤' if TARGETS[name].at_most else '≥'} {TARGETS[name].limit:g}" for name in frame.index])
    return Table(
        "speed-ratios",
        "Ratios of the times of a step",
        f"Columns give the units, the optimiser and the number of threads, on {record.summary['hardware']}. A ratio in "
        "bold misses this project's aim.",
        frame=frame.rename_axis("Ratio"),
        data=measured.T,
        records=[record],
    )


def chart(record: Record) -> Figure:
    ms = times(record)
    one_thread = ms.loc[1]
    names = [name for name in dict.fromkeys([*list(NAMES)[:-1], *PEERS]) if name in ms]
    palette = {"fused": COLOURS["mixture"], "plain": COLOURS["mixture"], "products": style.INK}
    colours = [COLOURS["dropout"] if "dropout" in name else palette.get(name, style.GREY) for name in names]
    widths = list(one_thread.index.unique("units"))
    figure, panels = subplots(2, len(widths), wide=True, height=4.6, sharey=True, sharex="col", squeeze=False)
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


def _marked(measured: pd.DataFrame, met: str, missed: str) -> pd.DataFrame:
    return measured.apply(
        lambda row: row.map(lambda r: (met if TARGETS[row.name].met(r) else missed).format(r)), axis=1
    )
