"""Eight numbers that the processor handles as one, so that eight classes cost little more than one.

A loop over `blocks` indexes arrays of 32-bit floats eight at a time, and the arithmetic on what it reads is NumPy's:

>>> shares, likelihood = np.array([[0.5, 0.5, *6 * [0]], [0.2, 0.6, *6 * [0]]], np.float32)
>>> evidence = spread(0)
>>> for y in blocks(2):
...     evidence += shares[y] * likelihood[y]
>>> round(total(evidence), 6)
0.4

Arrays are therefore padded with zeros to whole blocks. Each function here is defined in Python, and again in LLVM's
instructions for compiled code. Those are all exactly rounded, so results do not depend on the processor.
"""

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from streamadj.compiled.pointers import element_address

LANES = 8
Lanes = Any
"""Eight 32-bit floats. In arithmetic, a number stands for eight copies of itself."""
Block = Any
"""Eight consecutive indices. Adding a number moves them, and ``<`` and ``==`` with one give lanes of 1 and 0."""
Function = TypeVar("Function", bound=Callable[..., Any])

_WORD, _INT = ir.IntType(64), ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_INT, LANES)
_FRACTION_BITS, _ROOT_HALF_BITS = 23, int(np.float32(0.5**0.5).view(np.int32))
_CACHE_LINE = 64
_LOG_PER_BIT = math.log(2) / 2**_FRACTION_BITS


class _LanesType(types.Type): ...  # type: ignore[misc]


class _BlockType(types.Type): ...  # type: ignore[misc]


class _BlocksType(types.SimpleIteratorType): ...  # type: ignore[misc]


_LANES, _BLOCK = _LanesType("Lanes"), _BlockType("Block")
_BLOCKS = _BlocksType("Blocks", _BLOCK)
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))
register_model(_BlockType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _WORD))
register_model(_BlocksType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _WORD.as_pointer()))


def _repeated(builder: Any, number: Any) -> Any:
    lanes = builder.insert_element(ir.VectorType(number.type, LANES)(ir.Undefined), number, _INT(0))
    return builder.shuffle_vector(lanes, lanes, _INTS(None))


def _operands(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """The arguments as lanes."""
    return [
        value if kind == _LANES else _repeated(builder, context.cast(builder, value, kind, types.float32))
        for value, kind in zip(arguments, signature.args, strict=True)
    ]


def _compiled_as(result: Any, generate: Callable[..., Any]) -> Callable[[Function], Function]:
    """In compiled code, a function of lanes is what `generate` makes of a builder and the operands."""

    def decorate(function: Function) -> Function:
        binary = function.__code__.co_argcount == 2
        type_callable(function)(lambda _: (lambda left, right: result) if binary else lambda lanes: result)
        lower_builtin(function, types.VarArg(types.Any))(lambda *call: generate(call[1], *_operands(*call)))
        return function

    return decorate


def _constant(number: float) -> Any:
    return _FLOATS([float(np.float32(number))] * LANES)


def _intrinsic(builder: Any, name: str, lanes: Any) -> Any:
    shape = ir.FunctionType(_FLOATS, [_FLOATS])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.v8f32"), [lanes])


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _reduced(builder: Any, lanes: Any, combine: Callable[[Any, Any], Any]) -> Any:
    for distance in (4, 2, 1):
        lanes = combine(lanes, builder.shuffle_vector(lanes, lanes, _INTS([k ^ distance for k in range(LANES)])))
    return builder.extract_element(lanes, _INT(0))


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    value = _constant(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        value = builder.fadd(builder.fmul(value, x), _constant(coefficient))
    return value


def _log(builder: Any, lanes: Any) -> Any:
    """For m·2ᵉ with m from √½ to √2: log m = 2·(s + s³/3 + s⁵/5), where s = (m − 1) / (m + 1), to 2·10⁻⁶."""
    bits, places = builder.bitcast(lanes, _INTS), _INTS([_FRACTION_BITS] * LANES)
    exponent = builder.ashr(builder.sub(bits, _INTS([_ROOT_HALF_BITS] * LANES)), places)
    mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, places)), _FLOATS)
    s = builder.fdiv(builder.fsub(mantissa, _constant(1)), builder.fadd(mantissa, _constant(1)))
    series = builder.fmul(s, _polynomial(builder, builder.fmul(s, s), [2, 2 / 3, 2 / 5]))
    return builder.fadd(builder.fmul(builder.sitofp(exponent, _FLOATS), _constant(math.log(2))), series)


