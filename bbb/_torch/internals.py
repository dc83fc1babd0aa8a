"""What torch knows of modules, tensors and optimisers, and has no public way to tell."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

CALL_HOOKS = ("forward_pre_hooks", "forward_hooks", "backward_pre_hooks", "backward_hooks")


class Adaptable(nn.Module):
    """A module that may reshape its buffers to suit a state, and refuse to be copied by ``nn.DataParallel``."""

    def before_loading(self, saved: Callable[[str], Tensor | None]) -> None:
        """``saved(name)`` is the entry for that tensor of this module's, if the state has one."""

    def before_replicating(self) -> None:
        """Raise to refuse."""

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        self.before_loading(lambda name: state_dict.get(prefix + name))
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)

    def _replicate_for_data_parallel(self) -> nn.Module:
        self.before_replicating()
        return super()._replicate_for_data_parallel()


def convolve(kind: Any, options: nn.Module, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """What a convolution of that class computes with these weights, padding mode included."""
    return kind._conv_forward(options, x, weight, bias)


def hooks_of(module: nn.Module) -> list[Any]:
    return [hook for kind in CALL_HOOKS for hook in getattr(module, f"_{kind}").values()]


def are_hooked(parameters: Iterable[Tensor]) -> bool:
    return any(each._backward_hooks or each._post_accumulate_grad_hooks for each in parameters)


def all_calls_are_watched() -> bool:
    """Whether a global hook, or a mode other than a default device, sees what every module does."""
    from torch.utils._device import DeviceContext

    return bool(
        any(getattr(nn.modules.module, f"_global_{kind}") for kind in CALL_HOOKS)
        or any(not isinstance(mode, DeviceContext) for mode in torch.overrides._get_current_function_mode_stack())
        or torch._C._len_torch_dispatch_stack()
    )


def steps_are_hooked(optimizer: Optimizer) -> bool:
    from torch.optim.optimizer import _global_optimizer_post_hooks, _global_optimizer_pre_hooks

    own = optimizer._optimizer_step_pre_hooks, optimizer._optimizer_step_post_hooks
    return any((*own, _global_optimizer_pre_hooks, _global_optimizer_post_hooks))


def has_own_step(optimizer: Optimizer) -> bool:
    """Whether ``step`` has been replaced, other than by a scheduler, which wraps it to see that it is called."""
    own: Any = vars(optimizer).get("step")
    by_scheduler = hasattr(own, "_wrapped_by_lr_sched") and getattr(own, "__wrapped__", None) is type(optimizer).step
    return own is not None and not by_scheduler


def inner_schedulers(scheduler: object) -> list[object]:
    """All that a ``ChainedScheduler`` or a ``SequentialLR`` holds."""
    return [each for inner in getattr(scheduler, "_schedulers", ()) for each in (inner, *inner_schedulers(inner))]


def count_as_stepped(optimizer: Optimizer) -> None:
    """Or a scheduler would warn that it is stepped first."""
    optimizer._opt_called = True  # type: ignore[attr-defined]


def stop_allocating_to(pool: Any, device: torch.device) -> None:
    with suppress(RuntimeError):  # torch may have got that far itself
        torch._C._cuda_endAllocateToPool(device.index, pool)


def increment(counts: list[Tensor]) -> None:
    torch._foreach_add_(counts, 1)


def versions(tensors: Iterable[Tensor]) -> list[int]:
    """Torch counts each edit in place, but not one through ``.data``."""
    return [tensor._version for tensor in tensors]
