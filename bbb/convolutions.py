"""Convolutions whose kernels are distributions."""

from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from bbb import _checks as checks
from bbb._torch.internals import convolve
from bbb.layers import DEFAULT_PRIOR, DEFAULT_SIGMA, BayesLayer, Sampling, initial_posteriors
from bbb.priors import Prior

Size = int | tuple[int, ...]


class BayesConv(BayesLayer):
    """What the convolutions share. The ``ordinary`` class checks the options and does the arithmetic."""

    ordinary: ClassVar[Any]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size | Literal["same", "valid"] = 0,
        dilation: Size = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: Literal["zeros", "reflect", "replicate", "circular"] = "zeros",
        *,
        prior: Prior = DEFAULT_PRIOR,
        sampling: Sampling = "weights",
        init_sigma: float = DEFAULT_SIGMA,
        init_mu_std: float | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        checks.count("in_channels", in_channels)
        checks.count("out_channels", out_channels)
        for size in kernel_size if isinstance(kernel_size, tuple | list) else [kernel_size]:
            checks.count("kernel_size", size)
        template = self.ordinary(
            in_channels, out_channels, kernel_size, stride, padding, dilation, groups, bias, padding_mode, device="meta"
        )
        shape = template.weight.shape
        super().__init__(*initial_posteriors(shape, bias, prior, init_sigma, init_mu_std, device, dtype), sampling)
        for option in vars(template).keys() - vars(self).keys():
            setattr(self, option, getattr(template, option))

    def affine(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return convolve(self.ordinary, self, x, weight, bias)

    def extra_repr(self) -> str:
        return f"{self.ordinary.extra_repr(self)}, sampling={self.sampling!r}"


class BayesConv1d(BayesConv):
    """The Bayesian ``nn.Conv1d``: see :class:`BayesConv2d`."""

    ordinary = nn.Conv1d


class BayesConv2d(BayesConv):
    """The Bayesian ``nn.Conv2d``. It takes that layer's arguments, and then the keywords of :class:`BayesLinear`.

    With ``sampling="local"`` each output has the right mean and variance, but outputs at different positions are drawn
    independently, although they share a kernel. The training loss is then an approximation to the ELBO.
    """

    ordinary = nn.Conv2d
