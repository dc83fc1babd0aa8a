"""Telling many runs apart, and showing how far they have got."""

from collections.abc import Generator, Sequence
from contextlib import closing

from tqdm import tqdm

from bbb_experiments.records import Record
from bbb_experiments.runs.settings import Settings

Finishing = Generator[tuple[Settings, Record], None, None]
_BAR = "{desc} |{bar}| {elapsed} so far, {remaining} left"


def collect(finishing: Finishing, pending: Sequence[Settings]) -> dict[Settings, Record]:
    """Gather the runs as they finish, under a bar whose time left allows for the size of each."""
    comparable = len({each.experiment for each in pending}) == 1
    sizes = {each: each.relative_cost() if comparable else 1.0 for each in pending}
    records: dict[Settings, Record] = {}

    def tally() -> str:
        counts = {word: sum(word in record.summary for record in records.values()) for word in ("diverged", "failed")}
        return f"{len(records)} of {len(pending)} runs" + "".join(f", {n} {word}" for word, n in counts.items() if n)

    with closing(finishing), tqdm(desc=tally(), total=sum(sizes.values()), bar_format=_BAR, smoothing=0) as bar:
        for settings, record in finishing:
            records[settings] = record
            bar.set_description_str(tally(), refresh=False)
            bar.update(min(sizes[settings], bar.total - bar.n))  # rounding must not carry it past the end
    return records


def varying(settings: Sequence[Settings]) -> list[str]:
    """The names of the settings that tell these runs of one experiment apart.

    One that has a single value wherever it is set, as a method's own settings often do, is named only if it is needed.
    """
    names = list(vars(settings[0]))

    def kinds(*names: str) -> set[tuple]:
        return {tuple(getattr(each, name) for name in names) for each in settings}

    chosen = [name for name in names if len(kinds(name) - {(None,)}) > 1]
    for name in names:
        if len(kinds(*chosen, name)) > len(kinds(*chosen)):
            chosen.append(name)
    return chosen
