"""From an ordinary network to a Bayesian one."""

import warnings
from collections.abc import Iterable
from typing import Literal

import torch
from torch import nn

from bbb import _checks as checks
from bbb._torch.drawn import draw_parameter
from bbb.conversion.aliasing import faithful_copy, shared_memory
from bbb.conversion.obstacles import (
    BAYESIAN,
    EMBEDDINGS,
    cannot_draw,
    held_by_functions,
    left_ordinary,
    refuse_recomputed_weights,
)
from bbb.conversion.starts import Starts
from bbb.layers import Sampling
from bbb.posterior import posteriors
from bbb.priors import Prior


def convert(
    model: nn.Module,
    prior: Prior | None = None,
    *,
    pretrained: bool | None = None,
    fresh: Iterable[str] = (),
    sampling: Sampling = "weights",
    init_sigma: float | None = None,
    skip: Iterable[str] = (),
    parameters: Literal["layers", "all"] = "layers",
) -> nn.Module:
    """A copy of the model in which each ``nn.Linear``, ``nn.Conv1d`` and ``nn.Conv2d`` is Bayesian, or on request everything.

    The means start at the model's present weights. No one prior suits both a fresh network, which must move far, and a
    trained one, which must not, so say which this is, or give a ``prior``. Every option is kept, and a weight that layers
    share gets one posterior, whose complexity cost is counted once.

    What cannot be converted safely stays as it is, and one warning names it with the reason: a layer that is frozen,
    lazy, parametrised, hooked or of a subclass; one whose ``.weight`` torch's attention reads directly; one tied to
    something that stays ordinary; and any other kind of weight matrix, such as an embedding. These remain point
    estimates, with no prior and no complexity cost. So, without a warning, do the scales of normalisation layers.
    If code of your own reads a layer's ``.weight``, it raises an error when it is reached: name that layer in ``skip``.

    With ``parameters="all"`` any trainable parameter gets a posterior: those of embeddings, recurrent layers,
    attention, normalisation, any convolution, and your own. Each module keeps its code, and reading ``module.weight``
    gives a draw from ``module.posteriors.weight``. :func:`fit`, :func:`predict` and :func:`one_draw` hold one draw for a
    whole forward pass; outside them each reading is a new one. To edit a draw in place changes nothing: edit the
    posterior's ``mu``. An embedding's padding row stays zero if it is zero. The warning names what is still left, such
    as frozen or parametrised weights.

    Args:
        prior: The prior of every converted weight and bias, in place of those below.
        pretrained: With False, each weight has the prior :math:`\\mathcal{N}(0, 1)` and a first sigma of 0.01. With True, its
            prior is centred on it, with three times the spread of its layer's weights, and its first sigma is a
            hundredth of the size of its unit's weights. The copy then predicts as the model does.
        fresh: The modules of a pretrained model that are new, such as a head, by their names in ``model.named_modules()``.
        sampling: ``"weights"`` or ``"local"``: see :class:`BayesLayer`. Only the three kinds of layer can sample locally.
        init_sigma: The first standard deviation of every weight, in place of those above.
        skip: Modules to leave ordinary, with all that is inside them, by name.
        parameters: Which to convert: those of the three kinds of ``"layers"``, or ``"all"``.

    Returns:
        The Bayesian copy. The model itself is left as it was.

    Example:
        >>> from torch import nn
        >>> net = nn.Sequential(nn.Linear(3, 8), nn.ReLU(), nn.Linear(8, 2))
        >>> bbb.convert(net, pretrained=True, fresh="2")[0].weight.mu.shape
        torch.Size([8, 3])
        >>> len(bbb.posteriors(bbb.convert(nn.LSTM(3, 8), pretrained=False, parameters="all")))
        4
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be an nn.Module, got {model!r}")
    checks.one_of("sampling", sampling, ("weights", "local"))
    checks.one_of("parameters", parameters, ("layers", "all"))
    names = {module: name or "the model itself" for name, module in model.named_modules()}
    refuse_recomputed_weights(names)
    skipped, memory, held = _named("skip", model, skip), shared_memory(model), held_by_functions(names)
    left = left_ordinary(model, skipped, memory, names, held)
    converted = faithful_copy(model, memory)
    twins = dict(zip(model.modules(), converted.modules(), strict=True))
    posterior = Starts(converted, prior, init_sigma, pretrained, _named("fresh", converted, fresh))

    if parameters == "layers" or sampling == "local":
        for original, layer in twins.items():
            if type(original) in BAYESIAN and original not in left:
                _make_bayesian(layer, sampling, posterior)
    if parameters == "all":
        barred = {twins[module]: reason for module, reason in held.items()}
        reasons = _draw_parameters(converted, barred | {twins[module]: "skipped" for module in skipped}, posterior)
        left = {original: reasons[twin] for original, twin in twins.items() if twin in reasons}

    lines = [f"  {name}: {left[module]}" for module, name in names.items() if module in left and module not in skipped]
    if not posteriors(converted):
        raise ValueError("\n".join(["no layer of the model could be made Bayesian", *lines]))
    if lines:
        warnings.warn("\n".join(["These stay ordinary, with no prior and no complexity cost:", *lines]), stacklevel=2)
    return converted


def _make_bayesian(layer: nn.Module, sampling: Sampling, posterior: Starts) -> None:
    """The layer changes class where it stands, and so keeps its options, its attributes and every reference to it."""
    layer.__class__ = BAYESIAN[type(layer)]
    for name in "weight", "bias":
        value = getattr(layer, name)
        delattr(layer, name)
        setattr(layer, name, None if value is None else posterior(layer, value))
    layer.sampling = sampling  # type: ignore[assignment]


def _draw_parameters(model: nn.Module, barred: dict[nn.Module, str], posterior: Starts) -> dict[nn.Module, str]:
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
        reasons = {module: barred.get(module) or cannot_draw(module, value) for module, _, value in places}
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


def _named(argument: str, model: nn.Module, names: Iterable[str]) -> set[nn.Module]:
    """Those modules, and all that are inside them."""
    modules = dict(model.named_modules(remove_duplicate=False))
    names = [names] if isinstance(names, str) else list(names)
    if unknown := [name for name in names if name not in modules]:
        raise ValueError(f"{argument} must hold names from model.named_modules(), got {unknown[0]!r}")
    return {module for name in names for module in modules[name].modules()}
