"""What each method made of each image: the arrays of a record.

An array ``METHOD_SET_QUANTITY`` has a row for each image of the set ``test``, ``rotated`` (with a column for each
angle) or ``fashion``. The quantities are ``predicted``, the class, and the logarithms of ``probs``, ``doubt``,
``entropy`` and ``epistemic`` in half precision, which keeps a record small and the tiniest values in order. Also:

- ``test_labels``, ``rotated_labels``, ``angles`` (in degrees, anticlockwise) and the fitted ``temperature``;
- ``member_wrong``: which test images each member of the ensemble missed;
- ``METHOD_PART_indices`` and ``METHOD_PART_pixels``: the test digits with the most ``aleatoric`` or ``epistemic`` entropy;
- ``example_pixels``: one digit at every angle, and as many garments.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from bbb_experiments.calibration.methods import AVERAGING, NAMES, Methods, Prediction, average
from bbb_experiments.config import Config
from bbb_experiments.data import load_fashion_mnist
from bbb_experiments.mnist.training import Images, split
from bbb_experiments.runs import Arrays

ANGLES = tuple(range(0, 181, 15))
EXTREMES = 8  # digits shown for each method and part of the entropy
PIXEL_DIVISOR = 126  # as in training
KEPT = {
    "test": ("predicted", "probs", "doubt", "entropy", "epistemic"),
    "rotated": ("predicted", "doubt", "epistemic"),
    "fashion": ("doubt", "entropy", "epistemic"),
}


class Inputs(NamedTuple):
    validation: Images
    test: Images
    rotated: Images  # pixels of shape (images, angles, 784)
    fashion: Tensor

    @staticmethod
    def load(workspace: Config, size: int | None, rotated: int) -> "Inputs":
        """``size`` cuts each set short, Fashion-MNIST's test set included."""
        fashion = load_fashion_mnist(workspace.data).test_images[:size].to(workspace.device).flatten(1) / PIXEL_DIVISOR
        _, validation, test = split(workspace.data, workspace.device, size)
        x, y = (part[:: max(1, len(part) // rotated)][:rotated] for part in test)
        return Inputs(validation, test, (rotations(x), y), fashion)


def rotations(x: Tensor) -> Tensor:
    from torchvision.transforms.functional import InterpolationMode, rotate  # slow to import, and no reader needs it

    turned = [rotate(x.view(-1, 28, 28), angle, InterpolationMode.BILINEAR) for angle in ANGLES]
    return torch.stack(turned, 1).flatten(2)


def measure(methods: Methods, images: Inputs) -> Arrays:
    (digits, labels), (rotated, rotated_labels) = images.test, images.rotated
    found: dict[str, Any] = {
        "test_labels": labels.byte(),
        "rotated_labels": rotated_labels.byte(),
        "angles": ANGLES,
        "temperature": methods.temperature,
        "example_pixels": _pixels(torch.stack([rotated[0], images.fashion[: len(ANGLES)]])),
    }
    for part, x in {"test": digits, "rotated": rotated, "fashion": images.fashion}.items():
        for method, logits in methods.logits(x.flatten(0, -2)).items():
            prediction = average(logits.unflatten(1, x.shape[:-1]))
            quantities = _quantities(prediction, method)
            found |= {f"{method}_{part}_{name}": quantities[name] for name in KEPT[part] if name in quantities}
            if part == "test" and method in AVERAGING:
                found |= _extremes(prediction, method, digits)
            if part == "test" and method == "ensemble":
                found["member_wrong"] = logits.argmax(-1) != labels
    return {name: np.asarray(value.cpu() if isinstance(value, Tensor) else value) for name, value in found.items()}


def by_method(arrays: Arrays) -> dict[str, Arrays]:
    """Each method's ``SET_QUANTITY``, no longer as logarithms, with ``test_labels``, ``test_wrong`` and ``rotated_wrong``."""
    views = {}
    for method in NAMES:
        names = (f"{part}_{quantity}" for part in KEPT for quantity in KEPT[part])
        stored = {name: arrays[f"{method}_{name}"] for name in names if f"{method}_{name}" in arrays}
        seen = {
            name: each if name.endswith("predicted") else np.exp(each, dtype=float) for name, each in stored.items()
        }
        source, temperature = ("sgd", arrays["temperature"]) if method == "temperature" else (method, 1)
        views[method] = seen | {
            "test_probs": softmax(arrays[f"{source}_test_probs"].astype(float) / temperature, axis=1),
            "test_labels": arrays["test_labels"],
            "test_wrong": seen["test_predicted"] != arrays["test_labels"],
            "rotated_wrong": seen["rotated_predicted"] != arrays["rotated_labels"][:, None],
        }
    return views


def _quantities(prediction: Prediction, method: str) -> dict[str, Tensor]:
    found = {"predicted": prediction.log_probs.argmax(-1).byte()}
    if method != "temperature":  # its probabilities follow from those of the ordinary network
        found["probs"] = prediction.log_probs.half()
    names = ("doubt", "entropy", "epistemic") if method in AVERAGING else ("doubt", "entropy")
    return found | {name: getattr(prediction, name).log().half() for name in names}


def _extremes(prediction: Prediction, method: str, digits: Tensor) -> dict[str, Tensor]:
    found: dict[str, Tensor] = {}
    for part, scores in ("aleatoric", prediction.entropy - prediction.epistemic), ("epistemic", prediction.epistemic):
        indices = scores.topk(EXTREMES).indices
        found |= {f"{method}_{part}_indices": indices, f"{method}_{part}_pixels": _pixels(digits[indices])}
    return found


def _pixels(x: Tensor) -> Tensor:
    return (x * PIXEL_DIVISOR).round().byte().unflatten(-1, (28, 28))
