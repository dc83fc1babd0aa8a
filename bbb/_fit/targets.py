"""Whether a network's output and its targets fit together. The likelihoods refuse them if they may not."""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor

from bbb._torch.precision import widened

ONE_LOGIT = "one logit for each example needs BernoulliLikelihood, as CategoricalLikelihood needs one for each class"
PROBABILITIES = "the model's outputs are already probabilities, but its likelihood takes logits; remove its last {}"


def shaped_like(y: Tensor, shape: torch.Size, hint: str = "") -> Tensor:
    """Add or drop a last axis of length one, and refuse the rest: broadcasting would pair the wrong rows."""
    if y.shape == shape or (*y.shape, 1) == shape or y.shape == (*shape, 1):
        return y.reshape(shape)
    raise ValueError(f"y has shape {tuple(y.shape)}, but the network's predictions have shape {tuple(shape)}{hint}")


class ClassAxis:
    """The part of :class:`bbb.CategoricalLikelihood` that finds the classes in an output, and checks labels against them."""

    axis: int | None = None  # here too, for objects that were pickled without it
    _targets_fit_last_axis = False

    def check_targets(self, output: Tensor, y: Tensor) -> None:
        classes = self._logits(output).shape[-1]
        if y.is_floating_point():
            raise ValueError(f"y must hold whole class numbers, got dtype {y.dtype}")
        if y.is_meta or not y.numel() or torch.compiler.is_compiling():
            return
        for label in map(int, y.aminmax()):
            if not 0 <= label < classes:
                hint = "; no label is ignored, so leave padded places out" if label == -100 else self._axis_hint(output)
                raise ValueError(f"y must hold labels from 0 to {classes - 1}, got {label}{hint}")

    def normalised(self, output: Tensor) -> bool:
        """Whether these are probabilities that sum to one, as logits never are but by design."""
        values = self._logits(output)
        if values.is_meta or not ((values > 0) & (values < 1)).any():
            return False
        return bool((values >= 0).all() and ((values.sum(-1) - 1).abs() < 1e-6 * values.shape[-1] ** 0.5).all())

    def _logits(self, output: Tensor) -> Tensor:
        """With the classes last."""
        if self.axis is not None:
            if not -output.ndim < self.axis < output.ndim:
                raise ValueError(f"axis={self.axis} is no axis of classes in outputs of shape {tuple(output.shape)}")
            output = output.movedim(self.axis, -1)
        if output.shape[-1] == 1:
            raise ValueError(f"{ONE_LOGIT}, got outputs of shape {tuple(output.shape)}")
        return widened(output)

    def _logits_and_labels(self, output: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        logits = self._logits(output)
        hint = f"; {ONE_LOGIT}" if output.ndim == 1 else self._axis_hint(output)
        labels = shaped_like(y, logits.shape[:-1], hint)
        if output.ndim > 2 and not torch.compiler.is_compiling():
            if len(set(output.shape[1:])) > 1:
                self._targets_fit_last_axis = True
            self._require_axis(output)  # if the targets would fit the first as well
        if y.device.type == "cpu" or y.is_floating_point():  # on a GPU, reading the labels would stall every step
            self.check_targets(output, y)
        return logits, labels

    def _axis_hint(self, output: Tensor) -> str:
        unsure = self.axis is None and output.ndim > 2
        return "; if the classes are not the last axis, give CategoricalLikelihood(axis=1)" if unsure else ""

    def _require_axis(self, output: Tensor) -> None:
        if output.ndim > 2 and self.axis is None and not self._targets_fit_last_axis:
            raise ValueError(
                f"the output has {output.ndim} axes, so say which holds the classes: "
                "CategoricalLikelihood(axis=1) for shapes like (N, C, H, W), or axis=-1 for (N, T, C)"
            )

    def _checked_draws(self, outputs: Iterable[Tensor]) -> Iterator[Tensor]:
        all_normalised = None
        for output in outputs:
            self._require_axis(output)
            all_normalised = all_normalised is not False and self.normalised(output)
            yield self._logits(output)
        if all_normalised:
            raise ValueError(PROBABILITIES.format("softmax"))
