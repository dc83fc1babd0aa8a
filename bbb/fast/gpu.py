"""The fused step's two parts on a GPU: the twins of native.py and network.py, with the same noise.

Whatever changes between steps lies on the device, so that a CUDA graph can replay them.
"""

from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear
from torch.optim import Optimizer

from bbb._torch import internals
from bbb.fast.kernel import BLOCK
from bbb.fast.network import Pair, Stage, dropout_rates
from bbb.fast.slots import Mixture, Slot, Trained, fresh_seed, has_exact_slab, parameters_of, settings_of
from bbb.posterior import ClosedForm, GaussianPosterior

TILE, WARPS = 512, 4  # four numbers to a thread: one wide load for each array, and few enough registers


def launch(name: str, programs: int, *arguments: Any) -> None:
    from bbb.fast import triton_kernels  # Triton is slow to import, and comes with torch on Linux alone

    device = arguments[0].device
    with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
        getattr(triton_kernels, name)[(programs,)](*arguments, num_warps=WARPS)


class TritonPass:
    def __init__(self, slots: list[Slot], optimizer: Optimizer, closed_form: ClosedForm) -> None:
        self.slots, self.optimizer, self.closed_form = slots, optimizer, closed_form
        like = slots[0].w
        self.samples = len(like)
        self.noise = [torch.empty_like(s.w) if isinstance(s.source, GaussianPosterior) else None for s in slots]
        self.counter = like.new_zeros(3, dtype=torch.int64)  # the seed's two halves, and the draws so far
        self.kl_weight, self.priors = like.new_zeros(1), like.new_zeros(len(slots), 4)
        self.rules = like.new_zeros(len(slots), 2, 8)
        self.settings = torch.zeros_like(self.rules, dtype=torch.float64)

    def begin(self, unchanged: bool = False) -> None:
        """Take a seed from torch's generator, and make the first draw."""
        _reset(self.counter, fresh_seed())
        self._describe()
        self._pass({}, descend=False)

    def __call__(self, kl_weight: float, gradients: dict[Tensor, Tensor]) -> None:
        self.prepare(kl_weight)
        self.enqueue(gradients)

    def prepare(self, kl_weight: float) -> None:
        """The host's part of a step, which no graph can hold."""
        if self.described != settings_of(self.optimizer):
            self._describe()
        self.kl_weight.fill_(kl_weight)
        if self.counts:
            internals.increment(self.counts)  # the optimiser's own, for checkpoints

    def enqueue(self, gradients: dict[Tensor, Tensor]) -> None:
        """The device's part: update the parameters from the slots' gradients, and draw again."""
        launch("tick", 2 * len(self.slots), self.settings, self.rules)
        self._pass(gradients, descend=True)

    def _describe(self) -> None:
        self.described = settings_of(self.optimizer)
        self.trained = [[Trained.by(self.optimizer, p) for p in parameters_of(slot.source)] for slot in self.slots]
        self.counts = [p.step for pair in self.trained for p in pair if p.step is not None]
        rows = [[_settings(pair[0]), _settings(pair[-1])] for pair in self.trained]
        self.settings.copy_(torch.tensor(rows, dtype=torch.float64, device="cpu"))
        self.priors.copy_(torch.tensor([*map(self._prior, self.slots)], dtype=torch.float32, device="cpu"))

    def _prior(self, slot: Slot) -> list[float]:
        if not isinstance(q := slot.source, GaussianPosterior):
            return [0.0] * 4
        mixture = Mixture.of(q.prior)
        return [mixture.precision1 * has_exact_slab(q, self.closed_form), *mixture]

    def _pass(self, gradients: dict[Tensor, Tensor], descend: bool) -> None:
        first_block = 0
        for number, (slot, trained, noise) in enumerate(zip(self.slots, self.trained, self.noise, strict=True)):
            size, parts = slot.w[0].numel(), zip(trained, parameters_of(slot.source), strict=True)
            state = [each for p, value in parts for each in (p.value, p.m, p.v, gradients.get(value))]
            arrays = *state, *[None] * (8 - len(state)), slot.w, noise, slot.grad, slot.direct
            numbers = self.rules[number] if descend else None, self.priors[number], self.kl_weight, self.counter
            if descend or noise is not None:
                launch("update", -(-size // TILE), *arrays, *numbers, size, first_block, self.samples, TILE)
            first_block += -(-size // BLOCK)
        self.counter[2:].add_(self.samples)


class TritonNetwork:
    """Backpropagation by hand, with torch's matrix products, straight into the slots' gradients."""

    def __init__(self, layers: list[Stage], weights: list[Pair], grads: list[Pair]) -> None:
        self.stages, self.weights, self.grads = layers, weights, grads
        self.shapes = [tuple(weight.shape[1:]) for weight, _ in weights]
        self.counter = weights[0][0].new_zeros(3, dtype=torch.int64)  # the seed's two halves, and the masks so far

    def begin(self) -> None:
        """Read the dropout layers' modes, and take a seed for their masks from torch's generator."""
        self.rates = dropout_rates(self.stages)
        if any(self.rates):
            _reset(self.counter, fresh_seed())

    @torch.no_grad()
    def forward(self, x: Tensor, sample: int = 0) -> Tensor:
        z = x.resolve_neg().reshape(-1, x.shape[-1]).contiguous()
        self.inputs: list[Tensor] = []
        for (weight, bias), rate in zip(self.weights, self.rates, strict=True):
            a = z.relu_() if self.inputs else z
            self.inputs.append(self._dropped(a, rate) if rate else a)
            z = linear(self.inputs[-1], weight[sample], None if bias is None else bias[sample])
        return z.view(*x.shape[:-1], -1).detach()

    @torch.no_grad()
    def backward(self, output_grad: Tensor, sample: int = 0) -> None:
        delta = output_grad.reshape(-1, self.shapes[-1][0])
        for (weight, _), (weight_grad, bias_grad), rate in reversed(
            [*zip(self.weights, self.grads, self.rates, strict=True)]
        ):
            a = self.inputs.pop()
            torch.mm(delta.T, a, out=weight_grad[sample])
            if bias_grad is not None:
                torch.sum(delta, 0, out=bias_grad[sample])
            if self.inputs:  # an input is positive just where both the ReLU and the dropout let it through
                delta = torch.ops.aten.threshold_backward(delta @ weight[sample], a, 0)
                delta = delta / (1 - rate) if rate else delta

    def _dropped(self, a: Tensor, rate: float) -> Tensor:
        out = torch.empty_like(a)
        launch("drop", -(-a.numel() // TILE), a, out, self.counter, *a.shape, int(rate * 2**31), 1 / (1 - rate), TILE)
        self.counter[2:].add_(1)
        return out


def _settings(p: Trained) -> list[float]:
    count = 0 if p.step is None else p.step.item()
    return [p.lr, p.beta1, p.beta2, p.epsilon, p.weight_decay, p.beta1**count, p.beta2**count, 0]


def _reset(counter: Tensor, seed: int) -> None:
    counter.copy_(torch.tensor([seed % 2**32, seed >> 32, 0], device="cpu"))