def _log_ratio(builder: Any, left: Any, right: Any) -> Any:
    bits = builder.sub(builder.bitcast(left, _INTS), builder.bitcast(right, _INTS))
    return builder.fmul(builder.sitofp(bits, _FLOATS), _constant(_LOG_PER_BIT))


def _exp(builder: Any, lanes: Any) -> Any:
    """exp x = 2ⁿ·exp r, for the whole n nearest x / log 2, with Taylor's series for exp r."""
    n = _intrinsic(builder, "rint", builder.fmul(lanes, _constant(1 / math.log(2))))
    r = builder.fsub(lanes, builder.fmul(n, _constant(math.log(2))))
    series = builder.bitcast(_polynomial(builder, r, [1 / math.factorial(k) for k in range(7)]), _INTS)
    return builder.bitcast(
        builder.add(series, builder.shl(builder.fptosi(n, _INTS), _INTS([_FRACTION_BITS] * LANES))), _FLOATS
    )


class _Value(np.ndarray[Any, Any]):
    """Compiled lanes are values, so in plain Python `+=` must not change another name for the same ones either."""

    def __iadd__(self, other: Any) -> Any:  # type: ignore[misc]
        return self + other


@_compiled_as(_LANES, lambda builder, lanes: lanes)
def spread(number: float) -> Lanes:
    return np.full(LANES, number, np.float32).view(_Value)


@_compiled_as(_LANES, lambda builder, lanes: _intrinsic(builder, "sqrt", lanes))
def sqrt(lanes: Lanes) -> Lanes:
    return np.sqrt(lanes)


@_compiled_as(_LANES, _log)
def log(lanes: Lanes) -> Lanes:
    """Of positive numbers."""
    return np.log(lanes)


@_compiled_as(_LANES, _log_ratio)
def log_ratio(left: Lanes, right: Lanes) -> Lanes:
    """log(left / right) to within 0.06, several times faster than `log`.

    This is Mitchell's approximation: read as an integer, a positive float is nearly a linear function of its logarithm.
    """
    bits = [np.asarray(each, np.float32).view(np.int32) for each in (left, right)]
    return (bits[0] - bits[1]).astype(np.float32) * np.float32(_LOG_PER_BIT)


@_compiled_as(_LANES, _exp)
def exp(lanes: Lanes) -> Lanes:
    """Of numbers from −80 to 80."""
    return np.exp(lanes)


@_compiled_as(_LANES, _larger)
def maximum(left: Lanes, right: Lanes) -> Lanes:
    return np.maximum(left, right)


@_compiled_as(_LANES, lambda builder, left, right: builder.select(builder.fcmp_ordered("<", left, right), left, right))
def minimum(left: Lanes, right: Lanes) -> Lanes:
    return np.minimum(left, right)


@_compiled_as(types.float32, lambda builder, lanes: _reduced(builder, lanes, builder.fadd))
def total(lanes: Lanes) -> float:
    return float(np.sum(lanes))


@_compiled_as(types.float32, lambda builder, lanes: _reduced(builder, lanes, lambda *two: _larger(builder, *two)))
def largest(lanes: Lanes) -> float:
    return float(np.max(lanes))


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    type_callable(symbol)(lambda _: lambda left, right: _LANES if _LANES in (left, right) else None)
    for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(symbol, *kinds)(lambda *call: getattr(call[1], instruction)(*_operands(*call)))


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, f"i{_name}"), _instruction)


def padded(count: int) -> int:
    """The length of the whole blocks that hold so many numbers."""
    return count + -count % LANES


def blocks(count: int) -> Iterator[Block]:
    """The blocks that cover the indices below `count`."""
    return (np.arange(start, start + LANES) for start in range(0, count, LANES))


type_callable(blocks)(lambda _: lambda count: _BLOCKS)


