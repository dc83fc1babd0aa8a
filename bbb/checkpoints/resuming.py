"""The checkpoint of one call of :func:`bbb.fit`: how it knows that run from another, and which replica writes it.

Settings and data are compared as plain values. Code cannot be, so the file keeps what the code does: a *probe*, which
is the likelihood cost of one batch and the prior's log density, both at the saved means.
"""

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
from torch import nn

from bbb._fit.digests import digest, digest_of_data, repeatable
from bbb._fit.history import History
from bbb._fit.noise import Noise
from bbb._fit.refusals import output_at_mean
from bbb._fit.schedule import Schedule
from bbb._fit.validation import Validation
from bbb._torch.calling import unwrapped
from bbb._torch.precision import autocasts
from bbb._torch.seeding import seeded
from bbb._torch.trees import named_parts, take
from bbb.checkpoints.file import Checkpoint, read
from bbb.layers import BayesLayer
from bbb.posterior import GaussianPosterior, posteriors
from bbb.priors import GaussianPrior, ScaleMixturePrior
from bbb.steps import PlainStep

OF_THE_MACHINE = ("params", "param_names", "foreach", "fused", "capturable")


def began_fused(path: Path | str | None) -> bool | None:
    """Whether the run in that file began with the fused step; None if there is no such file."""
    return read(Path(path))["settings"].get("fused") if path is not None and Path(path).exists() else None


