"""Which layers does a model do more with than call? The answer is read from its bytecode, so it needs no input.

The search starts at each module's ``forward`` and hooks, and follows the methods and functions that they name. Where
it cannot tell which layer is meant, as in ``for layer in self.layers``, it suspects every layer inside that module.
"""

import dis
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from torch import nn

PARTS = ("weight", "bias")
CLASSES = ("Linear", "Conv1d", "Conv2d")
HELD = "holds on to the original"
Call = tuple[FunctionType, nn.Module, bool]  # a function, the module it works for, and whether that is its `self`
Path = list[tuple[bool, Any]]  # the steps from `self`: whether each is an index, and the index or attribute


def examined_layers(model: nn.Module) -> dict[nn.Module, str]:
    """The modules that a layer of another class may not stand in for, each with the reason."""
    modules = set(model.modules())
    calls = [call for module in model.modules() for call in _entry_points(module)]
    found: dict[nn.Module, str] = {}
    seen = set()
    while calls:
        if (call := calls.pop()) in seen:
            continue
        seen.add(call)
        function, owner, is_method = call
        code = function.__code__
        this = code.co_varnames[0] if is_method and code.co_argcount else None
        for name, path in _mentions(code, this):
            what = f"may read .{name} directly" if name in PARTS else f"may test for nn.{name}"
            found |= dict.fromkeys(_suspects(owner, path), f"{function.__qualname__} {what}")
        names = {name for block in _blocks(code) for name in block.co_names}
        calls += [call for part in owner.modules() for name in names for call in _methods(part, name)]
        for value in _outer_values(function, names):
            if isinstance(value, nn.Module) and value in modules:  # copying a model does not copy its functions
                found |= dict.fromkeys(value.modules(), f"{function.__qualname__} {HELD}")
            calls += [call for call in _calls(value, owner, False) if not _is_library(call[0].__module__)]
    return found


def _entry_points(module: nn.Module) -> Iterator[Call]:
    yield from _methods(module, "forward")
    yield from _methods(module, "__call__")
    for hook in [*module._forward_pre_hooks.values(), *module._forward_hooks.values()]:
        yield from _calls(hook, module, isinstance(hook, FunctionType))


def _methods(module: nn.Module, name: str) -> Iterator[Call]:
    """Every definition of the name, since ``super()`` may reach any of them."""
    yield from _calls(vars(module).get(name), module, False)
    for base in type(module).__mro__:
        if base is not nn.Module and name in vars(base):
            yield from _calls(vars(base)[name], module, True)


def _calls(value: object, owner: nn.Module, is_method: bool) -> Iterator[Call]:
    """The Python function behind a value, if there is one."""
    if isinstance(value, MethodType):
        yield from _calls(value.__func__, owner, value.__self__ is owner)
    elif isinstance(value, property):
        yield from _calls(value.fget, owner, True)
    elif isinstance(value, staticmethod | classmethod):
        yield from _calls(value.__func__, owner, False)
    elif isinstance(value, partial):
        yield from _calls(value.func, owner, False)
    elif isinstance(value, FunctionType) and isinstance(function := inspect.unwrap(value), FunctionType):
        yield function, owner, is_method


def _outer_values(function: FunctionType, names: set[str]) -> Iterator[object]:
    """What a function takes from its closure, from its globals, and from the Python modules among them."""
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # an empty cell
            yield cell.cell_contents
    for block in _blocks(function.__code__):
        for name in (op.argval for op in dis.get_instructions(block) if op.opname == "LOAD_GLOBAL"):
            yield (value := function.__globals__.get(name))
            if isinstance(value, ModuleType):
                yield from map(vars(value).get, names)


def _is_library(module_name: str | None) -> bool:
    package = (module_name or "").partition(".")[0]
    return package == "torch" or package in sys.stdlib_module_names


def _blocks(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _blocks(constant)


def _mentions(code: CodeType, this: str | None) -> Iterator[tuple[str, Path | None]]:
    """Each use of a name in PARTS or CLASSES, with the way to its layer if that is as plain as ``self.body[0].fc``."""
    for block in _blocks(code):
        path: Path | None = None
        indexed: Path | None = None  # the path, if the constant just loaded turns out to be an index
        for op in dis.get_instructions(block):
            if op.is_jump_target:
                path = indexed = None
            if op.opname == "EXTENDED_ARG":
                continue
            if op.opname in ("LOAD_ATTR", "LOAD_GLOBAL", "LOAD_CONST") and op.argval in PARTS + CLASSES:
                yield op.argval, path if op.opname == "LOAD_ATTR" else None
            if op.opname == "BINARY_SUBSCR" or (op.opname, op.argrepr) == ("BINARY_OP", "[]"):
                path, indexed = indexed, None
            elif op.opname in ("LOAD_CONST", "LOAD_SMALL_INT") and path is not None:
                indexed = [*path, (True, op.argval)]
                path = None
            elif op.opname == "LOAD_ATTR" and path is not None:
                path, indexed = [*path, (False, op.argval)], None
            elif "LOAD_FAST" in op.opname or op.opname == "LOAD_DEREF":
                variable = op.argval[-1] if isinstance(op.argval, tuple) else op.argval  # one op may load two
                path, indexed = [] if variable == this else None, None
            else:
                path = indexed = None


def _suspects(owner: nn.Module, path: Path | None) -> list[nn.Module]:
    """The module at the end of the path or, if there is no following it, all those inside its owner."""
    if path is not None:
        with suppress(AttributeError, LookupError, TypeError):
            value: Any = owner
            for is_index, step in path:
                value = value[step] if is_index else getattr(value, step)
            if value is not None:  # None may be a place that the forward pass fills
                return [value] if isinstance(value, nn.Module) and value is not owner else []
    return [module for module in owner.modules() if module is not owner]
