"""What runs will cost, judged by what others have."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from bbb_experiments.errors import UserError
from bbb_experiments.runs import Record, Settings, settings_of


def cpu_seconds(runs: Sequence[Settings], evidence: Iterable[Record]) -> float | None:
    """The runs' work, at the rate of these records of the same experiment; None if none of them was timed whole."""
    seconds = work = 0.0
    for record in evidence:
        if not (record.diverged or record.provenance.get("resumed")):
            with suppress(UserError):  # settings that this version no longer has
                work += settings_of(record).relative_cost()
                seconds += record.provenance["cpu_time"]
    return sum(each.relative_cost() for each in runs) * seconds / work if work else None
