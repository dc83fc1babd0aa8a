"""From an ordinary network to a Bayesian one."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy
from torch.nn.utils.parametrize import ParametrizationList, is_parametrized

from bbb import _checks as checks
from bbb.conversion.aliasing import Holders, faithful_copy, shared_memory
from bbb.conversion.drawn import HOLDER, Drawn, draw_parameter
from bbb.conversion.export import ORDINARY
from bbb.conversion.inspection import HELD, examined_layers
from bbb.layers import DEFAULT_PRIOR, DEFAULT_SIGMA, Sampling
from bbb.posterior import GaussianPosterior, posteriors
from bbb.priors import Prior

BAYESIAN = {ordinary: bayesian for bayesian, ordinary in ORDINARY.items()}
EMBEDDINGS = (nn.Embedding, nn.EmbeddingBag)
LAZY = "it is lazy; call the model once before converting it"
NOT_PLAIN = "its weights are not plain tensors of real numbers"
MakePosterior = Callable[[nn.Module, Tensor], GaussianPosterior]


def convert(
    model: nn.Module,
    prior: Prior = DEFAULT_PRIOR,
    *,
    sampling: Sampling = "weights",
    init_sigma: float = DEFAULT_SIGMA,
    skip: Iterable[str] = (),
    parameters: Literal["layers", "all"] = "layers",
) -> nn.Module:
    """A copy of the model in which each ``nn.Linear``, ``nn.Conv1d`` and ``nn.Conv2d`` is Bayesian, or on request everything.

    The means start at the model's present weights, trained or not. Every option is kept, and a weight that layers
    share gets one posterior, whose complexity cost is counted once.

    What cannot be converted safely stays as it is, and one warning names it with the reason: a layer that is frozen,
    lazy, parametrised, hooked or of a subclass; one whose ``.weight`` its parent reads directly, as attention does;
    one tied to something that stays ordinary; and any other kind of weight matrix, such as an embedding. These remain
    point estimates, with no prior and no complexity cost. So, without a warning, do the scales of normalisation layers.

    Direct reads are found in the code that ``forward`` leads to. One that is out of its sight raises an error when it
    is reached, since a posterior is not a tensor: name that layer in ``skip``.

    With ``parameters="all"`` any trainable parameter gets a posterior: those of embeddings, recurrent layers,
    attention, normalisation, any convolution, and your own. Each module keeps its code, and reading ``module.weight``
    gives a draw from ``module.posteriors.weight``. :func:`fit`, :func:`predict` and :func:`one_draw` hold one draw for a
    whole forward pass; outside them each reading is a new one. To edit a draw in place changes nothing: edit the
    posterior's ``mu``. An embedding's padding row stays zero if it is zero. The warning names what is still left, such
    as frozen or parametrised weights.

    Args:
        prior: The prior of every converted weight and bias.
        sampling: ``"weights"`` or ``"local"``: see :class:`BayesLayer`. Only the three kinds of layer can sample locally.
        init_sigma: The first standard deviation of every weight.
        skip: Modules to leave ordinary, with all that is inside them, by their names in ``model.named_modules()``.
        parameters: Which to convert: those of the three kinds of ``"layers"``, or ``"all"``.

    Returns:
        The Bayesian copy. The model itself is left as it was.

    Example:
        >>> from torch import nn
        >>> bbb.convert(nn.Sequential(nn.Linear(3, 8), nn.ReLU()))[0].weight.mu.shape
        torch.Size([8, 3])
        >>> len(bbb.posteriors(bbb.convert(nn.LSTM(3, 8), parameters="all")))
        4
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be an nn.Module, got {model!r}")
    checks.one_of("sampling", sampling, ("weights", "local"))
    checks.one_of("parameters", parameters, ("layers", "all"))
    checks.positive("init_sigma", init_sigma)
    skipped = _skipped(model, skip)
    names = {module: name or "the model itself" for name, module in model.named_modules()}
    memory, examined = shared_memory(model), examined_layers(model)
    left = _left_ordinary(model, skipped, memory, names, examined)
    converted = faithful_copy(model, memory)
    twins = dict(zip(model.modules(), converted.modules(), strict=True))
    shared: dict[Tensor, GaussianPosterior] = {}

    def posterior(module: nn.Module, value: Tensor) -> GaussianPosterior:
        if value not in shared:
            shared[value] = GaussianPosterior(value, init_sigma, prior).train(module.training)
        return shared[value]

    if parameters == "layers" or sampling == "local":
        for original, layer in twins.items():
            if type(original) in BAYESIAN and original not in left:
                _make_bayesian(layer, sampling, posterior)
    if parameters == "all":
        barred = {twins[m]: reason for m, reason in examined.items() if reason.endswith(HELD) and m in twins}
        reasons = _draw_parameters(converted, barred | {twins[module]: "skipped" for module in skipped}, posterior)
        left = {original: reasons[twin] for original, twin in twins.items() if twin in reasons}

    lines = [f"  {name}: {left[module]}" for module, name in names.items() if module in left and module not in skipped]
    if lines:
        lines.insert(0, "These stay ordinary, with no prior and no complexity cost:")
    if not posteriors(converted):
        lines.insert(0, "No layer of the model could be made Bayesian.")
    if lines:
        warnings.warn("\n".join(lines), stacklevel=2)
    return converted


