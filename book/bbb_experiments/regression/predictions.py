"""What a record keeps of a predictive distribution, and the bands and scores that follow from that.

The distribution is an equal mixture of Gaussians, one for each draw of the weights. A record holds:

- ``x`` and ``y``: the training data.
- ``outputs``: each draw's mean at each point of ``GRID``, in half precision. An ordinary network has one draw.
- ``sigma``: the observation noise at each point of ``GRID``.
- ``held_out_x``, ``held_out_log_density`` and ``held_out_cdf``: how the mixture judges each fresh observation.
"""

from collections.abc import Callable

import numpy as np
import scipy
import torch
from scipy.special import logsumexp
from torch import nn

import bbb
from bbb_experiments.regression.curve import EDGE, GRID, ON_DATA, Points, held_out_data
from bbb_experiments.runs import Arrays

# From a column of inputs to the means, a row for each draw, and the noise at each input.
Predictor = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

QUARTILES = (0.25, 0.5, 0.75)


def predictor(model: nn.Module, likelihood: bbb.GaussianLikelihood, draws: int, seed: int) -> Predictor:
    """A network's predictions. Every call sees the same draws of the weights."""

    def predict(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with bbb.seeded(seed, "predict", device=next(model.parameters()).device):
            mixture = bbb.predict(model, likelihood, torch.as_tensor(x), draws)
        parts = mixture.component_distribution  # type: ignore[attr-defined]
        return parts.loc[:, 0].T.cpu().numpy(), parts.scale[:, 0, 0].cpu().numpy()

    return predict


def outcomes(predict: Predictor, data: Points, seed: int) -> Arrays:
    """The arrays listed above, for a model that was fitted to this seed's ``data``."""
    x, y = (column[:, 0] for column in held_out_data(seed))
    means, sigma = predict(np.concatenate([GRID, x])[:, None])
    fresh = scipy.stats.norm(means[:, len(GRID) :].astype(float), sigma[len(GRID) :])
    return {
        "x": data[0][:, 0],
        "y": data[1][:, 0],
        "outputs": means[:, : len(GRID)].astype(np.float16),
        "sigma": sigma[: len(GRID)].astype(np.float32),
        "held_out_x": x,
        "held_out_log_density": (logsumexp(fresh.logpdf(y), axis=0) - np.log(len(means))).astype(np.float32),
        "held_out_cdf": fresh.cdf(y).mean(axis=0).astype(np.float32),
    }


def quantiles(arrays: Arrays, levels: tuple[float, ...] = QUARTILES) -> np.ndarray:
    """The mixture's quantiles, noise included: a row for each level, and a column for each point of ``GRID``."""
    means, sigma = (torch.tensor(arrays[name], dtype=torch.float64, device="cpu") for name in ("outputs", "sigma"))
    mixture = bbb.PredictedValues.averaging(means.T, sigma[:, None])
    return mixture.icdf(np.array(levels)[:, None], halvings=20).numpy()


def scores(arrays: Arrays, start: float, end: float) -> tuple[float, float]:
    """For the held-out points in a range of x: the log loss, and the share that falls in the interquartile band."""
    chosen = (start < arrays["held_out_x"]) & (arrays["held_out_x"] < end)
    covered = np.abs(arrays["held_out_cdf"][chosen] - 0.5) < 0.25
    return -float(arrays["held_out_log_density"][chosen].mean(dtype=float)), float(covered.mean())


def collapsed(arrays: Arrays) -> bool:
    """Whether, on the data's range, the fit is worse than a Gaussian that ignores the input."""
    return bool(scores(arrays, 0, EDGE)[0] > scipy.stats.norm.entropy(scale=arrays["y"].std()))


def band_summary(arrays: Arrays) -> dict[str, float]:
    """The interquartile band's mean width on the data and its width at ``FAR``, and how well it fits fresh points."""
    lower, upper = quantiles(arrays, (0.25, 0.75))
    on_data, far = float((upper - lower)[ON_DATA].mean()), float((upper - lower)[-1])
    log_loss, coverage = scores(arrays, 0, EDGE)
    return {
        "band_ratio": far / on_data,
        "width_on_data": on_data,
        "width_far": far,
        "log_loss": log_loss,
        "coverage_on_data": coverage,
        "coverage_beyond": scores(arrays, EDGE, np.inf)[1],
    }