@lower_builtin(blocks, types.Integer)  # type: ignore[untyped-decorator]
def _start_blocks(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The iterator is two words: the next block, and the count."""
    words = builder.bitcast(cgutils.alloca_once(builder, ir.ArrayType(_WORD, 2)), _WORD.as_pointer())
    builder.store(_WORD(0), words)
    builder.store(context.cast(builder, arguments[0], signature.args[0], types.int64), builder.gep(words, [_WORD(1)]))
    return words


@lower_builtin("iternext", _BlocksType)  # type: ignore[untyped-decorator]
@iternext_impl(RefType.UNTRACKED)  # type: ignore[untyped-decorator]
def _next_block(context: Any, builder: Any, signature: Any, arguments: Any, result: Any) -> None:
    start = builder.load(arguments[0])
    builder.store(builder.add(start, _WORD(LANES), flags=["nsw"]), arguments[0])
    result.set_valid(builder.icmp_signed("<", start, builder.load(builder.gep(arguments[0], [_WORD(1)]))))
    result.yield_(start)


def _define_on_blocks(symbol: Callable[..., Any], comparison: str | None) -> None:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start, number = arguments[0], context.cast(builder, arguments[1], signature.args[1], types.int64)
        if not comparison:
            return builder.add(start, number)
        lane = _repeated(builder, builder.trunc(builder.sub(number, start), _INT))
        return builder.select(builder.icmp_signed(comparison, _INTS(list(range(LANES))), lane), *map(_constant, (1, 0)))

    type_callable(symbol)(lambda _: lambda left, right: (_LANES if comparison else _BLOCK) if left == _BLOCK else None)
    lower_builtin(symbol, _BlockType, types.Integer)(generate)


for _symbol, _comparison in ((operator.add, None), (operator.lt, "<"), (operator.eq, "==")):
    _define_on_blocks(_symbol, _comparison)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of the block that starts at ``array[index]``."""
    first = element_address(context, builder, signature.args, arguments, LANES)
    return builder.bitcast(first, ir.VectorType(first.type.pointee, LANES).as_pointer())


def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.bitcast(builder.load(_address(context, builder, signature, arguments), align=4), _FLOATS)


def _store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (lanes,) = _operands(context, builder, signature.replace(args=signature.args[2:]), arguments[2:])
    address = _address(context, builder, signature, arguments)
    builder.store(builder.bitcast(lanes, address.type.pointee), address, align=4)
    return context.get_dummy_value()


def _is_block_of(array: Any, index: Any) -> bool:
    places = index if isinstance(index, types.BaseTuple) else [index]
    is_array = isinstance(array, types.Array) and array.layout == "C" and array.dtype in (types.float32, types.uint32)
    return bool(is_array and len(places) == array.ndim and places[-1] == _BLOCK)


type_callable(operator.getitem)(lambda _: lambda array, index: _LANES if _is_block_of(array, index) else None)
type_callable(operator.setitem)(
    lambda _: lambda array, index, lanes: types.void if _is_block_of(array, index) else None
)
for _index in (_BLOCK, *(types.Tuple([types.int64] * axes + [_BLOCK]) for axes in (1, 2))):
    lower_builtin(operator.getitem, types.Array, _index)(_load)
    lower_builtin(operator.setitem, types.Array, _index, types.Any)(_store)


def load(array: NDArray[Any], at: int) -> Lanes:
    """The block that starts anywhere in an array of 32-bit numbers."""
    return array[at : at + LANES].copy()


def store(array: NDArray[Any], at: int, lanes: Lanes) -> None:
    array[at : at + LANES] = lanes


def find(array: NDArray[Any], at: int, key: int) -> int:
    """The first place, from `at` on, with this key or with 0, in an array of 32-bit keys. It looks at one block."""
    block = array[at : at + LANES]
    return at + int(np.append((block == key) | (block == 0), True).argmax())


def _find(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    block = builder.load(_address(context, builder, signature, arguments), align=4)
    key = _repeated(builder, context.cast(builder, arguments[2], signature.args[2], types.uint32))
    found = builder.or_(*(builder.icmp_unsigned("==", block, other) for other in (key, _INTS(None))))
    lane = builder.cttz(builder.bitcast(found, ir.IntType(LANES)), cgutils.false_bit)
    return builder.add(arguments[1], builder.zext(lane, _WORD))


def prefetch(array: Any, at: int | tuple[int, int]) -> None:
    """Ask for the cache lines of ``array[at]``, so that many misses overlap. It may lie past the end."""


def _prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
    instruction = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], shape)
    first = element_address(context, builder, signature.args, arguments, 0)
    for_reading, second_level, data = _INT(0), _INT(2), _INT(1)  # That cache can wait for more lines than the first.
    for offset in range(0, context.get_abi_sizeof(first.type.pointee), _CACHE_LINE):
        line = builder.gep(builder.bitcast(first, cgutils.voidptr_t), [_WORD(offset)])
        builder.call(instruction, [line, for_reading, second_level, data])
    return context.get_dummy_value()


type_callable(load)(lambda _: lambda array, at: _LANES)
type_callable(store)(lambda _: lambda array, at, lanes: types.void)
type_callable(find)(lambda _: lambda array, at, key: types.int64)
type_callable(prefetch)(lambda _: lambda array, at: types.void)
for _function, _generate in ((load, _load), (store, _store), (find, _find), (prefetch, _prefetch)):
    lower_builtin(_function, types.VarArg(types.Any))(_generate)
