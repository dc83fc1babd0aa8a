"""Where a converted weight starts: its prior and its first sigma."""

from torch import Tensor, nn

from bbb import _checks as checks
from bbb._torch.precision import widened
from bbb.layers import DEFAULT_PRIOR, DEFAULT_SIGMA
from bbb.posterior import GaussianPosterior, root_mean_square
from bbb.priors import CentredPrior, Prior

RELATIVE_SIGMA, RELATIVE_PRIOR = 0.01, 3  # times the weights' size; a narrower prior would hold fine-tuning back


class Starts:
    """Called with a module and one of its parameters, it gives that parameter's one posterior."""

    def __init__(
        self, model: nn.Module, prior: Prior | None, sigma: float | None, pretrained: bool | None, fresh: set[nn.Module]
    ) -> None:
        if not isinstance(pretrained, bool | None):
            raise TypeError(f"pretrained must be True or False, got {pretrained!r}; name new modules in fresh")
        if pretrained is None and prior is None:
            raise ValueError(
                "say whether the model is trained already: pretrained=True keeps what it knows, and pretrained=False "
                "suits a fresh one. Or give a prior of your own."
            )
        if fresh and not pretrained:
            raise ValueError("fresh names the new modules of a trained model, so it needs pretrained=True")
        if sigma is not None:
            checks.positive("init_sigma", sigma)
        self.prior, self.sigma, self.made = prior, sigma, dict[Tensor, GaussianPosterior]()
        trained = [module for module in model.modules() if pretrained and module not in fresh]
        self.sizes = {
            module: root_mean_square([p for p in module.parameters(recurse=False) if not nn.parameter.is_lazy(p)])
            for module in trained
        }

    def __call__(self, module: nn.Module, value: Tensor) -> GaussianPosterior:
        if value not in self.made:
            size, prior = self.sizes.get(module), self.prior
            sigma: float | Tensor | None = self.sigma
            if size:  # a layer of zeros has learned nothing
                prior = CentredPrior(value, RELATIVE_PRIOR * size) if prior is None else prior
                sigma = sigma or RELATIVE_SIGMA * _size_of_each_unit(value).clamp(min=1e-3 * size)
            sigma, prior = DEFAULT_SIGMA if sigma is None else sigma, DEFAULT_PRIOR if prior is None else prior
            q = self.made[value] = GaussianPosterior(value, sigma, prior).train(module.training)
            q.pretrained = bool(size)
        return self.made[value]


def _size_of_each_unit(value: Tensor) -> Tensor:
    """Each is taken on its own, as a normalisation layer may magnify one whose weights are tiny."""
    squares = widened(value.detach()).square()
    return (squares.mean([*range(1, value.ndim)], keepdim=True) if value.ndim > 1 else squares).sqrt()
