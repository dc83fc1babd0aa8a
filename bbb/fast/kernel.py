"""The structures of kernel.h, for ctypes."""

from ctypes import POINTER, Structure, c_double, c_float, c_int32, c_int64, c_uint32, c_uint64, c_void_p
from typing import Any

from torch import Tensor

BLOCK = 128  # as in noise.h


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Parameter(Structure):
    _fields_ = _fields(c_void_p, "value m v step") + _fields(c_double, "lr beta1 beta2 epsilon weight_decay")


class Weights(Structure):
    _fields_ = (
        ("size", c_int64),
        *_fields(Parameter, "mu rho"),
        *_fields(c_void_p, "w grad w_rho kl_rho"),
        *_fields(c_float, "precision1 precision2 log_odds"),
        ("exact_slab", c_int32),
        *_fields(c_void_p, "direct variance"),
    )


class Update(Structure):
    _fields_ = (
        ("weights", POINTER(Weights)),
        *_fields(c_int32, "count samples threads"),
        ("draws", c_uint32),
        ("seed", c_uint64),
    )


class Layer(Structure):
    _fields_ = (
        *_fields(c_int64, "inputs outputs"),
        *_fields(c_void_p, "weight bias weight_grad bias_grad input delta"),
        ("dropout", c_float),
    )


class Network(Structure):
    _fields_ = (("layers", POINTER(Layer)), *_fields(c_int32, "count threads"), ("masks", c_uint32), ("seed", c_uint64))


class Matrix(Structure):
    _fields_ = (("data", c_void_p), *_fields(c_int64, "row column"))


def address(tensor: Tensor | None) -> c_void_p:
    """Where a tensor's numbers start. The caller keeps the tensor alive."""
    return c_void_p(None if tensor is None else tensor.data_ptr())
