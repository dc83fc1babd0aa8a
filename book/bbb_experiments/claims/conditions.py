"""What a rule is made of: estimates with intervals, and conditions that know whether noise could have turned them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bbb_experiments.runs import Record

Records = Sequence[Record]
Key = TypeVar("Key")
BOOTSTRAP_SAMPLES = 10_000


@dataclass(frozen=True)
class Condition:
    """``sure`` is false if it holds, or fails, by less than the noise."""

    holds: bool
    sure: bool = True

    def __bool__(self) -> bool:
        return self.holds

    def __and__(self, other: "Condition") -> "Condition":
        return every([self, other])


class Finding(NamedTuple):
    """A rule's main condition, its further one, and what we measured."""

    main: Condition | bool
    also: Condition | bool
    ours: str


@dataclass(frozen=True, order=True)
class Estimate:
    """A mean over the seeds, with its 95% interval. It sorts by its mean, and formats as ``0.12 (0.03 to 0.21)``."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Any) -> "Estimate":
        """The percentile bootstrap of one value for each seed, or of a row for each seed and a column for each image.

        A sample draws both the rows and the columns again. Images with equal columns are drawn together, by their count.
        """
        table, generator = np.reshape(values, (len(values), -1)).astype(float), np.random.default_rng(0)
        columns, counts = np.unique(table, axis=1, return_counts=True)
        seeds = generator.integers(len(table), size=(BOOTSTRAP_SAMPLES, len(table)))
        images = generator.multinomial(counts.sum(), counts / counts.sum(), BOOTSTRAP_SAMPLES) / counts.sum()
        means = np.take_along_axis(images @ columns.T, seeds, axis=1).mean(axis=1)
        return cls(*np.round([table.mean(), *np.percentile(means, [2.5, 97.5])], 9).tolist())

    @classmethod
    def each(cls, values: Mapping[Key, Any]) -> dict[Key, "Estimate"]:
        return {key: cls.of(value) for key, value in values.items()}

    def contains(self, value: float) -> bool:
        return self.low <= value <= self.high

    def at_most(self, limit: float) -> Condition:
        return Condition(self.mean <= limit, sure=not self.contains(limit))

    def at_least(self, limit: float) -> Condition:
        return Condition(self.mean >= limit, sure=not self.contains(limit))

    def below(self, limit: float) -> Condition:
        return Condition(self.mean < limit, sure=not self.contains(limit))

    def above(self, limit: float) -> Condition:
        return Condition(self.mean > limit, sure=not self.contains(limit))

    def __format__(self, style: str) -> str:
        return f"{self.mean:z{style}} ({self.low:z{style}} to {self.high:z{style}})".replace("-", "−")


def every(conditions: Iterable[Condition]) -> Condition:
    """One sure failure settles it. Otherwise it is sure only if all its parts are."""
    parts = list(conditions)
    failed = [part.sure for part in parts if not part]
    return Condition(False, any(failed)) if failed else Condition(True, all(part.sure for part in parts))
