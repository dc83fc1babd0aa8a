"""How a user's model is called on its inputs, and how its output is read."""

import inspect
import re
from collections.abc import Mapping
from typing import Any

from torch import nn
from torch.nn.parallel import DataParallel, DistributedDataParallel

from bbb._torch.trees import Tree
from bbb.posterior import posteriors


def call(model: nn.Module, x: Tree) -> Any:
    """The model's output. A dict or tuple is spread over the arguments of its ``forward``, if it fits them."""
    try:
        if isinstance(x, Mapping) and all(isinstance(key, str) for key in x) and takes(model, **x):
            return model(**x)
        return model(*x) if isinstance(x, tuple | list) and len(x) > 1 and takes(model, *x) else model(x)
    except ValueError as error:
        if "more than 1 value per channel" not in str(error):
            raise
        raise ValueError(
            "a batch norm cannot train on a batch of one row; change batch_size, or set drop_last"
        ) from error
    except (TypeError, AttributeError) as error:
        called_its_mean = re.search("'(Parameter|Tensor)' object is not callable", str(error)) and posteriors(model)
        if not (called_its_mean or "GaussianPosterior" in str(error)):
            raise
        raise TypeError(
            f"the model reads a Bayesian layer's weight or bias as a tensor ({error}). Name that layer in convert's "
            "skip, or convert with parameters='all'."
        ) from error


def takes(model: nn.Module, /, *arguments: Any, **keywords: Any) -> bool:
    try:
        inspect.signature(unwrapped(model).forward).bind(*arguments, **keywords)
    except TypeError:
        return False
    return True


def logits_of(output: Any) -> Any:
    """The ``logits`` of an output that has them, such as a Hugging Face model's, and any other output whole."""
    return output.get("logits", output) if isinstance(output, Mapping) else getattr(output, "logits", output)


def unwrapped(model: nn.Module) -> nn.Module:
    """The user's own module, from inside torch's wrappers for compiling and for parallel training."""
    parallel = isinstance(model, DistributedDataParallel | DataParallel)
    inner = model._modules.get("module" if parallel else "_orig_mod")
    return model if inner is None else unwrapped(inner)
