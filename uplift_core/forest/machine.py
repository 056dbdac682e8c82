"""Two processor instructions that numba does not emit by itself."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 4


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])


def _add_to_cell(_typing: Any, cells: Any, offset: Any, values: Any) -> Any:
    """Add a tuple of two or four floats to as many at flat `offset` of a contiguous array, in one operation."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), len(values))
        addend = ir.Constant(vector, [0.0] * len(values))
        for lane, value in enumerate(cgutils.unpack_tuple(builder, arguments[2])):
            addend = builder.insert_element(addend, value, ir.IntType(32)(lane))
        cell = builder.bitcast(_address(context, builder, signature.args[0], *arguments[:2]), vector.as_pointer())
        builder.store(builder.fadd(builder.load(cell, align=8, typ=vector), addend), cell, align=8)

    return types.void(cells, types.int64, types.UniTuple(types.float64, len(values))), generate


def _prefetch(_typing: Any, array: Any, offset: Any) -> Any:
    """Start loading the cache line at flat `offset` of a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        int32 = ir.IntType(32)
        hint = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        address = builder.bitcast(_address(context, builder, signature.args[0], *arguments), cgutils.voidptr_t)
        for_reading, keep_close, as_data = int32(0), int32(3), int32(1)
        function = cgutils.get_or_insert_function(builder.module, hint, "llvm.prefetch.p0")
        builder.call(function, [address, for_reading, keep_close, as_data])

    return types.void(array, types.int64), generate


add_to_cell = intrinsic(_add_to_cell)
prefetch = intrinsic(_prefetch)
