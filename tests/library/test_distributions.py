"""What ``predict`` returns, and the likelihoods beyond the paper's two."""

import math
import warnings

import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from small_problems import network, scales, train, two_classes, two_targets
from torch import nn
from torch.testing import assert_close

import bbb

CLASSES, LABELS = bbb.CategoricalLikelihood(), bbb.BernoulliLikelihood()
X, Y = two_classes()


@pytest.mark.parametrize("flat_output", [False, True])
@pytest.mark.parametrize("form", [lambda y: y, lambda y: y[:, None], pd.Series], ids=["vector", "column", "series"])
def test_targets_go_row_by_row_and_never_each_with_each(form, flat_output):
    output, y = X[:, 0] if flat_output else X[:, :1], X[:, 1]
    values, normal = bbb.GaussianLikelihood(0.5).predictive([output]), torch.distributions.Normal(X[:, 0], 0.5)
    assert_close(values.log_prob(form(y)).flatten(), normal.log_prob(y))
    assert_close(values.cdf(form(y)).flatten(), normal.cdf(y))
    assert values.log_prob(y).shape == (20,)
    assert_close(LABELS.predictive([output]).log_prob(form(Y)).flatten(), (X[:, 0] * (2 * Y - 1)).sigmoid().log())
    assert_close(CLASSES.predictive([X]).log_prob(form(Y)), X.log_softmax(-1)[range(20), Y])


def test_a_grid_of_values_still_broadcasts():
    values = bbb.GaussianLikelihood(1.0).predictive([X[:, :1]])
    assert values.log_prob(torch.zeros(7, 1, 1)).shape == (7, 20, 1) and values.cdf(torch.zeros(7)).shape == (20, 7)


@given(st.sampled_from([1e-6, 0.05, 0.3, 0.5, 0.95, 1 - 2**-20]), scales(-3, 2), st.integers(1, 6))
def test_a_quantile_is_where_the_mixtures_cdf_reaches_the_level(level, sigma, draws):
    means = X[:draws, 0]
    expected = optimize.brentq(lambda y: stats.norm.cdf(y, means.double(), sigma).mean() - level, -100, 100)
    found = bbb.GaussianLikelihood(sigma).predictive(means.view(-1, 1, 1)).icdf(level).item()
    flat = abs(level * draws - round(level * draws)) < 1e-9  # between two far draws the cdf is level to rounding
    assert stats.norm.cdf(found, means.double(), sigma).mean() == pytest.approx(level, rel=1e-3)
    assert flat or found == pytest.approx(expected, rel=1e-4, abs=1e-4)


def test_quantiles_take_several_levels_and_refuse_a_percentage():
    predictive = bbb.GaussianLikelihood(2.0).predictive([torch.zeros(4, 1)])
    assert_close(predictive.icdf([0, 0.975, 1]), torch.tensor([-math.inf, 3.919928, math.inf]).expand(4, 3))
    with pytest.raises(ValueError, match="between 0 and 1, got 95"):
        predictive.icdf(95)
    with pytest.raises(ValueError, match="one level at a time"):
        bbb.GaussianLikelihood(1.0).predictive([torch.zeros(4, 2)]).icdf([0.05, 0.95])


def test_the_variance_splits_into_noise_and_disagreement():
    predictive = bbb.GaussianLikelihood(0.5).predictive([torch.tensor([[0.0]]), torch.tensor([[2.0]])])
    assert (predictive.aleatoric.item(), predictive.epistemic.item(), predictive.variance.item()) == (0.25, 1, 1.25)


@pytest.mark.parametrize(("logit", "aleatoric", "epistemic"), [(0.0, math.log(2), 0), (200.0, 0, math.log(2))])
def test_the_entropy_splits_into_shared_doubt_and_disagreement(logit, aleatoric, epistemic):
    draws = torch.tensor([[[logit, 0]], [[-logit, 0]]])
    for predictive in CLASSES.predictive(draws), LABELS.predictive(draws[..., :1]):
        assert (predictive.aleatoric.item(), predictive.epistemic.item()) == pytest.approx(
            (aleatoric, epistemic), abs=1e-6
        )


def test_bernoulli_is_the_categorical_of_two_classes():
    draws = [5 * X[:, :1], 300 * X[:, 1:2]]
    pairs = [torch.cat([torch.zeros_like(draw), draw], 1) for draw in draws]
    for y in Y, Y.float(), Y.bool()[:, None]:
        assert_close(LABELS.nll(draws[0], y), CLASSES.nll(pairs[0], Y))
        assert LABELS.scores(LABELS.predictive(draws), y) == pytest.approx(CLASSES.scores(CLASSES.predictive(pairs), Y))
    with pytest.raises(ValueError, match="y must hold 0 and 1 alone, got -1"):
        LABELS.nll(draws[0], 2 * Y - 1)


