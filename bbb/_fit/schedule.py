"""How long a run lasts and how fast it moves: as the user says, and otherwise as suits the model."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import CyclicLR, LRScheduler, OneCycleLR, ReduceLROnPlateau

from bbb import _checks as checks
from bbb._fit.batches import Batches
from bbb._fit.inputs import Pair
from bbb._fit.refusals import check_precision, output_at_mean
from bbb._torch.internals import inner_schedulers
from bbb.posterior import GaussianPosterior, posteriors, root_mean_square

STEPS, EPOCHS = 8000, 50  # a run lasts at least this many of each: each epoch tells only so much about sigma
MEAN_RATE = 0.1  # over the root of a layer's inputs; a longer run goes as far, more steadily
RHO_RATE = 0.005  # also that of scales and of a learned noise
RHO_BETAS = 0.9, 0.99  # Adam must soon forget the huge gradients from before the means had settled
RAW = 2  # inputs of a greater size than this have not been standardised
MOST_SLOWING = 10  # of the first layer, for raw inputs: its weights on small columns must still be able to travel
FINE_STEPS, FINE_EPOCHS = 300, 3  # the same for a model with pretrained weights
FINE_RATE = 0.04  # times the size of a layer's weights, over the root of the number of layers, whose changes add up
FINE_GROWTH = 3  # the most by which a pretrained weight's sigma can grow in a run
FRESH_RHO_RATE = 0.05  # of a new layer among them, whose sigmas must settle in so short a run
WARM_UP = 0.05  # of the run
ADJUSTMENTS = 200  # of the default rates and of the noise, in a run
STRETCH = 80  # steps: shorter epochs are taken several at a time


class Schedule:
    def __init__(
        self,
        parts: nn.Module,
        data: Batches,
        epochs: int | None,
        lr: float | None,
        optimizer: Optimizer | None,
        scheduler: LRScheduler | None,
    ) -> None:
        """``parts`` holds the ``model`` and the ``likelihood``."""
        batches = len(data)
        if scheduler is not None and getattr(scheduler, "optimizer", optimizer) is not optimizer:
            raise ValueError(f"scheduler must be built on the optimizer given to fit, got {type(scheduler).__name__}")
        if scheduler is not None and epochs is None:
            raise ValueError("a scheduler needs the epochs that it was built for, got epochs=None")
        fine_tuning = any(q.pretrained for q in posteriors(parts))
        least_steps, least_epochs = (FINE_STEPS, FINE_EPOCHS) if fine_tuning else (STEPS, EPOCHS)
        self.epochs = max(math.ceil(least_steps / (batches or 1)), least_epochs) if epochs is None else epochs
        checks.count("epochs", self.epochs)
        self.batches, self.steps, self.scheduler = batches, batches * self.epochs, scheduler
        self.by_default = lr is None and optimizer is None
        if optimizer is not None:
            _check_given(optimizer, parts, lr)
        elif lr is not None:
            checks.positive("lr", lr)
            optimizer = torch.optim.Adam(parts.parameters(), lr=lr)
        else:
            groups = [group for part in parts.children() for group in _default_groups(part, self.steps)]
            size = root_mean_square(data.real_inputs()) if groups and not fine_tuning else 0
            if size > RAW:  # the first layer meets the inputs, and raw ones magnify each of its steps
                _first_to_run(groups, data)["peak_lr"] /= min(math.sqrt(size / RAW), MOST_SLOWING)
            optimizer = torch.optim.Adam(groups)
        self.optimizer, self.stretch = optimizer, math.ceil(STRETCH / (batches or 1))  # in epochs
        self.save_every = 1 if epochs else self.stretch
        if isinstance(scheduler, OneCycleLR) and scheduler.total_steps not in (self.epochs, self.steps):
            raise ValueError(
                f"the OneCycleLR has {scheduler.total_steps} steps; build it with epochs={epochs}, steps_per_epoch={batches}"
            )
        for inner in inner_schedulers(scheduler):
            if isinstance(inner, CyclicLR) or getattr(inner, "total_steps", 0) > self.epochs:
                raise ValueError(
                    f"the {type(inner).__name__} counts batches, but a {type(scheduler).__name__} is stepped once an "
                    "epoch; give it to fit alone"
                )
        self.at_each_step = isinstance(scheduler, CyclicLR) or getattr(scheduler, "total_steps", 0) == self.steps

    def over(self, batches: Iterable[Pair], epoch: int, adjust: Callable[[Pair, float], None]) -> Iterator[Pair]:
        """The epoch's batches. Between them the rates move, and now and then ``adjust`` is told how far the run is."""
        check_precision(self.optimizer)
        stride = self.steps // ADJUSTMENTS or 1
        for step, batch in enumerate(batches, start=(epoch - 1) * self.batches):
            if step % stride == 0:
                progress = min(1, (step + stride / 2) / self.steps)
                for group in self.optimizer.param_groups if self.by_default else ():
                    group["lr"] = group["peak_lr"] * min(progress / WARM_UP, math.cos(math.pi / 2 * progress) ** 2)
                adjust(batch, progress)
            yield batch
            if self.scheduler is not None and self.at_each_step:
                self.scheduler.step()

    def end_epoch(self, score: float) -> None:
        if isinstance(self.scheduler, ReduceLROnPlateau):
            self.scheduler.step(score)
        elif self.scheduler is not None and not self.at_each_step:
            self.scheduler.step()


