"""Telling many runs apart, and showing how far they have got."""

from collections.abc import Generator, Sequence
from contextlib import closing

from tqdm import tqdm

from bbb_experiments.experiment import Settings
from bbb_experiments.records import Record

Finishing = Generator[tuple[Settings, Record], None, None]
_BAR = "{desc} |{bar}| {elapsed} so far, {remaining} left"


def collect(finishing: Finishing, pending: Sequence[Settings]) -> dict[Settings, Record]:
    """Gather the runs as they finish, under a bar whose time left allows for the size of each."""
    comparable = len({each.experiment for each in pending}) == 1
    sizes = {each: each.work() if comparable else 1.0 for each in pending}
    records: dict[Settings, Record] = {}

    def tally() -> str:
        diverged = sum(record.diverged for record in records.values())
        return f"{len(records)} of {len(pending)} runs" + (f", {diverged} diverged" if diverged else "")

    with closing(finishing), tqdm(desc=tally(), total=sum(sizes.values()), bar_format=_BAR, smoothing=0) as bar:
        for settings, record in finishing:
            records[settings] = record
            bar.set_description_str(tally(), refresh=False)
            bar.update(min(sizes[settings], bar.total - bar.n))  # rounding must not carry it past the end
    return records


def varying(settings: Sequence[Settings]) -> list[str]:
    """The names of the settings in which these runs of one experiment differ."""
    return [name for name in vars(settings[0]) if len({getattr(each, name) for each in settings}) > 1]
