"""Which of a model's weights cannot be made Bayesian, and why."""

import inspect
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy
from torch.nn.utils.parametrize import ParametrizationList, is_parametrized
from torch.nn.utils.prune import BasePruningMethod
from torch.nn.utils.spectral_norm import SpectralNorm
from torch.nn.utils.weight_norm import WeightNorm

from bbb._torch.drawn import HOLDER, Drawn
from bbb._torch.internals import hooks_of
from bbb.conversion.aliasing import Holders
from bbb.conversion.export import ORDINARY
from bbb.posterior import GaussianPosterior

BAYESIAN = {ordinary: bayesian for bayesian, ordinary in ORDINARY.items()}
EMBEDDINGS = (nn.Embedding, nn.EmbeddingBag)
LAZY = "it is lazy; call the model once before converting it"
NOT_PLAIN = "its weights are not plain tensors of real numbers"
READ_BY_PARENT = {nn.MultiheadAttention: ("out_proj",), nn.TransformerEncoderLayer: ("linear1", "linear2")}


def refuse_recomputed_weights(names: dict[nn.Module, str]) -> None:
    """These hooks keep a weight on the module between calls, where it goes stale and cannot be copied."""
    for module, name in names.items():
        if hook := next(
            (h for h in hooks_of(module) if isinstance(h, WeightNorm | SpectralNorm | BasePruningMethod)), None
        ):
            raise ValueError(
                f"{name} has a {type(hook).__name__} hook. Remove it first, with torch.nn.utils' remove_weight_norm, "
                "remove_spectral_norm or prune.remove, or use torch.nn.utils.parametrizations in its place."
            )


def held_by_functions(names: dict[nn.Module, str]) -> dict[nn.Module, str]:
    """Copying a model does not copy its functions, so a lambda that names a layer would go on calling the original."""
    found: dict[nn.Module, str] = {}
    for owner, name in names.items():
        for function in filter(inspect.isfunction, [*vars(owner).values(), *hooks_of(owner)]):
            outer = inspect.getclosurevars(function)
            for value in *outer.nonlocals.values(), *outer.globals.values():
                if isinstance(value, nn.Module) and value in names:
                    found |= dict.fromkeys(value.modules(), f"a function of {name} holds on to the original")
    return found


def cannot_draw(module: nn.Module, value: Tensor) -> str | None:
    if is_lazy(value):
        return LAZY
    if not value.requires_grad:
        return "it is frozen"
    if type(value) is not nn.Parameter or not _is_real_and_dense(value):
        return NOT_PLAIN
    if isinstance(module, nn.Sequential | nn.ModuleList | nn.ModuleDict | torch.jit.ScriptModule):
        return f"a {type(module).__name__} cannot hold posteriors beside its layers"
    if hasattr(module, HOLDER) and not isinstance(module, Drawn):
        return f"it has an attribute {HOLDER} already"
    if isinstance(module, EMBEDDINGS) and (module.sparse or module.max_norm is not None):
        return "sparse and max_norm need weights that are parameters"
    return None


def left_ordinary(
    model: nn.Module,
    skipped: set[nn.Module],
    memory: list[Holders],
    names: dict[nn.Module, str],
    held: dict[nn.Module, str],
) -> dict[nn.Module, str]:
    """The modules whose weights are not to be converted, each with the reason."""
    left = dict.fromkeys(skipped, "skipped")
    read = {
        getattr(parent, child): f"{kind.__name__} reads its weights directly"
        for kind, children in READ_BY_PARENT.items()
        for parent in names
        for child in children
        if isinstance(parent, kind) and hasattr(parent, child)
    }
    for module in model.modules():
        if isinstance(module, tuple(BAYESIAN)):
            if reason := held.get(module) or read.get(module) or _obstacle(module):
                left[module] = reason
        elif _has_matrix(module):
            left[module] = f"the weights of {type(module).__name__} have no Bayesian form without parameters='all'"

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
    parts = [] if is_parametrized(layer) else [part for part in (layer.weight, layer.bias) if part is not None]
    if any(map(is_lazy, layer.parameters())):
        return LAZY
    if not parts or not all(isinstance(part, nn.Parameter) for part in parts):
        return "its weights are computed from other parameters, or are not parameters"
    if type(layer) not in BAYESIAN:
        return f"{type(layer).__name__} is a subclass, which may compute something else"
    if "forward" in vars(layer):
        return "its forward has been replaced"
    if hooks_of(layer):
        return "it has hooks"
    if any(not part.requires_grad for part in parts):
        return "it is frozen"
    if any(not (type(part) is nn.Parameter and _is_real_and_dense(part)) for part in parts):
        return NOT_PLAIN
    return None


def _is_real_and_dense(tensor: Tensor) -> bool:
    return tensor.is_floating_point() and tensor.layout == torch.strided


def _has_matrix(module: nn.Module) -> bool:
    if isinstance(module, GaussianPosterior | ParametrizationList):  # the second is reported under its layer's name
        return False
    return is_parametrized(module) or any(is_lazy(p) or p.ndim > 1 for p in module.parameters(recurse=False))
