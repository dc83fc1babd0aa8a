"""Layers whose weights are distributions."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from bbb import _checks as checks
from bbb._torch.draws import note_local_draw
from bbb._torch.precision import widened, without_autocast
from bbb.posterior import GaussianPosterior
from bbb.priors import GaussianPrior, Prior

Sampling = Literal["weights", "local"]
DEFAULT_PRIOR = GaussianPrior(1.0)
DEFAULT_SIGMA = 0.01


class BayesLayer(nn.Module):
    r"""A linear map with a posterior over its weight and bias. A subclass says which map, in ``affine``.

    With ``sampling="weights"`` (Blundell et al.) each call draws one set of weights for the whole batch. With
    ``"local"`` (Kingma et al.) it draws the outputs instead, afresh for every example, from the Gaussian they follow:

    .. math:: z \sim \mathcal{N}(a \mu^\top + \mu_b, \; a^2 (\sigma^2)^\top + \sigma_b^2)

    The layer draws in ``eval()`` mode too. :func:`mean_weights` makes it deterministic.
    """

    def __init__(self, weight: GaussianPosterior, bias: GaussianPosterior | None, sampling: Sampling) -> None:
        super().__init__()
        checks.one_of("sampling", sampling, ("weights", "local"))
        self.weight = weight
        self.bias = bias
        self.sampling = sampling

    def affine(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """What the ordinary layer computes with these weights."""
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        weight, bias = self.weight, self.bias
        if self.sampling == "weights" or weight.pinned is not None:
            return self.affine(x, weight(), None if bias is None else bias())
        note_local_draw(weight)
        # Views, because autocast would keep its first copy of a parameter for as long as its block lasts.
        mean = self.affine(x, weight.mean[...], None if bias is None else bias.mean[...])
        with without_autocast(x.device):  # in half precision, a variance underflows
            variance = self.affine(widened(x).square(), weight.variance, None if bias is None else bias.variance)
        # The square root has an infinite slope at zero variance, where the clamp passes no gradient.
        std = variance.clamp(min=torch.finfo(variance.dtype).tiny).sqrt()
        return torch.addcmul(mean, std, torch.randn_like(std)).to(weight.mu.dtype)


def locally_sampled(model: nn.Module) -> set[GaussianPosterior]:
    """The posteriors of the model's layers that draw their outputs."""
    layers = [layer for layer in model.modules() if isinstance(layer, BayesLayer) and layer.sampling == "local"]
    return {part for layer in layers for part in (layer.weight, layer.bias) if part is not None}


class BayesLinear(BayesLayer):
    """The Bayesian ``nn.Linear``.

    Args:
        prior: The prior of every weight and bias.
        sampling: ``"weights"`` or ``"local"``: see :class:`BayesLayer`.
        init_sigma: The first standard deviation of every weight.
        init_mu_std: The first means are drawn with this spread, by default ``1 / sqrt(in_features)``.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        *,
        prior: Prior = DEFAULT_PRIOR,
        sampling: Sampling = "weights",
        init_sigma: float = DEFAULT_SIGMA,
        init_mu_std: float | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        checks.count("in_features", in_features)
        checks.count("out_features", out_features)
        shape = (out_features, in_features)
        super().__init__(*initial_posteriors(shape, bias, prior, init_sigma, init_mu_std, device, dtype), sampling)
        self.in_features = in_features
        self.out_features = out_features

    def affine(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return linear(x, weight, bias)

    def extra_repr(self) -> str:
        return f"in_features={self.in_features}, out_features={self.out_features}, sampling={self.sampling!r}"


def initial_posteriors(
    shape: Sequence[int],
    bias: bool,
    prior: Prior,
    init_sigma: float,
    init_mu_std: float | None,
    device: torch.device | str | None,
    dtype: torch.dtype | None,
) -> tuple[GaussianPosterior, GaussianPosterior | None]:
    """Fresh posteriors for a weight of this shape, outputs first, and for its bias."""
    std = torch.Size(shape[1:]).numel() ** -0.5 if init_mu_std is None else init_mu_std
    checks.non_negative("init_mu_std", std)
    checks.positive("init_sigma", init_sigma)

    def posterior(size: Sequence[int]) -> GaussianPosterior:
        return GaussianPosterior(std * torch.randn(size, device=device, dtype=dtype), init_sigma, prior)

    return posterior(shape), posterior(shape[:1]) if bias else None


class BayesMLP(nn.Sequential):
    """:class:`BayesLinear` layers of the given ``sizes``, from input to output, with an activation between them."""

    def __init__(
        self,
        sizes: Sequence[int],
        *,
        prior: Prior = DEFAULT_PRIOR,
        sampling: Sampling = "weights",
        init_sigma: float = DEFAULT_SIGMA,
        init_mu_std: float | None = None,
        activation: Callable[[], nn.Module] = nn.ReLU,
    ) -> None:
        if len(sizes) < 2:
            raise ValueError(f"sizes must hold an input and an output size at least, got {sizes!r}")
        for index, size in enumerate(sizes):
            checks.count(f"sizes[{index}]", size)
        layers: list[nn.Module] = []
        for fan in pairwise(sizes):
            layer = BayesLinear(*fan, prior=prior, sampling=sampling, init_sigma=init_sigma, init_mu_std=init_mu_std)
            layers += [layer, activation()]
        super().__init__(*layers[:-1])

    def __getitem__(self, index: int | slice) -> nn.Module:  # type: ignore[override]
        return nn.Sequential(*self)[index]  # a slice is a plain Sequential: it has no sizes to be built from