def _make_bayesian(layer: nn.Module, sampling: Sampling, posterior: MakePosterior) -> None:
    """The layer changes class where it stands, and so keeps its options, its attributes and every reference to it."""
    layer.__class__ = BAYESIAN[type(layer)]
    for name in "weight", "bias":
        value = layer._parameters.pop(name)
        setattr(layer, name, None if value is None else posterior(layer, value))
    layer.sampling = sampling  # type: ignore[assignment]


def _draw_parameters(model: nn.Module, barred: dict[nn.Module, str], posterior: MakePosterior) -> dict[nn.Module, str]:
    """Give a posterior to each parameter that can safely have one. Returns the other modules, each with the reason."""
    bayesian = {part for q in posteriors(model) for part in q.modules()}
    left: dict[nn.Module, str] = {}
    for holders in shared_memory(model):
        modules = [module for module in dict.fromkeys(module for module, _ in holders) if module not in bayesian]
        places = [
            (m, name, p)
            for m in modules
            for name, p in m.named_parameters("", False, False)
            if any(p is t for _, t in holders)
        ]
        reasons = {module: barred.get(module) or _cannot_draw(module, value) for module, _, value in places}
        if len(places) < len(holders) or len({id(tensor) for _, tensor in holders}) > 1:
            reasons = {module: reason or "it shares memory with another tensor" for module, reason in reasons.items()}
        if any(reasons.values()):
            left |= {m: reason or "it is tied to a weight that stays ordinary" for m, reason in reasons.items()}
            continue
        for module, name, value in places:
            q, padding = posterior(module, value), getattr(module, "padding_idx", None)
            draw_parameter(module, name, q)
            if isinstance(module, EMBEDDINGS) and padding is not None and len(places) == 1 and not value[padding].any():
                q.mask = torch.ones_like(value, dtype=torch.bool)
                q.mask[padding] = False  # it has no gradient from the data, and would spread as wide as the prior
    return left


def _cannot_draw(module: nn.Module, value: Tensor) -> str | None:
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


def _skipped(model: nn.Module, skip: Iterable[str]) -> set[nn.Module]:
    modules = dict(model.named_modules(remove_duplicate=False))
    skip = [skip] if isinstance(skip, str) else list(skip)
    if unknown := [name for name in skip if name not in modules]:
        raise ValueError(f"skip must hold names from model.named_modules(), got {unknown[0]!r}")
    return {module for name in skip for module in modules[name].modules()}


def _left_ordinary(
    model: nn.Module,
    skipped: set[nn.Module],
    memory: list[Holders],
    names: dict[nn.Module, str],
    examined: dict[nn.Module, str],
) -> dict[nn.Module, str]:
    """The modules whose weights are not to be converted, each with the reason."""
    left = dict.fromkeys(skipped, "skipped")
    for module in model.modules():
        if isinstance(module, tuple(BAYESIAN)):
            if reason := examined.get(module) or _obstacle(module):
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
    parts = [part for name, part in layer._parameters.items() if name in ("weight", "bias")]
    if any(map(is_lazy, layer.parameters())):
        return LAZY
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
        return NOT_PLAIN
    return None


def _is_real_and_dense(tensor: Tensor) -> bool:
    return tensor.is_floating_point() and tensor.layout == torch.strided


def _has_matrix(module: nn.Module) -> bool:
    if isinstance(module, GaussianPosterior | ParametrizationList):  # the second is reported under its layer's name
        return False
    return is_parametrized(module) or any(is_lazy(p) or p.ndim > 1 for p in module.parameters(recurse=False))
