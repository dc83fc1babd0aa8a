"""Perceptrons whose layers all sample locally, backpropagated by hand with the products of matmul.c."""

from ctypes import CDLL, c_int64

import torch
from torch import Tensor

from bbb.fast import kernel
from bbb.fast.network import checked_input
from bbb.fast.slots import Slot

TINY = torch.finfo(torch.float32).tiny


class LocalNetwork:
    r"""The arithmetic of :class:`bbb.BayesLayer`, and the same noise from torch's generator.

    With :math:`z = \mu a + s \epsilon`, :math:`s^2 = \sigma^2 a^2`, :math:`\delta = \partial_z \mathrm{nll}` and
    :math:`\gamma = \delta \epsilon / 2s`, the gradients are

    .. math:: \partial_\mu = \delta a^\top, \qquad \partial_{\sigma^2} = \gamma (a^2)^\top, \qquad
        \partial_a = \mu^\top \delta + 2a \, (\sigma^2)^\top \gamma

    Activations are kept as [feature][example]. There is one draw for each step, so ``sample`` is always 0.
    """

    def __init__(self, library: CDLL, layers: list[tuple[Slot, Slot | None]]) -> None:
        self.library, self.layers = library, layers
        self.shapes = [tuple(weight.w.shape[1:]) for weight, _ in layers]
        self.kept: list[tuple[Tensor, Tensor, Tensor]] = []  # of each layer: a, a^2, and dz/d(s^2)

    def begin(self) -> None:
        self.threads = torch.get_num_threads()

    @torch.no_grad()
    def forward(self, x: Tensor, sample: int = 0) -> Tensor:
        inputs = self.shapes[0][1]
        z = checked_input(self.shapes, x).view(-1, inputs).T.contiguous()
        self.kept = []
        for weight, bias in self.layers:
            a = z.relu_() if self.kept else z
            squares = a.square()
            mean, variance = map(self._product, weight.moments, (a, squares))
            if bias is not None:
                mean += bias.moments[0][:, None]
                variance += bias.moments[1][:, None]
            std, eps = variance.clamp(min=TINY).sqrt_(), torch.randn_like(mean.view(mean.shape[::-1])).T.contiguous()
            z = mean.addcmul_(std, eps)
            self.kept.append((a, squares, eps.div_(2 * std).masked_fill_(variance < TINY, 0)))
        return z.T.contiguous().view(*x.shape[:-1], -1)

    @torch.no_grad()
    def backward(self, output_grad: Tensor, sample: int = 0) -> None:
        delta = output_grad.reshape(-1, self.shapes[-1][0]).T.contiguous()
        for weight, bias in reversed(self.layers):
            a, squares, slope = self.kept.pop()
            gamma = delta * slope
            assert weight.direct is not None
            self._product(delta, a.T, weight.direct[0])
            self._product(gamma, squares.T, weight.direct[1])
            if bias is not None and bias.direct is not None:
                torch.stack([delta.sum(1), gamma.sum(1)], out=bias.direct)
            if self.kept:
                mu, variance = weight.moments
                delta = self._product(mu.T, delta).addcmul_(a, self._product(variance.T, gamma), value=2)
                delta *= a.sign()  # the ReLU's slope

    def _product(self, a: Tensor, b: Tensor, out: Tensor | None = None) -> Tensor:
        (m, k), n = a.shape, b.shape[1]
        assert len(b) == k
        out = a.new_empty(m, n) if out is None else out
        operands = (kernel.Matrix(kernel.address(each), *each.stride()) for each in (a, b))
        self.library.bbb_matmul(*map(c_int64, (m, n, k)), *operands, kernel.address(out, m * n), self.threads)
        return out
