"""Teaches Numba to read and write the fields of a `State` through its address."""

import operator
from functools import reduce
from itertools import accumulate
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
    unbox,
)

_WORD = ir.IntType(64)
_NUMBERS = {float: types.float64, int: types.int64, bool: types.boolean}
_COUNT, _ITEM_SIZE, _DATA, _SHAPE, _STRIDES = range(2, 7)
"""The members of Numba's structure for an array."""


class StateType(types.Type):  # type: ignore[misc]
    """A pointer to a state's words."""

    def __init__(self, cls: Any) -> None:
        self.cls = cls
        super().__init__(f"{cls.__module__}.{cls.__qualname__}")


class _ListType(types.Type):  # type: ignore[misc]
    """A pointer to two words: the address of the states' addresses, and their number."""

    def __init__(self, element: StateType) -> None:
        self.element = element
        super().__init__(f"states({element})")


for _kind in (StateType, _ListType):
    register_model(_kind)(lambda manager, kind: models.PrimitiveModel(manager, kind, _WORD.as_pointer()))


def _type_of(field: Any) -> Any:
    if field.kind == "number":
        return _NUMBERS[field.element]
    if field.kind == "array":
        return types.Array(numba.from_dtype(field.element), len(field.dimensions), "C")
    return StateType(field.element) if field.kind == "state" else _ListType(StateType(field.element))


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = StateType

    def generic_resolve(self, state: StateType, name: str) -> Any:
        return _type_of(state.cls.fields[name]) if name in state.cls.fields else None


@unbox(StateType)  # type: ignore[untyped-decorator]
def _unbox(kind: StateType, state: Any, context: Any) -> Any:
    number = context.pyapi.object_getattr_string(state, "_address")
    address = context.pyapi.long_as_voidptr(number)
    context.pyapi.decref(number)
    return NativeValue(context.builder.bitcast(address, _WORD.as_pointer()))


def _fixed(builder: Any, words: Any, word: Any, kind: Any = _WORD) -> Any:
    """Read an address or a length. Only Python changes those, so LLVM may keep them in registers."""
    value = builder.load(builder.bitcast(builder.gep(words, [word]), kind.as_pointer()))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


def _number_at(builder: Any, words: Any, field: Any) -> Any:
    pointer = builder.gep(words, [_WORD(field.word)])
    return builder.bitcast(pointer, ir.DoubleType().as_pointer()) if field.element is float else pointer


@lower_getattr_generic(StateType)  # type: ignore[untyped-decorator]
def _get(context: Any, builder: Any, state: StateType, words: Any, name: str) -> Any:
    field = state.cls.fields[name]
    if field.kind == "number":
        value = builder.load(_number_at(builder, words, field))
        return builder.icmp_signed("!=", value, _WORD(0)) if field.element is bool else value
    if field.kind == "state":
        return _fixed(builder, words, _WORD(field.word), _WORD.as_pointer())
    if field.kind == "list":
        return builder.gep(words, [_WORD(field.word)])
    array = context.get_constant_null(_type_of(field))
    shape = [_fixed(builder, words, _WORD(field.word + 1 + axis)) for axis in range(len(field.dimensions))]
    sizes = [_WORD(field.element.itemsize), *shape[::-1]]
    strides = list(accumulate(sizes[:-1], builder.mul))[::-1]
    parts = {_COUNT: reduce(builder.mul, shape), _ITEM_SIZE: sizes[0]}
    parts[_DATA] = _fixed(builder, words, _WORD(field.word), array.type.elements[_DATA])
    for place, part in parts.items():
        array = builder.insert_value(array, part, place)
    for axis, (length, stride) in enumerate(zip(shape, strides, strict=True)):
        array = builder.insert_value(builder.insert_value(array, length, [_SHAPE, axis]), stride, [_STRIDES, axis])
    return array


def element_address(context: Any, builder: Any, kinds: Any, values: Any, reach: int = 1) -> Any:
    """Of ``array[index]``, from the types and values of the two. No index may be negative.

    With NUMBA_BOUNDSCHECK, the `reach` elements from there on must exist.
    """
    array, index, offset = values[0], values[1], None
    many = isinstance(kinds[1], types.BaseTuple)
    places = zip(cgutils.unpack_tuple(builder, index), kinds[1], strict=True) if many else [(index, kinds[1])]
    for axis, (value, kind) in enumerate(places):
        place = context.cast(builder, value, kind, types.int64) if isinstance(kind, types.Number) else value
        length = builder.extract_value(array, [_SHAPE, axis])
        offset = builder.add(builder.mul(offset, length), place) if axis else place
        if numba.config.BOUNDSCHECK and reach:
            last = builder.add(place, _WORD(reach - 1)) if axis == kinds[0].ndim - 1 else place
            cgutils.do_boundscheck(context, builder, last, length)
    return builder.gep(builder.extract_value(array, _DATA), [offset], inbounds=bool(reach))


@lower_setattr_generic(StateType)  # type: ignore[untyped-decorator]
def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    field = signature.args[0].cls.fields[name]
    if field.kind != "number":
        raise TypeError(f"compiled code cannot assign {name}, which is no number")
    value = context.cast(builder, arguments[1], signature.args[1], _type_of(field))
    value = builder.zext(value, _WORD) if field.element is bool else value
    builder.store(value, _number_at(builder, arguments[0], field))


type_callable(len)(lambda _: lambda states: types.intp if isinstance(states, _ListType) else None)
type_callable(operator.getitem)(lambda _: lambda states, at: states.element if isinstance(states, _ListType) else None)
lower_builtin(len, _ListType)(lambda context, builder, _, arguments: _fixed(builder, arguments[0], _WORD(1)))


@lower_builtin(operator.getitem, _ListType, types.Integer)  # type: ignore[untyped-decorator]
def _item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    at = context.cast(builder, arguments[1], signature.args[1], types.intp)
    if numba.config.BOUNDSCHECK:
        cgutils.do_boundscheck(context, builder, at, _fixed(builder, arguments[0], _WORD(1)))
    return _fixed(builder, _fixed(builder, arguments[0], _WORD(0), _WORD.as_pointer()), at, _WORD.as_pointer())