def _default_groups(part: nn.Module, steps: int) -> list[dict[str, Any]]:
    """Adam moves every weight by about its rate, so each layer gets one in proportion to the weights that it needs."""
    groups: list[dict[str, Any]] = []
    layers, seen = sum(q.pretrained and q.mu.ndim > 1 for q in posteriors(part)), set[Tensor]()
    for module in part.modules():
        own = [q for q in module.children() if isinstance(q, GaussianPosterior) and q.mu not in seen]
        means = [q.mu for q in own] + [p for p in module.parameters(recurse=False) if p not in seen]
        pretrained = own[0].pretrained if own else layers > 0
        inputs = max((math.prod(mean.shape[1:]) for mean in means if mean.ndim > 1), default=0)
        rate = MEAN_RATE * min(1, STEPS / steps) / math.sqrt(inputs) if inputs else RHO_RATE
        rates = rate, FRESH_RHO_RATE if layers else RHO_RATE
        if pretrained:
            rates = (
                FINE_RATE * root_mean_square(means) / math.sqrt(layers or 1) or rate,
                2 * math.log(FINE_GROWTH) / steps,
            )
        groups += [{"params": means, "peak_lr": rates[0]}] if means else []
        groups += [{"params": [q.rho for q in own], "peak_lr": rates[1], "betas": RHO_BETAS}] if own else []
        seen.update(means, (q.rho for q in own))
    return groups


@torch.no_grad()
def _first_to_run(groups: list[dict[str, Any]], data: Batches) -> dict[str, Any]:
    """The group of the layer that the model calls first, which need not be the first that it declares."""
    met: list[Tensor] = []
    with ExitStack() as hooks:
        for module in (each for each in data.model.modules() if not isinstance(each, torch.jit.ScriptModule)):
            hooks.enter_context(module.register_forward_pre_hook(lambda own, _: met.extend(own.parameters(False))))
        output_at_mean(data.model, data.likelihood, data.sample()[0][0])
    group_of = {parameter: group for group in groups for parameter in group["params"]}
    return group_of[met[0]] if met else groups[0]


def _check_given(optimizer: Optimizer, parts: Any, lr: float | None) -> None:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(
            f"optimizer must be built already, as in torch.optim.SGD(model.parameters()), got {optimizer!r}"
        )
    if lr is not None:
        raise ValueError(f"give lr to your own optimizer, not to fit, got lr={lr!r}")
    held = {parameter for group in optimizer.param_groups for parameter in group["params"]}
    if held.isdisjoint(parts.model.parameters()):
        raise ValueError("optimizer holds none of this model's parameters")
    if any(parameter.requires_grad and parameter not in held for parameter in parts.likelihood.parameters()):
        raise ValueError("optimizer must hold likelihood.parameters() too, or the noise would not be learned")
