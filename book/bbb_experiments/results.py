"""The paper's tables and figures by name, and the runs that each is drawn from: the book's, or a user's own."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from bbb_experiments import sweep
from bbb_experiments.errors import UserError
from bbb_experiments.presentation import OWN, Exhibit
from bbb_experiments.registry import RESULTS, load, lookup
from bbb_experiments.runs import Settings, refuse_mixing
from bbb_experiments.workspace import Workspace


def exhibits(
    names: Sequence[str], workspace: Workspace, settings: Path | None = None, images: str | None = None
) -> Iterator[Exhibit]:
    """The named results, or all that apply, after training whatever they still lack.

    The runs in the file ``settings`` take the place of the book's, and ``images`` that of MNIST. A result is then
    named after them, as ``table1-fashion-mnist`` is, so that it never takes the place of the book's.
    """
    images = None if images == "mnist" else images
    own = sweep.read(settings) if settings else None
    chosen = _chosen(names, own[0].experiment if own else "mnist" if images else None)
    if own and not names and not any(getattr(run, "prior", None) for run in own):
        chosen = [name for name in chosen if name != "figure4"]  # it is of Bayesian networks
    plans = {name: own or needs(name, workspace) for name in chosen}
    if images:
        plans = {name: [run.replace(images=images) for run in runs] for name, runs in plans.items()}
    if own:
        _check_own(own)
    records = workspace.train if own else workspace.records
    records(run for runs in plans.values() for run in runs)  # all at once, so that the jobs are kept busy
    for name, runs in plans.items():
        drawn = _own(name, runs, workspace) if own else _book(name, runs, workspace)
        words = f"{name} {settings.stem if settings else ''} {Path(images or '').name}"
        label = "-".join(re.findall("[a-z0-9]+", words.lower()))
        yield replace(drawn, name=f"{name}-own" if label == name and (own or images) else label)


def needs(name: str, workspace: Workspace) -> list[Settings]:
    """The runs behind a result, under the workspace's profile."""
    plan = RESULTS[name][1]
    return load(plan)(workspace.scale()) if plan else []


def _chosen(names: Sequence[str], experiment: str | None) -> list[str]:
    offered = [name for name, (of, *_) in RESULTS.items() if experiment in (None, of)]
    if not offered:
        raise UserError(f"{experiment} has no table or figure that the command draws")
    if unknown := [name for name in names if name not in offered]:
        whose = f" of {experiment}" if experiment else ""
        raise UserError(f"there is no result {unknown[0]!r}{whose}; there are {', '.join(offered)}")
    return list(names or offered)


def _check_own(runs: Sequence[Settings]) -> None:
    if not all(getattr(run, "test", True) for run in runs):
        raise UserError("tables and figures are of the test set, so test must be true")
    if len({getattr(run, "images", None) for run in runs}) > 1:
        raise UserError("a table or figure is of one set of images, so give each its own run of the command")
    refuse_mixing(runs)


def _book(name: str, runs: Sequence[Settings], workspace: Workspace) -> Exhibit:
    draw = load(RESULTS[name][2])
    return draw(workspace.records(runs), workspace.scale()) if runs else draw()


def _own(name: str, runs: Sequence[Settings], workspace: Workspace) -> Exhibit:
    """Its caption gives every setting, since the reader knows none of them."""
    experiment = lookup(runs[0].experiment)
    draw = load(experiment.path(f"{experiment.own}.{name}") if experiment.own else RESULTS[name][2])
    drawn = draw(workspace.train(runs), OWN)
    values: dict[str, dict[str, None]] = defaultdict(dict)
    for run in runs:
        for setting, value in vars(run).items():
            if value is not None and setting not in ("test", "images"):
                values[setting][str(value)] = None
    given = (f"`{setting}` {' or '.join(each)}" for setting, each in values.items())
    return replace(drawn, caption=f"{drawn.caption} The settings are {', '.join(given)}.")
