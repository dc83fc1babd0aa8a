"""Perceptrons (linear layers, ReLUs and dropout) run through network.c instead of autograd."""

from collections.abc import Callable
from ctypes import CDLL, byref, c_int64
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from bbb.fast import build, kernel
from bbb.fast.kernel import CPU, address, empty, is_plain
from bbb.fast.safety import is_unwatched
from bbb.fast.slots import fresh_seed, parameters_of
from bbb.layers import BayesLinear, BayesMLP
from bbb.posterior import GaussianPosterior

Pair = tuple[Tensor, Tensor | None]  # a layer's weight and bias, or their gradients


class Stage(NamedTuple):
    dropout: nn.Dropout | None
    linear: nn.Linear | BayesLinear


def stages(model: nn.Module, device: torch.device = CPU) -> list[Stage] | None:
    """The layers of a Sequential of the form ``[Dropout] Linear (ReLU [Dropout] Linear)*``; None for any other model."""
    known = type(model) in (nn.Sequential, BayesMLP, BayesLinear)
    if not known or not all(is_plain(parameter, device) for parameter in model.parameters()):
        return None
    found, rest = [], list(model) if isinstance(model, nn.Sequential) else [model]
    while rest:
        dropout = rest.pop(0) if type(rest[0]) is nn.Dropout and 0 <= rest[0].p <= 0.999 else None
        if not rest or not _is_linear(rest[0]):
            return None
        found.append(Stage(dropout, rest.pop(0)))  # type: ignore[arg-type]
        if rest and (type(rest.pop(0)) is not nn.ReLU or not rest):
            return None
    own = [parameter for source in weights_of(found) for parameter in parameters_of(source)]
    if not own or sorted(map(id, own)) != sorted(map(id, model.parameters())):  # no weight is shared, and none unused
        return None
    shapes = [parameters_of(linear.weight)[0].shape for _, linear in found]
    chained = all(below[0] == above[1] for below, above in pairwise(shapes))
    return found if chained and is_unwatched(model, device) else None


def weights_of(layers: list[Stage]) -> list[GaussianPosterior | Tensor]:
    return [part for _, linear in layers for part in (linear.weight, linear.bias) if part is not None]


def dropout_rates(layers: list[Stage]) -> list[float]:
    return [dropout.p if dropout is not None and dropout.training else 0 for dropout, _ in layers]


def _is_linear(layer: Any) -> bool:
    if (kind := {nn.Linear: nn.Parameter, BayesLinear: GaussianPosterior}.get(type(layer))) is None:
        return False
    if type(layer.weight) is not kind or not (layer.bias is None or type(layer.bias) is kind):
        return False
    weight, *bias = (parameters_of(part)[0].shape for part in weights_of([Stage(None, layer)]))
    return len(weight) == 2 and min(weight) > 0 and all(shape == weight[:1] for shape in bias)


def takes(shapes: list[tuple[int, ...]], x: object, device: torch.device = CPU) -> bool:
    """Whether layers with weights of these shapes can be given ``x`` as it is."""
    if type(x) is not Tensor or x.layout != torch.strided or x.is_nested or x.requires_grad:
        return False
    return x.device == device and x.dtype == torch.float32 and x.shape[-1:] == shapes[0][1:] and x.numel() > 0


def checked_input(shapes: list[tuple[int, ...]], x: Tensor) -> Tensor:
    if not takes(shapes, x):
        raise ValueError(f"x must be float32 with {shapes[0][1]} features, got {x.dtype} of shape {tuple(x.shape)}")
    return x.resolve_neg().contiguous()