@pytest.mark.parametrize("fused", [False, True])
def test_several_labels_are_learned_at_once(fused):
    x, values = two_targets(200)
    history = train(network([3, 2]), (x, values > 0), 5, LABELS, lr=0.05, validation=(x, values > 0), fused=fused)
    assert history["val_error"][-1] < 0.05


@pytest.mark.parametrize("last", [nn.Identity(), nn.Flatten(0)], ids=["a column", "a vector"])
def test_one_logit_for_two_classes_points_to_bernoulli(last):
    model = nn.Sequential(network([3, 1]), last)
    for use in lambda: train(model), lambda: train(model, (X, 0 * Y)), lambda: bbb.predict(model, CLASSES, X):
        with pytest.raises(ValueError, match="BernoulliLikelihood"):
            use()


def test_the_class_axis_of_images():
    with bbb.seeded(0):
        logits, y = torch.randn(2, 3, 4, 5), torch.randint(3, (2, 4, 5))
    pixels = bbb.CategoricalLikelihood(axis=1)
    assert_close(pixels.nll(logits, y), nn.functional.cross_entropy(logits, y, reduction="sum"))
    assert_close(pixels.predictive([logits]).probs, logits.softmax(1).movedim(1, -1))
    assert pixels.scores(pixels.predictive([logits]), y)["error"] == pytest.approx(
        (logits.argmax(1) != y).float().mean()
    )
    with pytest.raises(ValueError, match=r"CategoricalLikelihood\(axis=1\)"):
        bbb.CategoricalLikelihood().nll(logits, y)
    with pytest.raises(ValueError, match=r"CategoricalLikelihood\(axis=1\)"):
        bbb.CategoricalLikelihood().predictive([logits])
    with pytest.raises(ValueError, match=r"CategoricalLikelihood\(axis=1\)"):
        bbb.CategoricalLikelihood().nll(logits[..., :3, :3], y[..., :3, :3])


def test_sequences_whose_targets_show_the_class_axis_need_none():
    model, likelihood, data = network(), bbb.CategoricalLikelihood(), (X.view(4, 5, 3), Y.view(4, 5))
    with warnings.catch_warnings(action="error"):
        train(model, data, likelihood=likelihood, validation=data)
        assert bbb.predict(model, likelihood, data[0]).probs.shape == (4, 5, 2)


def test_each_output_learns_a_noise_of_its_own():
    x, y = two_targets(400)
    y = y + torch.tensor([0.2, 2.0]) * two_classes(400, seed=2)[0][:, :2]
    likelihood = bbb.GaussianLikelihood([1.0, 1.0], learn=True)
    train(network([3, 2]), (x, y), 30, likelihood, batch_size=100, lr=0.05)
    assert likelihood.sigma.tolist() == pytest.approx([0.2, 2.0], rel=0.15)
    with pytest.raises(ValueError, match=r"sigma has 2 values, got outputs of shape \(20, 3\)"):
        likelihood.nll(X, X)
    with pytest.raises(ValueError, match="sigma must be a positive number, got 0"):
        bbb.GaussianLikelihood(torch.tensor([1.0, 0.0]))


@pytest.mark.parametrize("label", [-1, 1.9, 2, math.nan])
@pytest.mark.parametrize("kind", [bbb.PredictedClasses, bbb.PredictedLabels])
def test_the_probability_of_what_is_no_label_is_refused(kind, label):
    with pytest.raises(ValueError, match="y must hold labels from 0 to 1"):
        kind.averaging([torch.tensor([[0.0, 2.0]])]).log_prob(torch.tensor([label]))


def test_what_classes_lack_points_to_their_probabilities():
    classes = bbb.PredictedClasses.averaging([torch.zeros(1, 2)])
    for use in lambda: classes.mean, lambda: classes.variance, lambda: classes.stddev, lambda: classes.icdf(0.5):
        with pytest.raises(NotImplementedError, match=r"use \.probs"):
            use()


def test_rounding_spares_the_variance_and_the_cdf():
    values = bbb.PredictedValues.averaging(torch.full((1, 100), 1e6), torch.full((1, 100), 0.1))
    assert values.variance.item() == pytest.approx(0.01) and 0.999 < values.cdf([2e6]).item() <= 1
