"""What the fused step knows to be safe. Anything that is not listed here is left to the plain step."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.optim import SGD, Adam, Optimizer

from bbb._torch import internals
from bbb._torch.precision import autocasts
from bbb.fast.kernel import is_plain
from bbb.likelihoods import BernoulliLikelihood, CategoricalLikelihood, GaussianLikelihood, Likelihood
from bbb.posterior import GaussianPosterior, posteriors
from bbb.priors import GaussianPrior, ScaleMixturePrior
from bbb.steps import PlainStep

# The optimiser's other options must be off. The last two change nothing while they are.
KNOWN_OPTIONS = ("lr", "betas", "eps", "weight_decay", "foreach", "dampening")
LIKELIHOODS = (BernoulliLikelihood, CategoricalLikelihood, GaussianLikelihood)
ELSEWHERE = "it knows CPUs and CUDA devices alone"
WRAPPERS = ("torch.nn.parallel", "torch.distributed")


def obstacle(step: PlainStep, held: list[Tensor], device: torch.device) -> str | None:
    """Why the pass may not update the ``held`` parameters in the optimiser's place, if it may not."""
    if device.type not in ("cpu", "cuda"):
        return ELSEWHERE
    return (
        _of_optimizer(step.optimizer)
        or _of_model(step.model)
        or (None if held else "an ordinary network must be a Sequential of Linear, ReLU and Dropout, in float32")
        or _of_parameters(step, held, device)
    )


def is_unwatched(model: nn.Module, device: torch.device) -> bool:
    """Whether nothing would notice if the model's modules were not called."""
    return not (
        internals.all_calls_are_watched()
        or any(internals.hooks_of(module) or _is_patched(module) for module in model.modules())
        or torch.is_anomaly_enabled()
        or autocasts(device)
    )


def knows(likelihood: Likelihood) -> bool:
    """Whether it is one of the library's own, as the library made it."""
    return type(likelihood) in LIKELIHOODS and not any(map(callable, vars(likelihood).values()))


def _is_patched(thing: nn.Module) -> bool:
    """Whether one of its methods has been replaced, as ``layer.forward = ...`` does, or its class's ``forward``."""
    forward = type(thing).forward
    if getattr(forward, "__globals__", {}).get("__name__", "").partition(".")[0] not in ("torch", "bbb"):
        return True
    return any(callable(value) and hasattr(type(thing), name) for name, value in vars(thing).items())


def _of_optimizer(optimizer: Optimizer) -> str | None:
    if type(optimizer) not in (SGD, Adam):
        return f"it knows SGD and Adam, not {type(optimizer).__name__}"
    for group in optimizer.param_groups:
        if option := next((name for name in optimizer.defaults if name not in KNOWN_OPTIONS and group.get(name)), None):
            return f"it lacks the optimiser's option {option}"
    if internals.steps_are_hooked(optimizer):
        return "it would skip the optimiser's hooks"
    if internals.has_own_step(optimizer) or "zero_grad" in vars(optimizer):
        return "one of the optimiser's methods has been replaced"
    return None


def _of_model(model: nn.Module) -> str | None:
    if wrapper := next((type(m) for m in model.modules() if type(m).__module__.startswith(WRAPPERS)), None):
        return f"{wrapper.__name__} must see every gradient"
    for q in posteriors(model):
        known = type(q) is GaussianPosterior and not _is_patched(q) and q.mu.shape == q.rho.shape
        if not known or type(q.prior) not in (GaussianPrior, ScaleMixturePrior):
            return f"it knows Gaussian posteriors with Gaussian and scale-mixture priors, not {q}"
        if q.mask is not None:
            return "the model is pruned"
    return None


def _of_parameters(step: PlainStep, held: list[Tensor], device: torch.device) -> str | None:
    trained = [parameter for group in step.optimizer.param_groups for parameter in group["params"]]
    every = {*step.model.parameters(), *trained}
    if internals.are_hooked(every):
        return "it would skip the parameters' hooks"
    if not set(trained).issuperset(held) or not all(parameter.requires_grad for parameter in held):
        return "a posterior is frozen"
    memory = list(held)
    for parameter in held:
        if type(parameter) is not nn.Parameter or not is_plain(parameter, device) or not parameter.numel():
            return "it needs contiguous float32 parameters, on one device"
        if state := isinstance(step.optimizer, Adam) and step.optimizer.state.get(parameter):
            moments, count = [state.get("exp_avg"), state.get("exp_avg_sq")], state.get("step")
            fit = all(is_plain(moment, device) and moment.shape == parameter.shape for moment in moments)
            if not (fit and is_plain(count) and count.numel() == 1):
                return "it needs Adam's state in contiguous float32, like the parameters"
            memory += [*moments, count]
    others = [each for each in every.difference(held) if is_plain(each, device)]
    if len(set(trained)) < len(trained) or _overlap([*memory, *others]):
        return "a parameter is trained twice, or shares its memory"
    return None


def _overlap(tensors: list[Tensor]) -> bool:
    spans = sorted((each.data_ptr(), each.data_ptr() + each.nbytes) for each in tensors)
    return any(start < end for (_, end), (start, _) in pairwise(spans))
