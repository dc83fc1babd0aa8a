"""A search's runs as data frames."""

from collections.abc import Sequence

import pandas as pd

from bbb_experiments.runs import Record, settings_of


def frame(searched: Sequence[Record]) -> pd.DataFrame:
    """A row for each run: its key, its ``settings`` whole and one by one, and its scores unless it diverged."""
    return pd.DataFrame(
        {"key": record.key, "settings": settings, **vars(settings), **record.summary}
        for record, settings in zip(searched, map(settings_of, searched), strict=True)
    )


def ranking(searched: Sequence[Record], score: str) -> pd.DataFrame:
    """A row for each choice of settings, with its mean score over the seeds, lowest first.

    A choice that diverged on any seed has no score, and comes last. Ties keep the order of the runs.
    """
    runs = frame(searched)
    choices = [settings.replace(seed=0) for settings in runs["settings"]]
    means = runs[score].groupby(pd.Series(choices), sort=False).agg(pd.Series.mean, skipna=False)
    rows = [{"settings": settings, **vars(settings), score: mean} for settings, mean in means.items()]
    return pd.DataFrame(rows).sort_values(score, kind="stable", ignore_index=True)


def pairs(searched: Sequence[Record], setting: str) -> pd.DataFrame:
    """The runs that differ from another in this numeric setting alone. Those that go together share a ``line``."""
    runs = frame(searched).dropna(subset=setting)
    runs["line"], _ = pd.Series([settings.replace(**{setting: 1}) for settings in runs["settings"]]).factorize()
    return runs[runs["line"].duplicated(keep=False)].sort_values(["line", setting])


def behind(shown: pd.DataFrame, searched: Sequence[Record]) -> list[Record]:
    """The records of these rows of :func:`frame`."""
    keys = set(shown["key"])
    return [record for record in searched if record.key in keys]
