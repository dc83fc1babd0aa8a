"""What a training run reports."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from torch import Tensor


@dataclass
class History:
    """The measurements of each epoch, a dict for each. ``history["val_error"]`` gives one of them as a list.

    ``nll`` is the likelihood cost summed over the epoch's batches, ``kl`` the complexity cost at the epoch's end, and
    ``loss`` is ``nll + kl_scale * kl``. Validation adds ``val_nll`` and ``val_error`` or ``val_rmse``, as means over
    the examples. ``best_epoch`` counts from 1, and ``best_state`` holds the ``state_dict`` of the ``"model"`` and of
    the ``"likelihood"`` at that epoch. ``fused`` says whether the fused step did every epoch.
    """

    epochs: list[dict[str, float]] = field(default_factory=list, repr=False)
    best_epoch: int | None = None
    best_state: dict[str, dict[str, Tensor]] = field(default_factory=dict, repr=False)
    seed: int = 0
    fused: bool = False

    def __len__(self) -> int:
        return len(self.epochs)

    def __iter__(self) -> Iterator[dict[str, float]]:
        return iter(self.epochs)

    def __contains__(self, name: str) -> bool:
        return any(name in epoch for epoch in self.epochs)

    def __getitem__(self, name: str) -> list[float]:
        if name not in self:
            raise KeyError(f"no epoch measured {name!r}; there are {sorted(set().union(*self.epochs))}")
        return [epoch.get(name, math.nan) for epoch in self.epochs]
