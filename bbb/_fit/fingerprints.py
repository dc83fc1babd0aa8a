"""What a run is a run of, as plain values that can be saved and compared."""

import ctypes
import hashlib
import inspect
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from functools import partial
from numbers import Number
from types import FunctionType, SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.utils._pytree import keystr, tree_flatten_with_path, tree_leaves
from torch.utils.data import DataLoader, IterableDataset, Subset, TensorDataset

from bbb._fit.inputs import unwrapped
from bbb.layers import BayesLayer
from bbb.posterior import GaussianPosterior, posteriors
from bbb.priors import GaussianPrior, ScaleMixturePrior
from bbb.steps import PlainStep

EXAMPLES_READ = 1024  # of a data set that is not made of tensors
OF_THE_MACHINE = ("params", "param_names", "foreach", "fused", "capturable", "device", "training", "verbose")


def step_settings(step: PlainStep) -> dict[str, Any]:
    """What a step depends on. Were one to differ on resuming, the saved state would override it or clash with it."""
    model, priors, options = step.model, [q.prior for q in posteriors(step.model)], step.optimizer.defaults.items()
    return {
        "optimizer": type(step.optimizer).__name__,
        **{name: value for name, value in options if name != "fused" and not torch.is_tensor(value)},
        "shapes": [tuple(tensor.shape) for tensor in (*model.parameters(), *model.buffers())],
        "priors": [vars(p) if type(p) in (GaussianPrior, ScaleMixturePrior) else type(p).__name__ for p in priors],
        "sampling": [layer.sampling for layer in model.modules() if isinstance(layer, BayesLayer)],
        "likelihood": repr(step.likelihood),
        "samples": step.samples,
        "closed_form": step.closed_form,
    }


def details(step: PlainStep, scheduler: object) -> dict[str, Any]:
    """The architecture, the priors' numbers, each group of the optimiser, and the schedule."""
    parts = nn.ModuleDict({"model": unwrapped(step.model), "likelihood": step.likelihood})
    names = {parameter: name for name, parameter in parts.named_parameters()}
    found: dict[str, Any] = {
        "layers": [f"{name}: {type(module).__name__}" for name, module in parts.named_modules(remove_duplicate=False)],
        "dtypes": sorted({str(parameter.dtype) for parameter in names}),
        "groups": [[names.get(p) for p in group["params"] if p.requires_grad] for group in step.optimizer.param_groups],
    }
    for number, group in enumerate(step.optimizer.param_groups):
        settings = {**group, "lr": group.get("initial_lr", group.get("lr"))}
        found |= {f"group {number}'s {k}": described(v) for k, v in settings.items() if k not in OF_THE_MACHINE}
    found["pruning"] = _digest(*(q.mask for q in posteriors(step.model)))
    found |= {
        f"likelihood.{name}": described(buffer) for name, buffer in step.likelihood.named_buffers() if buffer.ndim
    }
    for name, module in parts.named_modules():
        if isinstance(module, GaussianPosterior):
            found[f"the prior of {name}"] = _prior(module.prior)
        elif name:
            found |= {f"{name}.{key}": value for key, value in _options(module)}
    schedule = tree_flatten_with_path(described(scheduler, 5), is_leaf=_is_flat_list)[0]
    return found | {"scheduler." + ".".join(str(key).strip("[']") for key in path): value for path, value in schedule}


def described(value: Any, depth: int = 2) -> Any:
    """Numbers and strings as they are, a tensor as a digest, and any other object by what it holds."""
    inner = partial(described, depth=depth - 1)
    if hasattr(value, "tolist") and hasattr(value, "shape"):  # tensors, and NumPy's arrays and numbers
        return described(value.tolist(), 2) if len(value.shape) == 0 else _digest(value)
    if value is None or type(value) in (bool, int, float, str):
        return value if value == value else "nan"  # noqa: PLR0124
    if depth < 0 or isinstance(value, Optimizer):
        return type(value).__name__
    if isinstance(value, list | tuple | range):
        return [*map(inner, value)]
    if isinstance(value, Counter):  # a schedule's milestones
        return sorted(value.elements())
    if isinstance(value, Mapping):
        return {str(key): inner(part) for key, part in value.items() if key not in OF_THE_MACHINE}
    if isinstance(value, partial):
        return described([value.func, value.args, value.keywords], depth + 1)
    if isinstance(value, FunctionType) and not _is_library(value):
        code, cells = value.__code__, [cell.cell_contents for cell in value.__closure__ or ()]
        used = *code.co_consts, *cells, *(value.__defaults__ or ()), *map(value.__globals__.get, code.co_names)
        numbers = [each for each in used if isinstance(each, Number)]
        return [value.__name__, *code.co_names, *map(inner, numbers)]
    if hasattr(value, "__name__"):
        return value.__name__
    return {"class": type(value).__name__} | described(getattr(value, "__dict__", {}), depth)


