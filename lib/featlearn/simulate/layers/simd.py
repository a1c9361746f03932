"""A vector of ``LANES`` float32 for numba, so that the kernels do not depend on its auto-vectoriser.

LLVM lowers the vector to whatever the processor has: two registers of AVX-512 or AVX2, four of NEON. With
one register, four sums at a time would leave half of the multipliers waiting for their last results.
Offsets count elements from the start of a C-contiguous array, and are not checked.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, codegen
from numba.extending import models, register_model

intrinsic: Any = extending.intrinsic  # its first argument is numba's, not the caller's
LANES = 32 if "+avx512f" in codegen.get_host_cpu_features() else 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_ZERO = ir.Constant(_VECTOR, None)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_lanes = _Lanes()


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _VECTOR.as_pointer())


def _indices(values: Any) -> Any:
    return ir.Constant(ir.VectorType(ir.IntType(32), LANES), list(values))


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """``LANES`` consecutive elements."""
    return _lanes(array, types.intp), lambda c, b, s, args: b.load(_address(c, b, s, args), align=4)


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """Overwrite ``LANES`` consecutive elements."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(array, types.intp, _lanes), emit


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """One number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_ZERO, args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, _ZERO, _indices([0] * LANES))

    return _lanes(types.float32), emit


@intrinsic
def add(_: Any, x: Any, y: Any) -> Any:
    """x + y."""
    return _lanes(x, y), lambda c, builder, s, args: builder.fadd(*args)


@intrinsic
def subtract(_: Any, x: Any, y: Any) -> Any:
    """x − y."""
    return _lanes(x, y), lambda c, builder, s, args: builder.fsub(*args)


@intrinsic
def multiply_add(_: Any, x: Any, y: Any, z: Any) -> Any:
    """xy + z."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        fused = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32")
        return builder.call(fused, args)

    return _lanes(x, y, z), emit


@intrinsic
def where_positive(_: Any, z: Any, value: Any) -> Any:
    """``value`` in the lanes where z > 0, and zero in the others."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", args[0], _ZERO), args[1], _ZERO)

    return _lanes(z, value), emit


def _signs(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.gep(builder.bitcast(data, ir.IntType(LANES).as_pointer()), [args[1]])


@intrinsic
def store_signs(_: Any, array: Any, index: Any, z: Any) -> Any:
    """Note in which lanes z > 0, taking the array's memory for a list of words of ``LANES`` bits."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        word = builder.bitcast(builder.fcmp_ordered(">", args[2], _ZERO), ir.IntType(LANES))
        builder.store(word, _signs(context, builder, signature, args))

    return types.void(array, types.intp, _lanes), emit


@intrinsic
def where_stored(_: Any, array: Any, index: Any, value: Any) -> Any:
    """``value`` in the lanes that :func:`store_signs` noted, and zero in the others."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = builder.load(_signs(context, builder, signature, args))
        return builder.select(builder.bitcast(word, ir.VectorType(ir.IntType(1), LANES)), args[2], _ZERO)

    return _lanes(array, types.intp, _lanes), emit
