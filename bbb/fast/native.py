"""The pass over the weights on a CPU: update.c, fed from torch's tensors."""

from ctypes import CDLL, byref, c_double, c_float

import torch
from torch import Tensor
from torch.optim import Optimizer

from bbb.fast import kernel
from bbb.fast.kernel import address
from bbb.fast.slots import Mixture, Slot, Trained, fresh_seed, has_exact_slab, parameters_of, settings_of
from bbb.posterior import ClosedForm, GaussianPosterior


class NativePass:
    def __init__(self, library: CDLL, slots: list[Slot], optimizer: Optimizer, closed_form: ClosedForm) -> None:
        self.library, self.slots, self.optimizer, self.closed_form = library, slots, optimizer, closed_form
        self.derivatives = {  # of the draws and of the KL, by rho
            q: (torch.empty_like(slot.w), torch.empty_like(q.rho))
            for slot in slots
            if isinstance(q := slot.source, GaussianPosterior)
        }

    def begin(self, unchanged: bool = False) -> None:
        """Take a seed from torch's generator, and make the first draw. If ``unchanged``, all lies where it lay."""
        samples, seed = len(self.slots[0].w), fresh_seed()
        if not unchanged:
            self._describe()
        self.update = kernel.Update(self.weights, len(self.slots), samples, torch.get_num_threads(), 0, seed)
        self.draw()

    def draw(self) -> None:
        self.library.bbb_draw(byref(self.update))

    def gaussian_kl(self) -> float:
        self.library.bbb_gaussian_kl.restype = c_double
        return self.library.bbb_gaussian_kl(byref(self.update))

    def __call__(self, kl_weight: float, gradients: dict[Tensor, Tensor]) -> None:
        """Update the parameters from the slots' gradients, and draw again. ``gradients`` is room for the whole ones."""
        if self.direct != [slot.direct is None for slot in self.slots]:
            self._describe()
            self.update.weights = self.weights
        if self.settings != (settings := settings_of(self.optimizer)):
            self._set_rates(settings)
        outputs = [(self.parameters[value], address(room, value.numel())) for value, room in gradients.items()]
        try:
            for parameter, room in outputs:
                parameter.grad = room
            self.library.bbb_update(byref(self.update), c_float(kl_weight))
        finally:
            for parameter, _ in outputs:
                parameter.grad = None

    def _set_rates(self, settings: list[list[float]]) -> None:
        self.settings = settings
        for group, (lr, weight_decay, epsilon, *betas) in zip(self.optimizer.param_groups, settings, strict=True):
            for parameter in filter(None, map(self.parameters.get, group["params"])):
                parameter.lr, parameter.weight_decay, parameter.epsilon = lr, weight_decay, epsilon
                parameter.beta1, parameter.beta2 = betas or (0, 0)

    def _describe(self) -> None:
        """Tell the kernel where everything lies, and the optimiser's settings."""
        self.direct, self.settings = [slot.direct is None for slot in self.slots], settings_of(self.optimizer)
        self.weights = (kernel.Weights * len(self.slots))(*map(self._weights, self.slots))
        self.parameters = {
            value: parameter
            for slot, weights in zip(self.slots, self.weights, strict=True)
            for value, parameter in zip(parameters_of(slot.source), (weights.mu, weights.rho), strict=False)
        }

    def _weights(self, slot: Slot) -> kernel.Weights:
        source, size = slot.source, slot.w[0].numel()
        all_draws = size * len(slot.w)

        def parameter(value: Tensor) -> kernel.Parameter:
            p = Trained.by(self.optimizer, value)
            arrays = (address(each, size) for each in (p.value, p.m, p.v, None))
            return kernel.Parameter(*arrays, address(p.step, 1), *p[4:])

        buffers = address(slot.w, all_draws), address(slot.grad, all_draws)
        if not isinstance(source, GaussianPosterior):
            return kernel.Weights(size, parameter(source), kernel.Parameter(), *buffers)
        derivatives = map(address, self.derivatives[source], (all_draws, size))
        prior = *Mixture.of(source.prior), has_exact_slab(source, self.closed_form)
        direct = address(slot.direct, 2 * size), address(slot.variance, 2 * size)
        return kernel.Weights(
            size, parameter(source.mu), parameter(source.rho), *buffers, *derivatives, *prior, *direct
        )