def data_fingerprint(data: Any) -> str:
    """A digest of a pair of tensors, or of the examples that a DataLoader draws from, whatever its order."""
    if not isinstance(data, DataLoader):
        leaves = {keystr(path): leaf for path, leaf in tree_flatten_with_path(data)[0]}
        return _digest(*(part for name in sorted(leaves) for part in (name, leaves[name])))
    dataset, sampler = data.dataset, getattr(data.batch_sampler, "sampler", data.sampler)
    if isinstance(dataset, IterableDataset):
        return "a stream"  # to read it might use it up
    if isinstance(data.batch_sampler, list | tuple):
        sampler = [row for batch in data.batch_sampler for row in batch]
    rows = sampler if hasattr(sampler, "__getitem__") else getattr(sampler, "indices", None)
    rows = range(len(dataset)) if rows is None else sorted(int(row) for row in rows)  # type: ignore[arg-type]
    while type(dataset) is Subset:
        rows, dataset = [int(dataset.indices[row]) for row in rows], dataset.dataset
    how = [data.batch_size, data.drop_last, type(sampler).__name__, getattr(data.collate_fn, "__name__", None)]
    how += [*(getattr(sampler, name, None) for name in ("weights", "rank"))]
    if type(dataset) is TensorDataset:
        return _digest(*how, *(tensor[list(rows)] for tensor in dataset.tensors))
    # Random transforms change an example at each reading. Only the parts that read the same twice can identify it.
    with torch.random.fork_rng([]):
        first, second = (_readings(dataset, rows[:: 1 + len(rows) // EXAMPLES_READ]) for _ in range(2))
    return _digest(*how, torch.tensor(rows), *(first[part] for part in first if first[part] == second[part]))


def _readings(dataset: Any, rows: Any) -> dict[int, str]:
    parts: dict[int, str] = defaultdict(str)
    for row in rows:
        try:
            example = dataset[row]
        except (LookupError, TypeError):  # its keys are not row numbers
            break
        for number, leaf in enumerate(tree_leaves(dict(example) if isinstance(example, Mapping) else example)):
            parts[number] = _digest(parts[number], leaf)
    return parts


def _options(module: nn.Module) -> Iterator[tuple[str, Any]]:
    """Its public attributes, but for tools such as a logger, and the functions of torch's that its ``forward`` names."""
    for name, value in vars(module).items():
        if name.startswith("_") or name in (*OF_THE_MACHINE, "forward") or isinstance(value, nn.Module):
            continue
        if name == "config" or is_dataclass(value) or isinstance(value, SimpleNamespace):
            settings = getattr(value, "__dict__", value if isinstance(value, dict) else {})
            public = (key for key in settings if not str(key).startswith("_") and not str(key).endswith("_version"))
            yield from ((f"{name}.{key}", described(settings[key])) for key in public)
        elif isinstance(value, Number | str | tuple | list | dict | Tensor | None) or callable(value):
            yield name, described(value, 1)
    if code := not _is_library(type(module)) and getattr(inspect.unwrap(type(module).forward), "__code__", None):
        yield "forward", [name for name in code.co_names if callable(getattr(nn.functional, name, None))]


def _is_flat_list(value: Any) -> bool:
    return isinstance(value, list) and not any(isinstance(each, dict) for each in value)


def _prior(prior: Any) -> Any:
    if isinstance(prior, nn.Module):  # its parameters are learned, and are saved with the model
        found = dict(_options(prior)) | described(dict(prior.named_buffers()))
    else:
        found = described(prior, 3)
    if not _is_library(type(prior)):
        found |= {name: described(value) for name, value in vars(type(prior)).items() if isinstance(value, Number)}
        found["log_prob"] = described(getattr(prior.log_prob, "__func__", prior.log_prob))
    return {name: value for name, value in found.items() if not name.startswith("__")}


def _is_library(value: Any) -> bool:
    return (value.__module__ or "").partition(".")[0] in ("torch", "bbb")


def _digest(*values: Any) -> str:
    digest = hashlib.sha256()
    for value in values:
        if isinstance(value, Tensor) and not value.is_meta:
            value = value.detach().to_dense().cpu().contiguous()
            digest.update(f"{value.dtype}{tuple(value.shape)}".encode())
            digest.update((ctypes.c_char * value.nbytes).from_address(value.data_ptr()) if value.nbytes else b"")
        elif hasattr(value, "tobytes") and getattr(value, "dtype", None) != "object":  # arrays and images
            digest.update(value.tobytes())
        else:
            digest.update(repr(value if isinstance(value, Number | str | bytes) else type(value).__name__).encode())
    return digest.hexdigest()[:16]
