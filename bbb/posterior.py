"""The variational posterior: an independent Gaussian for every weight."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from bbb import _checks as checks
from bbb._torch.draws import pinned, pinned_weights
from bbb._torch.internals import Adaptable
from bbb._torch.precision import widened
from bbb.priors import LOG_SQRT_2PI, CentredPrior, GaussianPrior, Prior, ScaleMixturePrior

ClosedForm = bool | Literal["slab"] | None


class GaussianPosterior(Adaptable):
    r"""The distribution :math:`q` over one tensor of weights, with its prior. Calling it gives a draw:

    .. math:: w = \mu + \sigma \epsilon, \qquad \sigma = \log(1 + e^\rho), \qquad \epsilon \sim \mathcal{N}(0, 1)

    ``mu`` gives the first means, and ``sigma`` the first standard deviation: one for all, or a tensor.
    """

    mask: Tensor | None
    pretrained = False  # set by convert, so that fit moves it gently

    def __init__(self, mu: Tensor, sigma: float | Tensor, prior: Prior) -> None:
        super().__init__()
        if not callable(getattr(prior, "log_prob", None)):
            raise TypeError(f"prior must have a log_prob method, got {prior!r}")
        self.mu = nn.Parameter(mu.detach().clone(memory_format=torch.contiguous_format))
        if isinstance(sigma, Tensor):  # rho = log(e^sigma - 1), written so that it cannot overflow
            self.rho = nn.Parameter(torch.empty_like(self.mu).copy_(sigma + (-(-sigma).expm1()).log()).detach())
        else:
            checks.positive("sigma", sigma)
            self.rho = nn.Parameter(torch.full_like(self.mu, sigma + math.log(-math.expm1(-sigma))))
        self.prior = prior
        self.register_buffer("mask", None)  # after pruning: False where a weight is fixed at zero

    @property
    def mean(self) -> Tensor:
        """``mu``, with pruned weights at zero."""
        return self._masked(self.mu)

    @property
    def sigma(self) -> Tensor:
        """The standard deviations, with those of pruned weights at zero."""
        return self._masked(softplus(self.rho))

    @property
    def variance(self) -> Tensor:
        """The squares of ``sigma``, in float32 at least."""
        return self._masked(softplus(widened(self.rho))).square()

    @property
    def pinned(self) -> Tensor | None:
        """The weights that stand in for every draw inside :func:`one_draw` or :func:`mean_weights`; else None."""
        return pinned_weights(self)

    def forward(self) -> Tensor:
        """The weights to use now: the pinned ones, or else a fresh draw."""
        if (w := self.pinned) is not None:
            return w
        return torch.addcmul(self.mean, self.sigma, torch.randn_like(self.mu))

    def draw_with_kl(self, closed_form: ClosedForm = None) -> tuple[Tensor, Tensor]:
        r"""A fresh draw :math:`w`, and :math:`\mathrm{KL}[q \| P]` summed over the weights.

        The KL is estimated as :math:`\log q(w) - \log P(w)` at that draw. Under a Gaussian prior of standard deviation
        :math:`s` it is exact instead, unless ``closed_form`` is False:
        :math:`\log(s / \sigma) + (\sigma^2 + \mu^2) / 2s^2 - 1/2`.

        With ``"slab"``, a scale mixture's wider Gaussian is taken in that way too, and only the spike's term is drawn:

        .. math:: \mathrm{KL}[q \| \mathcal{N}(0, \sigma_1^2)] - \log \pi
            - \log \left( 1 + \frac{(1 - \pi) \mathcal{N}(w \mid 0, \sigma_2^2)}{\pi \mathcal{N}(w \mid 0, \sigma_1^2)} \right)
        """
        mu, rho, eps = widened(self.mu), widened(self.rho), widened(torch.randn_like(self.mu))
        sigma = softplus(rho)
        w = torch.addcmul(mu, sigma, eps)
        # Far below zero, log sigma is rho itself, which stays finite where sigma underflows.
        log_sigma = torch.where(rho < -20, rho, sigma.clamp(min=1e-12).log())

        def kl_from_gaussian(s: float) -> Tensor:
            return (sigma.square() + mu.square()) / (2 * s**2) - log_sigma + (math.log(s) - 0.5)

        prior, exact = self.prior, self.has_exact_kl(closed_form)
        if exact and isinstance(prior, GaussianPrior):
            kl = kl_from_gaussian(prior.sigma)
        elif exact and isinstance(prior, CentredPrior):
            centre, s = prior.moments(mu)
            kl = ((sigma / s).square() + ((mu - centre) / s).square() - 1) / 2 - log_sigma + s.log()
        elif closed_form == "slab" and isinstance(prior, ScaleMixturePrior):
            slab, share = prior.components[0]
            kl = kl_from_gaussian(slab) - math.log(share) - prior.spike_term(w.square())
        elif (log_prior := prior.log_prob(w)).shape == w.shape:  # the paper's estimate, log q(w) - log P(w)
            kl = (-0.5 * eps.square() - LOG_SQRT_2PI) - log_sigma - log_prior
        else:
            raise ValueError(f"the prior's log_prob must have the shape {tuple(w.shape)}, got {tuple(log_prior.shape)}")
        return self._masked(w).to(self.mu.dtype), self._masked(kl).sum()

    def has_exact_kl(self, closed_form: ClosedForm) -> bool:
        """Whether the closed form is used. None means wherever there is one, and True insists on it."""
        exists = type(self.prior) in (GaussianPrior, CentredPrior)
        if isinstance(closed_form, str):
            checks.one_of("closed_form", closed_form, ("slab",))
            if not exists and type(self.prior) is not ScaleMixturePrior:
                raise ValueError(f"closed_form='slab' needs a ScaleMixturePrior or a GaussianPrior, got {self.prior!r}")
        elif closed_form and not exists:
            raise ValueError(f"closed_form=True needs a GaussianPrior, got {self.prior!r}")
        return exists and closed_form is not False

    def extra_repr(self) -> str:
        return f"shape={tuple(self.mu.shape)}" + ("" if isinstance(self.prior, nn.Module) else f", prior={self.prior}")

    def before_loading(self, saved: Callable[[str], Tensor | None]) -> None:
        if saved("mu") is not None:  # pruned or not, as the saved posterior was
            self.mask = None if saved("mask") is None else torch.ones_like(self.mu, dtype=torch.bool)

    def before_replicating(self) -> None:
        if self.pinned is not None:
            raise RuntimeError(
                "nn.DataParallel's threads would each draw their own weights; use DistributedDataParallel"
            )

    def _masked(self, values: Tensor) -> Tensor:
        return values if self.mask is None else values * self.mask


def root_mean_square(weights: Sequence[Tensor]) -> float:
    """The typical size of a layer's weights."""
    total = sum(widened(part.detach()).square().sum().item() for part in weights if not part.is_meta)
    return math.sqrt(total / (sum(map(Tensor.numel, weights)) or 1))


