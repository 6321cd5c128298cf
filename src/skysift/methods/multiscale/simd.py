"""Sixteen float32 values as one operand in kernels, with +, - and *.

Numba does not vectorise loops that read and write one array in many places, as an FFT does. LLVM
splits these operands to fit whatever registers the processor has.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16
# Callers leave out an intrinsic's first argument, which Numba's own annotations do not say.
intrinsic: Any = extending.intrinsic
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _get_address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.bitcast(builder.gep(array.data, [args[1]]), _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The values from an index into the memory of a contiguous float32 array. It is not checked."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_get_address(context, builder, signature, args), align=4, typ=_VECTOR)

    return _LANES(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, index: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _get_address(context, builder, signature, args), align=4)
        return context.get_dummy_value()

    return types.void(array, types.intp, _LANES), generate


@intrinsic
def broadcast(_: Any, value: Any) -> Any:
    """Return a vector with `value` in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _LANES(types.float32), generate


def _define(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: _LANES if a == b == _LANES else None)
    lower_builtin(operation, _LANES, _LANES)(
        lambda context, builder, signature, args: getattr(builder, instruction)(*args)
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
