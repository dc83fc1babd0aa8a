import math
import re

import numpy as np
import pytest
import torch
from small_problems import network, two_classes

import bbb
from bbb import _checks as checks

X, Y = two_classes()
CLASSES = bbb.CategoricalLikelihood()
NOT_POSITIVE = (0, -0.5, math.nan, math.inf, "1")
NEGATIVE = (-0.5, math.nan, math.inf)
NOT_A_SHARE = (95, -0.1, 1.5, math.nan)
NOT_A_COUNT = (0, -1, 2.5, True)

BAD_SETTINGS = {
    "GaussianPrior sigma": (bbb.GaussianPrior, NOT_POSITIVE),
    "ScaleMixturePrior pi": (bbb.ScaleMixturePrior, NOT_A_SHARE),
    "ScaleMixturePrior sigma1": (bbb.ScaleMixturePrior, NOT_POSITIVE),
    "ScaleMixturePrior sigma2": (bbb.ScaleMixturePrior, NOT_POSITIVE),
    "GaussianLikelihood sigma": (bbb.GaussianLikelihood, NOT_POSITIVE),
    "GaussianPosterior sigma": (lambda **bad: bbb.GaussianPosterior(X, prior=bbb.GaussianPrior(), **bad), NOT_POSITIVE),
    "BayesLinear in_features": (lambda **bad: bbb.BayesLinear(out_features=1, **bad), NOT_A_COUNT),
    "BayesLinear out_features": (lambda **bad: bbb.BayesLinear(1, **bad), NOT_A_COUNT),
    "BayesMLP sizes": (bbb.BayesMLP, ([], [3])),
    "BayesMLP sizes[1]": (lambda **bad: bbb.BayesMLP([3, *bad.values(), 2]), NOT_A_COUNT),
    "BayesMLP init_sigma": (network, NOT_POSITIVE),
    "BayesMLP init_mu_std": (network, NEGATIVE),
    "BayesMLP sampling": (network, ("flipout", None)),
    "negative_elbo samples": (
        lambda **bad: bbb.negative_elbo(network(), CLASSES, X, Y, **{"kl_weight": 1} | bad),
        NOT_A_COUNT,
    ),
    "negative_elbo kl_weight": (
        lambda **bad: bbb.negative_elbo(network(), CLASSES, X, Y, **{"kl_weight": 1} | bad),
        NEGATIVE,
    ),
    "negative_elbo kl_scale": (
        lambda **bad: bbb.negative_elbo(network(), CLASSES, X, Y, **{"kl_weight": 1} | bad),
        NEGATIVE,
    ),
    "kl_divergence samples": (lambda **bad: bbb.kl_divergence(network(), **bad), NOT_A_COUNT),
    "kl_weights batches": (bbb.kl_weights, NOT_A_COUNT),
    "kl_weights scheme": (lambda **bad: bbb.kl_weights(3, **bad), ("blundell",)),
    "predict samples": (lambda **bad: bbb.predict(network(), CLASSES, X, **bad), NOT_A_COUNT),
    "predict batch_size": (lambda **bad: bbb.predict(network(), CLASSES, X, **bad), NOT_A_COUNT),
    "sample_outputs samples": (lambda **bad: bbb.sample_outputs(network(), X, **bad), NOT_A_COUNT),
    "prune fraction": (lambda **bad: bbb.prune(network(), **bad), NOT_A_SHARE),
} | {
    f"fit {name}": (lambda **bad: bbb.fit(network(), CLASSES, (X, Y), **bad), values)
    for name, values in {
        "epochs": NOT_A_COUNT,
        "batch_size": NOT_A_COUNT,
        "samples": NOT_A_COUNT,
        "patience": NOT_A_COUNT,
        "validation_samples": NOT_A_COUNT,
        "lr": NOT_POSITIVE,
        "kl_scale": NEGATIVE,
        "kl_shares": ("blundell",),
    }.items()
}


@pytest.mark.parametrize("setting", BAD_SETTINGS)
def test_a_bad_setting_is_named_with_its_value(setting):
    name, (call, values) = setting.split()[1], BAD_SETTINGS[setting]
    for value in values:
        with pytest.raises(ValueError, match=rf"^{re.escape(name)} must .*, got {re.escape(repr(value))}$"):
            call(**{name: value})


def test_numpy_numbers_are_good_settings():
    model = network(np.array([3, 2]), prior=bbb.GaussianPrior(np.float32(0.5)), init_sigma=np.float64(0.1))
    assert bbb.sample_outputs(model, X, np.int64(3)).shape == (3, 20, 2)


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_a_value_that_is_not_finite_is_located(bad):
    values = torch.zeros(4, 3)
    values[2, 1] = bad
    with pytest.raises(ValueError, match=rf"x must be finite, got {bad} at index \[2, 1\]"):
        checks.finite("x", values)


def test_finite_values_pass_even_if_their_sum_overflows():
    values = torch.full((4, 3), 3e38)
    assert values.sum().isinf()
    assert checks.finite("x", values) is None
