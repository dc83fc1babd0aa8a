"""A condition that knows whether noise could have turned it.

The study measures noise by :class:`Estimate`. Any other measure of noise is half the width of a 95% interval.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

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


@dataclass(frozen=True)
class Estimate:
    """A mean over the seeds, with its 95% interval. It formats as ``0.12 (0.03 to 0.21)``."""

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

    def contains(self, value: float) -> bool:
        return self.low <= value <= self.high

    def at_most(self, limit: float) -> Condition:
        return Condition(self.mean <= limit, sure=not self.contains(limit))

    def above(self, limit: float) -> Condition:
        return Condition(self.mean > limit, sure=not self.contains(limit))

    def __format__(self, style: str) -> str:
        return f"{self.mean:z{style}} ({self.low:z{style}} to {self.high:z{style}})".replace("-", "−")


def every(conditions: Iterable[Condition]) -> Condition:
    """One sure failure settles it. Otherwise it is sure only if all its parts are."""
    parts = list(conditions)
    failed = [part.sure for part in parts if not part]
    return Condition(False, any(failed)) if failed else Condition(True, all(part.sure for part in parts))


def at_most(values: Any, limits: Any, noise: Any = 0) -> Condition:
    """A value that is exactly on its limit passes, whatever floating point makes of the difference."""
    return every(Condition(gap <= 0, sure) for gap, sure in _gaps(values, limits, noise))


def below(values: Any, limits: Any, noise: Any = 0) -> Condition:
    return every(Condition(gap < 0, sure) for gap, sure in _gaps(values, limits, noise))


def _gaps(values: Any, limits: Any, noise: Any) -> Iterable[tuple[float, bool]]:
    gaps = np.ravel(np.round(np.asarray(values) - np.asarray(limits), 6))
    return zip(gaps.tolist(), (np.abs(gaps) >= np.asarray(noise)).tolist(), strict=True)


def noise_of_means(groups: Iterable[Any]) -> np.ndarray:
    """Student's interval for each group's mean. The groups pool their spread, so one with a single run borrows it."""
    samples = [np.asarray(group, float) for group in groups]
    sizes = np.array([len(sample) for sample in samples])
    if not (freedom := (sizes - 1).sum()):
        return np.full(len(samples), np.inf)
    variance = sum(len(sample) * sample.var() for sample in samples) / freedom
    return scipy.stats.t.ppf(0.975, freedom) * np.sqrt(variance / sizes)


def noise_of_mean(values: Any) -> float:
    return float(noise_of_means([values])[0])


def noise_of_difference(disputed: Any, images: int) -> Any:
    """In points, between two error rates, if ``disputed`` percent of the images are missed by just one network."""
    return scipy.stats.norm.ppf(0.975) * np.sqrt(100 * np.asarray(disputed) / images)
