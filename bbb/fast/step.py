"""The fused step, and the decision whether it applies."""

import torch
from torch import Tensor
from torch.optim import SGD, Adam

from bbb.fast import build
from bbb.fast.compiled import CompiledPass
from bbb.fast.local import LocalNetwork
from bbb.fast.native import NativePass
from bbb.fast.network import NativeNetwork, Pair, Stage, stages
from bbb.fast.slots import Slot
from bbb.layers import locally_sampled
from bbb.posterior import GaussianPosterior, pinned, posteriors
from bbb.priors import GaussianPrior, ScaleMixturePrior
from bbb.steps import PlainStep

UNSUPPORTED = ("momentum", "amsgrad", "maximize", "decoupled_weight_decay", "capturable", "differentiable", "fused")


class FusedStep(PlainStep):
    """The plain step's algorithm in two parts: backpropagation to the drawn weights, then one pass for all the rest.

    Parameters that the pass does not hold (a learned noise, a batch norm) are left to the optimiser.
    """

    def __init__(self, plain: PlainStep, *, compiled: bool = False) -> None:
        super().__init__(plain.model, plain.likelihood, plain.optimizer, plain.samples, plain.closed_form)
        layers = None if compiled else _native_layers(plain)
        parts = [part for _, linear in layers or [] for part in (linear.weight, linear.bias) if part is not None]
        local = locally_sampled(self.model)
        slots: dict[object, Slot] = {
            part: Slot.of(part, self.samples, local=part in local, variance=bool(local and layers))
            for part in parts or posteriors(self.model)
        }
        self.slots = list(slots.values())
        self.drawn = [slot for slot in self.slots if slot.direct is None]
        self.direct = {
            parameter: grad
            for slot in self.slots
            if isinstance(q := slot.source, GaussianPosterior) and slot.direct is not None and not layers
            for parameter, grad in zip((q.mu, q.rho), slot.direct, strict=True)
        }
        self.network: NativeNetwork | LocalNetwork | None = None
        self.update: NativePass | CompiledPass
        if compiled:
            self.update = CompiledPass(self.slots, self.optimizer, self.closed_form)
        else:
            library = build.load()
            assert library is not None
            self.update = NativePass(library, self.slots, self.optimizer, self.closed_form)
            if layers and local:
                self.network = LocalNetwork(library, [(slots[each.weight], slots.get(each.bias)) for _, each in layers])
            elif layers:

                def pairs(name: str) -> list[Pair]:
                    rows: dict[object, Tensor] = {source: getattr(slot, name) for source, slot in slots.items()}
                    return [(rows[linear.weight], rows.get(linear.bias)) for _, linear in layers]

                self.network = NativeNetwork(library, layers, pairs("w"), pairs("grad"))
        held = sum(len(group["params"]) for group in self.optimizer.param_groups)
        self.has_others = held > sum(2 if isinstance(slot.source, GaussianPosterior) else 1 for slot in self.slots)

    def begin_epoch(self) -> None:
        self.optimizer.zero_grad()
        self.optimizer.step()  # with no gradients it moves nothing, but a scheduler expects to have seen it
        self.update.begin()
        if self.network:
            self.network.begin()

    def __call__(self, x: Tensor, y: Tensor, kl_weight: float) -> Tensor:
        for parameter, grad in self.direct.items():
            parameter.grad = grad.zero_()  # autograd adds into it
        with torch.enable_grad():
            costs = [self._backpropagate(x, y, sample) for sample in range(self.samples)]
        for parameter in self.direct:
            parameter.grad = None  # or the optimiser would move it again
        self.update(kl_weight)
        if self.has_others:
            for group in self.optimizer.param_groups:
                for parameter in group["params"]:
                    if parameter.grad is not None:
                        parameter.grad /= self.samples
            self.optimizer.step()
            self.optimizer.zero_grad()
        return costs[0] if self.samples == 1 else torch.stack(costs).mean()

    def _backpropagate(self, x: Tensor, y: Tensor, sample: int) -> Tensor:
        """Leave the likelihood cost's gradient at this draw in the slots, and return the cost."""
        if self.network:
            output = self.network.forward(x, sample).requires_grad_()
            nll = self.likelihood.nll(output, y)
            nll.backward()
            assert output.grad is not None
            self.network.backward(output.grad, sample)
            return nll.detach()
        draws = {slot.source: slot.w[sample].detach().requires_grad_() for slot in self.drawn}
        for slot in self.drawn:
            draws[slot.source].grad = slot.grad[sample].zero_()
        with pinned(draws):  # type: ignore[arg-type]
            nll = self.likelihood.nll(self.model(x), y)
        nll.backward()
        return nll.detach()


def fuse(plain: PlainStep, fused: bool | None = None) -> PlainStep:
    """The fused step if it applies, and else the plain one. False never fuses, and True raises if it cannot.

    On a GPU only True fuses: that route has not yet been run on one. Under local sampling too only True fuses, because
    seeded results and checkpoints of the default belong to the plain step.
    """
    if fused is False or (not fused and locally_sampled(plain.model)):
        return plain
    on_cpu = next(plain.model.parameters()).device.type == "cpu"
    obstacle = _obstacle(plain) or (on_cpu and build.load() is None and "no C compiler could build it")
    if obstacle and fused:
        raise ValueError(f"fused=True, but the fused step does not apply: {obstacle}")
    return FusedStep(plain, compiled=not on_cpu) if not obstacle and (on_cpu or fused) else plain


def _native_layers(step: PlainStep) -> list[Stage] | None:
    layers, local = stages(step.model), locally_sampled(step.model)
    if local and (step.samples > 1 or any(dropout or linear.weight not in local for dropout, linear in layers or [])):
        return None
    ordinary = any(not isinstance(linear.weight, GaussianPosterior) for _, linear in layers or [])
    trained = {parameter for group in step.optimizer.param_groups for parameter in group["params"]}
    if any(parameter not in trained or not parameter.requires_grad for parameter in step.model.parameters()):
        return None
    return None if ordinary and step.samples > 1 else layers  # an ordinary weight has one row for its gradient


def _obstacle(step: PlainStep) -> str | None:
    optimizer, found = step.optimizer, posteriors(step.model)
    if type(optimizer) not in (SGD, Adam):
        return f"it knows SGD and Adam, not {type(optimizer).__name__}"
    if option := next((name for group in optimizer.param_groups for name in UNSUPPORTED if group.get(name)), None):
        return f"it lacks the optimiser's option {option}"
    if optimizer._optimizer_step_pre_hooks or optimizer._optimizer_step_post_hooks:
        return "it would skip the optimiser's hooks"
    if any(parameter._backward_hooks for parameter in step.model.parameters()):
        return "it would skip the parameters' hooks"
    if not found and not _native_layers(step):
        return "an ordinary network must be a Sequential of Linear, ReLU and Dropout, in float32 on a CPU"
    if any(q.mu.device.type != "cpu" for q in locally_sampled(step.model)):
        return "a layer samples locally, which it knows only on a CPU"
    trained = {parameter for group in optimizer.param_groups for parameter in group["params"]}
    for q in found:
        if type(q) is not GaussianPosterior or type(q.prior) not in (GaussianPrior, ScaleMixturePrior):
            return f"it knows Gaussian posteriors with Gaussian and scale-mixture priors, not {q}"
        if q.mask is not None:
            return "the model is pruned"
        for parameter in q.parameters():
            if parameter not in trained or not parameter.requires_grad:
                return "a posterior is frozen"
            if parameter.dtype != torch.float32 or not parameter.is_contiguous():
                return "it needs contiguous float32 parameters"
    return None
