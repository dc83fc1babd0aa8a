"""How far the runs of a profile have got. It needs no data, and trains nothing."""

from collections import Counter
from collections.abc import Iterator, Sequence

from bbb_experiments import registry
from bbb_experiments.records import Record, RecordError
from bbb_experiments.runs import Settings, runner
from bbb_experiments.runs.progress import varying
from bbb_experiments.workspace import Workspace


def state(settings: Settings, workspace: Workspace) -> tuple[str, str]:
    """A run's key, and one of "shipped", "finished", "damaged", "under way", "interrupted" and "missing".

    Only the profile ``recorded`` uses shipped records, so only there is a run "shipped".
    """
    shipped = runner.shipped_path(settings) if workspace.profile == "recorded" else None
    key = shipped.stem if shipped else runner.expected_key(settings, workspace)
    if (path := shipped or runner.record_path(key, workspace)).exists():
        try:
            Record.load(path)
        except RecordError:
            return key, "damaged"
        return key, "shipped" if shipped else "finished"
    if runner.under_way(key, workspace):
        return key, "under way"
    return key, "interrupted" if runner.checkpoint_path(key, workspace).exists() else "missing"


def report(experiment: str, workspace: Workspace) -> Iterator[str]:
    """A line that counts the experiment's runs by their state, and a line for each run."""
    scale = workspace.scale()
    runs: Sequence[Settings] = registry.function(experiment, "plan")(scale)
    states = [state(each, workspace) for each in runs]
    counts = Counter(word for _, word in states)
    yield f"{experiment}, at {scale} scale: " + ", ".join(f"{count} {word}" for word, count in counts.items())
    names = varying(runs)
    for each, (key, word) in zip(runs, states, strict=True):
        values = (f"{name}={value}" for name in names if (value := getattr(each, name)) is not None)
        yield f"  {word:<11} {key}  {' '.join(values)}"
