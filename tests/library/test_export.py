"""A Bayesian network, exported as an ordinary one."""

import io
import zipfile

import pytest
import torch
from torch import nn

import bbb


def test_a_pruned_perceptron_becomes_a_sequential_at_its_mean_weights(device):
    model = bbb.prune(bbb.BayesMLP([5, 14, 1]).to(device), 2 / 3)
    ordinary = bbb.to_ordinary(model)
    assert [type(module) for module in ordinary.modules()] == [nn.Sequential, nn.Linear, nn.ReLU, nn.Linear]
    assert sum(parameter.count_nonzero() for parameter in ordinary.parameters()) == 33  # of 99
    x = torch.randn(7, 5, device=device)
    with bbb.mean_weights(model):
        assert torch.equal(ordinary(x), model(x))


def test_the_saved_export_needs_only_torch():
    convolutions = bbb.BayesConv1d(2, 2, 3), bbb.BayesConv2d(2, 2, 3, bias=False)
    file = io.BytesIO()
    torch.save(bbb.to_ordinary(nn.Sequential(bbb.BayesMLP([3, 4, 2]), *convolutions)), file)
    assert b"bbb" not in zipfile.ZipFile(file).read("archive/data.pkl")
    file.seek(0)
    with torch.serialization.safe_globals([nn.Sequential, nn.Linear, nn.ReLU, nn.Conv1d, nn.Conv2d]):
        loaded = torch.load(file, weights_only=True)  # refuses every other class
    by_hand = nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Linear(4, 2))
    by_hand = nn.Sequential(by_hand, nn.Conv1d(2, 2, 3), nn.Conv2d(2, 2, 3, bias=False))
    by_hand.load_state_dict(loaded.state_dict())
    assert [vars(module).keys() for module in loaded.modules()] == [vars(module).keys() for module in by_hand.modules()]


def test_the_original_is_left_alone():
    layer = bbb.BayesLinear(3, 2, dtype=torch.float64).eval()
    before = layer.weight.mu.clone()
    ordinary = bbb.to_ordinary(layer)
    assert (type(ordinary), ordinary.weight.dtype, ordinary.training) == (nn.Linear, torch.float64, False)
    nn.init.zeros_(ordinary.weight)
    assert torch.equal(layer.weight.mu, before)


def test_sharing_freezing_and_hooks_are_kept():
    first, second = bbb.BayesLinear(2, 2), bbb.BayesLinear(2, 2)
    second.weight = first.weight
    second.bias.requires_grad_(False)
    first.register_forward_hook(lambda layer, inputs, output: output * 0)
    ordinary = bbb.to_ordinary(nn.Sequential(first, second, first))
    assert ordinary[0] is ordinary[2] and ordinary[0].weight is ordinary[1].weight
    assert [parameter.requires_grad for parameter in ordinary.parameters()] == [True, True, False]
    assert not ordinary(torch.ones(2)).any()


def test_what_has_no_ordinary_form_is_refused():
    class Doubled(bbb.BayesLinear):
        def affine(self, x, weight, bias):
            return 2 * super().affine(x, weight, bias)

    with pytest.raises(TypeError, match=r"\['1.weight', '1.bias'\]"):
        bbb.to_ordinary(nn.Sequential(bbb.BayesLinear(2, 2), Doubled(2, 2)))
    with pytest.raises(TypeError, match="model must be an nn.Module, got {}"):
        bbb.to_ordinary({})
