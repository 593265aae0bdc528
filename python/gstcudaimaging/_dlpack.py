# SPDX-License-Identifier: LGPL-2.1-or-later
"""The inside of DLPack capsules, legacy and versioned."""

import ctypes
from ctypes import (
    POINTER,
    c_char_p,
    c_int32,
    c_int64,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
    py_object,
)
from typing import Any

CPU, CUDA, CUDA_MANAGED = 1, 2, 13
LEGACY_STREAM, PER_THREAD_STREAM, NO_STREAM = 1, 2, -1
READ_ONLY = 1
KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}

_is_named = ctypes.PYFUNCTYPE(c_int32, py_object, c_char_p)(("PyCapsule_IsValid", ctypes.pythonapi))
_open = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("rank", c_int32),
        ("kind", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("sizes", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("offset", c_uint64),
    )

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.sizes[: self.rank])

    @property
    def dtype(self) -> str:
        return f"{KINDS.get(self.kind, 'unknown')}{self.bits}"

    @property
    def is_dense(self) -> bool:
        step = 1
        for axis in reversed(range(self.rank if self.strides and all(self.shape) else 0)):
            if self.sizes[axis] > 1 and self.strides[axis] != step:
                return False
            step *= self.sizes[axis]
        return True


class Versioned(ctypes.Structure):
    _fields_ = (
        ("version", c_uint32 * 2),
        ("manager", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", Tensor),
    )


def export(array: Any, stream: int | None, versioned: bool = True) -> object:
    """A capsule of `array`, in the legacy form if its library knows no other."""
    if versioned:
        try:
            return array.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:
            pass
    return array.__dlpack__(stream=stream)


def contents(capsule: object, add_flags: int = 0) -> Tensor:
    """Valid while the capsule lives. It is not consumed, so its destructor still cleans up."""
    if not _is_named(capsule, b"dltensor_versioned"):
        return Tensor.from_address(_open(capsule, b"dltensor"))
    managed = Versioned.from_address(_open(capsule, b"dltensor_versioned"))
    if managed.version[0] != 1:
        raise BufferError(f"The array has DLPack version {managed.version[0]}; expected 1")
    managed.flags |= add_flags
    tensor: Tensor = managed.tensor
    return tensor
