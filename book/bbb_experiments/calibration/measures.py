"""The scores of one method, from its outcomes as :func:`outcomes.by_method` gives them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score

from bbb_experiments.records import Arrays

BINS = 15
GROUPS = 20  # of images, for the jackknife
CLASSES = range(10)


def reliability(wrong: np.ndarray, doubt: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The accuracy, the mean confidence and the number of images in each bin of confidence that holds any."""
    confidence = 1 - doubt.ravel()
    bins = np.digitize(confidence, np.linspace(0, 1, BINS + 1)[1:-1], right=True)
    accuracy, mean_confidence = calibration_curve(
        ~wrong.ravel(), confidence, pos_label=True, n_bins=BINS, strategy="uniform"
    )
    return accuracy, mean_confidence, np.unique(bins, return_counts=True)[1]


def calibration_error(wrong: np.ndarray, doubt: np.ndarray) -> float:
    r""":math:`\sum_b (n_b / n) \, |\text{accuracy}_b - \text{confidence}_b|`."""
    accuracy, confidence, counts = reliability(wrong, doubt)
    return float(np.average(np.abs(accuracy - confidence), weights=counts))


def selective_error(wrong: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    """The error on the surest image, on the surest two, and so on."""
    return wrong[doubt.argsort(kind="stable")].cumsum() / np.arange(1, len(wrong) + 1)


def detection(seen: Arrays, quantity: str) -> tuple[np.ndarray, np.ndarray]:
    """Whether each image, digit or garment, is a garment; and the score that is to tell."""
    digits, garments = seen[f"test_{quantity}"], seen[f"fashion_{quantity}"]
    return np.repeat([False, True], [len(digits), len(garments)]), np.concatenate([digits, garments])


class Measure(NamedTuple):
    title: str
    compute: Callable[[Arrays], float]
    decimals: int
    unit: str = ""
    higher_is_better: bool = False


MEASURES = {
    "error": Measure("Error", lambda seen: 100 * seen["test_wrong"].mean(), 2, "%"),
    "log_loss": Measure("Log loss", lambda seen: log_loss(seen["test_labels"], seen["test_probs"], labels=CLASSES), 4),
    "brier": Measure(
        "Brier score", lambda seen: brier_score_loss(seen["test_labels"], seen["test_probs"], labels=CLASSES), 4
    ),
    "calibration_error": Measure(
        "Calibration error", lambda seen: 100 * calibration_error(seen["test_wrong"], seen["test_doubt"]), 2, "%"
    ),
    "selective_error": Measure(
        "Mean error over coverages",
        lambda seen: 100 * selective_error(seen["test_wrong"], seen["test_doubt"]).mean(),
        3,
        "%",
    ),
    "rotated_calibration_error": Measure(  # every angle but 0, pooled
        "Calibration error under rotation",
        lambda seen: 100 * calibration_error(seen["rotated_wrong"][:, 1:], seen["rotated_doubt"][:, 1:]),
        1,
        "%",
    ),
    "auroc": Measure("AUROC by entropy", lambda seen: roc_auc_score(*detection(seen, "entropy")), 3, "", True),
    "epistemic_auroc": Measure(
        "AUROC by epistemic entropy", lambda seen: roc_auc_score(*detection(seen, "epistemic")), 3, "", True
    ),
}


def wilson(share: float, images: int) -> tuple[float, float]:
    """Wilson's 95% interval round the share of some images."""
    low, high = binomtest(round(share * images), images).proportion_ci(method="wilson")
    return low, high


def score(seen: Arrays) -> dict[str, float]:
    """Every measure that the method has. A single network has no epistemic entropy."""
    names = [name for name in MEASURES if name != "epistemic_auroc" or "test_epistemic" in seen]
    return {name: float(MEASURES[name].compute(seen)) for name in names}


def jackknife(seen: Arrays) -> list[dict[str, float]]:
    """The scores without each group of images in turn. Image i is in group i mod ``GROUPS``, for every method."""
    return [
        score({name: rows[np.arange(len(rows)) % GROUPS != group] for name, rows in seen.items()})
        for group in range(GROUPS)
    ]
