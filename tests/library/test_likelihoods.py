import math
import re

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from small_problems import scales, two_classes, two_targets
from torch.distributions import Categorical, Normal
from torch.testing import assert_close

import bbb

CLASSES = bbb.CategoricalLikelihood()


def test_the_gaussian_likelihood_is_a_density_not_a_squared_error():
    assert bbb.GaussianLikelihood(0.5).nll(torch.zeros(1, 1), torch.ones(1, 1)).item() == pytest.approx(2.226, abs=1e-3)


@given(scales(-4, 3), st.integers(1, 6), st.booleans())
def test_the_gaussian_cost_is_a_sum_over_examples_and_outputs(sigma, rows, learn):
    output, y = two_targets(rows, seed=1)[1], two_targets(rows)[1]
    expected = -Normal(output, sigma).log_prob(y).sum()
    assert_close(bbb.GaussianLikelihood(sigma, learn=learn).nll(output, y), expected, rtol=1e-5, atol=1e-5)


@given(st.lists(st.integers(1, 3), min_size=1, max_size=3), scales(-2, 8))
def test_the_categorical_cost_is_a_sum_over_examples(batch, scale):
    with bbb.seeded(0):
        logits, y = scale * torch.randn(*batch, 4, dtype=torch.float64), torch.randint(4, batch)
    assert_close(CLASSES.nll(logits, y), -Categorical(logits=logits).log_prob(y).sum())


def test_the_noise_is_a_parameter_only_if_it_is_learned():
    fixed, learned = bbb.GaussianLikelihood(0.5), bbb.GaussianLikelihood(0.5, learn=True)
    assert not list(fixed.parameters()) and list(learned.parameters()) == [learned.log_sigma]
    assert (fixed.sigma.item(), learned.sigma.item()) == pytest.approx((0.5, 0.5))


def test_a_predicted_noise_is_the_second_half_of_the_outputs():
    likelihood, output, y = bbb.GaussianLikelihood("predicted"), torch.tensor([[1.0, 2.0, 0.0, 30.0]]), torch.ones(1, 2)
    expected = Normal(torch.tensor([[1.0, 2.0]]), torch.tensor([[math.log(2), 30.0]]))
    assert_close(likelihood.nll(output, y), -expected.log_prob(y).sum())
    assert_close(likelihood.predictive([output]).stddev, expected.stddev)


def test_a_predicted_noise_cannot_reach_zero():
    assert bbb.GaussianLikelihood("predicted").nll(torch.tensor([[0.0, -200.0]]), torch.ones(1)).isfinite()


def test_a_predicted_noise_needs_outputs_in_pairs_and_cannot_be_learned():
    with pytest.raises(ValueError, match=r"two outputs for each target, got shape \(5, 3\)"):
        bbb.GaussianLikelihood("predicted").nll(torch.ones(5, 3), torch.ones(5))
    with pytest.raises(ValueError, match="learn=True needs a number for sigma, got 'predicted'"):
        bbb.GaussianLikelihood("predicted", learn=True)


@pytest.mark.parametrize(
    ("likelihood", "columns"),
    [
        (bbb.GaussianLikelihood(1.0), 0),
        (bbb.GaussianLikelihood(1.0), slice(1)),
        (bbb.GaussianLikelihood("predicted"), slice(2)),
        (CLASSES, slice(2)),
    ],
)
def test_targets_as_a_column_or_as_a_vector_give_the_same(likelihood, columns):
    x, y = two_classes()
    output = x[:, columns]
    predictive = likelihood.predictive([output])
    assert likelihood.nll(output, y) == likelihood.nll(output, y[:, None])
    assert likelihood.scores(predictive, y) == likelihood.scores(predictive, y[:, None])
    assert likelihood.scores(predictive, y)["nll"] == pytest.approx(likelihood.nll(output, y).item() / 20, rel=1e-5)


@pytest.mark.parametrize(
    ("output", "y"), [((5, 2), (5,)), ((5, 2), (5, 1)), ((5, 1), (5, 2)), ((5, 1), (1, 5)), ((2, 2), (2,))]
)
def test_targets_never_broadcast(output, y):
    with pytest.raises(ValueError, match=f"{re.escape(str(y))}.*{re.escape(str(output))}"):
        bbb.GaussianLikelihood(1.0).nll(torch.ones(output), torch.ones(y))


@pytest.mark.parametrize("label", [-100, -1, 3])
def test_a_label_out_of_range_is_named(label):
    with pytest.raises(ValueError, match=f"y must hold labels from 0 to 2, got {label}"):
        CLASSES.nll(torch.ones(2, 3), torch.tensor([0, label]))


def test_labels_are_whole_numbers_of_any_type():
    x, y = two_classes()
    for dtype in torch.bool, torch.uint8, torch.int32:
        assert CLASSES.nll(x, y.to(dtype)) == CLASSES.nll(x, y)
    with pytest.raises(ValueError, match=r"y must hold whole class numbers, got dtype torch\.float32"):
        CLASSES.nll(x, y + 0.5)


def test_probabilities_are_averaged_not_logits():
    predictive = CLASSES.predictive([torch.tensor([[10.0, 0.0]]), torch.tensor([[0.0, 2.0]])])
    assert predictive.probs[0, 0].item() == pytest.approx(0.560, abs=1e-3)


def test_a_confident_mistake_keeps_its_true_log_loss():
    predictive = CLASSES.predictive([torch.tensor([[500.0, 0.0], [500.0, 0.0]])] * 3)
    assert CLASSES.scores(predictive, torch.tensor([0, 1])) == pytest.approx({"nll": 250, "error": 0.5})


def test_the_gaussian_predictive_is_a_mixture_with_the_noise_in_it():
    likelihood = bbb.GaussianLikelihood(0.5)
    predictive = likelihood.predictive([torch.tensor([[0.0]]), torch.tensor([[2.0]])])
    assert (predictive.mean.item(), predictive.variance.item()) == pytest.approx((1, 1.25))
    density = (math.exp(-18) + math.exp(-2)) / 2 / math.sqrt(2 * math.pi * 0.25)
    assert likelihood.scores(predictive, torch.tensor([3.0])) == pytest.approx({"nll": -math.log(density), "rmse": 2})
