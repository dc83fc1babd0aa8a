"""One posterior of the small network: sampled by NUTS, or approximated by Bayes by Backprop."""

import numpy as np
import torch
from torch import nn
from tqdm import trange

import bbb
from bbb_experiments.nuts.network import network, standardise
from bbb_experiments.nuts.settings import OPENING, Nuts
from bbb_experiments.regression.curve import GRID
from bbb_experiments.regression.predictions import Predictor, outcomes, predictor
from bbb_experiments.runs import Arrays, Run


def run(settings: Nuts, run: Run) -> Arrays:
    arrays, predict = _sample(settings, run) if settings.method == "nuts" else _approximate(settings, run)
    return arrays | outcomes(predict, settings.data, settings.seed)


def replay(settings: Nuts, run: Run) -> Arrays:
    if settings.method == "nuts":
        return {"first_potential": _chain(settings, 0, min(OPENING, settings.warmup))["potential"]}
    return {"first_loss": _fit(settings, 0, min(OPENING, settings.epochs), run)[1]}


def _sample(settings: Nuts, run: Run) -> tuple[Arrays, Predictor]:
    from bbb_experiments.nuts.sampler import diagnose

    run.confirm(settings, by_kernel=True, device="cpu")
    numbers = trange(settings.chains, unit="chain", **({} if run.progress else {"disable": True}))
    chains = [_chain(settings, number, settings.warmup + settings.draws) for number in numbers]
    weights = np.concatenate([chain["weights"][settings.warmup :] for chain in chains])

    def predict(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.stack([network(draw, x) for draw in weights]), np.full(len(x), settings.noise_sd)

    outputs = predict(GRID[:, None])[0].reshape(settings.chains, settings.draws, -1)
    r_hat, ess = diagnose(outputs)
    arrays = {name: np.stack([chain[name] for chain in chains]) for name in ("leapfrogs", "divergent")}
    arrays |= {"r_hat": r_hat, "ess": ess, "chain_spread": outputs.std(axis=1)}
    return arrays | {"first_potential": chains[0]["potential"]}, predict


def _chain(settings: Nuts, number: int, stop: int) -> Arrays:
    """A chain that starts from its own draw of the prior."""
    from bbb_experiments.nuts.sampler import chain

    generator = np.random.default_rng([settings.seed, 2, number])
    start, seed = generator.normal(0, settings.prior_sd, 3 * settings.units + 1), int(generator.integers(2**31))
    x, y = (column.astype(float) for column in settings.data)
    problem = x, y, settings.noise_sd, settings.prior_sd
    return chain(start, problem, seed, settings.warmup, settings.draws, settings.max_tree_depth, stop)


def _approximate(settings: Nuts, run: Run) -> tuple[Arrays, Predictor]:
    fits = [_fit(settings, number, settings.epochs, run) for number in range(settings.chains)]
    models, losses = zip(*fits, strict=True)
    likelihood, device = bbb.GaussianLikelihood(settings.noise_sd), run.workspace.device
    x, y = _tensors(settings, device)
    with bbb.seeded(settings.seed, "free energy", device=device), torch.no_grad():
        free = [
            bbb.negative_elbo(model, likelihood, x, y, 1.0, samples=settings.draws).total.item() for model in models
        ]
    grid = standardise(GRID[:, None])
    spread = [predictor(model, likelihood, settings.draws, settings.seed)(grid)[0].std(axis=0) for model in models]
    best = predictor(models[np.argmin(free)], likelihood, settings.chains * settings.draws, settings.seed)
    arrays = {"free_energy": np.array(free), "chain_spread": np.stack(spread), "first_loss": losses[0]}
    return arrays, lambda inputs: best(standardise(inputs))


def _fit(settings: Nuts, number: int, epochs: int, run: Run) -> tuple[nn.Module, np.ndarray]:
    """A fit from its own first weights, and its loss in each epoch."""
    device = run.workspace.device
    with bbb.seeded(settings.seed, number):
        model = bbb.BayesMLP([1, settings.units, 1], prior=bbb.GaussianPrior(settings.prior_sd)).to(device)
        optimizer = torch.optim.Adam(model.parameters(), settings.lr)
        cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, settings.epochs)
        options = {"batch_size": settings.batch_size, "optimizer": optimizer, "scheduler": cosine}
        problem = bbb.GaussianLikelihood(settings.noise_sd), _tensors(settings, device), epochs
        history = run.fit(settings, model, *problem, **options)
    return model, np.array(history["loss"], np.float32)


def _tensors(settings: Nuts, device: str) -> tuple[torch.Tensor, torch.Tensor]:
    x, y = settings.data
    return torch.as_tensor(standardise(x), device=device), torch.as_tensor(y, device=device)