class Resumable:
    def __init__(
        self,
        path: Path,
        step: PlainStep,
        schedule: Schedule,
        noise: Noise,
        held_out: Validation | None,
        arguments: dict[str, Any],
    ) -> None:
        self.step, self.schedule, self.replicas, batches = step, schedule, noise.replicas, noise.batches
        self.writer = writer = self.replicas.gather(path.resolve()).index(path.resolve())
        self.writes, self.seed = writer == self.replicas.rank, arguments["seed"]
        arguments["fused"] = step.fused or (arguments["fused"] is None and bool(began_fused(path)))  # as it began
        arguments |= {"batch_size": batches.batch_size, "batches": len(batches)}
        arguments["epochs"] = schedule.epochs if schedule.by_default or noise.is_sought else None  # these plan ahead
        settings = self._settings() | self.replicas.gather(arguments)[writer]
        for name, data in ("data", batches), ("validation data", held_out.data if held_out else None):
            digests = self.replicas.gather(None if data is None else digest_of_data(data))
            loaded = data is not None and data.loader is not None  # under a name of its own, which older files lack
            settings |= {f"loaded {name}": digests} if loaded else {f"loaded {name}": None, name: digests}
        parts = {"model": step.model, "likelihood": step.likelihood, "optimizer": step.optimizer}
        parts |= {"scheduler": schedule.scheduler, "noise": noise if noise.is_sought else None}  # type: ignore[dict-item]
        self.checkpoint = Checkpoint(
            path, settings, {k: v for k, v in parts.items() if v is not None}, batches.generator
        )
        self.batch, self.placed = None, batches.reader.placed
        if self.writes and repeatable(batches):  # the other replicas' batches are not in the file
            first = batches.sample()[0]
            self.batch = first if batches.loader else take(first, slice(batches.batch_size))

    @contextmanager
    def resumed(self, fresh: History) -> Iterator[History]:
        """The history so far. Inside the block no other run may use the file."""
        with self.checkpoint.claimed() if self.writes else nullcontext():
            self.replicas.check_same("answer to whether its checkpoint exists", self.checkpoint.path.exists())
            history = self._load() if self.checkpoint.path.exists() else fresh
            self.replicas.check_same("number of saved epochs", len(history))
            if self.seed is not None:
                history.seed = self.seed  # replicas that share a file may each have their own
            yield history
            self.replicas.gather(None)  # none goes on before the last epoch is written

    def save(self, history: History) -> None:
        if self.writes:
            self.checkpoint.save(history, self._settings(), self._probe())

    def _load(self) -> History:
        parts = self.checkpoint.parts
        before = copy.deepcopy({name: part.state_dict() for name, part in parts.items()})
        history = self.checkpoint.load(self.schedule.epochs)
        saved, found = self.checkpoint.probe, self.replicas.gather(self._probe())[self.writer]
        tolerance = 1e-4 if saved.get("exact") and found["exact"] else 0.03
        for name in sorted(saved.keys() & found.keys() - {"exact"}):
            if math.isfinite(saved[name]) and not math.isclose(
                saved[name], found[name], rel_tol=tolerance, abs_tol=1e-3
            ):
                for key, part in parts.items():
                    part.load_state_dict(before[key])
                raise ValueError(
                    f"the checkpoint {self.checkpoint.path} is of other code: at its weights, {name} was "
                    f"{saved[name]:.6g} and is now {found[name]:.6g}. Undo the edit, make again any change that "
                    "on_epoch had made, or give another run another path"
                )
        return history

    @torch.no_grad()
    def _probe(self) -> dict[str, float]:
        model, likelihood = self.step.model, self.step.likelihood
        device = next(model.parameters()).device
        exact = device.type == "cpu" and not autocasts(device)  # other arithmetic is coarser
        found: dict[str, float] = {"exact": exact}
        found["the prior's log density"] = sum(q.prior.log_prob(q.mu).sum().item() for q in posteriors(model))
        if self.batch is not None:
            with seeded("probe", device=device):
                x, y = self.placed(self.batch)
                found["the cost of a batch"] = likelihood.nll(output_at_mean(model, likelihood, x), y).item()
        return found

    def _settings(self) -> dict[str, Any]:
        """Were one to differ on resuming, the saved state would override it or clash with it."""
        step, scheduler, model = self.step, self.schedule.scheduler, self.step.model
        parts = nn.ModuleDict({"model": unwrapped(model), "likelihood": step.likelihood})
        names = {parameter: name for name, parameter in parts.named_parameters()}
        modules, priors = [*parts.named_modules(remove_duplicate=False)], [q.prior for q in posteriors(model)]
        found = {
            "optimizer": type(step.optimizer).__name__,
            **{
                name: value
                for name, value in step.optimizer.defaults.items()
                if name != "fused" and not torch.is_tensor(value)
            },
            "shapes": [tuple(tensor.shape) for tensor in (*model.parameters(), *model.buffers())],
            "priors": [vars(p) if type(p) in (GaussianPrior, ScaleMixturePrior) else type(p).__name__ for p in priors],
            "sampling": [layer.sampling for _, layer in modules if isinstance(layer, BayesLayer)],
            "likelihood": repr(step.likelihood),
            "samples": step.samples,
            "closed_form": step.closed_form,
            "scheduler": type(scheduler).__name__,
            "layers": [f"{name}: {type(module).__name__}" for name, module in modules],
            "options": [
                f"{name}: {m.extra_repr()}" for name, m in modules if type(m).__module__.startswith("torch.nn")
            ],
            "dtypes": sorted({str(parameter.dtype) for parameter in names}),
            "groups": [
                [names.get(p) for p in group["params"] if p.requires_grad] for group in step.optimizer.param_groups
            ],
            "pruning": digest(*(q.mask for q in posteriors(model))),
            "centres": digest(
                *(b for _, q in modules if isinstance(q, GaussianPosterior) for b in q.buffers() if b is not q.mask)
            ),
        }
        if self.schedule.by_default:
            return found | {"lr": None}
        for number, group in enumerate(step.optimizer.param_groups):
            options = group | {"lr": group.get("initial_lr", group.get("lr"))}
            found |= {f"group {number}'s {k}": _plain(v) for k, v in options.items() if k not in OF_THE_MACHINE}
        state = scheduler.state_dict() if scheduler is not None else {}
        state["lr_lambdas"] = [
            [f(0), f(1)] for f in getattr(scheduler, "lr_lambdas", ())
        ]  # a state leaves functions out
        return found | {f"schedule{path}": _plain(value) for path, value in named_parts(state).items()}


def _plain(value: Any) -> Any:
    """As a checkpoint can hold it."""
    if isinstance(value, tuple | list):
        return [*map(_plain, value)]
    if isinstance(value, dict):  # a schedule's milestones
        return repr(value)
    value = value.tolist() if hasattr(value, "tolist") else value
    return value if isinstance(value, int | float | str | list | None) else type(value).__name__
