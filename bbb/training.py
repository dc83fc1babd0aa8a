"""One training loop for Bayesian and ordinary networks alike."""

import math
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau
from torch.utils.data import DistributedSampler
from tqdm import tqdm

from bbb import _checks as checks
from bbb import fast
from bbb._fit import diagnostics
from bbb._fit.batches import Batches, Data
from bbb._fit.best_epoch import BestEpoch
from bbb._fit.history import History
from bbb._fit.inputs import unwrapped
from bbb._fit.replicas import Replicas
from bbb._fit.resuming import Resumable, began_fused
from bbb._fit.validation import Validation, pooled
from bbb._torch.modes import frozen_parts, mode
from bbb._torch.precision import widened
from bbb._torch.seeding import seeded
from bbb.elbo import KLShares, kl_divergence, kl_weights
from bbb.likelihoods import Likelihood
from bbb.posterior import ClosedForm
from bbb.steps import PlainStep


class DivergenceError(FloatingPointError):
    """The loss stopped being finite. The checkpoint, if there is one, still holds the last good epoch."""


def fit(
    model: nn.Module,
    likelihood: Likelihood,
    data: Data,
    epochs: int = 10,
    *,
    batch_size: int = 128,
    lr: float | None = None,
    optimizer: Optimizer | None = None,
    scheduler: LRScheduler | None = None,
    samples: int = 1,
    kl_shares: KLShares = "uniform",
    kl_scale: float = 1.0,
    closed_form: ClosedForm = None,
    validation: Data | None = None,
    validation_samples: int | None = 10,
    monitor: str = "val_nll",
    patience: int | None = None,
    on_epoch: Callable[[int], Mapping[str, float] | None] | None = None,
    seed: int | None = None,
    device: torch.device | str | None = None,
    checkpoint: Path | str | None = None,
    fused: bool | None = None,
    progress: bool = True,
) -> History:
    """Train the model in place by minimising :func:`negative_elbo`.

    The model trains in training mode, but a part with no trained parameter stays in the mode that it was given. Under
    ``DistributedDataParallel``, call it in every process with that process's share of the data: the prior counts once.
    A :class:`FitWarning` says when the run's uncertainty should not be trusted. No other thread may use the model,
    or torch's generator, while it trains.

    Args:
        data: ``(x, y)``, which are shuffled into batches of ``batch_size``; or a DataLoader of such pairs, or of dicts
            with ``"labels"``. Each may be a tensor, an array or a data frame, or a dict or tuple of those. A dict or
            tuple ``x`` is spread over the arguments of ``forward`` if it fits them, and is otherwise passed whole.
        lr: The learning rate of the default optimiser, Adam. It is 1e-3 unless given.
        optimizer: Any torch optimiser, built on the model's parameters (and the likelihood's, if it has any). The loss
            is a sum over the batch, not a mean, which matters to plain SGD.
        scheduler: A learning rate schedule of that optimiser, stepped after each epoch.
        samples: Draws of the weights for each step.
        kl_shares: How an epoch's batches share the complexity cost: see :func:`kl_weights`.
        kl_scale: A factor on the complexity cost. With any value but 1, the loss is no longer the ELBO.
        closed_form: As in :func:`negative_elbo`.
        validation: Held-out data, scored after each epoch; a DataLoader, batch by batch.
        validation_samples: The draws that score it; None scores the mean weights.
        monitor: The measurement whose lowest value marks the best epoch.
        patience: Stop after this many epochs without a new best, and leave the model as it was at its best epoch.
        on_epoch: Called with the number of each finished epoch, from 1. What it returns joins the history.
        seed: Fixes the shuffling and the noise, and leaves torch's own generator alone. By default it is drawn from
            that generator, so ``torch.manual_seed`` fixes the run too.
        device: Move the model there first. By default it trains where it is.
        checkpoint: A file, written after each epoch. If it exists the run carries on from it, up to ``epochs`` in all,
            and ends as if it had never stopped (but not with a DataLoader's ``persistent_workers``). It is refused if
            another run is using it, or if it was made with other data, layers, priors or settings. It compares tensors
            whole, other data sets by about a thousand examples, and a stream by its length alone. It does not compare
            the first weights, frozen ones included: it replaces them.
        fused: Take the fused step: where it applies (None), never (False), or else raise the reason (True).
            Under local sampling only True takes it. An epoch to which it no longer applies is plain.
        progress: Show a progress bar.

    Returns:
        A :class:`History` of what each epoch measured.

    Example:
        >>> x = torch.randn(500, 2)
        >>> model, likelihood = bbb.BayesMLP([2, 16, 1]), bbb.BernoulliLikelihood()
        >>> data, held_out = (x[:400], x[:400, 0] > 0), (x[400:], x[400:, 0] > 0)
        >>> history = bbb.fit(model, likelihood, data, 20, lr=0.02, validation=held_out, progress=False)
        >>> history["val_error"][-1] < 0.1
        True
    """
    checks.count("epochs", epochs)
    checks.count("samples", samples)
    checks.non_negative("kl_scale", kl_scale)
    checks.one_of("kl_shares", kl_shares, ("uniform", "geometric"))
    for name, value in ("patience", patience), ("validation_samples", validation_samples):
        if value is not None:
            checks.count(name, value)
    if validation is None and on_epoch is None and patience is not None and monitor.startswith("val_"):
        raise ValueError(f"patience={patience} needs validation data to measure {monitor!r}")
    if next(model.parameters(), None) is None:
        raise ValueError(f"model must have parameters to train, got {model!r}")
    if scheduler is not None and getattr(scheduler, "optimizer", optimizer) is not optimizer:
        raise ValueError(f"scheduler must be built on the optimizer given to fit, got {type(scheduler).__name__}")

    device = next(model.to(device).parameters()).device
    likelihood.to(device)
    optimizer = _optimizer(model, likelihood, optimizer, lr)
    batches, replicas = Batches(model, likelihood, data, batch_size), Replicas(model)
    alone = unwrapped(model) if replicas.wrappers else model  # the wrapper would wait for the other replicas
    validate = None if validation is None else Validation(alone, likelihood, validation, validation_samples)
    shards = replicas.shards(batches)
    shares = [kl_scale * share / shards for share in kl_weights(len(batches), kl_shares)]
    plain = PlainStep(model, likelihood, optimizer, samples, closed_form)
    step = fast.fuse(plain, fused)
    began = began_fused(Path(checkpoint)) if fused is None and checkpoint is not None else None
    step = plain if began is False else step  # left to choose, a run goes on as it began, if it can
    batches.shuffle_on = "cpu" if step.fused else None  # so a fused run on a GPU starts as its twin on a CPU does
    best = BestEpoch({"model": model, "likelihood": likelihood}, monitor, patience, required=validate is not None)
    history = History(
        seed=replicas.gather(int(torch.randint(2**62, ())))[0] if seed is None else seed, fused=step.fused
    )
    warn = diagnostics.warner()

    with ExitStack() as stack:
        run = None
        if checkpoint is not None:
            settings: dict[str, Any] = {"seed": seed, "kl_shares": kl_shares, "kl_scale": kl_scale, "monitor": monitor}
            settings |= {"validation_samples": validation_samples, "fused": began or step.fused}
            run = Resumable(Path(checkpoint), step, scheduler, batches, validate, replicas, settings)
            history = stack.enter_context(run.resumed(history, epochs))
        stack.enter_context(replicas.sharing(model, likelihood))
        shown = {} if progress else {"disable": True}
        bar = stack.enter_context(tqdm(total=epochs, initial=len(history), unit="epoch", **shown))
        first = len(history) + 1
        while (epoch := len(history) + 1) <= epochs and not best.out_of_patience(history):
            warn(diagnostics.half_precision(optimizer))
            with seeded(history.seed, epoch, device=device):
                measured = replicas.mean(_train_epoch(step, batches, shares, epoch))
                measured["nll"] *= shards
                measured["loss"] = measured["nll"] + kl_scale * measured["kl"]
                history.fused &= step.fused
                if validate is not None:
                    measured |= pooled([batch for each in replicas.gather(validate()) for batch in each])
                if on_epoch is not None:
                    measured |= replicas.mean({name: float(value) for name, value in (on_epoch(epoch) or {}).items()})
                if epoch == first:
                    warn(diagnostics.outputs_are_probabilities(model, likelihood, batches))
            history.epochs.append(measured)
            best.note(history)
            if isinstance(scheduler, ReduceLROnPlateau):
                scheduler.step(measured.get(monitor, measured["loss"]))
            elif scheduler is not None:
                scheduler.step()
            if run is not None:
                run.save(history)
            bar.set_postfix({name: measured[name] for name in ("loss", monitor) if name in measured}, refresh=False)
            bar.update()

    best.restore(history)
    with seeded(history.seed, device=device):
        warn(diagnostics.noise_too_small(model, likelihood, batches))
    return history


