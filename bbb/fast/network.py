"""Perceptrons (linear layers, ReLUs and dropout) run through network.c instead of autograd."""

from ctypes import CDLL, byref, c_int64
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from bbb.fast import build, kernel
from bbb.fast.kernel import address
from bbb.layers import BayesLinear, BayesMLP
from bbb.posterior import GaussianPosterior

Pair = tuple[Tensor, Tensor | None]  # a layer's weight and bias, or their gradients


class Stage(NamedTuple):
    dropout: nn.Dropout | None
    linear: nn.Linear | BayesLinear


def stages(model: nn.Module) -> list[Stage] | None:
    """The layers of a Sequential of the form ``[Dropout] Linear (ReLU [Dropout] Linear)*``; None for any other model."""
    hooked = any(m._forward_hooks or m._forward_pre_hooks or m._backward_hooks for m in model.modules())
    if type(model) not in (nn.Sequential, BayesMLP) or hooked or not all(map(is_native, model.parameters())):
        return None
    assert isinstance(model, nn.Sequential)
    found, rest = [], list(model)
    while rest:
        dropout = rest.pop(0) if type(rest[0]) is nn.Dropout and rest[0].p < 1 else None
        if not rest or type(rest[0]) not in (nn.Linear, BayesLinear):
            return None
        found.append(Stage(dropout, rest.pop(0)))  # type: ignore[arg-type]
        if rest and (type(rest.pop(0)) is not nn.ReLU or not rest):
            return None
    parts = [part for _, linear in found for part in (linear.weight, linear.bias) if part is not None]
    return found if parts and len(set(parts)) == len(parts) else None  # shared weights would need summed gradients


def is_native(tensor: Tensor) -> bool:
    return tensor.device.type == "cpu" and tensor.dtype == torch.float32 and tensor.is_contiguous()


def check_sizes(shapes: list[tuple[int, ...]]) -> None:
    if any(below[0] != above[1] for below, above in pairwise(shapes)):
        raise ValueError(f"each layer's outputs must be the next one's inputs, got weights of shapes {shapes}")


def checked_input(x: Tensor, inputs: int) -> Tensor:
    x = x.contiguous()
    if x.shape[-1:] != (inputs,) or not is_native(x):
        raise ValueError(f"x must be float32 with {inputs} features, got {x.dtype} of shape {tuple(x.shape)}")
    return x


class NativeNetwork:
    """The forward and backward pass over given weights, which have a first axis of draws."""

    def __init__(
        self, library: CDLL, layers: list[Stage], weights: list[Pair], grads: list[Pair] | None = None
    ) -> None:
        self.library, self.stages, self.weights, self.grads = library, layers, weights, grads
        self.shapes = [tuple(weight.shape[-2:]) for weight, _ in weights]
        check_sizes(self.shapes)
        self.layers = (kernel.Layer * len(layers))()
        for layer, shape, pair in zip(self.layers, self.shapes, weights, strict=True):
            layer.outputs, layer.inputs = shape
            layer.weight, layer.bias = map(address, pair)
        for layer, pair in zip(self.layers, grads or [], strict=False):
            layer.weight_grad, layer.bias_grad = map(address, pair)
        self.capacity = 0

    def begin(self) -> None:
        """Read the dropout layers' modes, and take a seed for their masks from torch's generator."""
        for layer, (dropout, _) in zip(self.layers, self.stages, strict=True):
            layer.dropout = dropout.p if dropout is not None and dropout.training else 0
        seed = int(torch.randint(2**63 - 1, ())) if any(layer.dropout for layer in self.layers) else 0
        self.network = kernel.Network(self.layers, len(self.layers), torch.get_num_threads(), 0, seed)

    def reserve(self, batch: int) -> None:
        """Make room for the activations of this many examples."""
        if batch > self.capacity:
            self.buffers = [
                (torch.empty(inputs, batch), torch.empty(outputs, batch)) for outputs, inputs in self.shapes
            ]
            for layer, buffers in zip(self.layers, self.buffers, strict=True):
                layer.input, layer.delta = map(address, buffers)
            self.capacity = batch

    def forward(self, x: Tensor, sample: int = 0) -> Tensor:
        inputs, outputs = self.shapes[0][1], self.shapes[-1][0]
        x = checked_input(x, inputs)
        batch, output = x.numel() // inputs, torch.empty(*x.shape[:-1], outputs)
        self.reserve(batch)
        self.library.bbb_forward(byref(self.network), c_int64(sample), c_int64(batch), address(x), address(output))
        return output

    def backward(self, output_grad: Tensor, sample: int = 0) -> None:
        output_grad = output_grad.contiguous()
        batch = output_grad.numel() // self.shapes[-1][0]
        self.library.bbb_backward(byref(self.network), c_int64(sample), c_int64(batch), address(output_grad))


class _Inference(nn.Module):
    def __init__(self, model: nn.Module, library: CDLL, layers: list[Stage]) -> None:
        super().__init__()
        self.model, self.library, self.stages = model, library, layers

    def forward(self, x: Tensor) -> Tensor:
        def current(part: GaussianPosterior | Tensor | None) -> Tensor | None:
            return part().contiguous() if isinstance(part, GaussianPosterior) else part

        weights = [(current(linear.weight), current(linear.bias)) for _, linear in self.stages]
        network = NativeNetwork(self.library, self.stages, weights)  # type: ignore[arg-type]
        network.begin()
        return torch.cat([network.forward(batch) for batch in x.split(128)])  # batches that stay in the cache


def for_inference(model: nn.Module) -> nn.Module:
    """A view of a perceptron for :func:`bbb.predict` that uses the kernel's matrix products, without gradients.

    Any other model, or any model where the kernel cannot be built, comes back as it is.
    """
    layers = stages(model)
    library = layers and build.load()
    return _Inference(model, library, layers) if library and layers else model
