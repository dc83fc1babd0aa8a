"""Which settings did best."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import pandas as pd

from bbb_experiments.runs import Record, Settings, settings_of
from bbb_experiments.runs.progress import varying


def rank(records: Sequence[Record]) -> pd.DataFrame:
    """One row for each choice of settings, best first, by the mean over its seeds of the experiment's ``rank_by``.

    A choice that diverged or failed on any seed has no score, and comes last. Ties keep the order of the records.
    """
    choices: dict[Settings, list[Record]] = defaultdict(list)
    for record in records:
        choices[settings_of(record).replace(seed=0)].append(record)
    names, measure = varying(list(choices)), str(next(iter(choices)).rank_by)
    rows = [
        {name: getattr(settings, name) for name in names}
        | {
            measure: fmean(math.nan if run.diverged or run.failed else run.summary[measure] for run in runs),
            "seeds": len(runs),
            "diverged": sum(run.diverged for run in runs),
            "failed": sum(run.failed for run in runs),
            "records": " ".join(run.key for run in runs),
        }
        for settings, runs in choices.items()
    ]
    table = pd.DataFrame(rows).sort_values(measure, kind="stable")
    table = table if table["failed"].any() else table.drop(columns="failed")
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="rank"))