def _optimizer(model: nn.Module, likelihood: Likelihood, given: Optimizer | None, lr: float | None) -> Optimizer:
    if given is None:
        lr = 1e-3 if lr is None else lr
        checks.positive("lr", lr)
        return torch.optim.Adam([*model.parameters(), *likelihood.parameters()], lr=lr)
    if not isinstance(given, Optimizer):
        raise TypeError(f"optimizer must be built already, as in torch.optim.SGD(model.parameters()), got {given!r}")
    if lr is not None:
        raise ValueError(f"give lr to your own optimizer, not to fit, got lr={lr!r}")
    held = {parameter for group in given.param_groups for parameter in group["params"]}
    if held.isdisjoint(model.parameters()):
        raise ValueError("optimizer holds none of this model's parameters")
    if any(parameter.requires_grad and parameter not in held for parameter in likelihood.parameters()):
        raise ValueError("optimizer must hold likelihood.parameters() too, or the noise would not be learned")
    return given


def _train_epoch(step: PlainStep, batches: Batches, shares: list[float], epoch: int) -> dict[str, float]:
    if isinstance(batches.sampler, DistributedSampler):
        batches.sampler.set_epoch(epoch - 1)  # or every epoch would have one order
    with mode(step.model, training=True, unchanged=frozen_parts(step.model, step.optimizer)):
        costs = step.epoch(batches, shares)
    with torch.no_grad():
        kl = kl_divergence(step.model, closed_form=step.closed_form).item()  # the epoch's first wait for the device
        parameters = *step.model.parameters(), *step.likelihood.parameters()
        last_update = kl + sum(widened(parameter).sum().item() for parameter in parameters)
    nlls = costs.tolist()
    for number, cost in enumerate([*nlls[:-1], nlls[-1] + last_update], start=1):
        if not math.isfinite(cost):
            raise DivergenceError(
                f"the loss became {cost} at step {number} of epoch {epoch}; try a lower learning rate"
            )
    return {"nll": sum(nlls), "kl": kl}
