"""Any module, with posteriors in place of parameters. Reading ``module.weight`` gives a draw, so its own code still works."""

from functools import cache
from typing import Any, ClassVar

from torch import Tensor, nn

from bbb.posterior import GaussianPosterior

HOLDER = "posteriors"
RECURRENT_CACHES = "_flat_weights", "_flat_weight_refs"


class Drawn(nn.Module):
    """Mixed into the module's class. The posterior of ``module.weight`` is ``module.posteriors.weight``."""

    ordinary: ClassVar[type[nn.Module]]

    def __getattr__(self, name: str) -> Any:
        if (posterior := self._posterior(name)) is not None:
            return posterior()
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if self._posterior(name) is not None:
            raise AttributeError(f"{name} is drawn from a posterior; set {HOLDER}.{name}.mu instead")
        super().__setattr__(name, value)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return _blank, (self.ordinary,), self.__getstate__()  # pickle cannot find a class that was made on the spot

    def _posterior(self, name: str) -> nn.Module | None:
        holder = self.__dict__.get("_modules", {}).get(HOLDER)
        return None if holder is None else holder._modules.get(name)


class _DrawnRecurrent(Drawn):
    """Torch's recurrent layers keep a list of their weights, which would keep a draw on the module."""

    _flat_weights_names: list[str]
    __getstate__, __setstate__ = nn.Module.__getstate__, nn.Module.__setstate__

    @property
    def _flat_weights(self) -> list[Tensor]:
        return [getattr(self, name) for name in self._flat_weights_names]

    def flatten_parameters(self) -> None:
        """There is nothing to keep."""

    _init_flat_weights = _update_flat_weights = flatten_parameters


def draw_parameter(module: nn.Module, name: str, posterior: GaussianPosterior) -> None:
    """Put the posterior in place of that parameter."""
    if not isinstance(module, Drawn):
        module.add_module(HOLDER, nn.Module().train(module.training))
        ordinary: type = type(module)
        module.__class__ = _drawn_class(ordinary)
        for cached in RECURRENT_CACHES:
            vars(module).pop(cached, None)
    del module._parameters[name]
    module.get_submodule(HOLDER).add_module(name, posterior)


def restore_parameters(module: Drawn, values: dict[GaussianPosterior, nn.Parameter]) -> None:
    """Make the module ordinary again, with these values in place of its posteriors."""
    holder = module._modules.pop(HOLDER)
    module.__class__ = module.ordinary  # type: ignore[assignment]
    module._parameters.update({name: values[q] for name, q in holder._modules.items()})  # type: ignore[union-attr,index]
    if isinstance(module, nn.RNNBase):
        module._init_flat_weights()


@cache
def _drawn_class(ordinary: type) -> type[Drawn]:
    mixin = _DrawnRecurrent if issubclass(ordinary, nn.RNNBase) else Drawn
    names = {"__module__": ordinary.__module__, "__qualname__": ordinary.__qualname__}  # other libraries look them up
    return type(ordinary.__name__, (mixin, ordinary), {"ordinary": ordinary, **names})


def _blank(ordinary: type) -> Drawn:
    return object.__new__(_drawn_class(ordinary))
