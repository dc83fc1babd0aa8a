"""What :func:`fit` warns of: runs that end without an error, and whose uncertainty is wrong."""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.autograd.graph import Node
from torch.optim import Optimizer

from bbb._fit.batches import Batches, first_rows, output_at_mean
from bbb._torch.precision import HALF
from bbb.likelihoods import BernoulliLikelihood, CategoricalLikelihood, GaussianLikelihood, Likelihood

FAR_TOO_LARGE = 2.5  # times the noise: a 90% interval then holds half of the targets
MEDIAN_OF_NORMAL = 0.6745  # of |z|
ENOUGH = 30  # residuals, for a median
KEEP_VALUES = ("View", "Unsafe", "Reshape", "Squeeze", "Unsqueeze", "Select", "Slice", "Permute", "Transpose")
KEEP_VALUES += ("ToCopy", "Clone", "Clamp", "Cat", "Stack")  # type: ignore[assignment]


class FitWarning(UserWarning):
    """The run goes on, but its result should not be trusted. The message names the cure."""


def warner() -> Callable[[str | None], None]:
    """A function that gives each message once, as from the line that called ``fit``."""
    given = set()

    def warn(message: str | None) -> None:
        if message and message not in given:
            given.add(message)
            warnings.warn(message, FitWarning, stacklevel=3)

    return warn


def half_precision(optimizer: Optimizer) -> str | None:
    trained = (p for group in optimizer.param_groups for p in group["params"] if p.requires_grad)
    if dtype := next((p.dtype for p in trained if p.dtype in HALF), None):
        return (
            f"parameters in {dtype} cannot learn well: small updates are rounded away, and those of sigma first. "
            "Keep the model in float32, and train inside torch.autocast for speed."
        )
    return None


def outputs_are_probabilities(model: nn.Module, likelihood: Likelihood, batches: Batches) -> str | None:
    if not isinstance(likelihood, CategoricalLikelihood | BernoulliLikelihood) or not (sample := batches.sample()):
        return None
    if type(likelihood).nll not in (CategoricalLikelihood.nll, BernoulliLikelihood.nll):
        return None  # a subclass may want them
    with torch.enable_grad():
        output = output_at_mean(model, likelihood, first_rows(*sample[0]))
    classes = isinstance(likelihood, CategoricalLikelihood) and _sums_to_one(output, likelihood.axis or -1)
    if last := _last_squashing(output.grad_fn) or (classes and "softmax"):
        return (
            f"the model's outputs are already probabilities, but {type(likelihood).__name__} takes logits, so its "
            f"predictions will be far too unsure. Remove the model's last {last}."
        )
    return None


@torch.no_grad()
def noise_too_small(model: nn.Module, likelihood: Likelihood, batches: Batches) -> str | None:
    if not isinstance(likelihood, GaussianLikelihood) or type(likelihood).nll is not GaussianLikelihood.nll:
        return None
    residuals = [likelihood.residuals(output_at_mean(model, likelihood, x), y) for x, y in batches.sample()]
    if not residuals:
        return None
    # Each output is judged on its own, if all batches have the same outputs and there are enough of each.
    [outputs, *others] = {part.shape[-1] if part.ndim > 1 else 1 for part in residuals}
    sizes = torch.cat([part.flatten() for part in residuals]).abs()
    sizes = sizes.view(-1, 1 if others or len(sizes) < ENOUGH * outputs else outputs)
    ratio = sizes.median(0).values.max().item() / MEDIAN_OF_NORMAL  # a median, which a few outliers do not move
    if ratio < FAR_TOO_LARGE:
        return None
    fixed = likelihood.log_sigma is not None and not likelihood.log_sigma.requires_grad
    return (
        f"the residuals are about {ratio:.0f} times as large as the likelihood's noise allows, so the predicted "
        "intervals will be far too narrow. Standardise x and y, and "
        + ("learn the noise with GaussianLikelihood(learn=True), or " if fixed else "")
        + "train for longer."
    )


def _sums_to_one(output: Tensor, axis: int) -> bool:
    rounding = 0.01 if torch.equal(output, output.bfloat16().to(output.dtype)) else 0.001
    return bool(output.numel() and (output >= 0).all() and ((output.sum(axis) - 1).abs() < rounding).all())


def _last_squashing(node: Node | None) -> str | None:
    """Sound logits may all lie between 0 and 1, so the values cannot tell. Autograd knows what made them."""
    if node is not None and node.name().startswith(KEEP_VALUES):
        found = [_last_squashing(below) for below, _ in node.next_functions if below is not None]
        return found[0] if found and all(found) else None
    return None if node is None else {"SigmoidBackward0": "sigmoid", "SoftmaxBackward0": "softmax"}.get(node.name())
