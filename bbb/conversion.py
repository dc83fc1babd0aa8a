"""From an ordinary network to a Bayesian one."""

import copy
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy
from torch.nn.utils.parametrize import ParametrizationList, is_parametrized

from bbb import checks
from bbb.export import ORDINARY
from bbb.inspection import examined_layers
from bbb.layers import DEFAULT_PRIOR, DEFAULT_SIGMA, Sampling
from bbb.posterior import GaussianPosterior, posteriors
from bbb.priors import Prior

BAYESIAN = {ordinary: bayesian for bayesian, ordinary in ORDINARY.items()}
Holders = list[tuple[nn.Module, Tensor]]  # the modules that hold one piece of memory, and the tensor that each has


def convert(
    model: nn.Module,
    prior: Prior = DEFAULT_PRIOR,
    *,
    sampling: Sampling = "weights",
    init_sigma: float = DEFAULT_SIGMA,
    skip: Iterable[str] = (),
) -> nn.Module:
    """A copy of the model in which each ``nn.Linear``, ``nn.Conv1d`` and ``nn.Conv2d`` is Bayesian.

    The means start at the model's present weights, trained or not. Every option is kept, and a weight that layers
    share gets one posterior, whose complexity cost is counted once.

    What cannot be converted safely stays as it is, and one warning names it with the reason: a layer that is frozen,
    lazy, parametrised, hooked or of a subclass; one whose ``.weight`` its parent reads directly, as attention does;
    one tied to something that stays ordinary; and any other kind of weight matrix, such as an embedding. These remain
    point estimates, with no prior and no complexity cost. So, without a warning, do the scales of normalisation layers.

    Direct reads are found in the code that ``forward`` leads to. One that is out of its sight raises an error when it
    is reached, since a posterior is not a tensor: name that layer in ``skip``.

    Args:
        prior: The prior of every converted weight and bias.
        sampling: ``"weights"`` or ``"local"``: see :class:`BayesLayer`.
        init_sigma: The first standard deviation of every weight.
        skip: Modules to leave ordinary, with all that is inside them, by their names in ``model.named_modules()``.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be an nn.Module, got {model!r}")
    checks.one_of("sampling", sampling, ("weights", "local"))
    checks.positive("init_sigma", init_sigma)
    skipped = _skipped(model, skip)
    names = {module: name or "the model itself" for name, module in model.named_modules()}
    memory = _memory(model)
    left = _left_ordinary(model, skipped, memory, names)

    converted = _copy(model, memory)
    shared: dict[Tensor, GaussianPosterior] = {}
    # Each layer changes class where it stands, and so keeps its options, its attributes and every reference to it.
    for original, layer in list(zip(model.modules(), converted.modules(), strict=True)):
        if type(original) in BAYESIAN and original not in left:
            layer.__class__ = BAYESIAN[type(original)]
            for name, value in ("weight", layer.weight), ("bias", layer.bias):
                if isinstance(value, Tensor) and value not in shared:
                    shared[value] = GaussianPosterior(value, init_sigma, prior).train(layer.training)
                delattr(layer, name)
                setattr(layer, name, shared.get(value))  # type: ignore[arg-type]
            layer.sampling = sampling  # type: ignore[assignment]

    lines = [f"  {name}: {left[module]}" for module, name in names.items() if module in left and module not in skipped]
    if lines:
        lines.insert(0, "These stay ordinary, with no prior and no complexity cost:")
    if not posteriors(converted):
        lines.insert(0, "No layer of the model could be made Bayesian.")
    if lines:
        warnings.warn("\n".join(lines), stacklevel=2)
    return converted


def _skipped(model: nn.Module, skip: Iterable[str]) -> set[nn.Module]:
    modules = dict(model.named_modules(remove_duplicate=False))
    skip = [skip] if isinstance(skip, str) else list(skip)
    if unknown := [name for name in skip if name not in modules]:
        raise ValueError(f"skip must hold names from model.named_modules(), got {unknown[0]!r}")
    return {module for name in skip for module in modules[name].modules()}


def _left_ordinary(
    model: nn.Module, skipped: set[nn.Module], memory: list[Holders], names: dict[nn.Module, str]
) -> dict[nn.Module, str]:
    """The modules whose weights are not to be converted, each with the reason."""
    examined = examined_layers(model)
    left = dict.fromkeys(skipped, "skipped")
    for module in model.modules():
        if isinstance(module, tuple(BAYESIAN)):
            if reason := examined.get(module) or _obstacle(module):
                left[module] = reason
        elif _has_matrix(module):
            left[module] = f"the weights of {type(module).__name__} have no Bayesian form"

    def converts(module: nn.Module, tensor: Tensor) -> bool:
        return type(module) in BAYESIAN and module not in left and (tensor is module.weight or tensor is module.bias)

    def tied() -> Iterator[tuple[nn.Module, str]]:
        for holders in memory:
            for layer, weight in (holder for holder in holders if converts(*holder)):
                for other, tensor in holders:
                    if tensor is not weight:
                        yield layer, f"it shares memory with another tensor in {names[other]}"
                    elif not converts(other, tensor):
                        yield layer, f"it is tied to a weight of {names[other]}"

    while more := dict(tied()):  # a layer that is left may itself be tied to others
        left |= more
    return left


def _obstacle(layer: nn.Module) -> str | None:
    """Why a Bayesian layer would not do what this one does."""
    parts = [part for name, part in layer._parameters.items() if name in ("weight", "bias")]
    if any(map(is_lazy, layer.parameters())):
        return "it is lazy; call the model once before converting it"
    if is_parametrized(layer) or len(parts) < 2:
        return "its weights are computed from other parameters, or are not parameters"
    if type(layer) not in BAYESIAN:
        return f"{type(layer).__name__} is a subclass, which may compute something else"
    if "forward" in vars(layer):
        return "its forward has been replaced"
    if layer._forward_pre_hooks or layer._forward_hooks or layer._backward_pre_hooks or layer._backward_hooks:
        return "it has hooks"
    if any(part is not None and not part.requires_grad for part in parts):
        return "it is frozen"
    if any(part is not None and not (type(part) is nn.Parameter and _is_real_and_dense(part)) for part in parts):
        return "its weights are not plain tensors of real numbers"
    return None


def _is_real_and_dense(tensor: Tensor) -> bool:
    return tensor.is_floating_point() and tensor.layout == torch.strided


def _has_matrix(module: nn.Module) -> bool:
    if isinstance(module, GaussianPosterior | ParametrizationList):  # the second is reported under its layer's name
        return False
    return is_parametrized(module) or any(is_lazy(p) or p.ndim > 1 for p in module.parameters(recurse=False))


def _memory(model: nn.Module) -> list[Holders]:
    """All the tensors that the model's modules hold, registered or not, grouped by the address where they start."""
    groups = defaultdict(list)
    for module in model.modules():
        for tensor in _tensors(vars(module)):
            plain = type(tensor) in (Tensor, nn.Parameter) and tensor.layout == torch.strided
            groups[tensor.device, (plain and tensor.data_ptr()) or id(tensor)].append((module, tensor))
    return list(groups.values())


def _tensors(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tensors(item)


def _copy(model: nn.Module, memory: list[Holders]) -> nn.Module:
    """``deepcopy`` alone fails on computed tensors and lazy buffers, and separates parameters that share memory."""
    memo: dict[int, Any] = {}
    for holders in memory:
        tensors = {tensor for _, tensor in holders}
        for tensor in tensors:
            if isinstance(tensor, nn.UninitializedBuffer):
                memo[id(tensor)] = nn.UninitializedBuffer(device=tensor.device, dtype=tensor.dtype)  # type: ignore
            elif len(tensors) > 1 or not tensor.is_leaf:
                twin = copy.deepcopy(tensor.detach(), memo)
                memo[id(tensor)] = nn.Parameter(twin, tensor.requires_grad) if type(tensor) is nn.Parameter else twin
    return copy.deepcopy(model, memo)