class NativeNetwork:
    """The forward and backward pass of :func:`stages`, over given weights, which have a first axis of draws."""

    def __init__(
        self, library: CDLL, layers: list[Stage], weights: list[Pair], grads: list[Pair] | None = None
    ) -> None:
        self.library, self.stages, self.weights, self.grads = library, layers, weights, grads
        self.shapes, self.samples = [tuple(weight.shape[1:]) for weight, _ in weights], len(weights[0][0])
        self.layers = (kernel.Layer * len(layers))()
        for number, (layer, (outputs, inputs)) in enumerate(zip(self.layers, self.shapes, strict=True)):
            sizes = self.samples * outputs * inputs, self.samples * outputs
            layer.outputs, layer.inputs = outputs, inputs
            layer.weight, layer.bias = map(address, weights[number], sizes)
            if grads:
                layer.weight_grad, layer.bias_grad = map(address, grads[number], sizes)
        self.capacity = self.batch = 0

    def begin(self) -> None:
        """Read the dropout layers' modes, and take a seed for their masks from torch's generator."""
        for layer, rate in zip(self.layers, dropout_rates(self.stages), strict=True):
            layer.dropout = rate
        seed = fresh_seed() if any(layer.dropout for layer in self.layers) else 0
        self.network = kernel.Network(self.layers, len(self.layers), torch.get_num_threads(), 0, seed)

    def reserve(self, batch: int) -> None:
        """Make room for the activations of this many examples, at every draw."""
        if batch > self.capacity:
            self.buffers = [[empty(self.samples * size, batch) for size in shape[::-1]] for shape in self.shapes]
            for layer, buffers in zip(self.layers, self.buffers, strict=True):
                layer.input, layer.delta = map(address, buffers)
            self.capacity = batch

    def forward(self, x: Tensor, sample: int = 0) -> Tensor:
        return self._forward(self.library.bbb_forward, range(self.samples)[sample], x)

    def forward_draws(self, x: Tensor) -> Tensor:
        """The outputs at all the draws, along a new first axis."""
        return self._forward(self.library.bbb_forward_draws, self.samples, x, self.samples)

    def backward(self, output_grad: Tensor, sample: int = 0) -> None:
        self._backward(self.library.bbb_backward, range(self.samples)[sample], output_grad)

    def backward_draws(self, output_grads: Tensor) -> None:
        self._backward(self.library.bbb_backward_draws, self.samples, output_grads, self.samples)

    def _forward(self, routine: Callable[..., int], which: int, x: Tensor, *draws: int) -> Tensor:
        x = checked_input(self.shapes, x)
        self.batch, output = x.numel() // x.shape[-1], empty(*draws, *x.shape[:-1], self.shapes[-1][0])
        self.reserve(self.batch)
        routine(byref(self.network), c_int64(which), c_int64(self.batch), address(x, x.numel()), address(output))
        return output

    def _backward(self, routine: Callable[..., int], which: int, grad: Tensor, draws: int = 1) -> None:
        grad, size = grad.resolve_neg().contiguous(), draws * self.batch * self.shapes[-1][0]
        routine(byref(self.network), c_int64(which), c_int64(self.batch), address(grad, size))


class _Inference(nn.Module):
    def __init__(self, model: nn.Module, library: CDLL) -> None:
        super().__init__()
        self.model, self.library = model, library

    def forward(self, x: Tensor) -> Tensor:
        def current(part: GaussianPosterior | Tensor | None) -> Tensor | None:
            return (
                None if part is None else (part() if isinstance(part, GaussianPosterior) else part).contiguous()[None]
            )

        layers = stages(self.model)
        if not layers or not takes([parameters_of(layers[0].linear.weight)[0].shape], x):
            return self.model(x)
        weights = [(current(linear.weight), current(linear.bias)) for _, linear in layers]
        network = NativeNetwork(self.library, layers, weights)  # type: ignore[arg-type]
        network.begin()
        batches = x.split(128) if x.ndim > 1 else [x]  # of a size that stays in the cache
        return torch.cat([network.forward(batch) for batch in batches])


def for_inference(model: nn.Module) -> nn.Module:
    """A view of a perceptron for :func:`bbb.predict` that uses the kernel's matrix products, without gradients.

    Any other model, or any model where the kernel cannot be built, comes back as it is.
    """
    library = stages(model) and build.load()
    return _Inference(model, library) if library else model
