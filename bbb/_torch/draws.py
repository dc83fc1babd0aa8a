"""Which weights a posterior gives to its caller. Each thread keeps its own answer, and the model keeps none."""

import inspect
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

Recomputed = tuple[object, str]  # a gradient checkpoint, and the name of the function that it will run again


class _Block:
    def __init__(self, weights: Mapping[Any, Tensor], local: Iterable[nn.Module] = ()) -> None:
        self.weights = dict(weights)
        self.local_calls = dict.fromkeys(local, 0)
        self.asked: set[nn.Module] = set()  # in Python, by this block's thread
        self.drawn_elsewhere: set[nn.Module] = set()
        self.differentiable = torch.is_grad_enabled()
        self.opened_inside = [] if torch.compiler.is_compiling() else _enclosing_checkpoints()


class _Thread(threading.local):
    def __init__(self) -> None:
        self.blocks: list[_Block] = []


_thread = _Thread()
_open: set[_Block] = set()  # in any thread


@contextmanager
def pinned(weights: Mapping[Any, Tensor], local: Iterable[nn.Module] = ()) -> Iterator[None]:
    """Inside the block, in this thread, each of these posteriors gives the weights that it is mapped to.

    ``local`` names posteriors whose layers draw their outputs instead, and so may be called only once.
    """
    block = _Block(weights, local)
    _thread.blocks, eager = [*_thread.blocks, block], not torch.compiler.is_compiling()
    if eager:
        _open.add(block)
    try:
        yield
    finally:
        _thread.blocks = [other for other in _thread.blocks if other is not block]
        if eager:
            _open.discard(block)
    if eager and block.drawn_elsewhere - block.asked:
        raise RuntimeError(
            "a Bayesian layer ran in another thread alone, where it drew weights of its own instead of those that "
            "fit, predict, one_draw or mean_weights had fixed. Call it in the thread that called them."
        )


def pinned_weights(posterior: nn.Module) -> Tensor | None:
    """What the innermost block that names this posterior has pinned."""
    eager = not torch.compiler.is_compiling()
    for block in reversed(_thread.blocks):
        if posterior in block.weights:
            if eager:
                block.asked.add(posterior)
                _pin_recomputations(block)
            return block.weights[posterior]
    for block in _open.copy() if eager and not _thread.blocks else ():
        if posterior in block.weights:
            block.drawn_elsewhere.add(posterior)
    return None


def pin_compiled_checkpoints(cost: Tensor) -> None:
    """Compiled code asks for its weights unseen, so the reentrant checkpoints round it are found in the cost's graph."""
    if torch.compiler.is_compiling() or len((block := _thread.blocks[-1]).asked) == len(block.weights):
        return
    waiting, seen = [cost.grad_fn], set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [below for below, _ in node.next_functions]
            if node.name() == "CheckpointFunctionBackward":
                _pin((node, "run_function"))


def note_local_draw(posterior: nn.Module) -> None:
    if torch.compiler.is_compiling():
        return
    for block in _thread.blocks:
        if posterior in block.local_calls:
            block.local_calls[posterior] += 1
            if block.local_calls[posterior] == 2:
                raise RuntimeError(
                    "a weight with sampling='local' was used twice in one forward pass. Each use has noise of its own, "
                    "as if the weights differed, so the loss is not the ELBO. Give that layer sampling='weights'."
                )


class _Recomputation:
    """A checkpointed function. It runs again in the backward pass, when its blocks are over, and maybe in another thread."""

    def __init__(self, function: Callable[..., Any], blocks: list[_Block]) -> None:
        self.function, self.blocks = function, blocks

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        weights = {posterior: _reusable(w) for block in self.blocks for posterior, w in block.weights.items()}
        before, _thread.blocks = _thread.blocks, [_Block(weights)]
        try:
            return self.function(*arguments, **keywords)
        finally:
            _thread.blocks = before


def _reusable(w: Tensor) -> Tensor:
    """A reentrant checkpoint runs a backward pass of its own, which must not free the graph behind the draw."""
    twin = w.detach().requires_grad_(w.requires_grad)
    if w.requires_grad:
        twin.register_hook(partial(torch.autograd.backward, w, retain_graph=True))
    return twin


def _pin_recomputations(block: _Block) -> None:
    checkpoints = _enclosing_checkpoints()
    for checkpoint in checkpoints:
        _pin(checkpoint)
    # Of all that turns forward gradients off, only inference mode is not an autograd.Function.
    in_a_function = not (torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled())
    if in_a_function and block.differentiable and not checkpoints:
        raise RuntimeError(
            "a Bayesian layer ran inside an autograd.Function. If its backward pass runs the layer again, it will see "
            "other weights, and the gradient will be wrong. Use torch.utils.checkpoint, which bbb can follow."
        )


def _pin(checkpoint: Recomputed) -> None:
    blocks = [block for block in _thread.blocks if checkpoint not in block.opened_inside]
    if blocks and not isinstance(function := getattr(*checkpoint), _Recomputation):
        setattr(*checkpoint, _Recomputation(function, blocks))


def _enclosing_checkpoints() -> list[Recomputed]:
    """The calls of ``torch.utils.checkpoint`` that are under way. Only the call stack knows of them."""
    found: list[Recomputed] = []
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__") == "torch.utils.checkpoint":
            name, variables = frame.f_code.co_name, frame.f_locals
            if name == "forward" and "ctx" in variables:
                found.append((variables["ctx"], "run_function"))
            elif "gen" in variables:
                found.append((variables["gen"].gi_frame.f_locals["new_frame"], "recompute_fn"))
            elif name == "checkpoint" and not found:
                raise RuntimeError(f"bbb cannot follow the gradient checkpointing of torch {torch.__version__}")
    return found
