"""The fused step is the plain one: given the same noise, both move the parameters alike."""

import copy
import math
from ctypes import c_uint64

import pytest
import torch
from torch import nn

import bbb
from bbb.fast import build, ensemble, for_inference, fuse
from bbb.fast.kernel import BLOCK, address
from bbb.fast.local import LocalNetwork
from bbb.steps import PlainStep

pytestmark = pytest.mark.usefixtures("kernel")

MIXTURE = bbb.ScaleMixturePrior(0.5, math.exp(-1), math.exp(-4))
PRIORS = {
    "mixture": (MIXTURE, None),
    "mixture-slab": (MIXTURE, "slab"),
    "gaussian": (bbb.GaussianPrior(0.5), None),
    "gaussian-sampled": (bbb.GaussianPrior(0.5), False),
}
OPTIMISERS = {
    "sgd": lambda parameters: torch.optim.SGD(parameters, lr=1e-3),
    "adam": lambda parameters: torch.optim.Adam(parameters, lr=1e-3),
    "adam-decay": lambda parameters: torch.optim.Adam(parameters, 1e-3, (0.8, 0.9), 1e-4, weight_decay=0.5),
}


def batch(features=21, rows=19):
    generator = torch.Generator().manual_seed(0)
    return torch.randn(rows, features, generator=generator), torch.randint(3, (rows,), generator=generator)


def perceptron(prior=MIXTURE, **options):
    with bbb.seeded(0):
        return bbb.BayesMLP([21, 37, 18, 3], prior=prior, init_sigma=0.05, **options)


def steps(model, optimiser, samples=1, closed_form=None, likelihood=None):
    """Two plain steps, on copies of one model."""
    pairs = [copy.deepcopy((model, likelihood or bbb.CategoricalLikelihood())) for _ in range(2)]
    build_one = OPTIMISERS[optimiser]
    return [
        PlainStep(m, lik, build_one([*m.parameters(), *lik.parameters()]), samples, closed_form) for m, lik in pairs
    ]


