"""A matrix row as one SIMD value inside Numba kernels.

Loops over a row reload it for every use and test for aliasing; a vector stays in registers.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from pymln.support.prefetch import emit_prefetch
from pymln.support.vectors import FloatVector, emit_load, emit_splat, emit_store

intrinsic: Any = extending.intrinsic  # its stubs keep the typing context as an argument, which callers do not pass

_LANES = 16  # float32 values in a cache line
_FLOAT, _INDEX = ir.FloatType(), ir.IntType(32)


def aligned_rows(count: int, width: int) -> np.ndarray:
    """float32 zeros whose rows, at least `width` long, are whole cache lines."""
    width += -width % _LANES
    memory = np.zeros(count * width + _LANES, np.float32)
    first = -(memory.ctypes.data // memory.itemsize) % _LANES
    return memory[first : first + count * width].reshape(count, width)


def _address(context: Any, builder: Any, matrix_type: Any, matrix: Any, index: Any, width: int) -> Any:
    array = context.make_array(matrix_type)(context, builder, matrix)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, index, builder.extract_value(array.shape, 0))
    return builder.gep(array.data, [builder.mul(index, index.type(width))])


@intrinsic(prefer_literal=True)
def load(_: Any, matrix: Any, index: Any, width: Any) -> Any:
    """`matrix[index]`; `width` is a compile-time constant."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = _address(context, builder, matrix, values[0], values[1], width.literal_value)
        return emit_load(builder, first, width.literal_value)

    return FloatVector(width.literal_value)(matrix, types.intp, width), emit


@intrinsic(prefer_literal=True)
def prefetch(_: Any, matrix: Any, index: Any, width: Any) -> Any:
    """Start fetching `matrix[index]` into the cache."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        first = _address(context, builder, matrix, values[0], values[1], width.literal_value)
        for offset in range(0, width.literal_value, _LANES):
            emit_prefetch(builder, builder.gep(first, [_INDEX(offset)]))

    return types.void(matrix, types.intp, width), emit


@intrinsic
def store(_: Any, matrix: Any, index: Any, row: Any) -> Any:
    """`matrix[index] = row`"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        emit_store(builder, _address(context, builder, matrix, values[0], values[1], row.width), values[2])

    return types.void(matrix, types.intp, row), emit


@intrinsic
def add_scaled(_: Any, total: Any, scale: Any, row: Any) -> Any:
    """`total + scale * row`"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        scales = emit_splat(builder, values[1], row.width)
        return builder.fadd(values[0], builder.fmul(scales, values[2], flags=["fast"]), flags=["fast"])

    return row(total, types.float32, row), emit


@intrinsic
def dot(_: Any, left: Any, right: Any) -> Any:
    """`left @ right`"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        products = builder.fmul(*values, flags=["fast"])
        shape = ir.FunctionType(_FLOAT, [_FLOAT, products.type])
        total = cgutils.get_or_insert_function(builder.module, shape, f"llvm.vector.reduce.fadd.v{left.width}f32")
        return builder.call(total, [_FLOAT(0), products], fastmath=["fast"])

    return types.float32(left, right), emit
