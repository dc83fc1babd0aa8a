"""The structures of kernel.h, for ctypes."""

from ctypes import POINTER, Structure, c_double, c_float, c_int32, c_int64, c_uint32, c_uint64, c_void_p
from typing import Any, TypeGuard

import torch
from torch import Tensor, nn

CPU = torch.device("cpu")
BLOCK = 128  # as in noise.h


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Parameter(Structure):
    _fields_ = _fields(c_void_p, "value m v grad step") + _fields(c_double, "lr beta1 beta2 epsilon weight_decay")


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


def is_plain(tensor: object, device: torch.device = CPU, dtype: torch.dtype = torch.float32) -> TypeGuard[Tensor]:
    """Whether it is a tensor whose numbers are of this type, and lie one after another in this device's memory."""
    return _is_strided(tensor, device, dtype) and tensor.is_contiguous()


def address(tensor: Tensor | None, size: int | None = None, dtype: torch.dtype = torch.float32) -> c_void_p:
    """Where a tensor's numbers start. Every tensor reaches C by way of this check, and the caller keeps it alive.

    With a ``size`` it must hold that many numbers, one after another. Without, C must be given its strides too.
    """
    if tensor is None:
        return c_void_p()
    if not _is_strided(tensor, CPU, dtype) or not (size is None or (tensor.is_contiguous() and tensor.numel() == size)):
        raise ValueError(
            f"the kernel needs {'' if size is None else f'{size} contiguous '}numbers of {dtype} on the CPU, "
            f"got {tensor.dtype} of shape {tuple(tensor.shape)} on {tensor.device}"
        )
    return c_void_p(tensor.data_ptr())


def empty(*shape: int) -> Tensor:
    """Room for the kernel's numbers, whatever torch's default type and device."""
    return torch.empty(shape, dtype=torch.float32, device=CPU)


def _is_strided(tensor: Any, device: torch.device, dtype: torch.dtype) -> TypeGuard[Tensor]:
    if type(tensor) not in (Tensor, nn.Parameter) or tensor.layout != torch.strided or tensor.is_nested:
        return False
    if tensor.dtype != dtype or tensor.device != device or tensor.is_neg():
        return False
    steps = zip(tensor.shape, tensor.stride(), strict=True) if not tensor.is_contiguous() else [(tensor.numel(), 1)]
    end = tensor.storage_offset() + 1 + sum((size - 1) * stride for size, stride in steps)
    return end * dtype.itemsize <= tensor.untyped_storage().nbytes() or not tensor.numel()
