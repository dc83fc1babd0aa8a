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
        return len(self.data) if isinstance(self.data, DataLoader) else -(-len(self.data[0]) // self.batch_size)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        if isinstance(self.data, DataLoader):
            for x, y in self.data:
                if x.device.type == "cpu":  # free here; on a GPU, the loss will show it by the end of the epoch
                    checks.finite("x", x)
                    checks.finite("y", y)
                yield as_input(self.model, x), as_input(self.model, y)
        else:
            x, y = self.data
            for rows in torch.randperm(len(x), device=x.device).split(self.batch_size):
                yield x.index_select(0, rows), y.index_select(0, rows)

    @property
    def generator(self) -> torch.Generator | None:
        """A DataLoader's own source of shuffling, which a checkpoint has to keep."""
        return self.data.generator if isinstance(self.data, DataLoader) else None


@torch.no_grad()
def checked_pair(model: nn.Module, likelihood: Likelihood, data: Data, name: str) -> tuple[Tensor, Tensor]:
    """All of the data as ``(x, y)`` on the model's device, or an error that says what is wrong with it."""
    if isinstance(data, DataLoader):
        xs, ys = zip(*data, strict=True)
        data = torch.cat(xs), torch.cat(ys)
    if not isinstance(data, tuple | list) or len(data) != 2:
        raise TypeError(f"{name} must be a pair (x, y) or a DataLoader, got {type(data).__name__}")
    x, y = (as_input(model, part) for part in data)
    if len(x) != len(y) or not len(x):
        raise ValueError(f"{name} must have as many targets as inputs, and some of each, got {len(y)} and {len(x)}")
    checks.finite(f"x in {name}", x)
    checks.finite(f"y in {name}", y)
    with mode(model, training=False), mean_weights(model):
        try:
            output = model(x[:2])
        except RuntimeError as error:
            raise ValueError(
                f"x in {name} ({x.dtype}, shape {tuple(x.shape)}) does not fit the model: {error}"
            ) from error
    likelihood.check_targets(output, y)
    return x, y
