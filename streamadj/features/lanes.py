"""Eight floats that the processor handles as one, so that eight heads cost little more than one.

Numba leaves loops this short unvectorised. Only exactly rounded operations are offered, so results do not depend on the
processor.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from streamadj.compiled import INTERPRETED, inlined

LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FRACTION_BITS, _ROOT_HALF_BITS = 23, int(np.float32(0.5**0.5).view(np.int32))
_Generate = Callable[[Any, Any, Any, Any], Any]
Lanes = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


class _Lanes(types.Type):  # type: ignore[misc]
    pass


_LANES = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), _VECTOR.as_pointer())


def _load(typing: Any, array: Any, at: Any) -> tuple[Any, _Generate]:
    return _LANES(array, types.intp), lambda *call: call[1].load(_pointer(*call), align=4)


def _store(typing: Any, array: Any, at: Any, lanes: Any) -> tuple[Any, _Generate]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments), align=4)
        return context.get_dummy_value()

    return types.void(array, types.intp, lanes), generate


def _prefetch(typing: Any, array: Any, at: Any) -> tuple[Any, _Generate]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        number = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, number, number, number])
        instruction = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], shape)
        address = builder.bitcast(_pointer(context, builder, signature, arguments), cgutils.voidptr_t)
        for_reading, keep_close, data = number(0), number(3), number(1)
        builder.call(instruction, [address, for_reading, keep_close, data])
        return context.get_dummy_value()

    return types.void(array, types.intp), generate


def _spread(typing: Any, value: Any) -> tuple[Any, _Generate]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = _VECTOR(ir.Undefined)
        for lane in range(LANES):
            lanes = builder.insert_element(lanes, arguments[0], ir.IntType(32)(lane))
        return lanes

    return _LANES(types.float32), generate


def _sqrt(typing: Any, lanes: Any) -> tuple[Any, _Generate]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = ir.FunctionType(_VECTOR, [_VECTOR])
        return builder.call(cgutils.get_or_insert_function(builder.module, shape, "llvm.sqrt.v8f32"), arguments)

    return _LANES(lanes), generate


def _split(typing: Any, lanes: Any) -> tuple[Any, _Generate]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = ir.VectorType(ir.IntType(32), LANES)
        bits, places = builder.bitcast(arguments[0], whole), whole([_FRACTION_BITS] * LANES)
        exponent = builder.ashr(builder.sub(bits, whole([_ROOT_HALF_BITS] * LANES)), places)
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, places)), _VECTOR)
        return context.make_tuple(builder, signature.return_type, [mantissa, builder.sitofp(exponent, _VECTOR)])

    return types.UniTuple(_LANES, 2)(lanes), generate


def _compiled_as(definition: Callable[..., tuple[Any, _Generate]]) -> Callable[[Function], Function]:
    """In compiled code, LLVM's instruction takes the place of the function's body."""

    def decorate(function: Function) -> Function:
        return function if INTERPRETED else cast(Function, intrinsic(definition))

    return decorate


@_compiled_as(_load)
def load(array: NDArray[Any], at: int) -> Lanes:
    return array[at : at + LANES].copy()


@_compiled_as(_store)
def store(array: NDArray[Any], at: int, lanes: Lanes) -> None:
    array[at : at + LANES] = lanes


@_compiled_as(_prefetch)
def prefetch(array: NDArray[Any], at: int) -> None:
    """Ask for the cache line of ``array[at]``, so that many misses overlap. It may lie past the end."""


@_compiled_as(_spread)
def spread(value: float) -> Lanes:
    return np.full(LANES, value, np.float32)


@_compiled_as(_sqrt)
def sqrt(lanes: Lanes) -> Lanes:
    return np.asarray(np.sqrt(lanes))


@_compiled_as(_split)
def split(lanes: Lanes) -> tuple[Lanes, Lanes]:
    """m and e such that lanes = m·2ᵉ, with m from √½ to √2."""
    exponent = (lanes.view(np.int32) - _ROOT_HALF_BITS) >> _FRACTION_BITS
    return (lanes.view(np.int32) - (exponent << _FRACTION_BITS)).view(np.float32), exponent.astype(np.float32)


@inlined
def log(lanes: Lanes) -> Lanes:
    """log m = 2·(s + s³/3 + s⁵/5 + ...) for s = (m − 1) / (m + 1). Cut there, it is right to 2·10⁻⁶."""
    mantissa, exponent = split(lanes)
    s = (mantissa - spread(1.0)) / (mantissa + spread(1.0))
    series = spread(2.0) + s * s * (spread(2 / 3) + s * s * spread(2 / 5))
    logs: Lanes = exponent * spread(math.log(2)) + s * series
    return logs


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    type_callable(symbol)(lambda context: lambda left, right: _LANES if left == right == _LANES else None)
    lower_builtin(symbol, _Lanes, _Lanes)(
        lambda context, builder, _, operands: getattr(builder, instruction)(*operands)
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
