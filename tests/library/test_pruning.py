import math

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from small_problems import PRIORS, SAMPLINGS, constant_layer, flat, network, ordinary_network, train, two_classes
from torch.testing import assert_close

import bbb

WEIGHTS = 26  # in `network()`, biases included


def removed(model):
    """Which weights have neither a mean nor any noise."""
    return torch.cat([(q() == 0).flatten() for q in bbb.posteriors(model)]).cpu()


def test_weights_are_ranked_by_signal_to_noise_not_by_size():
    layer = constant_layer(3, 0.0, 1.0)
    sigma = torch.tensor([[2.0, 0.01, 0.1]])
    layer.weight.load_state_dict({"mu": torch.tensor([[1.0, 0.1, -0.5]]), "rho": sigma.expm1().log()})
    assert_close(bbb.signal_to_noise(layer), torch.tensor([0.5, 10, 5]))
    assert removed(bbb.prune(layer, 1 / 3)).tolist() == [True, False, False]


@given(st.floats(0, 1))
@example(0.0)
@example(1.0)
def test_the_lowest_share_of_all_layers_goes_from_a_copy(fraction):
    model = network()
    ratios, pruned = bbb.signal_to_noise(model), bbb.prune(model, fraction)
    gone = ratios.argsort().argsort() < round(fraction * WEIGHTS)
    assert torch.equal(removed(pruned), gone)
    assert torch.equal(bbb.signal_to_noise(pruned), torch.where(gone, 0, ratios))
    assert torch.equal(flat(model), flat(network())) and not removed(model).any()


@given(st.floats(0, 1), st.floats(0, 1))
def test_pruning_twice_is_pruning_once_by_the_larger_share(first, second):
    twice = bbb.prune(bbb.prune(network(), first), second)
    assert torch.equal(removed(twice), removed(bbb.prune(network(), max(first, second))))


def test_ties_do_not_change_the_number_removed():
    assert removed(bbb.prune(constant_layer(10, 1.0, 0.1), 0.3)).sum() == 3


def test_other_scores_can_rank_the_weights():
    scores = torch.tensor([*range(WEIGHTS - 1), math.inf])
    assert removed(bbb.prune(network(), 0.5, scores)).tolist() == [True] * 13 + [False] * 13


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_a_pruned_weight_has_no_effect_on_the_output(sampling):
    pruned = bbb.prune(constant_layer(2, 1.0, 1.0, sampling=sampling), 0.5, torch.tensor([0, 1]))
    through_pruned, through_kept = pruned(100 * torch.eye(2)).flatten().tolist()
    assert through_pruned == pytest.approx(0) and through_kept != pytest.approx(0)


def test_pruned_weights_carry_no_complexity_cost():
    assert bbb.kl_divergence(bbb.prune(constant_layer(8, 0.5, 0.1), 7 / 8)).item() == pytest.approx(1.933, abs=1e-3)


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_pruned_weights_stay_pruned_through_training(prior, sampling, device):
    model = bbb.prune(network(prior=PRIORS[prior], sampling=sampling).to(device), 0.5)
    gone, before = removed(model), flat(model)
    train(model, fused=None)
    assert torch.equal(removed(model), gone) and not torch.equal(flat(model), before)


def test_a_state_dict_carries_the_pruning_in_and_out():
    model, pruned, x = network(), bbb.prune(network(), 0.5), two_classes()[0]
    model.load_state_dict(pruned.state_dict())
    assert torch.equal(removed(model), removed(pruned)) and model.double()(x.double()).dtype == torch.float64
    model.load_state_dict(network().state_dict())
    assert not removed(model).any()


@pytest.mark.parametrize(
    ("model", "scores", "message"),
    [
        (ordinary_network, None, "model must hold a Bayesian layer, got an ordinary Sequential"),
        (network, torch.ones(5), r"scores must have shape \(26,\), one for each weight, got \(5,\)"),
        (network, torch.full((WEIGHTS,), math.nan), "scores must be finite, got nan"),
    ],
)
def test_what_cannot_be_ranked_is_refused(model, scores, message):
    with pytest.raises(ValueError, match=message):
        bbb.prune(model(), 0.5, scores)
