"""Conversion keeps what a model computes, counts each weight once, and reports what it leaves."""

import copy
import re
import warnings
from functools import partial

import pytest
import torch
from torch import nn
from torch.nn.functional import linear
from torch.nn.utils import parametrizations, prune

import bbb

pytestmark = pytest.mark.filterwarnings("error:These stay ordinary")
convert = partial(bbb.convert, pretrained=False)
KL_OF_ONE_WEIGHT = 1.9326  # N(0.5, 0.1^2) from N(0, 1)


@pytest.fixture(autouse=True)
def seed(device):
    with bbb.seeded(0, device=device):
        yield


def check(model, x, left=(), **options):
    """Convert with next to no noise; check the output, and that the warning names exactly the modules in ``left``."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        converted = convert(model, init_sigma=1e-9, **options)
    report = "\n".join(str(warning.message) for warning in caught)
    assert re.findall(r"^  (.+?): ", report, re.MULTILINE) == list(left)
    assert set(model.parameters()).isdisjoint(converted.parameters())
    with torch.no_grad():  # which, in evaluation mode, opens the transformer's fast path
        torch.testing.assert_close(converted(x), model(x), atol=1e-4, rtol=1e-4)
    return converted, report


def counted_weights(model):
    """How many weights the complexity cost covers."""
    for q in bbb.posteriors(model):
        nn.init.constant_(q.mu, 0.5)
        nn.init.constant_(q.rho, torch.tensor(0.1).expm1().log())
    return round(bbb.kl_divergence(model).item() / KL_OF_ONE_WEIGHT)


def stack(layers=3):
    return nn.Sequential(*(nn.Linear(4, 4) for _ in range(layers)))


def test_resnet18_keeps_its_output_there_and_back(device):
    from torchvision.models import resnet18

    model, x = resnet18().to(device).eval(), torch.randn(2, 3, 32, 32, device=device)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        converted, _ = check(model, x)
    norms = sum(p.numel() for m in model.modules() if isinstance(m, nn.BatchNorm2d) for p in m.parameters())
    assert sum(q.mu.numel() for q in bbb.posteriors(converted)) == sum(p.numel() for p in model.parameters()) - norms
    assert not any(module.training for module in converted.modules())
    back = bbb.to_ordinary(converted)
    assert repr(back) == repr(model)
    assert all(torch.equal(value, model.state_dict()[name]) for name, value in back.state_dict().items())


@pytest.mark.parametrize("place", [{"dtype": torch.float64}, {"dtype": torch.bfloat16}, {"device": "meta"}])
def test_a_bare_linear_layer_keeps_its_device_and_dtype(place):
    layer, prior = nn.Linear(3, 2, bias=False, **place), bbb.ScaleMixturePrior()
    converted = convert(layer, prior=prior, sampling="local", init_sigma=0.5)
    assert repr(converted) == repr(bbb.BayesLinear(3, 2, bias=False, prior=prior, sampling="local"))
    assert [(p.device, p.dtype) for p in converted.parameters()] == [(layer.weight.device, layer.weight.dtype)] * 2
    assert type(layer) is nn.Linear and isinstance(layer.weight, nn.Parameter)


def test_the_copy_starts_at_the_given_weights_and_sigma_and_draws_no_random_numbers():
    layer, state = nn.Linear(3, 2), torch.get_rng_state()
    converted = convert(layer, init_sigma=0.3)
    assert torch.equal(converted.weight.mu, layer.weight) and torch.equal(converted.bias.mu, layer.bias)
    torch.testing.assert_close(converted.weight.sigma, torch.full((2, 3), 0.3))
    assert torch.equal(torch.get_rng_state(), state)


def test_shared_weights_and_modules_are_counted_once():
    model = stack(2)
    model[1].weight = model[0].weight
    model.append(model[0])
    converted, _ = check(model, torch.randn(2, 4))
    assert converted[0] is converted[2] and converted[0].weight is converted[1].weight
    assert counted_weights(converted) == 16 + 4 + 4


def test_extra_attributes_and_unregistered_references_survive():
    model = stack(1)
    model[0].register_buffer("scale", torch.tensor(2.0))
    model[0].label, model.aliases = "head", [model[0]]
    model.last_output = model(torch.ones(4))  # deepcopy refuses a tensor that has a history
    converted, _ = check(model, torch.randn(2, 4))
    assert (converted[0].scale, converted[0].label, converted.aliases) == (2, "head", [converted[0]])


def test_bayesian_layers_keep_their_own_prior():
    old, new = bbb.GaussianPrior(2.0), bbb.GaussianPrior(3.0)
    converted = convert(nn.Sequential(bbb.BayesLinear(2, 2, prior=old), nn.Linear(2, 2)), new)
    assert [q.prior for q in bbb.posteriors(convert(converted))] == [old, old, new, new]


class Doubled(nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


def altered(change):
    def build():
        change(layer := nn.Linear(4, 4))
        return layer

    return build


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda: Doubled(4, 4), "Doubled is a subclass"),
        (altered(parametrizations.weight_norm), "computed from other parameters"),
        (altered(lambda layer: layer.register_forward_hook(lambda _, x, y: -y)), "hooks"),
        (altered(lambda layer: layer.register_forward_pre_hook(lambda _, x: -x[0])), "hooks"),
        (altered(lambda layer: setattr(layer, "forward", torch.tanh)), "forward has been replaced"),
        (altered(lambda layer: layer.requires_grad_(False)), "frozen"),
        (altered(lambda layer: layer.bias.requires_grad_(False)), "frozen"),
        (lambda: nn.ConvTranspose1d(2, 2, 1), "ConvTranspose1d have no Bayesian form"),
    ],
)
def test_an_unsafe_layer_is_left_working_and_reported(build, reason):
    converted, report = check(nn.Sequential(build(), nn.Linear(4, 4)), torch.randn(2, 4), left=["0"])
    assert reason in report and counted_weights(converted) == 20


def test_lazy_layers_are_left_until_they_have_run():
    model, x = nn.Sequential(nn.LazyLinear(4), nn.LazyBatchNorm1d(), nn.Linear(4, 4)), torch.randn(5, 3)
    with pytest.warns(UserWarning, match="0: it is lazy"):
        assert convert(model)(x).shape == (5, 4)
    model(x)
    assert counted_weights(check(model, x)[0]) == 16 + 20


def test_complex_weights_are_left():
    with pytest.raises(ValueError, match="no layer of the model could be made Bayesian\n.*not plain tensors of real"):
        convert(nn.Linear(2, 2, dtype=torch.cfloat))


def test_a_tie_to_an_embedding_holds_back_every_layer_along_it():
    model = nn.Sequential(nn.Embedding(4, 4), *stack())
    model[1].weight, model[2].bias = model[0].weight, model[1].bias
    converted, report = check(model, torch.tensor([0, 3]), left=["0", "1", "2"])
    assert "1: it is tied to a weight of 0" in report and "2: it is tied to a weight of 1" in report
    assert converted[1].weight is converted[0].weight and counted_weights(converted) == 20


def test_weights_tied_through_their_memory_stay_tied():
    model = stack()
    model[1].weight.data = model[0].weight.data.t()
    converted, _ = check(model, torch.randn(2, 4), left=["0", "1"])
    nn.init.normal_(converted[0].weight)
    assert torch.equal(converted[1].weight, converted[0].weight.t())
    assert not torch.equal(converted[0].weight, model[0].weight)


def test_a_weight_kept_in_a_plain_list_is_left():
    model = stack(2)
    model.decayed = [model[1].weight]
    converted, _ = check(model, torch.randn(2, 4), left=["1"])
    assert converted.decayed[0] is converted[1].weight


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("stacked", [True, False])
def test_a_transformer_encoder_keeps_working(training, stacked):
    encoder = nn.TransformerEncoderLayer(4, 2, 8, dropout=0, batch_first=True)
    model = nn.Sequential(nn.TransformerEncoder(encoder, 1) if stacked else encoder, nn.Linear(4, 4)).train(training)
    prefix = "0.layers.0." if stacked else "0."
    left = [prefix + name for name in ("self_attn", "self_attn.out_proj", "linear1", "linear2")]
    assert counted_weights(check(model, torch.randn(2, 3, 4), left)[0]) == 20


def test_a_transformer_decoder_has_its_feed_forward_layers_converted():
    with pytest.warns(UserWarning, match="out_proj: MultiheadAttention reads its weights"):
        converted = convert(nn.TransformerDecoderLayer(4, 2, 8))
    assert converted(torch.randn(3, 2, 4), torch.randn(5, 2, 4)).shape == (3, 2, 4)
    assert counted_weights(converted) == 40 + 36


class Parent(nn.Module):
    def __init__(self, read):
        super().__init__()
        self.first, self.last, self.read = nn.Linear(4, 4), nn.Linear(4, 4), read

    def forward(self, x):
        return self.last(self.read(self.first, x))


def test_an_ordinary_model_that_calls_a_tensor_gets_pythons_own_error():
    with pytest.raises(TypeError, match="^'Parameter' object is not callable"):
        bbb.sample_outputs(Parent(lambda layer, x: layer.weight(x)), torch.randn(2, 4))


def test_an_input_named_weight_is_no_read_of_a_layer():
    model = Parent(lambda layer, x: layer(x["weight"]))
    assert counted_weights(check(model, {"weight": torch.randn(2, 4)})[0]) == 40


@pytest.mark.parametrize(
    "read",
    [
        lambda layer, x: linear(x, layer.weight),
        lambda layer, x: x @ layer.weight.t(),
        lambda layer, x: x + layer.bias,
        lambda layer, x: x + layer.weight.mean(),
    ],
)
def test_a_direct_read_is_refused_with_its_two_cures(read):
    model, x = Parent(read), torch.randn(2, 4)
    with pytest.raises(TypeError, match="Name that layer in convert's skip, or convert with parameters='all'"):
        bbb.sample_outputs(convert(model), x)
    assert [counted_weights(check(model, x, **cure)[0]) for cure in ({"skip": "first"}, {"parameters": "all"})] == [
        20,
        40,
    ]


@pytest.mark.filterwarnings("ignore:.*weight_norm.*deprecated")
@pytest.mark.parametrize("parameters", ["layers", "all"])
@pytest.mark.parametrize("hook", [nn.utils.weight_norm, nn.utils.spectral_norm, lambda m: prune.identity(m, "weight")])
def test_a_weight_that_a_hook_recomputes_is_refused(hook, parameters):
    with pytest.raises(ValueError, match="1 has a .* hook. Remove it first"):
        convert(nn.Sequential(nn.Linear(4, 4), hook(nn.Linear(4, 4))), parameters=parameters)


def test_a_layer_that_a_closure_calls_is_not_counted_in_vain():
    model = nn.Sequential(nn.Identity(), nn.Linear(4, 4))
    model[0].inner = inner = nn.Linear(4, 4)
    model[0].forward = lambda x: inner(x).relu()
    converted, report = check(model, torch.randn(2, 4), left=["0.inner"])
    assert "holds on to the original" in report and counted_weights(converted) == 20


def test_skipped_modules_stay_ordinary_without_a_warning():
    model = nn.Sequential(nn.Embedding(4, 4), stack(), nn.Linear(4, 4))
    assert counted_weights(check(model, torch.tensor([1]), skip=["0", "1"])[0]) == 20


def test_bad_arguments_are_named():
    with pytest.raises(TypeError, match="model must be an nn.Module"):
        convert(stack().state_dict())
    with pytest.raises(TypeError, match="prior must have a log_prob method, got 1.0"):
        convert(stack(), prior=1.0)
    for name, value in ("sampling", "flipout"), ("init_sigma", -1), ("skip", "head"):
        with pytest.raises(ValueError, match=f"{name} .* got {value!r}"):
            convert(stack(), **{name: value})
    with pytest.raises(ValueError, match="no layer"):
        convert(nn.ReLU())


def striped_images(count, device):
    """Noise, with a bright row in class 0 and a bright column in class 1."""
    x, y = 0.5 * torch.randn(count, 1, 6, 6), torch.arange(count) % 2
    x[y == 0, :, 2, :] += 1
    x[y == 1, :, :, 2] += 1
    return x.to(device), y.to(device)


def conv_net(device):
    features = nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(2), nn.Conv1d(4, 4, 3, stride=2), nn.ReLU()
    return nn.Sequential(*features, nn.Flatten(), nn.Linear(28, 2)).to(device)


@pytest.mark.parametrize(("sampling", "fused"), [("weights", True), ("weights", False), ("local", False)])
def test_a_converted_conv_net_learns(sampling, fused, device):
    model = convert(conv_net(device), sampling=sampling)
    before = copy.deepcopy(model)
    options = {"validation": striped_images(200, device), "batch_size": 32, "lr": 0.02, "progress": False}
    history = bbb.fit(model, bbb.CategoricalLikelihood(), striped_images(512, device), 3, fused=fused, **options)
    assert history.fused == fused and history["val_error"][-1] < 0.05
    assert not any(map(torch.equal, model.parameters(), before.parameters()))


def test_fused_and_plain_steps_agree_on_a_conv_net_with_shared_weights(device):
    net = conv_net(device).extend([nn.Linear(2, 2), nn.Linear(2, 2)]).to(device)
    net[-1].weight = net[-2].weight
    fused, plain = (convert(net, init_sigma=1e-7) for _ in range(2))  # the two steps draw different noise
    fit = partial(bbb.fit, likelihood=bbb.CategoricalLikelihood(), data=striped_images(32, device), progress=False)
    for model in fused, plain:
        fit(model, epochs=5, optimizer=torch.optim.SGD(model.parameters(), lr=0.01), fused=model is fused)
    torch.testing.assert_close(fused.state_dict(), plain.state_dict(), atol=1e-4, rtol=1e-4)
