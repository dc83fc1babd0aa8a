"""Training data, as a pair of tensors or a DataLoader, turned into checked batches on the model's device."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from bbb import checks
from bbb.likelihoods import Likelihood
from bbb.posterior import mean_weights
from bbb.prediction import as_input, mode

Data = tuple[Tensor, Tensor] | DataLoader


class Batches:
    """One epoch for each iteration. A pair of tensors moves to the device once, and is shuffled there."""

    def __init__(self, model: nn.Module, likelihood: Likelihood, data: Data, batch_size: int) -> None:
        checks.count("batch_size", batch_size)
        self.model, self.likelihood, self.batch_size = model, likelihood, batch_size
        self.data = data if isinstance(data, DataLoader) else checked_pair(model, likelihood, data, "data")

    def __len__(self) -> int:
        if not isinstance(self.data, DataLoader):
            return len(range(0, len(self.data[0]), self.batch_size))
        try:
            return len(self.data)
        except TypeError as error:
            raise TypeError(f"data needs a length, to share the complexity cost among its batches: {error}") from None

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        if isinstance(self.data, DataLoader):
            return self._loaded()
        x, y = self.data
        order = torch.randperm(len(x), device=x.device)
        return ((x.index_select(0, rows), y.index_select(0, rows)) for rows in order.split(self.batch_size))

    @property
    def generator(self) -> torch.Generator | None:
        """A DataLoader's own source of shuffling, which a checkpoint has to keep."""
        if not isinstance(self.data, DataLoader):
            return None
        sampler = getattr(self.data.batch_sampler, "sampler", self.data.sampler)
        return getattr(sampler, "generator", None) or self.data.generator

    def _loaded(self) -> Iterator[tuple[Tensor, Tensor]]:
        output = None
        for batch in self.data:
            x, y = _pair(batch, "each batch of data")
            inputs = as_input(self.model, x)
            if x.is_cpu and y.is_cpu:  # free here; on a GPU, the loss will show it by the end of the epoch
                output = _trial_output(self.model, inputs, "data") if output is None else output
                checks.finite("x in data", x)
                checks.finite("y in data", y)
                self.likelihood.check_targets(output, y)
            yield inputs, as_input(self.model, y)


def checked_pair(model: nn.Module, likelihood: Likelihood, data: Data, name: str) -> tuple[Tensor, Tensor]:
    """All of the data as ``(x, y)`` on the model's device, or an error that says what is wrong with it."""
    if isinstance(data, DataLoader):
        with torch.random.fork_rng([]):  # a loader draws a seed even when it does not shuffle
            pairs = [_pair(batch, f"each batch of {name}") for batch in data]
        if not pairs:
            raise ValueError(f"{name} must hold some examples, got an empty DataLoader")
        data = torch.cat([x for x, _ in pairs]), torch.cat([y for _, y in pairs])
    x, y = (as_input(model, part) for part in _pair(data, name))
    if len(x) != len(y) or not len(x):
        raise ValueError(f"{name} must have as many targets as inputs, and some of each, got {len(y)} and {len(x)}")
    checks.finite(f"x in {name}", x)
    checks.finite(f"y in {name}", y)
    likelihood.check_targets(_trial_output(model, x, name), y)
    return x, y


def _pair(data: object, name: str) -> tuple[Tensor, Tensor]:
    if not isinstance(data, tuple | list) or len(data) != 2:
        size = f" of {len(data)}" if isinstance(data, tuple | list) else ""
        raise TypeError(f"{name} must be a pair (x, y), got {type(data).__name__}{size}")
    return torch.as_tensor(data[0]).detach(), torch.as_tensor(data[1]).detach()


@torch.no_grad()
def _trial_output(model: nn.Module, x: Tensor, name: str) -> Tensor:
    """The output for the first two rows, which leaves the model and the random numbers as they were."""
    with mode(model, training=False), mean_weights(model):
        try:
            return model(x[:2])
        except RuntimeError as error:
            raise ValueError(
                f"x in {name} ({x.dtype}, shape {tuple(x.shape)}) does not fit the model: {error}"
            ) from error
