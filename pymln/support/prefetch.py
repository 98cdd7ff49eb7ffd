"""Asking for memory before it is needed. Loops that jump around a large array otherwise wait on every step."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

AHEAD = 16  # loop steps that cover the wait


def emit_prefetch(builder: Any, address: Any) -> None:
    word, byte = ir.IntType(32), builder.bitcast(address, ir.IntType(8).as_pointer())
    shape = ir.FunctionType(ir.VoidType(), [byte.type, word, word, word])
    to_write, into_second_level, as_data = map(word, (1, 2, 1))
    fetch = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
    builder.call(fetch, [byte, to_write, into_second_level, as_data])


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching `array[index]`. An index out of range is harmless."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        indexes = [values[1], *[values[1].type(0)] * (array.ndim - 1)]
        fields = context.make_array(array)(context, builder, values[0])
        emit_prefetch(builder, cgutils.get_item_pointer(context, builder, array, fields, indexes))

    return types.void(array, types.intp), emit


prefetch: Any = intrinsic(_prefetch)  # called without its first argument
