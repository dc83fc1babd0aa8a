"""One posterior of the small network, either sampled by NUTS or approximated by Bayes by Backprop."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import nn
from tqdm import trange

import bbb
from bbb import checks
from bbb_experiments.errors import UserError
from bbb_experiments.experiment import Run, Settings
from bbb_experiments.nuts.network import network, standardise
from bbb_experiments.records import Arrays
from bbb_experiments.regression.curve import EDGE, GRID, Points, training_data
from bbb_experiments.regression.predictions import Predictor, band_summary, outcomes, predictor, scores
from bbb_experiments.workspace import Workspace

METHODS = ("nuts", "gaussian")
GAP = (0.15, 0.35)
OPENING = 8  # iterations or epochs; a chain is chaotic, and soon magnifies a difference in the last digit
MAX_R_HAT, MIN_ESS_PER_CHAIN = 1.01, 100  # the advice of Vehtari et al. (2021)

SCALES: dict[str, dict[str, int]] = {
    "smoke": {"chains": 2, "warmup": 20, "draws": 20, "max_tree_depth": 6, "epochs": 10},
    "quick": {"warmup": 150, "draws": 300, "max_tree_depth": 10, "epochs": 300},
    "paper": {},
}


@dataclass(frozen=True, kw_only=True)
class Nuts(Settings):
    """One hidden layer of ReLUs, a Gaussian prior and a fixed noise, on points from the curve of Figure 5.

    A record holds the arrays of :mod:`bbb_experiments.regression.predictions`, and ``chain_spread``: for each chain or
    fit, the standard deviation of the network's output along the grid.

    Attributes:
        method: ``"nuts"``, which always runs on the CPU, or ``"gaussian"``: Bayes by Backprop with that prior.
        gap: Leave no training point between the two ends of ``GAP``.
        chains: Independent chains, whose draws are pooled; or independent fits, of which the best by the ELBO is kept.
        draws: Draws from each chain. A fit gives as many as all the chains together.
        warmup: For NUTS: iterations that tune each chain and are then dropped.
        max_tree_depth: For NUTS: an iteration takes fewer than two to this power leapfrog steps.
        epochs: For Bayes by Backprop, as are the settings after it.
        lr: Adam's first learning rate, which falls to zero along a cosine.
    """

    experiment = "nuts"
    algorithm = 1

    method: str = "nuts"
    gap: bool = False
    points: int = 60
    units: int = 20
    prior_sd: float = 0.5
    noise_sd: float = 0.07
    chains: int = 4
    draws: int = 500
    warmup: int = 1000
    max_tree_depth: int = 12
    epochs: int = 3000
    batch_size: int = 15
    lr: float = 0.04

    def check(self) -> None:
        checks.one_of("method", self.method, METHODS)
        if type(self.gap) is not bool:
            raise ValueError(f"gap must be True or False, got {self.gap!r}")
        for name in ("points", "units", "chains", "draws", "warmup", "max_tree_depth", "epochs", "batch_size"):
            checks.count(name, getattr(self, name))
        for name in ("prior_sd", "noise_sd", "lr"):
            checks.positive(name, getattr(self, name))
        if self.draws < 4:
            raise ValueError(f"draws must be at least 4, or convergence cannot be judged, got {self.draws!r}")

    @property
    def data(self) -> Points:
        return training_data(self.points, self.seed, GAP if self.gap else None)

    def run(self, run: Run) -> Arrays:
        arrays, predict = self._sample(run) if self.method == "nuts" else self._approximate(run)
        return arrays | outcomes(predict, self.data, self.seed)

    def summarise(self, arrays: Arrays) -> dict[str, Any]:
        spread = arrays["outputs"].astype(float).std(axis=0)
        summary: dict[str, Any] = band_summary(arrays) | {
            "spread_middle": float(np.interp(np.mean(GAP), GRID, spread)),
            "spread_far": float(spread[-1]),
            "log_loss_sides": (scores(arrays, 0, GAP[0])[0] + scores(arrays, GAP[1], EDGE)[0]) / 2,
            "log_loss_middle": scores(arrays, *GAP)[0],
            "log_loss_beyond": scores(arrays, EDGE, np.inf)[0],
        }
        if self.method == "gaussian":
            return summary | {"free_energy": float(arrays["free_energy"].min())}
        r_hat, ess = float(arrays["r_hat"].max()), float(arrays["ess"].min())
        divergences, leapfrogs = int(arrays["divergent"][:, self.warmup :].sum()), arrays["leapfrogs"][:, self.warmup :]
        return summary | {
            "r_hat": r_hat,
            "ess": ess,
            "divergences": divergences,
            "leapfrogs": float(leapfrogs.mean()),
            "cut_short": float((leapfrogs == 2**self.max_tree_depth - 1).mean()),
            "converged": r_hat < MAX_R_HAT and ess >= MIN_ESS_PER_CHAIN * self.chains and not divergences,
        }

    def opening(self, run: Run) -> Arrays:
        if self.method == "nuts":
            return {"first_potential": self._chain(0, min(OPENING, self.warmup))["potential"]}
        return {"first_loss": self._fit(0, min(OPENING, self.epochs), run)[1]}

    def work(self) -> float:
        return self.chains * (self.warmup + self.draws if self.method == "nuts" else self.epochs)

    def device(self, workspace: Workspace) -> str:
        return "cpu" if self.method == "nuts" else workspace.device

    def noise(self, workspace: Workspace) -> str:
        return "threefry" if self.method == "nuts" or workspace.fuses else super().noise(workspace)  # JAX's, too

    def _sample(self, run: Run) -> tuple[Arrays, Predictor]:
        from bbb_experiments.nuts.sampler import diagnose

        numbers = trange(self.chains, unit="chain", **({} if run.progress else {"disable": True}))
        chains = [self._chain(number, self.warmup + self.draws) for number in numbers]
        weights = np.concatenate([chain["weights"][self.warmup :] for chain in chains])

        def predict(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return np.stack([network(draw, x) for draw in weights]), np.full(len(x), self.noise_sd)

        outputs = predict(GRID[:, None])[0].reshape(self.chains, self.draws, -1)
        r_hat, ess = diagnose(outputs)
        arrays = {name: np.stack([chain[name] for chain in chains]) for name in ("leapfrogs", "divergent")}
        arrays |= {"r_hat": r_hat, "ess": ess, "chain_spread": outputs.std(axis=1)}
        return arrays | {"first_potential": chains[0]["potential"]}, predict

    def _chain(self, number: int, stop: int) -> Arrays:
        """A chain that starts from its own draw of the prior."""
        from bbb_experiments.nuts.sampler import chain

        generator = np.random.default_rng([self.seed, 2, number])
        start, seed = generator.normal(0, self.prior_sd, 3 * self.units + 1), int(generator.integers(2**31))
        x, y = (column.astype(float) for column in self.data)
        problem = x, y, self.noise_sd, self.prior_sd
        return chain(start, problem, seed, self.warmup, self.draws, self.max_tree_depth, stop)

    def _approximate(self, run: Run) -> tuple[Arrays, Predictor]:
        models, losses = zip(*(self._fit(number, self.epochs, run) for number in range(self.chains)), strict=True)
        likelihood, device = bbb.GaussianLikelihood(self.noise_sd), run.workspace.device
        x, y = self._tensors(device)
        with bbb.seeded(self.seed, "free energy", device=device), torch.no_grad():
            free = [bbb.negative_elbo(model, likelihood, x, y, samples=self.draws).total.item() for model in models]
        grid = standardise(GRID[:, None])
        spread = [predictor(model, likelihood, self.draws, self.seed)(grid)[0].std(axis=0) for model in models]
        best = predictor(models[np.argmin(free)], likelihood, self.chains * self.draws, self.seed)
        arrays = {"free_energy": np.array(free), "chain_spread": np.stack(spread), "first_loss": losses[0]}
        return arrays, lambda inputs: best(standardise(inputs))

    def _fit(self, number: int, epochs: int, run: Run) -> tuple[nn.Module, np.ndarray]:
        """A fit from its own first weights, and its loss in each epoch."""
        device = run.workspace.device
        with bbb.seeded(self.seed, number):
            model = bbb.BayesMLP([1, self.units, 1], prior=bbb.GaussianPrior(self.prior_sd)).to(device)
            optimizer = torch.optim.Adam(model.parameters(), self.lr)
            history = bbb.fit(
                model,
                bbb.GaussianLikelihood(self.noise_sd),
                self._tensors(device),
                epochs,
                batch_size=self.batch_size,
                optimizer=optimizer,
                scheduler=torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, self.epochs),
                fused=None if run.workspace.fused else False,
                progress=run.progress,
            )
        return model, np.array(history["loss"], np.float32)

    def _tensors(self, device: str) -> tuple[torch.Tensor, torch.Tensor]:
        x, y = self.data
        return torch.as_tensor(standardise(x), device=device), torch.as_tensor(y, device=device)


def plan(scale: str) -> list[Nuts]:
    """Both methods, on data without and with the gap."""
    if scale not in SCALES:
        raise UserError(f"scale must be one of {', '.join(SCALES)}, got {scale!r}")
    return [Nuts(gap=gap, method=method).replace(**SCALES[scale]) for gap, method in product((False, True), METHODS)]
