"""The fused step."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from bbb.draws import pinned
from bbb.fast import build, safety
from bbb.fast.compiled import CompiledPass
from bbb.fast.local import LocalNetwork
from bbb.fast.native import NativePass
from bbb.fast.network import NativeNetwork, Pair, Stage, stages, takes, weights_of
from bbb.fast.slots import Slot, parameters_of
from bbb.inputs import Tree, call
from bbb.layers import locally_sampled
from bbb.posterior import GaussianPosterior, posteriors
from bbb.precision import without_autocast
from bbb.steps import PlainStep


class FusedStep(PlainStep):
    """The plain step's algorithm in two parts: backpropagation to the drawn weights, then one pass for all the rest.

    Parameters that the pass does not hold (a learned noise, a batch norm) are left to the optimiser. Each epoch is
    planned afresh from what it finds, and is plain if there is an ``obstacle``.
    """

    network: NativeNetwork | LocalNetwork | None
    update: NativePass | CompiledPass

    def __init__(self, plain: PlainStep, *, compiled: bool = False) -> None:
        super().__init__(plain.model, plain.likelihood, plain.optimizer, plain.samples, plain.closed_form)
        self.compiled = compiled
        self.addresses: list[object] | None = None  # of what the pass holds, when it made its draw
        self._plan()

    @property
    def fused(self) -> bool:
        return self.obstacle is None

    def epoch(self, batches: Iterable[tuple[Tree, Tree]], kl_weights: Sequence[float]) -> Tensor:
        self.begin_epoch()
        numbered = enumerate(zip(batches, kl_weights, strict=True), start=1)
        return torch.stack([self(x, y, share, keep_gradients=i == len(kl_weights)) for i, ((x, y), share) in numbered])

    def begin_epoch(self) -> None:
        self._plan()
        if self.fused:
            self.optimizer.zero_grad()
            self.optimizer._opt_called = True  # type: ignore[attr-defined]  # or a scheduler would warn
            self.update.begin()
            if self.network:
                self.network.begin()
            self.addresses = self._addresses()

    def refresh(self) -> None:
        """Begin again if a parameter, or Adam's state, has been replaced since the last draw."""
        if self.fused and self.addresses != self._addresses():
            self.begin_epoch()

    def __call__(self, x: Tree, y: Tree, kl_weight: float, *, keep_gradients: bool = False) -> Tensor:
        """Writing the gradients to ``.grad`` costs time, so only ``keep_gradients`` does it."""
        self.refresh()
        if not self.fused or (self.network and not takes(self.network.shapes, x)):
            self.addresses = None
            return super().__call__(x, y, kl_weight)
        for parameter in self.trained:
            parameter.grad = None
        with torch.enable_grad():
            costs = [self._backpropagate(x, y, sample) for sample in range(self.samples)]
        for slot in self.slots:
            slot.collect_gradients()
        gradients = {parameter: torch.empty_like(parameter) for parameter in self.held if keep_gradients}
        self.update(kl_weight, gradients)
        torch.autograd.graph.increment_version(self.held)
        if len(self.trained) > len(self.held):
            for parameter in self.trained:
                if parameter.grad is not None:
                    parameter.grad /= self.samples
            self.optimizer.step()
        for parameter, gradient in gradients.items():
            parameter.grad = gradient
        return costs[0] if self.samples == 1 else torch.stack(costs).mean()

    def _plan(self) -> None:
        self.trained = [parameter for group in self.optimizer.param_groups for parameter in group["params"]]
        layers = None if self.compiled else self._native_layers()
        sources = weights_of(layers) if layers else posteriors(self.model)
        self.held = [parameter for source in sources for parameter in parameters_of(source)]
        self.obstacle = safety.obstacle(self, self.held)
        if self.fused and not self.compiled:
            library = build.load() if self.held[0].is_cpu else None
            self.obstacle = (
                None if library else "no C compiler could build it" if self.held[0].is_cpu else "it left the CPU"
            )
        if not self.fused:
            return
        self.local = locally_sampled(self.model)
        slots = {each: Slot.of(each, self.samples, variance=bool(self.local and layers)) for each in sources}
        self.slots, self.network = list(slots.values()), None
        if self.compiled:
            self.update = CompiledPass(self.slots, self.optimizer, self.closed_form)
            return
        assert library is not None
        self.update = NativePass(library, self.slots, self.optimizer, self.closed_form)
        if layers:
            by_layer = [(slots[each.weight], None if each.bias is None else slots[each.bias]) for _, each in layers]

            def pairs(name: str) -> list[Pair]:
                return [(getattr(weight, name), getattr(bias, name, None)) for weight, bias in by_layer]

            local = LocalNetwork(library, by_layer) if self.local else None
            self.network = local or NativeNetwork(library, layers, pairs("w"), pairs("grad"))

    def _native_layers(self) -> list[Stage] | None:
        """The layers, if the whole model can be backpropagated by hand."""
        layers, local = stages(self.model), locally_sampled(self.model)
        if not layers or not {p for p in self.trained if p.requires_grad}.issuperset(self.model.parameters()):
            return None
        if local:
            all_local = all(not dropout and linear.weight in local for dropout, linear in layers)
            return layers if all_local and self.samples == 1 and all(q.pinned is None for q in local) else None
        ordinary = not all(isinstance(source, GaussianPosterior) for source in weights_of(layers))
        return None if ordinary and self.samples > 1 else layers  # an ordinary weight has one row for its gradient

    def _addresses(self) -> list[object]:
        """Where the parameters and Adam's state lie now. If that changes, the kernel's pointers are stale."""
        states = (self.optimizer.state.get(parameter, {}).values() for parameter in self.held)
        found: list[object] = [(parameter.data_ptr(), parameter.requires_grad) for parameter in self.held]
        return found + [part.data_ptr() for state in states for part in state if isinstance(part, Tensor)]

    def _backpropagate(self, x: Tree, y: Tree, sample: int) -> Tensor:
        """Leave the likelihood cost's gradient at this draw in the slots, and return the cost."""
        if self.network:
            output = self.network.forward(x, sample).requires_grad_()
            nll = self.likelihood.nll(self.likelihood.read(output.clone()), y)
        else:
            drawn = [slot for slot in self.slots if slot.source not in self.local]
            draws = {slot.source: slot.w[sample].detach().requires_grad_() for slot in drawn}
            for slot in drawn:
                draws[slot.source].grad = slot.grad[sample].zero_()
            with pinned(draws, self.local):
                nll = self.likelihood.nll(self.likelihood.read(call(self.model, x)), y)
        if nll.requires_grad:  # it does not if the batch met no weight
            with without_autocast(nll.device):
                nll.backward()
        if self.addresses != self._addresses():
            raise RuntimeError("a parameter was replaced or frozen in the middle of a step, which needs fused=False")
        if self.network:
            self.network.backward(torch.zeros_like(output) if output.grad is None else output.grad, sample)
        return nll.detach()


def fuse(plain: PlainStep, fused: bool | None = None) -> PlainStep:
    """The fused step if it applies, and else the plain one. False never fuses, and True raises if it cannot.

    On a GPU only True fuses: that route has not yet been run on one. Under local sampling too only True fuses, because
    seeded results and checkpoints of the default belong to the plain step.
    """
    on_cpu = next(plain.model.parameters()).device.type == "cpu"
    if fused is False or (not fused and (locally_sampled(plain.model) or not on_cpu)):
        return plain
    step = FusedStep(plain, compiled=not on_cpu)
    if step.obstacle and fused:
        raise ValueError(f"fused=True, but the fused step does not apply: {step.obstacle}")
    return step if step.fused else plain
