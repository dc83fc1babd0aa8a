"""The Bayesian convolutions, against torch's own."""

import pytest
import torch
from torch import nn

import bbb

OPTIONS = [
    (1, {"kernel_size": 3}),
    (1, {"kernel_size": 4, "padding": "same", "padding_mode": "circular", "bias": False}),
    (1, {"kernel_size": 2, "stride": 2, "padding": 3, "dilation": 2, "groups": 2, "padding_mode": "replicate"}),
    (2, {"kernel_size": (2, 3), "stride": (2, 1), "padding": (0, 2), "dilation": (1, 2)}),
    (2, {"kernel_size": (3, 2), "padding": "same", "padding_mode": "reflect", "groups": 2, "bias": False}),
    (2, {"kernel_size": 1, "padding": "valid", "dtype": torch.float64}),
]
CLASSES = {1: (nn.Conv1d, bbb.BayesConv1d), 2: (nn.Conv2d, bbb.BayesConv2d)}


@pytest.fixture(autouse=True)
def seed(device):
    with bbb.seeded(0, device=device):
        yield


@pytest.mark.parametrize("sampling", ["weights", "local"])
@pytest.mark.parametrize(("axes", "options"), OPTIONS)
def test_every_option_acts_as_in_torch(axes, options, sampling, device):
    ordinary, bayesian = CLASSES[axes]
    built = bayesian(4, 6, **options, sampling=sampling, init_sigma=1e-9, device=device)
    reference = ordinary(4, 6, **options, device=device)
    reference.load_state_dict({name.removesuffix(".mu"): mu for name, mu in built.named_parameters() if "mu" in name})
    converted = bbb.convert(reference, pretrained=False, sampling=sampling, init_sigma=1e-9)
    assert repr(converted) == repr(built) and vars(converted).keys() == vars(built).keys()
    x = torch.randn(3, 4, *[9] * axes).to(reference.weight)
    for layer in built, converted, bbb.to_ordinary(built):
        torch.testing.assert_close(layer(x), reference(x))
        torch.testing.assert_close(layer(x[0]), reference(x[0]))


@pytest.mark.parametrize("sampling", ["weights", "local"])
def test_outputs_have_the_exact_mean_and_variance(sampling):
    layer = bbb.BayesConv1d(1, 4000, 2, padding=1, sampling=sampling, init_sigma=0.5)  # each channel is one draw
    nn.init.constant_(layer.weight.mu, 2.0)
    nn.init.constant_(layer.bias.mu, 1.0)
    first, second = layer(torch.tensor([[1.0, -3.0]]).expand(2, 1, 2))
    assert first.mean(0).tolist() == pytest.approx([3, -3, -5], abs=0.1)
    assert first.var(0).tolist() == pytest.approx([0.25 * 2, 0.25 * 11, 0.25 * 10], rel=0.1)
    assert torch.allclose(first, second, atol=1e-5) == (sampling == "weights")


def test_local_sampling_has_finite_gradients_on_a_blank_image():
    layer = bbb.BayesConv2d(1, 2, 3, bias=False, sampling="local")
    layer(torch.zeros(1, 1, 4, 4)).sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in layer.parameters())


def test_the_complexity_cost_is_summed_over_the_kernel():
    layer = bbb.BayesConv2d(2, 2, 2, groups=2, bias=False, init_sigma=0.1)
    nn.init.constant_(layer.weight.mu, 0.5)
    assert bbb.kl_divergence(layer).item() == pytest.approx(15.461, abs=1e-3)  # eight weights


def test_the_first_means_are_scaled_by_the_inputs_to_one_output():
    assert bbb.BayesConv2d(8, 100, 5, groups=2).weight.mu.std().item() == pytest.approx(0.1, rel=0.05)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("in_channels", 0),
        ("out_channels", 2.5),
        ("kernel_size", (3, 0)),
        ("groups", 3),
        ("padding", "full"),
        ("padding_mode", "mirror"),
        ("sampling", "flipout"),
        ("init_sigma", 0),
    ],
)
def test_bad_options_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        bbb.BayesConv2d(**{"in_channels": 4, "out_channels": 4, "kernel_size": 3, name: value})
