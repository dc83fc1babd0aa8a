"""The variational free energy, and how its complexity cost is shared among minibatches."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from bbb import _checks as checks
from bbb._fit.refusals import refuse_probabilities
from bbb._torch.calling import call
from bbb._torch.draws import pin_compiled_checkpoints, pinned
from bbb._torch.trees import Tree
from bbb.layers import locally_sampled
from bbb.likelihoods import Likelihood
from bbb.posterior import ClosedForm, posteriors

KLShares = Literal["uniform", "geometric"]


class Loss(NamedTuple):
    """The loss of one batch, and its two terms. Each is a sum, in nats.

    Attributes:
        total: ``nll + kl_scale * kl_weight * kl``, which training minimises.
        nll: The likelihood cost.
        kl: The whole complexity cost, unweighted.
    """

    total: Tensor
    nll: Tensor
    kl: Tensor


def negative_elbo(
    model: nn.Module,
    likelihood: Likelihood,
    x: Tree,
    y: Tree,
    kl_weight: float,
    samples: int = 1,
    *,
    kl_scale: float = 1.0,
    closed_form: ClosedForm = None,
) -> Loss:
    r"""The loss of one batch: its share of the complexity cost, plus its likelihood cost.

    .. math:: \frac{1}{S} \sum_{s=1}^{S} \beta \, [\log q(w_s) - \log P(w_s)] - \log P(y \mid x, w_s)

    All three terms see the same draw :math:`w_s`. (A layer that samples locally draws no weights, so its complexity
    cost has a draw of its own.) An ordinary network has no complexity cost.

    Args:
        kl_weight: This batch's share of the complexity cost: ``1 / M`` for one of ``M`` batches, or see :func:`kl_weights`.
        samples: The number of draws, :math:`S`.
        kl_scale: :math:`\beta` is ``kl_scale * kl_weight``. With any value but 1, the loss is no longer the ELBO.
        closed_form: Use the exact KL: where the prior has one (None), always (True) or never (False). With ``"slab"``
            a scale mixture's slab is exact too, and only its spike is drawn: the same expectation, with less noise.

    Returns:
        A :class:`Loss`, in float32 at least.

    Example:
        >>> model, x, y = bbb.BayesMLP([3, 8, 2]), torch.randn(32, 3), torch.randint(2, (32,))
        >>> loss = bbb.negative_elbo(model, bbb.CategoricalLikelihood(), x, y, kl_weight=1 / 10)  # one of ten batches
        >>> loss.total.backward()
        >>> torch.allclose(loss.total, loss.nll + loss.kl / 10)
        True
    """
    checks.non_negative("kl_weight", kl_weight)
    checks.non_negative("kl_scale", kl_scale)
    checks.draws("samples", samples)
    local = locally_sampled(model)
    nlls, kls = [], []
    for _ in range(samples):
        draws = {posterior: posterior.draw_with_kl(closed_form) for posterior in posteriors(model)}
        with pinned({posterior: w for posterior, (w, _) in draws.items() if posterior not in local}, local):
            refuse_probabilities(likelihood, output := likelihood.from_model(call(model, x)))
            nlls.append(likelihood.nll(output, y))
            pin_compiled_checkpoints(nlls[-1])
        kls.append(sum((kl for _, kl in draws.values()), nlls[0].new_zeros(())))
    nll, kl = torch.stack(nlls).mean(), torch.stack(kls).mean()
    return Loss(nll + kl_scale * kl_weight * kl, nll, kl)


def kl_divergence(model: nn.Module, samples: int = 1, *, closed_form: ClosedForm = None) -> Tensor:
    r"""The complexity cost :math:`\mathrm{KL}[q \| P]` alone, with the arguments of :func:`negative_elbo`.

    Returns:
        The sum over all the weights, in nats and in float32 at least. It is zero for an ordinary network.
    """
    checks.draws("samples", samples)
    terms = [q.draw_with_kl(closed_form)[1] for q in posteriors(model) for _ in range(samples)]
    return sum(terms, torch.zeros((), dtype=torch.float32)) / samples


def kl_weights(batches: int, scheme: KLShares = "uniform") -> list[float]:
    r"""Each batch's share of the complexity cost. Over an epoch of :math:`M` batches the shares sum to 1.

    ``"uniform"`` gives each :math:`1 / M`. ``"geometric"`` gives batch :math:`i` the share :math:`2^{M-i} / (2^M - 1)`.

    Returns:
        The shares, in the order of the batches.

    Example:
        >>> [round(7 * share) for share in bbb.kl_weights(3, "geometric")]  # in sevenths
        [4, 2, 1]
    """
    checks.count("batches", batches)
    checks.one_of("scheme", scheme, ("uniform", "geometric"))
    if scheme == "uniform":
        return [1 / batches] * batches
    return [0.5**i / (1 - 0.5**batches) for i in range(1, batches + 1)]  # 2^M itself would overflow