def kernel_noise(step):
    """The noise behind the step's present draws, in the order in which the plain step asks for it."""
    update, noise = step.update.update, []
    for draw in range(update.draws - step.samples, update.draws):
        first = 0
        for slot in step.slots:
            size = slot.w[0].numel()
            eps = torch.empty(blocks := -(-size // BLOCK), BLOCK)
            build.load().bbb_noise(c_uint64(update.seed), draw, first, blocks, address(eps))
            first += blocks
            if isinstance(slot.source, bbb.GaussianPosterior):
                noise.append(eps.flatten()[:size].view_as(slot.w[0]))
    return noise


def assert_same_path(fused, plain, x, y, shares, noise=kernel_noise, atol=2e-6):
    before = copy.deepcopy(plain.model.state_dict())
    with bbb.seeded(1, device=x.device):
        fused.begin_epoch()
        for share in shares:
            queue = noise(fused)

            def like(tensor, queue=queue):  # local sampling draws its outputs from torch's generator in both steps
                return queue.pop(0) if isinstance(tensor, nn.Parameter) else torch.randn(tensor.shape)

            with pytest.MonkeyPatch.context() as patch, torch.random.fork_rng([]):
                patch.setattr(torch, "randn_like", like)
                expected = plain(x, y, share)
            assert not queue
            torch.testing.assert_close(fused(x, y, share), expected, rtol=1e-4, atol=1e-4)
    for part in ("model", "likelihood"):
        ours, theirs = (getattr(step, part).state_dict() for step in (fused, plain))
        torch.testing.assert_close(ours, theirs, rtol=2e-6, atol=atol)
    for name, value in plain.model.state_dict().items():
        assert (value - before[name]).abs().max() > 10 * atol, f"{name} moved too little for the comparison to count"


@pytest.mark.parametrize(("samples", "shares"), [(1, "geometric"), (3, "uniform")])  # a step sees only its own share
@pytest.mark.parametrize("optimiser", OPTIMISERS)
@pytest.mark.parametrize("prior", PRIORS)
def test_it_follows_autograd_over_many_steps(prior, optimiser, samples, shares):
    prior, closed_form = PRIORS[prior]
    first, plain = steps(perceptron(prior), optimiser, samples, closed_form)
    fused = fuse(first, True)
    assert fused.network is not None
    assert_same_path(fused, plain, *batch(), bbb.kl_weights(40, shares), atol=1e-5)


@pytest.mark.parametrize("samples", [1, 3])
@pytest.mark.parametrize("optimiser", OPTIMISERS)
@pytest.mark.parametrize("prior", PRIORS)
def test_it_follows_autograd_under_local_sampling(prior, optimiser, samples):
    prior, closed_form = PRIORS[prior]
    first, plain = steps(perceptron(prior, sampling="local"), optimiser, samples, closed_form)
    fused = fuse(first, True)
    assert isinstance(fused.network, LocalNetwork) == (samples == 1)
    assert_same_path(fused, plain, *batch(), bbb.kl_weights(40, "geometric"), atol=1e-5)


def test_local_sampling_passes_no_gradient_through_a_zero_variance():
    with bbb.seeded(0):
        below, above = (bbb.BayesLinear(*fan, bias=False, sampling="local") for fan in ((21, 8), (8, 3)))
    first, plain = steps(nn.Sequential(below, nn.ReLU(), above), "adam")
    fused, (x, y) = fuse(first, True), batch()
    x[::3] = 0
    assert isinstance(fused.network, LocalNetwork)
    assert_same_path(fused, plain, x, y, [0.1] * 20)


def test_local_sampling_follows_autograd_where_products_skip_zeros():
    with bbb.seeded(0):
        model = bbb.BayesMLP([784, 120, 3], prior=MIXTURE, sampling="local", init_sigma=0.05)
    first, plain = steps(model, "sgd")
    x, y = batch(784, 128)
    assert_same_path(fuse(first, True), plain, x * (x > 1), y, [0.5] * 3)


@pytest.mark.parametrize("other", ["drawn", "ordinary", "dropout"])
def test_a_perceptron_that_is_not_all_local_is_left_to_autograd(other):
    with bbb.seeded(0):
        above = {
            "drawn": [bbb.BayesLinear(8, 3)],
            "ordinary": [nn.Linear(8, 3)],
            "dropout": [nn.Dropout(0.2), bbb.BayesLinear(8, 3, sampling="local")],
        }
        model = nn.Sequential(bbb.BayesLinear(21, 8, sampling="local"), nn.ReLU(), *above[other])
    first, plain = steps(model, "adam")
    fused = fuse(first, True)
    assert fused.network is None
    assert_same_path(fused, plain, *batch(), [0.1] * 20)


def test_local_layers_mix_with_drawn_and_ordinary_ones():
    with bbb.seeded(0):
        local = bbb.BayesLinear(21, 8, bias=False, prior=MIXTURE, sampling="local")
        model = nn.Sequential(local, nn.Tanh(), nn.Linear(8, 4), bbb.BayesLinear(4, 3))
    first, plain = steps(model, "adam", 2)
    assert_same_path(fuse(first, True), plain, *batch(), [0.1] * 20)


@pytest.mark.parametrize(("fused", "taken"), [(None, True), (False, False)])
def test_local_sampling_is_fused_unless_told_not_to(fused, taken):
    model = perceptron(sampling="local")
    assert bbb.fit(model, bbb.CategoricalLikelihood(), batch(), 1, fused=fused, progress=False).fused is taken


@pytest.mark.parametrize("optimiser", ["sgd", "adam"])
@pytest.mark.parametrize("prior", PRIORS)
def test_at_extreme_rho_and_in_the_priors_tails(prior, optimiser):
    prior, closed_form = PRIORS[prior]
    if prior is MIXTURE and (closed_form, optimiser) != ("slab", "sgd"):  # there a draw hits so steep a spike by chance
        prior = bbb.ScaleMixturePrior(0.5, math.exp(-1), math.exp(-8))
    model = nn.Sequential(bbb.BayesLinear(21, 3, bias=False, prior=prior))
    rho = torch.tensor(
        [-200, -100, -87, -40, -20.5, -19.5, -15, -8, -4, -1, -1e-3, 0, 1e-3, 1, 3, 10, 19, 21, 50, 90, 100]
    )
    with torch.no_grad():
        model[0].weight.rho.copy_(rho.expand(3, -1))
        model[0].weight.mu.copy_(torch.tensor([[5.0], [-40.0], [0.3]]).expand(-1, 21))
    first, plain = steps(model, optimiser, closed_form=closed_form)
    x, y = batch()
    assert_same_path(fuse(first, True), plain, x / 100, y, [0.5] * 20, atol=1e-5)


@pytest.mark.parametrize("pi", [0.0, 1e-30, 0.25, 1.0])
@pytest.mark.parametrize("sigmas", [(0.5, 0.05), (0.05, 0.5), (0.3, 0.3)])
@pytest.mark.parametrize("closed_form", [None, "slab"])
def test_every_corner_of_the_mixture(pi, sigmas, closed_form):
    first, plain = steps(perceptron(bbb.ScaleMixturePrior(pi, *sigmas)), "sgd", closed_form=closed_form)
    assert_same_path(fuse(first, True), plain, *batch(), [0.5] * 5)


def test_any_module_and_a_learned_noise_take_the_pass_under_autograd():
    with bbb.seeded(0):
        layers = (
            bbb.BayesLinear(21, 8, prior=MIXTURE),
            nn.LayerNorm(8),
            nn.Tanh(),
            nn.Linear(8, 4),
            bbb.BayesLinear(4, 1),
        )
    first, plain = steps(nn.Sequential(*layers), "adam", 2, likelihood=bbb.GaussianLikelihood(0.5, learn=True))
    fused = fuse(first, True)
    assert fused.network is None
    x, y = batch()
    assert_same_path(fused, plain, x, y.float(), [0.1] * 20)


@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_an_ordinary_network_follows_autograd(optimiser):
    with bbb.seeded(0):
        model = nn.Sequential(
            nn.Linear(21, 450), nn.ReLU(), nn.Linear(450, 70, bias=False), nn.ReLU(), nn.Linear(70, 3)
        )
    first, plain = steps(model, optimiser)
    assert_same_path(fuse(first, True), plain, *batch(), [0.0] * 5, atol=1e-5)


def test_dropout_has_the_right_rate_scale_and_gradient():
    with bbb.seeded(0):
        model = nn.Sequential(nn.Dropout(0.2), nn.Linear(21, 300), nn.ReLU(), nn.Dropout(0.5), nn.Linear(300, 3))
    first, plain = steps(model, "sgd")
    fused, (x, y) = fuse(first, True), batch(rows=500)
    with bbb.seeded(0):
        fused.begin_epoch()
    cost = fused(x, y, 0.0)
    kept_x, kept_h = (inputs.T != 0 for inputs, _ in fused.network.buffers)
    hidden = plain.model[1](x * kept_x / 0.8).relu()
    assert kept_x.float().mean() == pytest.approx(0.8, abs=0.015)
    assert kept_h[hidden > 0].float().mean() == pytest.approx(0.5, abs=0.01)
    expected = plain.likelihood.nll(plain.model[4](hidden * kept_h / 0.5), y)
    expected.backward()
    plain.optimizer.step()
    torch.testing.assert_close(cost, expected.detach())
    torch.testing.assert_close(fused.model.state_dict(), plain.model.state_dict(), rtol=1e-5, atol=1e-7)
    fused(x, y, 0.0)
    assert not torch.equal(kept_x, fused.network.buffers[0][0].T != 0)


@pytest.mark.parametrize("samples", [1, 3, 5])  # a draw is shared by the threads, or has one to itself, or both
def test_the_thread_count_changes_nothing(samples):
    results, before = [], torch.get_num_threads()
    options = {"samples": samples, "seed": 0, "fused": True, "progress": False}
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            with bbb.seeded(0):
                model = nn.Sequential(nn.Dropout(0.2), *bbb.BayesMLP([21, 500, 300, 3], prior=MIXTURE))
            bbb.fit(model, bbb.CategoricalLikelihood(), batch(rows=300), 1, **options)
            results.append(model.state_dict())
    finally:
        torch.set_num_threads(before)
    torch.testing.assert_close(*results, rtol=0, atol=0)


def test_all_draws_at_once_give_what_one_after_another_does():
    model = nn.Sequential(nn.Dropout(0.2), *perceptron()[:-1], nn.Dropout(0.5), perceptron()[-1])
    fused, (x, _) = fuse(steps(model, "sgd", samples=3)[0], True), batch()
    fused.begin_epoch()
    network = fused.network

    def at_once():
        network.backward_draws(outputs := network.forward_draws(x))
        return outputs

    def in_turn():
        outputs = []
        for sample in range(3):
            outputs.append(network.forward(x, sample))
            network.backward(outputs[-1], sample)
        return torch.stack(outputs)

    def two_steps(step):
        with bbb.seeded(1):
            network.begin()
        for slot in fused.slots:
            slot.grad.zero_()
        return [step(), step(), *(slot.grad.clone() for slot in fused.slots)]

    together = two_steps(at_once)
    assert not torch.equal(*together[:2])  # the second step has masks of its own
    torch.testing.assert_close(together, two_steps(in_turn), rtol=0, atol=0)


@pytest.mark.parametrize("name", ["mu", "rho"])
def test_a_nan_is_not_hidden(name):
    fused = fuse(steps(perceptron(), "sgd")[0], True)
    getattr(fused.model[0].weight, name).data[0, 0] = math.nan
    fused.begin_epoch()
    assert fused(*batch(), 0.1).isnan()


def test_denormals_are_left_as_they_were_found():
    bbb.fit(perceptron(), bbb.CategoricalLikelihood(), batch(), 1, fused=True, progress=False)
    assert torch.tensor(1e-38) / 100 > 0


def hooked():
    model = perceptron()
    model[0].weight.mu.register_hook(lambda grad: grad)
    return model


@pytest.mark.parametrize(
    ("make", "optimiser", "reason"),
    [
        (perceptron, torch.optim.RMSprop, "RMSprop"),
        (perceptron, lambda p: torch.optim.SGD(p, momentum=0.9), "momentum"),
        (lambda: perceptron().to("meta"), torch.optim.Adam, "CPUs and CUDA"),
        (lambda: perceptron().double(), torch.optim.Adam, "float32"),
        (lambda: bbb.prune(perceptron(), 0.5), torch.optim.Adam, "pruned"),
        (lambda: perceptron(torch.distributions.Laplace(0, 1)), torch.optim.Adam, "priors"),
        (lambda: perceptron().requires_grad_(False), torch.optim.Adam, "frozen"),
        (lambda: nn.Sequential(nn.Linear(2, 2), nn.Tanh()), torch.optim.Adam, "ordinary"),
        (hooked, torch.optim.Adam, "hooks"),
    ],
)
def test_where_it_does_not_apply_the_plain_step_is_taken(make, optimiser, reason):
    model = make()
    plain = PlainStep(model, bbb.CategoricalLikelihood(), optimiser(model.parameters()))
    assert fuse(plain) is plain
    with pytest.raises(ValueError, match=reason):
        fuse(plain, True)


@pytest.mark.parametrize(("fused", "taken"), [(None, True), (False, False)])
def test_fit_picks_it_unless_told_not_to(fused, taken):
    assert bbb.fit(perceptron(), bbb.CategoricalLikelihood(), batch(), 1, fused=fused, progress=False).fused is taken


@pytest.mark.parametrize("at_mean", [False, True])
def test_the_view_for_inference_predicts_as_the_model_does(at_mean):
    model, (x, _) = perceptron(), batch(rows=300)
    predictions = []
    for network in (model, for_inference(model)):
        with bbb.seeded(0):
            predictions.append(bbb.predict(network, bbb.CategoricalLikelihood(), x, 3, at_mean=at_mean).probs)
    assert for_inference(model) is not model
    torch.testing.assert_close(*predictions)


@pytest.mark.parametrize("sampling", ["weights", "local"])
def test_a_gaussian_likelihoods_gradient_by_hand_follows_autograd(sampling):
    likelihood, (x, _) = bbb.GaussianLikelihood([0.5, 1.0, 2.0]), batch()
    first, plain = steps(perceptron(sampling=sampling), "adam", likelihood=likelihood)
    assert_same_path(fuse(first, True), plain, x, x[:, :3].sin(), [0.1] * 10)


@pytest.mark.parametrize("sampling", ["weights", "local"])
def test_a_run_that_nobody_watches_ends_as_one_that_is_watched(sampling):
    found, (x, _) = [], batch()
    for on_epoch in None, lambda epoch: None:
        model, likelihood = perceptron(bbb.GaussianPrior(0.5), sampling=sampling), bbb.GaussianLikelihood()
        history = bbb.fit(model, likelihood, (x, x[:, :3]), 50, batch_size=8, seed=0, on_epoch=on_epoch, progress=False)
        found.append((history["kl"], history["nll"], [(p, p.grad) for p in model.parameters()], likelihood.sigma))
    (kl, *rest), (expected_kl, *expected) = found
    assert kl == pytest.approx(expected_kl, rel=1e-5)
    torch.testing.assert_close(rest, expected, rtol=0, atol=0)


@pytest.mark.parametrize("pruned", [0, 0.5])
def test_draws_made_many_at_once_are_those_made_one_at_a_time(pruned, monkeypatch):
    model, (x, _), found = bbb.prune(perceptron(), pruned), batch(), []
    for room in 0, 7000:
        monkeypatch.setattr(ensemble, "ROOM", room)
        with bbb.seeded(0), torch.no_grad():
            found.append((ensemble.draws_at_once(model, x), bbb.sample_outputs(model, x, 10)))
    assert [at_once for at_once, _ in found] == [0, 3]
    torch.testing.assert_close(found[0][1], found[1][1])
