"""Tensors in dicts, tuples and lists. A lone tensor needs none of torch's machinery for them."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

Tree = Any  # a tensor, or tensors in dicts, tuples and lists, with a row for each example


def mapped(function: Callable[..., Any], *trees: Tree) -> Tree:
    """The function of the trees' corresponding tensors. Any other part is the first tree's."""
    if isinstance(trees[0], Tensor):
        return function(*trees)
    return _pytree().tree_map(lambda *parts: function(*parts) if isinstance(parts[0], Tensor) else parts[0], *trees)


def mapped_by_name(function: Callable[[str, Any], Any], tree: Tree, is_leaf: Callable[[Any], bool]) -> Tree:
    """The function of each part's path, such as ``['mask'][0]``, and of the part."""
    return _pytree().tree_map_with_path(
        lambda path, part: function(_pytree().keystr(path), part), tree, is_leaf=is_leaf
    )


def named_parts(tree: Tree) -> dict[str, Any]:
    """Every part, by its path."""
    if isinstance(tree, Tensor):
        return {"": tree}
    return {_pytree().keystr(path): part for path, part in _pytree().tree_flatten_with_path(tree)[0]}


def tensors(tree: Tree) -> list[Tensor]:
    """Those that have rows."""
    parts = [tree] if isinstance(tree, Tensor) else _pytree().tree_leaves(tree)
    return [part for part in parts if isinstance(part, Tensor) and part.ndim]


def count_rows(name: str, tree: Tree) -> int:
    lengths = {len(part) for part in tensors(tree)}
    if len(lengths) != 1:
        raise ValueError(f"{name} must hold arrays with one row for each example, got lengths {sorted(lengths)}")
    return lengths.pop()


def take(tree: Tree, rows: Tensor | slice) -> Tree:
    """Those rows of every tensor."""
    if isinstance(rows, slice):
        return mapped(lambda part: part[rows] if part.ndim else part, tree)
    return mapped(lambda part: part.index_select(0, rows) if part.ndim else part, tree)


def split(tree: Tree, size: int) -> list[Tree]:
    """In batches of that many rows. What fits in one is left whole, whatever its first axes mean."""
    if all(len(part) <= size for part in tensors(tree)):
        return [tree]
    return [take(tree, slice(first, first + size)) for first in range(0, count_rows("x", tree), size)]


def _pytree() -> Any:
    from torch.utils import _pytree

    return _pytree
