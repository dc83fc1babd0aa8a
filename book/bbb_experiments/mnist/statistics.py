"""What the tables, the figures and the verdicts compute from MNIST records."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from bbb_experiments.mnist import plans
from bbb_experiments.mnist.outcomes import SNR_EDGES, WEIGHT_EDGES
from bbb_experiments.mnist.settings import Mnist
from bbb_experiments.runs import Record, refuse_diverged, refuse_mixing

OPTIMISER_NAMES = {"adam": "Adam", "sgd": "plain gradient descent"}
NAMES = {"dropout": "dropout", "sgd": "no regulariser", "gaussian": "the Gaussian prior", "mixture": "the mixture"}
MIXTURES = ("mixture", "five-draws", "two-draws", "slab")  # the rows with the paper's prior and objective
SNR_BANDWIDTH = 0.1  # in log10 units


class Cell(NamedTuple):
    """A place in Table 1."""

    row: str
    units: int
    optimizer: str

    @classmethod
    def of(cls, run: Mnist) -> "Cell":
        """The mixture has a row for each estimator."""
        estimator = run.closed_form or {2: "two-draws", 5: "five-draws"}.get(run.samples or 1, "mixture")
        return cls(estimator if run.row == "mixture" else run.row, run.units, run.optimizer)


def cells(records: Sequence[Record]) -> dict[Cell, list[Record]]:
    """Each cell's records, by seed."""
    refuse_diverged(records)
    found: dict[Cell, list[Record]] = {}
    records = sorted(records, key=lambda record: record.settings["seed"])
    runs = [Mnist.from_dict(record.settings) for record in records]
    refuse_mixing(runs, where := [*map(Cell.of, runs)])
    for cell, record in zip(where, records, strict=True):
        found.setdefault(cell, []).append(record)
    return found


def seeds_by_row(records: Sequence[Record]) -> dict[str, list[Record]]:
    """Each row's seeds at the greatest width among the records. Of two optimisers, it takes Table 1's."""
    found = cells(records)
    units = max((cell.units for cell in found), default=0)
    widest = [cell for cell in found if cell.units == units]
    widest.sort(key=lambda cell: cell.optimizer == plans.optimizer_of(cell.row))
    return {cell.row: found[cell] for cell in widest}


def images_of(records: Sequence[Record]) -> str:
    return " and ".join(dict.fromkeys(record.other_data or "MNIST" for record in records))


def on_mnist(records: Sequence[Record]) -> bool:
    """Whether the paper's numbers may stand beside theirs."""
    return not any(record.other_data for record in records)


def mean(records: Sequence[Record], name: str = "test_error") -> float:
    return float(np.mean([record.summary[name] for record in records]))


def mean_over_widths(records: Sequence[Record], row: str) -> float:
    """The row's test error, with each of its cells counted alike however many seeds it has."""
    return float(np.mean([mean(seeds) for cell, seeds in cells(records).items() if cell.row == row]))


def pruned_errors(record: Record, ranking: str = "snr") -> dict[float, float]:
    """Test error in percent, by the share of the weights removed."""
    errors = (100 * record.arrays[f"pruned_{ranking}"]).round(6)
    return dict(zip(record.arrays["fractions"].tolist(), errors.tolist(), strict=True))


def mean_pruned_errors(seeds: Sequence[Record], ranking: str = "snr") -> dict[float, float]:
    each = [pruned_errors(record, ranking) for record in seeds]
    return {share: round(float(np.mean([errors[share] for errors in each])), 6) for share in each[0]}


def centres(edges: np.ndarray) -> np.ndarray:
    return (edges[:-1] + edges[1:]) / 2


def learning_curve(record: Record) -> pd.Series:
    """Test error in percent. It is NaN at an epoch that was not scored."""
    errors = 100 * record.arrays["test_error"]
    return pd.Series(errors, pd.RangeIndex(1, len(errors) + 1, name="epoch"))


def weight_density(record: Record) -> pd.Series:
    counts, weights = record.arrays["weight_counts"], pd.Index(centres(WEIGHT_EDGES).round(6), name="weight")
    return pd.Series(counts / counts.sum() / np.diff(WEIGHT_EDGES), weights)


def snr_density(record: Record) -> np.ndarray:
    """A Gaussian density estimate of log10 |mu| / sigma, at the centres of ``SNR_EDGES``."""
    counts, width = record.arrays["snr_counts"], SNR_EDGES[1] - SNR_EDGES[0]
    return scipy.ndimage.gaussian_filter1d(counts / counts.sum() / width, SNR_BANDWIDTH / width, mode="constant")


def snr_cut(record: Record, share: float) -> float:
    """The log10 ratio below which this share of the weights lies."""
    counts = record.arrays["snr_counts"]
    return float(np.interp(share, counts.cumsum() / counts.sum(), SNR_EDGES[1:]))


def signal_removed(record: Record, share: float) -> float:
    """How much of the sum of (mu / sigma)^2 lies in this share of the weights, those with the lowest ratios."""
    counts = record.arrays["snr_counts"]
    signal = counts * 100 ** centres(SNR_EDGES)
    return float(np.interp(share, counts.cumsum() / counts.sum(), signal.cumsum() / signal.sum()))


def snr_modes(record: Record) -> tuple[float, float] | None:
    """The two highest peaks with a dip under 90% of the lower between them, in log10 units; None if there is one mode.

    A peak under 1% of the highest does not count: a few stray weights in a tail would make one.
    """
    density = snr_density(record)
    inner = np.arange(1, len(density) - 1)
    peaks = inner[(density[inner] > density[inner - 1]) & (density[inner] >= density[inner + 1])]
    highest, *others = sorted(peaks[density[peaks] >= 0.01 * density.max()], key=lambda peak: -density[peak])
    for other in others:
        left, right = sorted((highest, other))
        if density[left:right].min() < 0.9 * density[other]:
            return float(centres(SNR_EDGES)[left]), float(centres(SNR_EDGES)[right])
    return None
