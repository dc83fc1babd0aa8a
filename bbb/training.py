"""One training loop for Bayesian and ordinary networks alike."""

from collections.abc import Callable, Mapping
from pathlib import Path

import torch
from torch import nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from bbb import _checks as checks
from bbb import fast
from bbb._fit.batches import Batches, Data
from bbb._fit.history import History
from bbb._fit.journal import Journal
from bbb._fit.noise import Noise
from bbb._fit.refusals import check_trainable
from bbb._fit.replicas import Replicas
from bbb._fit.schedule import Schedule
from bbb._fit.validation import Validation
from bbb._torch.seeding import seeded
from bbb.checkpoints.resuming import Resumable, began_fused
from bbb.elbo import KLShares, kl_weights
from bbb.likelihoods import Likelihood
from bbb.posterior import ClosedForm
from bbb.steps import PlainStep


def fit(
    model: nn.Module,
    likelihood: Likelihood,
    data: Data,
    epochs: int | None = None,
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

    With no ``lr`` and no ``optimizer``, Adam's rates suit each layer: :math:`0.1 / \\sqrt{\\text{inputs}}` for its means
    (less in a run of over 8,000 steps, or on large raw inputs), and 0.005 for its ``rho``. They rise briefly, and then fall to zero along a
    cosine. Weights that :func:`convert` was told are pretrained move far more slowly, and their sigmas can at most treble.

    The model trains in training mode, but a part with no trained parameter stays in the mode that it was given. Under
    ``DistributedDataParallel``, call it in every process with that process's share of the data: the prior counts once.
    No other thread may use the model, or torch's generator, while it trains.

    Args:
        data: ``(x, y)``, which are shuffled into batches of ``batch_size``; or a DataLoader of such pairs, or of dicts
            with ``"labels"``. Each may be a tensor, an array or a data frame, or a dict or tuple of those. A dict or
            tuple ``x`` is spread over the arguments of ``forward`` if it fits them, and is otherwise passed whole.
            A frame's columns are matched by name with those that the model was first fitted on; other names are refused.
        epochs: By default enough for 8,000 steps, and at least 50. With pretrained weights, 300 steps and at least 3.
        lr: One constant learning rate for Adam, in place of the default ones.
        optimizer: Any torch optimiser, built on the model's parameters (and the likelihood's, if it has any). The loss
            is a sum over the batch, not a mean, which matters to plain SGD.
        scheduler: A learning rate schedule of that optimiser, stepped after each epoch. A ``CyclicLR``, and a
            ``OneCycleLR`` that was built for all the run's steps, are stepped after each batch.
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
        checkpoint: A file, written after each epoch; with no ``epochs``, at most once in 80 steps. If it exists the
            run carries on from it, and ends as if it had never stopped (but not with a DataLoader's
            ``persistent_workers``). More ``epochs`` lengthen a run, unless its rates or its noise are the default ones,
            which were planned for the first length. It is refused if another run is using it, if it was made with other
            data or settings, or if the model's code now gives another loss at the saved weights, in evaluation mode. It
            compares a DataLoader by eight of its batches. It does not compare the first weights, frozen ones included: it replaces them.
        fused: Take the fused step: where it applies (None), never (False), or else raise the reason (True).
            An epoch to which it no longer applies is plain.
        progress: Show a progress bar.

    Returns:
        A :class:`History` of what each epoch measured.

    Example:
        >>> x = torch.randn(500, 2)
        >>> model, likelihood = bbb.BayesMLP([2, 16, 1]), bbb.BernoulliLikelihood()
        >>> data, held_out = (x[:400], x[:400, 0] > 0), (x[400:], x[400:, 0] > 0)
        >>> history = bbb.fit(model, likelihood, data, epochs=20, validation=held_out, progress=False)
        >>> history["val_error"][-1] < 0.1
        True
    """
    checks.draws("samples", samples)
    checks.draws("validation_samples", 1 if validation_samples is None else validation_samples)
    checks.non_negative("kl_scale", kl_scale)
    checks.one_of("kl_shares", kl_shares, ("uniform", "geometric"))
    check_trainable(model, likelihood)

    device = next(model.to(device).parameters()).device
    parts, replicas = nn.ModuleDict({"model": model, "likelihood": likelihood.to(device)}), Replicas(model)
    batches = Batches("data", model, likelihood, data, batch_size)
    held_out = None if validation is None else Validation(replicas.alone, batches, validation, validation_samples)
    noise = Noise(batches, replicas, held_out.data if held_out else None)
    schedule = Schedule(parts, batches, epochs, lr, optimizer, scheduler)

    # Each batch pays a share of the complexity cost, so that the prior counts once for each pass through all the data.
    passes = batches.passes / replicas.shards(batches)
    shares = [kl_scale * share * passes for share in kl_weights(len(batches), kl_shares)]

    # A step draws the weights, differentiates the batch's negative ELBO, and moves mu and rho.
    undisturbed = all(each is None for each in (on_epoch, scheduler, held_out, batches.loader))
    step = PlainStep(model, likelihood, schedule.optimizer, samples, closed_form, undisturbed)
    step = _fastest(step, batches, fused, checkpoint)

    journal = Journal(step, schedule, parts, replicas, held_out, on_epoch, monitor, patience)
    settings = {"seed": seed, "kl_shares": kl_shares, "kl_scale": kl_scale, "monitor": monitor, "fused": fused}
    settings["validation_samples"] = validation_samples
    saved = None if checkpoint is None else Resumable(Path(checkpoint), step, schedule, noise, held_out, settings)

    with journal.open(seed, saved, progress) as epochs_left:
        batches.reader.remember_columns()
        for epoch in epochs_left:
            minibatches = schedule.over(batches.of_epoch(epoch), epoch, noise.follow)
            costs = step.epoch(minibatches, shares, journal.is_watching)  # a step for each batch
            journal.add(costs, passes, kl_scale)
    with seeded(journal.history.seed, device=device):
        noise.settle()
    return journal.history


def _fastest(plain: PlainStep, batches: Batches, fused: bool | None, checkpoint: Path | str | None) -> PlainStep:
    """The fused step where it applies, unless the run is to carry on from one that began with the plain step."""
    step = fast.fuse(plain, False if fused is None and began_fused(checkpoint) is False else fused)
    batches.undisturbed = step.undisturbed
    batches.shuffle_on = "cpu" if step.fused else None  # so a fused run on a GPU starts as its twin on a CPU does
    return step
