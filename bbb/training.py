"""One training loop for Bayesian and ordinary networks alike."""

import copy
import hashlib
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau
from tqdm import tqdm

from bbb import checks, fast
from bbb.batches import Batches, Data, checked_pair
from bbb.checkpoints import Checkpoint, step_settings
from bbb.history import History
from bbb.likelihoods import Likelihood
from bbb.objectives import KLShares, kl_divergence, kl_weights
from bbb.posterior import ClosedForm
from bbb.prediction import mode, predict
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
    """Train the model in place by minimising :func:`negative_elbo`, and return what each epoch measured.

    Args:
        data: ``(x, y)`` as tensors or arrays, which are shuffled into batches of ``batch_size``; or a DataLoader.
        lr: The learning rate of the default optimiser, Adam. It is 1e-3 unless given.
        optimizer: Any torch optimiser, built on the model's parameters (and the likelihood's, if it has any). The loss
            is a sum over the batch, not a mean, which matters to plain SGD.
        scheduler: A learning rate schedule of that optimiser, stepped after each epoch.
        samples: Draws of the weights for each step.
        kl_shares: How an epoch's batches share the complexity cost: see :func:`kl_weights`.
        kl_scale: A factor on the complexity cost. With any value but 1, the loss is no longer the ELBO.
        closed_form: As in :func:`negative_elbo`.
        validation: Held-out data, scored after each epoch.
        validation_samples: The draws that score it; None scores the mean weights.
        monitor: The measurement whose lowest value marks the best epoch.
        patience: Stop after this many epochs without a new best, and leave the model as it was at its best epoch.
        on_epoch: Called with the number of each finished epoch, from 1. What it returns joins the history.
        seed: Fixes the shuffling and the noise, and leaves torch's own generator alone. By default it is drawn from
            that generator, so ``torch.manual_seed`` fixes the run too.
        device: Move the model there first. By default it trains where it is.
        checkpoint: A file, written after each epoch. If it exists the run carries on from it, up to ``epochs`` in all,
            and ends as if it had never stopped (but not with a DataLoader's ``persistent_workers``). One that was made
            with other settings is refused.
        fused: Take the fused step: where it applies (None), never (False), or else raise the reason (True).
            On a GPU, and under local sampling, only True takes it.
        progress: Show a progress bar.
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
    batches = Batches(model, likelihood, data, batch_size)
    held_out = None if validation is None else checked_pair(model, likelihood, validation, "validation")
    shares = [kl_scale * share for share in kl_weights(len(batches), kl_shares)]
    plain = PlainStep(model, likelihood, optimizer, samples, closed_form)
    step = fast.fuse(plain, fused)

    history = History(seed=int(torch.randint(2**62, ())) if seed is None else seed, fused=step is not plain)
    saved = None
    if checkpoint is not None:
        parts = {"model": model, "likelihood": likelihood, "optimizer": optimizer, "scheduler": scheduler}
        parts = {name: part for name, part in parts.items() if part is not None}
        settings = step_settings(step) | {"seed": seed, "batch_size": batch_size, "batches": len(batches)}
        settings |= {"kl_shares": kl_shares, "kl_scale": kl_scale, "scheduler": type(scheduler).__name__}
        settings |= {"monitor": monitor, "validation_samples": validation_samples, "fused": history.fused}
        saved = Checkpoint(Path(checkpoint), settings, parts, batches.generator)
        history = saved.load(epochs) if saved.path.exists() else history

    def out_of_patience() -> bool:
        return bool(patience and history.best_epoch and len(history) - history.best_epoch >= patience)

    with tqdm(total=epochs, initial=len(history), unit="epoch", **({} if progress else {"disable": True})) as bar:
        while len(history) < epochs and not out_of_patience():
            epoch = len(history) + 1
            with seeded(history.seed, epoch, device=device):
                measured = _train_epoch(step, batches, shares, epoch)
                measured["loss"] = measured["nll"] + kl_scale * measured["kl"]
                if held_out is not None:
                    measured |= _validate(model, likelihood, *held_out, validation_samples)
                if on_epoch is not None:
                    measured |= {name: float(value) for name, value in (on_epoch(epoch) or {}).items()}
            history.epochs.append(measured)
            if held_out is not None or patience or monitor in measured:
                checks.one_of("monitor", monitor, measured)
                best = math.inf if history.best_epoch is None else history.epochs[history.best_epoch - 1][monitor]
                if measured[monitor] < best:  # never true of NaN
                    history.best_epoch = epoch
                    history.best_state = copy.deepcopy(
                        {"model": model.state_dict(), "likelihood": likelihood.state_dict()}
                    )
            if isinstance(scheduler, ReduceLROnPlateau):
                scheduler.step(measured.get(monitor, measured["loss"]))
            elif scheduler is not None:
                scheduler.step()
            if saved is not None:
                saved.save(history)
            bar.set_postfix({name: measured[name] for name in ("loss", monitor) if name in measured}, refresh=False)
            bar.update()

    if patience and history.best_state:
        model.load_state_dict(history.best_state["model"])
        likelihood.load_state_dict(history.best_state["likelihood"])
    return history


@contextmanager
def seeded(*seeds: int | str, device: torch.device | str = "cpu") -> Iterator[None]:
    """Inside the block, torch's random numbers on the CPU and on ``device`` follow from ``seeds`` alone."""
    seed = int.from_bytes(hashlib.sha256(" ".join(map(str, seeds)).encode()).digest()[:7])
    device = torch.device(device)
    accelerator = None if device.type in ("cpu", "meta") else torch.get_device_module(device)
    with torch.random.fork_rng([device] if accelerator else [], device_type=device.type if accelerator else "cpu"):
        torch.default_generator.manual_seed(seed)
        if accelerator:
            accelerator.set_rng_state(torch.Generator(device).manual_seed(seed).get_state(), device)
        yield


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
    with mode(step.model, training=True):
        step.begin_epoch()
        costs = torch.stack([step(x, y, share) for (x, y), share in zip(batches, shares, strict=True)])
    with torch.no_grad():
        kl = kl_divergence(step.model, closed_form=step.closed_form).item()  # the epoch's first wait for the device
        last_update = kl + sum(p.sum().item() for p in (*step.model.parameters(), *step.likelihood.parameters()))
    nlls = costs.tolist()
    for number, cost in enumerate([*nlls[:-1], nlls[-1] + last_update], start=1):
        if not math.isfinite(cost):
            raise DivergenceError(
                f"the loss became {cost} at step {number} of epoch {epoch}; try a lower learning rate"
            )
    return {"nll": sum(nlls), "kl": kl}


def _validate(model: nn.Module, likelihood: Likelihood, x: Tensor, y: Tensor, samples: int | None) -> dict[str, float]:
    predictive = predict(model, likelihood, x, samples or 1, at_mean=samples is None)
    return {f"val_{name}": value for name, value in likelihood.scores(predictive, y).items()}
