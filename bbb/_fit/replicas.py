"""Training under ``DistributedDataParallel``: the replicas agree, and the prior counts once. A lone model is one replica."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from bbb._fit.batches import Batches
from bbb._fit.digests import digest_of_data, repeatable
from bbb._torch.calling import unwrapped

Value = TypeVar("Value")


class Replicas:
    def __init__(self, model: nn.Module) -> None:
        self.wrappers = [module for module in model.modules() if isinstance(module, DistributedDataParallel)]
        self.group = self.wrappers[0].process_group if self.wrappers else None
        self.count = distributed.get_world_size(self.group) if self.wrappers else 1
        self.rank = distributed.get_rank(self.group) if self.wrappers else 0
        self.alone = unwrapped(model) if self.wrappers else model  # the wrapper would wait for the other replicas

    def gather(self, value: Value) -> list[Value]:
        """Every replica's value, in the order of their ranks."""
        values: list[Any] = [value] * self.count
        if self.count > 1:
            distributed.all_gather_object(values, value, self.group)
        return values

    def check_same(self, name: str, value: object) -> None:
        if any(other != value for other in self.gather(value)):
            raise ValueError(f"every replica must have the same {name}, got {self.gather(value)}")

    def shards(self, batches: Batches) -> int:
        """Into how many parts the data are split: one for each replica, unless they are seen to hold the same.

        The replicas' gradients are averaged. That divides the data's by this number, so the prior's must be too.
        """
        if self.count == 1:
            return 1
        self.check_same("number of batches", len(batches))
        return len(set(self.gather(digest_of_data(batches) if repeatable(batches) else self.rank)))

    def mean(self, measured: dict[str, float]) -> dict[str, float]:
        """Each measurement's mean over the replicas that made it, so that all take the same decisions."""
        if self.count == 1:
            return measured
        every = self.gather(measured)
        values = {name: [each[name] for each in every if name in each] for one in every for name in one}
        return {name: sum(found) / len(found) for name, found in values.items()}

    @contextmanager
    def sharing(self, parts: nn.Module) -> Iterator[None]:
        """Inside the block, parameters outside the wrapper, such as a learned noise, stay alike on all replicas too."""
        wrapped = {parameter for wrapper in self.wrappers for parameter in wrapper.parameters()}
        with ExitStack() as hooks:
            for parameter in parts.parameters() if self.count > 1 else ():
                if parameter.requires_grad and parameter not in wrapped:
                    distributed.broadcast(parameter.detach(), group=self.group, group_src=0)
                    hooks.enter_context(parameter.register_hook(self._averaged))
            yield

    def _averaged(self, gradient: Tensor) -> Tensor:
        gradient = gradient / self.count
        distributed.all_reduce(gradient, group=self.group)
        return gradient
