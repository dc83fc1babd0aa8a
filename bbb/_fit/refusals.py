"""Models that would train without an error and give wrong numbers, found before the first step."""

import re
from typing import Any

import torch
from torch import nn
from torch.autograd.graph import Node
from torch.optim import Optimizer

from bbb._fit.inputs import Pair
from bbb._fit.targets import PROBABILITIES
from bbb._torch.calling import call, unwrapped
from bbb._torch.modes import mode
from bbb._torch.precision import HALF
from bbb._torch.trees import Tree, mapped, take, tensors
from bbb.likelihoods import BernoulliLikelihood, CategoricalLikelihood, Likelihood
from bbb.posterior import mean_weights

KEEPS_VALUES = re.compile(
    "View|Unsafe|Reshape|Squeeze|Unsqueeze|Select|Slice|Permute|Transpose|ToCopy|Clone|Clamp|Cat|Stack"
)
FORM = "A linear layer takes floats, with a row for each example and a column for each input, as in x[:, None]."


def check_trainable(model: nn.Module, likelihood: object) -> None:
    if not isinstance(likelihood, Likelihood):
        raise TypeError(
            f"likelihood must be one such as bbb.GaussianLikelihood(), with its brackets, got {likelihood!r}"
        )
    if next(model.parameters(), None) is None:
        raise ValueError(f"model must have parameters to train, got {model!r}")


def output_at_mean(model: nn.Module, likelihood: Likelihood, x: Tree) -> Any:
    """It leaves the model and the random numbers as they were, and waits for no other replica."""
    model = unwrapped(model)
    with mode(model, training=False), mean_weights(model):
        return likelihood.from_model(call(model, x))


def trial_output(name: str, model: nn.Module, likelihood: Likelihood, pair: Pair) -> Any:
    """The output for two examples; or for all of them, if the first axis does not run over the examples."""
    x = take(pair[0], slice(2)) if len({len(part) for part in tensors(pair)}) == 1 else pair[0]
    wants_logits = _wants_logits(likelihood)
    try:
        with torch.set_grad_enabled(wants_logits):
            output = output_at_mean(model, likelihood, x)
    except RuntimeError as error:
        forms = "; ".join(f"{part.dtype}, shape {tuple(part.shape)}" for part in tensors(pair[0]))
        raise ValueError(f"x in {name} ({forms}) does not fit the model: {error}. {FORM}") from error
    refuse_probabilities(likelihood, output)
    if wants_logits and isinstance(likelihood, CategoricalLikelihood) and likelihood.normalised(output):
        raise ValueError(PROBABILITIES.format("softmax"))
    return mapped(torch.Tensor.detach, output)


def refuse_probabilities(likelihood: Likelihood, output: Any) -> None:
    if not torch.compiler.is_compiling() and _wants_logits(likelihood) and (last := _last_squashing(output.grad_fn)):
        raise ValueError(PROBABILITIES.format(last))


def _wants_logits(likelihood: Likelihood) -> bool:
    return type(likelihood).nll in (CategoricalLikelihood.nll, BernoulliLikelihood.nll)


def check_precision(optimizer: Optimizer) -> None:
    trained = (p for group in optimizer.param_groups for p in group["params"] if p.requires_grad)
    if dtype := next((p.dtype for p in trained if p.dtype in HALF), None):
        raise ValueError(
            f"parameters in {dtype} cannot learn: small updates are rounded away, and those of sigma first. "
            "Keep the model in float32, and train inside torch.autocast for speed."
        )


def _last_squashing(node: Node | None) -> str | None:
    """Sound logits may all lie between 0 and 1, so the values cannot tell. Autograd knows what made them."""
    if node is not None and KEEPS_VALUES.match(node.name()):
        found = [_last_squashing(below) for below, _ in node.next_functions if below is not None]
        return found[0] if found and all(found) else None
    return None if node is None else {"SigmoidBackward0": "sigmoid", "SoftmaxBackward0": "softmax"}.get(node.name())
