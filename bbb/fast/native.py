"""The pass over the weights on a CPU: update.c, fed from torch's tensors."""

from ctypes import CDLL, byref, c_float

import torch
from torch.optim import Optimizer

from bbb.fast import kernel
from bbb.fast.kernel import address
from bbb.fast.slots import Mixture, Slot, Trained, has_exact_slab
from bbb.posterior import ClosedForm, GaussianPosterior


class NativePass:
    def __init__(self, library: CDLL, slots: list[Slot], optimizer: Optimizer, closed_form: ClosedForm) -> None:
        self.library, self.slots, self.optimizer, self.closed_form = library, slots, optimizer, closed_form
        self.derivatives = {  # of the draws and of the KL, by rho
            q: (torch.empty_like(slot.w), torch.empty_like(q.rho))
            for slot in slots
            if isinstance(q := slot.source, GaussianPosterior)
        }

    def begin(self) -> None:
        """Read the optimiser's settings, take a seed from torch's generator, and make the first draw."""
        weights = (kernel.Weights * len(self.slots))(*map(self._weights, self.slots))
        samples, seed = len(self.slots[0].w), int(torch.randint(2**63 - 1, ()))
        self.update = kernel.Update(weights, len(weights), samples, torch.get_num_threads(), 0, seed)
        self.library.bbb_draw(byref(self.update))

    def __call__(self, kl_weight: float) -> None:
        """Update the parameters from the slots' gradients, and draw again."""
        self.library.bbb_update(byref(self.update), c_float(kl_weight))

    def _weights(self, slot: Slot) -> kernel.Weights:
        source, buffers = slot.source, map(address, (slot.w, slot.grad))
        if not isinstance(source, GaussianPosterior):
            return kernel.Weights(source.numel(), self._parameter(source), kernel.Parameter(), *buffers)
        mu, rho = self._parameter(source.mu), self._parameter(source.rho)
        prior = *Mixture.of(source.prior), has_exact_slab(source, self.closed_form)
        derivatives = map(address, self.derivatives[source])
        local = map(address, (slot.direct, slot.variance))
        return kernel.Weights(source.mu.numel(), mu, rho, *buffers, *derivatives, *prior, *local)

    def _parameter(self, value: torch.Tensor) -> kernel.Parameter:
        trained = Trained.by(self.optimizer, value)
        return kernel.Parameter(*map(address, trained[:4]), *trained[4:])
