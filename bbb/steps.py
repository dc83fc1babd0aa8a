"""One step of training, written the textbook way."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from bbb._torch.precision import widened, without_autocast
from bbb._torch.trees import Tree
from bbb.elbo import kl_divergence, negative_elbo
from bbb.likelihoods import Likelihood
from bbb.posterior import ClosedForm


@dataclass
class PlainStep:
    """Autograd differentiates the loss, and the optimiser moves the parameters. It suits any model and device."""

    model: nn.Module
    likelihood: Likelihood
    optimizer: Optimizer
    samples: int = 1
    closed_form: ClosedForm = None
    undisturbed: bool = False  # a promise that none of the user's code runs between steps

    @property
    def fused(self) -> bool:
        """Whether this epoch takes the fused step."""
        return False

    def epoch(self, batches: Iterable[tuple[Tree, Tree]], kl_weights: Sequence[float], watched: bool = True) -> Tensor:
        """A step for each batch, and their likelihood costs. If ``watched``, the last step's gradients are kept."""
        self.begin_epoch()
        return torch.stack([self(x, y, share) for (x, y), share in zip(batches, kl_weights, strict=True)])

    def begin_epoch(self) -> None:
        """Nothing to prepare here. A fused step takes its seed and makes its first draw."""

    @torch.no_grad()
    def complexity(self) -> float:
        """The complexity cost as the weights now stand. It is not finite if some parameter is not."""
        kl = kl_divergence(self.model, closed_form=self.closed_form).item()  # the first wait for the device
        parameters = *self.model.parameters(), *self.likelihood.parameters()
        return kl + 0 * sum(widened(parameter).sum().item() for parameter in parameters)

    def __call__(self, x: Tree, y: Tree, kl_weight: float) -> Tensor:
        """Update the parameters, and return the batch's likelihood cost from before the update."""
        costs = []

        def closure() -> Tensor:  # some optimisers, such as L-BFGS, evaluate the loss more than once
            self.optimizer.zero_grad()
            loss = negative_elbo(
                self.model, self.likelihood, x, y, kl_weight, self.samples, closed_form=self.closed_form
            )
            with without_autocast(loss.total.device):
                loss.total.backward()
            costs.append(loss.nll.detach())
            return loss.total

        self.optimizer.step(closure)  # type: ignore[arg-type]
        return costs[0]
