"""One step of training, written the textbook way."""

from dataclasses import dataclass

from torch import Tensor, nn
from torch.optim import Optimizer

from bbb.likelihoods import Likelihood
from bbb.objectives import negative_elbo
from bbb.posterior import ClosedForm


@dataclass
class PlainStep:
    """Autograd differentiates the loss, and the optimiser moves the parameters. It suits any model and device."""

    model: nn.Module
    likelihood: Likelihood
    optimizer: Optimizer
    samples: int = 1
    closed_form: ClosedForm = None

    def begin_epoch(self) -> None:
        """Nothing to prepare here. A fused step takes its seed and makes its first draw."""

    def __call__(self, x: Tensor, y: Tensor, kl_weight: float) -> Tensor:
        """Update the parameters, and return the batch's likelihood cost from before the update."""
        costs = []

        def closure() -> Tensor:  # some optimisers, such as L-BFGS, evaluate the loss more than once
            self.optimizer.zero_grad()
            loss = negative_elbo(
                self.model, self.likelihood, x, y, kl_weight, self.samples, closed_form=self.closed_form
            )
            loss.total.backward()
            costs.append(loss.nll.detach())
            return loss.total

        self.optimizer.step(closure)  # type: ignore[arg-type]
        return costs[0]