def posteriors(model: nn.Module) -> list[GaussianPosterior]:
    """Every posterior in the model.

    Returns:
        A list in the order of ``model.modules()``. A posterior that several layers share appears once.
    """
    return [module for module in model.modules() if isinstance(module, GaussianPosterior)]


def mean_weights(model: nn.Module) -> AbstractContextManager[None]:
    """Inside ``with mean_weights(model):`` the model is the ordinary network at its posterior means.

    Returns:
        A context manager. Like :func:`one_draw`, it holds for the thread that enters it, and for no other.

    Example:
        >>> model, x = bbb.BayesMLP([3, 8, 2]), torch.randn(5, 3)
        >>> with bbb.mean_weights(model):
        ...     torch.equal(model(x), model(x))
        True
    """
    return pinned({posterior: posterior.mean[...] for posterior in posteriors(model)})


def one_draw(model: nn.Module) -> AbstractContextManager[None]:
    """Inside ``with one_draw(model):`` every call of the model uses the same draw of the weights.

    What ``torch.utils.checkpoint`` recomputes later sees that draw too, unless the checkpointed function is a compiled
    one. Within another block, this one keeps the weights that it finds.

    Returns:
        A context manager, which holds for the thread that enters it, and for no other.
    """
    with pinned({}):  # or another thread's block would report these draws as made behind its back
        weights = {posterior: posterior() for posterior in posteriors(model)}
    return pinned(weights)
