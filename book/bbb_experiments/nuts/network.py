"""The small network as a function of one flat vector of weights, which NumPy and JAX can both evaluate."""

from typing import Any

from bbb_experiments.regression.curve import EDGE

Array = Any  # of NumPy or of JAX


def standardise(x: Array) -> Array:
    """Give an input that is uniform between 0 and ``EDGE`` a mean of 0 and a variance of 1."""
    return (x - EDGE / 2) * (12**0.5 / EDGE)


def network(weights: Array, x: Array) -> Array:
    """The output for a column of inputs. The weights are in the order of ``bbb.BayesMLP([1, units, 1])``."""
    w_in, b_in, w_out = weights[:-1].reshape(3, -1)
    hidden = standardise(x) * w_in + b_in
    return (hidden * (hidden > 0)) @ w_out + weights[-1]


def potential(weights: Array, x: Array, y: Array, noise_sd: float, prior_sd: float) -> Array:
    r""":math:`-\log P(y \mid x, w) - \log P(w)`, less a constant."""
    return 0.5 * (((network(weights, x) - y[:, 0]) / noise_sd) ** 2).sum() + 0.5 * ((weights / prior_sd) ** 2).sum()
