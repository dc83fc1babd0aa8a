"""Perceptrons whose layers all sample locally, run through network.c instead of autograd."""

from ctypes import CDLL, byref, c_int64

from torch import Tensor

from bbb.fast.kernel import address, empty
from bbb.fast.network import NativeNetwork, Stage, checked_input
from bbb.fast.slots import Slot


class LocalNetwork:
    r"""The arithmetic of :class:`bbb.BayesLayer`, and the same noise from torch's generator.

    With :math:`z = \mu a + s \epsilon`, :math:`s^2 = \sigma^2 a^2`, :math:`\delta = \partial_z \mathrm{nll}` and
    :math:`\gamma = \delta \epsilon / 2s`, the gradients are

    .. math:: \partial_\mu = \delta a^\top, \qquad \partial_{\sigma^2} = \gamma (a^2)^\top, \qquad
        \partial_a = \mu^\top \delta + 2a \, (\sigma^2)^\top \gamma

    There is one draw for each step, so ``sample`` is always 0.
    """

    def __init__(self, library: CDLL, layers: list[Stage], slots: list[tuple[Slot, Slot | None]]) -> None:
        def network(moment: int) -> NativeNetwork:
            parts = [(weight.moment(moment), bias.moment(moment) if bias else (None, None)) for weight, bias in slots]
            weights, grads = ([(weight[i], bias[i]) for weight, bias in parts] for i in range(2))
            return NativeNetwork(library, layers, weights, grads)  # type: ignore[arg-type]

        self.library, self.networks = library, (network(0), network(1))  # of the means, and of the variances
        self.shapes, self.batch = self.networks[0].shapes, 0

    def begin(self) -> None:
        for each in self.networks:
            each.begin()
        self.both = [byref(each.network) for each in self.networks]

    def forward(self, x: Tensor, sample: int = 0) -> Tensor:
        x = checked_input(self.shapes, x)
        if self.batch != (batch := x.numel() // x.shape[-1]):
            for each in self.networks:
                each.reserve(batch)
            sizes = [batch * outputs for outputs, _ in self.shapes]
            self.batch, self.noise = batch, empty(sum(sizes)).split_with_sizes(sizes)
        for part in self.noise:
            part.normal_()
        output = empty(*x.shape[:-1], self.shapes[-1][0])
        arrays = address(x, x.numel()), address(self.noise[0]), address(output)
        self.library.bbb_forward_local(*self.both, c_int64(batch), *arrays)
        return output

    def backward(self, output_grad: Tensor, sample: int = 0) -> None:
        grad = output_grad.resolve_neg().contiguous()
        self.library.bbb_backward_local(*self.both, c_int64(self.batch), address(grad, self.batch * self.shapes[-1][0]))
