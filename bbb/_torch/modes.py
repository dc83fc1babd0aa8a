"""Training and evaluation mode, for the length of a block. The mode belongs to the model, which threads may share."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from torch import nn
from torch.optim import Optimizer

from bbb._torch.precision import fresh_casts

_lock = threading.RLock()
_wishes: dict[object, dict[nn.Module, bool]] = {}  # of each open block
_given: dict[nn.Module, bool] = {}  # from before the first of them


@contextmanager
def mode(model: nn.Module, *, training: bool, unchanged: Iterable[nn.Module] = ()) -> Iterator[None]:
    """Put the model in that mode, but for the ``unchanged`` parts, and put each part back once no block holds it.

    While blocks disagree, evaluation wins.
    """
    block, modules = object(), list(model.modules())
    with _lock:
        for module in modules:
            _given.setdefault(module, module.training)
        model.train(training)
        _wishes[block] = {module: module.training for module in modules} | {part: _given[part] for part in unchanged}
        _settle(modules)
    try:
        with fresh_casts():
            yield
    finally:
        with _lock:
            del _wishes[block]
            _settle(modules)


def frozen_parts(model: nn.Module, optimizer: Optimizer) -> set[nn.Module]:
    """The modules that have parameters, of which none is trained, and all the modules inside them."""
    trained = {p for group in optimizer.param_groups for p in group["params"] if p.requires_grad}
    if trained.issuperset(model.parameters()):
        return set()
    owners = (module for module in model.modules() if next(module.parameters(), None) is not None)
    return {part for module in owners if trained.isdisjoint(module.parameters()) for part in module.modules()}


def _settle(modules: list[nn.Module]) -> None:
    for module in modules:
        wanted = [wish[module] for wish in _wishes.values() if module in wish]
        if module.training != (training := all(wanted) if wanted else _given.pop(module)):
            module.training = training
