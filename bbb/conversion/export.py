"""From a Bayesian network back to an ordinary one."""

import copy

from torch import nn

from bbb._torch.drawn import Drawn, restore_parameters
from bbb.convolutions import BayesConv1d, BayesConv2d
from bbb.layers import BayesLayer, BayesLinear, BayesMLP
from bbb.posterior import GaussianPosterior, posteriors

ORDINARY: dict[type, type[nn.Module]] = {BayesLinear: nn.Linear, BayesConv1d: nn.Conv1d, BayesConv2d: nn.Conv2d}


def to_ordinary(model: nn.Module) -> nn.Module:
    """A copy of the model made of torch's own layers, at the mean weights. Pruned weights are exactly zero.

    A :class:`BayesMLP` becomes an ``nn.Sequential``, which loads where ``bbb`` is not installed. What was shared stays
    shared. A posterior that neither this library's layers nor :func:`convert` made has no ordinary form: a TypeError.

    Returns:
        The ordinary copy. The model itself is left as it was.

    Example:
        >>> bbb.to_ordinary(bbb.BayesLinear(3, 2))
        Linear(in_features=3, out_features=2, bias=True)
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be an nn.Module, got {model!r}")
    model = copy.deepcopy(model)
    means = {q: nn.Parameter(q.mean.detach(), q.mu.requires_grad) for q in posteriors(model)}
    # Each module changes class where it stands, and so keeps its options, its hooks and every reference to it.
    for module in list(model.modules()):
        if type(module) is BayesMLP:
            module.__class__ = nn.Sequential  # type: ignore[assignment]
        elif isinstance(module, Drawn):
            restore_parameters(module, means)
        elif isinstance(module, BayesLayer) and type(module) in ORDINARY:
            weight, bias = module.weight, module.bias
            del module.weight, module.bias, module.sampling
            module.__class__ = ORDINARY[type(module)]  # type: ignore[assignment]
            module.register_parameter("weight", means[weight])
            module.register_parameter("bias", None if bias is None else means[bias])
    if left := [name for name, module in model.named_modules() if isinstance(module, GaussianPosterior)]:
        raise TypeError(f"model has posteriors outside BayesLinear, BayesConv1d and BayesConv2d themselves: {left}")
    return model
