"""LLVM's portable vectors of float32 as a Numba type, and the instructions that intrinsics over them share.

A value of this type stays in registers, on any processor.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

_FLOAT_BYTES = 4  # NumPy promises no more alignment than this
_INDEX = ir.IntType(32)


class FloatVector(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"FloatVector{width}")


@register_model(FloatVector)
class _FloatVectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: FloatVector) -> None:
        super().__init__(manager, vector, _floats(vector.width))


def _floats(width: int) -> Any:
    return ir.VectorType(ir.FloatType(), width)


def emit_splat(builder: Any, value: Any, width: int) -> Any:
    """A vector with a number, of any type, in every lane."""
    single = builder.insert_element(ir.VectorType(value.type, 1)(None), value, _INDEX(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_INDEX, width)(None))


def emit_load(builder: Any, address: Any, width: int) -> Any:
    """The `width` floats that start at an address."""
    return builder.load(builder.bitcast(address, _floats(width).as_pointer()), align=_FLOAT_BYTES)


def emit_store(builder: Any, address: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=_FLOAT_BYTES)
