"""Whole training steps (forward, backward, update) of one perceptron, by us and by other libraries."""

from collections.abc import Callable
from importlib.util import find_spec
from itertools import pairwise

from torch import Tensor, nn
from torch.nn.functional import cross_entropy

import bbb
from bbb.fast import fuse, graphs
from bbb.layers import Sampling
from bbb.steps import PlainStep
from bbb_experiments.runs.recipe import OPTIMIZERS

Step = Callable[[], object]
Loss = Callable[[Tensor, Tensor], Tensor]

PRIOR = bbb.ScaleMixturePrior()
KL_WEIGHT = 1 / 391
RATE = 1e-6  # so low that no network strays from its first weights
IVON = "ivon-opt"
OURS = ("fused", "plain", "fused-local", "kernel-dropout")
ON_A_GPU = ("dropout-fused-optimizer", "dropout-graph")


def ours(name: str, sizes: list[int], optimizer: str, x: Tensor, y: Tensor) -> Step:
    """``fused``, ``plain`` or ``fused-local`` Bayes by Backprop; or ``kernel-dropout``, by the fused step's routines."""
    sampling: Sampling = "local" if name == "fused-local" else "weights"
    model = _dropout(sizes)[0] if name == "kernel-dropout" else bbb.BayesMLP(sizes, prior=PRIOR, sampling=sampling)
    descent = OPTIMIZERS[optimizer](model.to(x.device).parameters(), lr=RATE)
    step = fuse(PlainStep(model, bbb.CategoricalLikelihood(), descent), name != "plain")
    step.begin_epoch()
    return lambda: step(x, y, KL_WEIGHT)


def other(name: str, sizes: list[int], optimizer: str, x: Tensor, y: Tensor) -> Step:
    """``dropout`` in ordinary torch, or one of the peers, or dropout at torch's fastest ``ON_A_GPU``."""
    if name == IVON:
        return _ivon(sizes, x, y)
    model, loss = PEERS[name][1](sizes) if name in PEERS else _dropout(sizes)
    options = {"fused": True} if name in ON_A_GPU else {}
    if name == "dropout-graph" and optimizer == "adam":
        options["capturable"] = True
    descent = OPTIMIZERS[optimizer](model.to(x.device).parameters(), lr=RATE, **options)

    def step(x: Tensor, y: Tensor) -> Tensor:
        descent.zero_grad()
        cost = loss(x, y)
        cost.backward()
        descent.step()
        return cost.detach()

    return _from_a_graph(step, x, y) if name == "dropout-graph" else lambda: step(x, y)


def installed_peers() -> tuple[str, ...]:
    modules = {name: module for name, (module, _) in PEERS.items()} | {IVON: "ivon"}
    return tuple(name for name, module in modules.items() if find_spec(module))


def _from_a_graph(work: graphs.Work, x: Tensor, y: Tensor) -> Step:
    """Like our own step, it copies each batch into the graph's memory."""
    for _ in range(graphs.WARM_UP):
        work(x, y)
    graph = graphs.capture(work, x.clone(), y.clone())

    def step() -> Tensor:
        graph.x.copy_(x)
        graph.y.copy_(y)
        graph.replay()
        return graph.cost

    step.work = work  # type: ignore[attr-defined]  # a graph does not keep its model and optimiser alive
    return step


def _ivon(sizes: list[int], x: Tensor, y: Tensor) -> Step:
    """IVON is itself an optimiser, of an ordinary network, so its step is the same in the cases of SGD and of Adam."""
    import ivon

    model = nn.Sequential(*_stacked(nn.Linear, sizes)).to(x.device)
    descent = ivon.IVON(model.parameters(), lr=RATE, ess=len(x) / KL_WEIGHT)

    def step() -> Tensor:
        with descent.sampled_params(train=True):
            descent.zero_grad()
            cost = cross_entropy(model(x), y)
            cost.backward()
        descent.step()
        return cost.detach()

    return step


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
