"""A condition that knows whether noise could have turned it, and the two measures of noise: seeds, and test images.

A measure of noise is half the width of a 95% interval.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats


@dataclass(frozen=True)
class Condition:
    """``sure`` is false if it holds, or fails, by less than the noise."""

    holds: bool
    sure: bool = True

    def __bool__(self) -> bool:
        return self.holds

    def __and__(self, other: "Condition") -> "Condition":
        return every([self, other])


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
    return stats.t.ppf(0.975, freedom) * np.sqrt(variance / sizes)


def noise_of_mean(values: Any) -> float:
    return float(noise_of_means([values])[0])


def interval_of_mean(values: Any) -> tuple[float, float]:
    """The study's 95% interval: the percentiles of 10,000 bootstrap samples of the seeds."""
    means = np.random.default_rng(0).choice(values, (10_000, len(values))).mean(axis=1)
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)


def noise_of_difference(disputed: Any, images: int) -> Any:
    """In points, between two error rates, if ``disputed`` percent of the images are missed by just one network."""
    return stats.norm.ppf(0.975) * np.sqrt(100 * np.asarray(disputed) / images)
