"""Whole training steps (forward, backward, update) of one perceptron, by us and by other libraries."""

from collections.abc import Callable
from importlib.util import find_spec
from itertools import pairwise

from torch import Tensor, nn
from torch.nn.functional import cross_entropy

import bbb
from bbb.fast import fuse
from bbb.steps import PlainStep
from bbb_experiments.runs.recipe import OPTIMIZERS

Step = Callable[[], object]
Loss = Callable[[Tensor, Tensor], Tensor]

PRIOR = bbb.ScaleMixturePrior()
KL_WEIGHT = 1 / 391
RATE = 1e-6  # so low that no network strays from its first weights


def ours(name: str, sizes: list[int], optimizer: str, x: Tensor, y: Tensor) -> Step:
    """``fused`` and ``plain`` Bayes by Backprop, or ``kernel-dropout``: dropout through the fused step's routines."""
    model = (_dropout(sizes)[0] if name == "kernel-dropout" else bbb.BayesMLP(sizes, prior=PRIOR)).to(x.device)
    plain = PlainStep(model, bbb.CategoricalLikelihood(), OPTIMIZERS[optimizer](model.parameters(), lr=RATE))
    step = fuse(plain, name != "plain")
    step.begin_epoch()
    return lambda: step(x, y, KL_WEIGHT)


def other(name: str, sizes: list[int], optimizer: str, x: Tensor, y: Tensor) -> Step:
    """``dropout`` in ordinary torch, or one of the peers."""
    model, loss = _dropout(sizes) if name == "dropout" else PEERS[name][1](sizes)
    descent = OPTIMIZERS[optimizer](model.to(x.device).parameters(), lr=RATE)

    def step() -> None:
        descent.zero_grad()
        loss(x, y).backward()
        descent.step()

    return step


def installed_peers() -> tuple[str, ...]:
    return tuple(name for name, (module, _) in PEERS.items() if find_spec(module))


def _stacked(linear: Callable[[int, int], nn.Module], sizes: list[int]) -> list[nn.Module]:
    return [layer for fan in pairwise(sizes) for layer in (linear(*fan), nn.ReLU())][:-1]


def _dropout(sizes: list[int]) -> tuple[nn.Module, Loss]:
    layers: list[nn.Module] = []
    for rate, fan in zip((0.2, 0.5, 0.5), pairwise(sizes), strict=True):
        layers += [nn.Dropout(rate), nn.Linear(*fan), nn.ReLU()]
    model = nn.Sequential(*layers[:-1])
    return model, lambda x, y: cross_entropy(model(x), y, reduction="sum")


def _blitz(sizes: list[int]) -> tuple[nn.Module, Loss]:
    from blitz.losses import kl_divergence_from_nn
    from blitz.modules import BayesianLinear

    prior = {"prior_pi": PRIOR.pi, "prior_sigma_1": PRIOR.sigma1, "prior_sigma_2": PRIOR.sigma2}
    model = nn.Sequential(*_stacked(lambda *fan: BayesianLinear(*fan, **prior), sizes))
    return model, lambda x, y: cross_entropy(model(x), y, reduction="sum") + KL_WEIGHT * kl_divergence_from_nn(model)


def _bayesian_torch(sizes: list[int]) -> tuple[nn.Module, Loss]:
    from bayesian_torch.layers import LinearReparameterization

    layers = nn.ModuleList(LinearReparameterization(*fan) for fan in pairwise(sizes))

    def loss(x: Tensor, y: Tensor) -> Tensor:
        total = 0
        for layer in layers:
            output, kl = layer(x)
            x, total = output.relu(), total + kl
        return cross_entropy(output, y, reduction="sum") + KL_WEIGHT * total

    return layers, loss


def _torchbnn(sizes: list[int]) -> tuple[nn.Module, Loss]:
    from torchbnn import BayesLinear, BKLLoss

    model, kl = nn.Sequential(*_stacked(lambda *fan: BayesLinear(0, 0.1, *fan), sizes)), BKLLoss(reduction="sum")
    return model, lambda x, y: cross_entropy(model(x), y, reduction="sum") + KL_WEIGHT * kl(model)


def _torch_blue(sizes: list[int]) -> tuple[nn.Module, Loss]:
    from torch_blue import vi

    model = vi.VISequential(*_stacked(vi.VILinear, sizes))

    def loss(x: Tensor, y: Tensor) -> Tensor:
        output = model(x, samples=1)
        log_prior, log_posterior = output.log_probs.mean(0)
        return cross_entropy(output[0], y, reduction="sum") + KL_WEIGHT * (log_posterior - log_prior)

    return model, loss


# Each distribution's module and network. Only blitz has a mixture prior; the others take their Gaussian one.
PEERS: dict[str, tuple[str, Callable[[list[int]], tuple[nn.Module, Loss]]]] = {
    "blitz-bayesian-pytorch": ("blitz", _blitz),
    "bayesian-torch": ("bayesian_torch", _bayesian_torch),
    "torchbnn": ("torchbnn", _torchbnn),
    "torch-blue": ("torch_blue", _torch_blue),
}
