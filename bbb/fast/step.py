"""The fused step."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from bbb._torch import internals
from bbb._torch.calling import call
from bbb._torch.draws import pin_compiled_checkpoints, pinned
from bbb._torch.precision import without_autocast
from bbb._torch.trees import Tree
from bbb.fast import build, safety
from bbb.fast.gpu import TritonNetwork, TritonPass
from bbb.fast.graphs import Graphs
from bbb.fast.local import LocalNetwork
from bbb.fast.native import NativePass
from bbb.fast.network import NativeNetwork, Pair, Stage, stages, takes, weights_of
from bbb.fast.slots import Slot, parameters_of
from bbb.layers import locally_sampled
from bbb.likelihoods import GaussianLikelihood, gaussian_cost
from bbb.posterior import GaussianPosterior, posteriors
from bbb.steps import PlainStep


class FusedStep(PlainStep):
    """The plain step's algorithm in two parts: backpropagation to the drawn weights, then one pass for all the rest.

    The pass is in C, or if ``compiled`` in Triton. Parameters that it does not hold (a learned noise, a batch norm) are
    left to the optimiser. Each epoch is planned afresh from what it finds, and is plain if there is an ``obstacle``.
    """

    network: NativeNetwork | LocalNetwork | TritonNetwork | None
    update: NativePass | TritonPass

    def __init__(self, plain: PlainStep, *, compiled: bool = False) -> None:
        super().__init__(
            plain.model, plain.likelihood, plain.optimizer, plain.samples, plain.closed_form, plain.undisturbed
        )
        self.compiled, self.device = compiled, next(self.model.parameters()).device
        self.built_for: object = None
        self.addresses: list[object] | None = None  # of what the pass holds, when it made its draw
        self.versions: list[int] = []
        self.sealed = False  # no code of the user's can run any more, so nothing need be checked again
        self._plan()

    @property
    def fused(self) -> bool:
        return self.obstacle is None

    def epoch(self, batches: Iterable[tuple[Tree, Tree]], kl_weights: Sequence[float], watched: bool = True) -> Tensor:
        self.begin_epoch()
        numbered, last = enumerate(zip(batches, kl_weights, strict=True), start=1), watched and len(kl_weights)
        return torch.stack([self(x, y, share, i == last) for i, ((x, y), share) in numbered])

    def begin_epoch(self) -> None:
        if not self.sealed:
            self._plan()
        if self.fused:
            internals.count_as_stepped(self.optimizer)
            self.update.begin(self.sealed)
            if self.network and (self.has_dropout or not self.sealed):
                self.network.begin()
            if not self.sealed:
                self.addresses, self.versions = self._addresses(), internals.versions(self.held)
                known = self.knows_likelihood and safety.is_unwatched(self.model, self.device)
                self.sealed = self.undisturbed and known

    def refresh(self) -> None:
        """Begin again if a parameter has been edited or replaced since the last draw, or Adam's state replaced."""
        if self.sealed or not self.fused:
            return
        if self.addresses != self._addresses() or self.versions != internals.versions(self.held):
            self.begin_epoch()

    def complexity(self) -> float:
        if self.sealed and self.has_exact_kl and self.alone and isinstance(self.update, NativePass):
            return self.update.gaussian_kl()
        return super().complexity()

    def __call__(self, x: Tree, y: Tree, kl_weight: float, keep_gradients: bool = False) -> Tensor:
        """Writing the gradients to ``.grad`` costs time, so only ``keep_gradients`` does it."""
        self.refresh()
        if not self.fused or (self.network and not takes(self.network.shapes, x, self.device)):
            self.addresses, self.sealed = None, False
            return super().__call__(x, y, kl_weight)
        for parameter in self.trained:
            parameter.grad = None
        capturable = isinstance(self.network, TritonNetwork) and self.likelihood.capturable and type(y) is Tensor
        if capturable and self.alone and not keep_gradients:
            cost = self._replayed(x, y, kl_weight)
        else:
            cost = self._backpropagate(x, y)
            gradients = {parameter: torch.empty_like(parameter) for parameter in self.held if keep_gradients}
            self.update(kl_weight, gradients)
            if not self.alone:
                self._step_the_others()
            for parameter, gradient in gradients.items():
                parameter.grad = gradient
        torch.autograd.graph.increment_version(self.held)
        self.versions = internals.versions(self.held)
        return cost

    def _replayed(self, x: Tensor, y: Tensor, kl_weight: float) -> Tensor:
        update, network = self.update, self.network
        assert isinstance(update, TritonPass) and isinstance(network, TritonNetwork)

        def work(x: Tensor, y: Tensor) -> Tensor:
            cost = self._backpropagate(x, y)
            update.enqueue({})
            return cost

        update.prepare(kl_weight)
        likelihood = [part.data_ptr() for part in self.likelihood.buffers()], self.likelihood.extra_repr()
        return self.graphs(work, x, y, (self.addresses, network.rates, likelihood))

    def _step_the_others(self) -> None:
        for parameter in self.trained:
            if parameter.grad is not None:
                parameter.grad /= self.samples
        self.optimizer.step()

    def _plan(self) -> None:
        self.trained = [parameter for group in self.optimizer.param_groups for parameter in group["params"]]
        self.local = locally_sampled(self.model)
        layers = self._layers_by_hand()
        sources = weights_of(layers) if layers else posteriors(self.model)
        self.held = [parameter for source in sources for parameter in parameters_of(source)]
        self.has_dropout = any(dropout for dropout, _ in layers or ())
        self.alone, self.knows_likelihood = len(self.trained) == len(self.held), safety.knows(self.likelihood)
        self.has_exact_kl = all(isinstance(q, GaussianPosterior) and q.has_exact_kl(self.closed_form) for q in sources)
        self.obstacle = safety.obstacle(self, self.held, self.device)
        if self.fused and not self.compiled and not (self.device.type == "cpu" and build.load()):
            self.obstacle = "no C compiler could build it"
        if self.fused:
            memory = [(id(parameter), parameter.data_ptr(), parameter.shape) for parameter in self.held]
            wanted = memory, [*map(id, sources)], layers, self.local, self.samples, self.closed_form, self.optimizer
            if wanted != self.built_for:
                self._build(sources, layers)
                self.built_for = wanted

    def _build(self, sources: Sequence[GaussianPosterior | Tensor], layers: list[Stage] | None) -> None:
        slots = {each: Slot.of(each, self.samples, variance=bool(self.local and layers)) for each in sources}
        by_layer = [(slots[each.weight], None if each.bias is None else slots[each.bias]) for _, each in layers or []]

        def pairs(name: str) -> list[Pair]:
            return [(getattr(weight, name), getattr(bias, name, None)) for weight, bias in by_layer]

        self.slots, self.graphs = list(slots.values()), Graphs()
        if self.compiled:
            self.update = TritonPass(self.slots, self.optimizer, self.closed_form)
            self.network = TritonNetwork(layers, pairs("w"), pairs("grad")) if layers else None
            return
        library = build.load()
        assert library is not None
        self.update = NativePass(library, self.slots, self.optimizer, self.closed_form)
        if layers and self.local:
            self.network = LocalNetwork(library, layers, by_layer)
        else:
            self.network = NativeNetwork(library, layers, pairs("w"), pairs("grad")) if layers else None

    def _layers_by_hand(self) -> list[Stage] | None:
        """The layers, if the whole model can be backpropagated without autograd."""
        layers, local = stages(self.model, self.device), self.local
        if not layers or not {p for p in self.trained if p.requires_grad}.issuperset(self.model.parameters()):
            return None
        if local:
            alike = all(not dropout and linear.weight in local for dropout, linear in layers)
            free = all(q.pinned is None for q in local)
            return layers if alike and free and self.samples == 1 and not self.compiled else None
        ordinary = not all(isinstance(source, GaussianPosterior) for source in weights_of(layers))
        return None if ordinary and self.samples > 1 else layers  # an ordinary weight has one row for its gradient

    def _addresses(self) -> list[object]:
        """Where the parameters and Adam's state lie now. If that changes, the kernel's pointers are stale."""
        states = (self.optimizer.state.get(parameter, {}).values() for parameter in self.held)
        found: list[object] = [(parameter.data_ptr(), parameter.requires_grad) for parameter in self.held]
        return found + [part.data_ptr() for state in states for part in state if isinstance(part, Tensor)]

    def _backpropagate(self, x: Tree, y: Tree) -> Tensor:
        """Leave the likelihood cost's gradient at each draw in the slots, and return the mean cost."""
        with torch.enable_grad():
            if isinstance(self.network, NativeNetwork):  # it shares the draws out among the threads
                costs, gradients = zip(*(self._score(each, y) for each in self.network.forward_draws(x)), strict=True)
                self.network.backward_draws(torch.stack(gradients))
            else:
                costs = tuple(self._backpropagate_draw(x, y, sample) for sample in range(self.samples))
        for slot in self.slots:
            slot.collect_gradients()
        return costs[0] if self.samples == 1 else torch.stack(costs).mean()

    def _backpropagate_draw(self, x: Tree, y: Tree, sample: int) -> Tensor:
        if self.network:
            cost, gradient = self._score(self.network.forward(x, sample), y)
            self.network.backward(gradient, sample)
            return cost
        drawn = [slot for slot in self.slots if slot.source not in self.local]
        draws = {slot.source: slot.w[sample].detach().requires_grad_() for slot in drawn}
        for slot in drawn:
            draws[slot.source].grad = slot.grad[sample].zero_()
        with pinned(draws, self.local):
            nll = self.likelihood.nll(self.likelihood.from_model(call(self.model, x)), y)
            pin_compiled_checkpoints(nll)
        return self._differentiate(nll)

    def _score(self, output: Tensor, y: Tree) -> tuple[Tensor, Tensor]:
        """The likelihood cost of a network's output, and its gradient by that output."""
        if self.knows_likelihood and isinstance(likelihood := self.likelihood, GaussianLikelihood):
            fixed = likelihood.log_sigma is not None and not likelihood.log_sigma.requires_grad
            if fixed and not y.requires_grad:  # in a small step, autograd would cost more than all the rest
                z, sigma = likelihood.residuals(output, y)
                return gaussian_cost(z, sigma), -(z / sigma).float()
        output = output.detach().requires_grad_()
        cost = self._differentiate(self.likelihood.nll(self.likelihood.from_model(output.clone()), y))
        return cost, torch.zeros_like(output) if output.grad is None else output.grad

    def _differentiate(self, nll: Tensor) -> Tensor:
        if nll.requires_grad:  # it does not if the batch met no weight
            with without_autocast(nll.device):
                nll.backward()
        if not (self.sealed and self.network) and self.addresses != self._addresses():
            raise RuntimeError("a parameter was replaced or frozen in the middle of a step, which needs fused=False")
        return nll.detach()
