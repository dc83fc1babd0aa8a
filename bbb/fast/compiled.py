"""The pass over the weights on any device: the arithmetic of update.c in torch, for ``torch.compile`` to fuse."""

import torch
from torch import Tensor
from torch.nn.functional import softplus
from torch.optim import Optimizer

from bbb.fast.slots import Mixture, Slot, Trained, has_exact_slab
from bbb.posterior import ClosedForm, GaussianPosterior

State = tuple[Tensor, ...]  # a flat parameter, followed under Adam by its two moments


def update_and_draw(
    mu: State, rho: State, eps: Tensor, w: Tensor, grad: Tensor, fresh: Tensor, numbers: Tensor, exact_slab: bool
) -> None:
    r"""With :math:`g = \partial_w \mathrm{nll} - \beta \, \partial_w \log P(w)` averaged over the draws, descend along

    .. math:: \partial_\mu = g, \qquad \partial_\rho = (g \epsilon - \beta / \sigma) \, \mathrm{sigmoid}(\rho)

    and draw again with the ``fresh`` noise. The scalars come in ``numbers``, so that new values need no new compilation.
    """
    beta, precision1, precision2, log_odds = numbers[:4]
    sigma, slope = softplus(rho[0]), rho[0].sigmoid()
    odds = log_odds - 0.5 * (precision2 - precision1) * w.square()
    if exact_slab:
        g = grad + beta * w * (precision2 - precision1) * odds.sigmoid()
        d_mu, d_sigma = g.mean(0) + beta * precision1 * mu[0], (g * eps).mean(0) + beta * precision1 * sigma
    else:
        g = grad + beta * w * (precision2 * odds.sigmoid() + precision1 * (-odds).sigmoid())
        d_mu, d_sigma = g.mean(0), (g * eps).mean(0)
    _descend(mu, d_mu, numbers[4:10])
    _descend(rho, d_sigma * slope - beta * torch.where(rho[0] < -20, 1, slope / sigma), numbers[10:])
    eps.copy_(fresh)
    w.copy_(mu[0] + softplus(rho[0]) * fresh)


def _descend(state: State, grad: Tensor, rule: Tensor) -> None:
    value, *moments = state
    rate, weight_decay, gain1, gain2, v_scale, epsilon = rule
    grad = grad + weight_decay * value
    if moments:
        m, v = moments
        m += gain1 * (grad - m)
        v += gain2 * (grad.square() - v)
        grad = m / (v.sqrt() * v_scale + epsilon)
    value -= rate * grad


def _next_rule(p: Trained) -> list[float]:
    if p.step is None:
        return [p.lr, p.weight_decay, 0, 0, 0, 0]
    step = p.step.add_(1).item()  # Adam counts its steps on the host
    return [
        p.lr / (1 - p.beta1**step),
        p.weight_decay,
        1 - p.beta1,
        1 - p.beta2,
        (1 - p.beta2**step) ** -0.5,
        p.epsilon,
    ]


class CompiledPass:
    """As :class:`NativePass`, for posteriors alone, with noise from torch's generator on their device."""

    def __init__(self, slots: list[Slot], optimizer: Optimizer, closed_form: ClosedForm) -> None:
        self.slots, self.optimizer, self.closed_form = slots, optimizer, closed_form
        self.noise = [torch.empty_like(slot.w) for slot in slots]
        self.update_and_draw = torch.compile(update_and_draw, fullgraph=True, dynamic=True)

    @torch.no_grad()
    def begin(self) -> None:
        for slot, noise in zip(self.slots, self.noise, strict=True):
            assert isinstance(slot.source, GaussianPosterior)
            for parameter in slot.source.parameters():
                Trained.by(self.optimizer, parameter)  # makes Adam's state
            slot.w.copy_(slot.source.mu + slot.source.sigma * noise.normal_())

    @torch.no_grad()
    def __call__(self, kl_weight: float, gradients: dict[Tensor, Tensor]) -> None:
        for slot, noise in zip(self.slots, self.noise, strict=True):
            q = slot.source
            assert isinstance(q, GaussianPosterior)
            if slot.direct is not None:
                raise RuntimeError("the model reads mu or rho directly, which on a GPU needs fused=False")
            gradients.clear()
            trained = Trained.by(self.optimizer, q.mu), Trained.by(self.optimizer, q.rho)
            mu, rho = (tuple(part.view(-1).detach() for part in p[:3] if part is not None) for p in trained)
            eps, w, grad = (rows.view(len(rows), -1).detach() for rows in (noise, slot.w, slot.grad))
            numbers = torch.tensor([kl_weight, *Mixture.of(q.prior), *_next_rule(trained[0]), *_next_rule(trained[1])])
            numbers = numbers.to(w.device, non_blocking=True)
            self.update_and_draw(
                mu, rho, eps, w, grad, torch.randn_like(eps), numbers, has_exact_slab(q, self.closed_form)
            )
