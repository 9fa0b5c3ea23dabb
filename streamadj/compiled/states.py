"""State whose arrays have any size, declared as classes with typed fields, and shared by Python and compiled code."""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from math import prod
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, TypeVar, cast, get_args, get_origin

import numba
import numpy as np
from numpy.typing import NDArray

from streamadj.compiled.pointers import StateType
from streamadj.compiled.records import UNSAVED, Many, Record, viewed

_ALIGNMENT = 64
_NUMBER_TYPES = {kind + size for kind in "fiu" for size in "1248"} | {"?"}
S = TypeVar("S", bound="State")


class Field(NamedTuple):
    """A number takes one word of its state, and a nested state a pointer. An array or a list adds its shape."""

    kind: Literal["number", "array", "state", "list"]
    element: Any
    """A number's Python type, an array's NumPy type, or the class of a state."""
    word: int
    dimensions: tuple[int | str, ...]
    renamed: Mapping[str, str]
    """For a nested state, which of the outer sizes each of its own stands for."""
    is_saved: bool


class _Block:
    """The memory of a state and of all under it, but for what was assigned later, which it keeps alive."""

    def __init__(self, words: NDArray[np.int64], pointers: NDArray[np.int64], origin: int) -> None:
        """Copy words whose pointers, at the given places, are relative to the address `origin`."""
        self.words = aligned(words.shape, np.int64, np.empty)
        self.start, self.pointers = self.words.ctypes.data, pointers
        self.words[:] = words
        self.words[pointers] += self.start - origin
        self.integers, self.floats = self.words.data, self.words.view(np.float64).data
        self.assigned: dict[int, Any] = {}


class State:
    """A part of the state. Its layout follows from its annotations, and it starts as zeros.

    A field is a `float`, an `int` or a `bool`; an array (`Floats`, `Integers`, `Bytes`, or `Many` records); another
    state; or a list of states. In `Annotated`, a NumPy type code narrows an array's type, and numbers and names of
    sizes give its shape. A dict renames the sizes of a nested state.

    Compiled code takes a state as one pointer. Python may assign any field anew, but not during a call that uses it.

    Examples
    --------
    >>> from streamadj.compiled import Floats
    >>> class Histogram(State):
    ...     total: int
    ...     counts: Annotated[Floats, "f4", "bins"]
    >>> histogram = Histogram(bins=2)
    >>> histogram.counts[1] = 0.5
    >>> resize(histogram, bins=3)
    >>> copy(histogram).counts.tolist()
    [0.0, 0.5, 0.0]
    """

    fields: ClassVar[dict[str, Field]]
    _words: ClassVar[int]
    _block: _Block
    _at: int
    _address: int

    def __init_subclass__(cls) -> None:
        cls.fields, cls._words = {}, 0
        for name, annotation in cls.__annotations__.items():
            cls.fields[name] = field = _field(annotation, cls._words)
            cls._words += 1 + len(field.dimensions)
            setattr(cls, name, _number(field) if field.kind == "number" else _Part(name, field))
        cls._numba_type_ = StateType(cls)  # type: ignore[attr-defined]

    def __init__(self, **sizes: int) -> None:
        _place(self, _Block(*_layout(cast(Any, type(self)), tuple(sizes.items())), 0), 0)

    if not TYPE_CHECKING:  # Or mypy would allow any field to be assigned.

        def __setattr__(self, name: str, value: Any) -> None:
            field = self.fields[name]
            if field.kind != "number":
                _point(self._block, self._at + field.word, field, value)
                self.__dict__[name] = _for_python(field, value)
            elif field.element is float:
                self._block.floats[self._at + field.word] = value
            else:
                self._block.integers[self._at + field.word] = int(value)


def aligned(shape: tuple[int, ...], dtype: Any, allocate: Callable[..., NDArray[Any]] = np.zeros) -> NDArray[Any]:
    """An array that starts on a cache line."""
    memory = allocate(prod(shape) * np.dtype(dtype).itemsize + _ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _ALIGNMENT)


def _field(annotation: Any, word: int) -> Field:
    kind, *notes = get_args(annotation) if get_origin(annotation) is Annotated else (annotation,)
    codes = [note for note in notes if isinstance(note, str) and note in _NUMBER_TYPES]
    dimensions = tuple(note for note in notes if isinstance(note, int | str) and note not in codes)
    rest = word, dimensions, next((note for note in notes if isinstance(note, dict)), {}), UNSAVED not in notes
    if kind in (float, int, bool):
        return Field("number", kind, *rest)
    if get_origin(kind) is list:
        return Field("list", get_args(kind)[0], *rest)
    if get_origin(kind) is Many:
        record: type[Record] = get_args(kind)[0]
        return Field("array", record.dtype, *rest)
    return Field("array", np.dtype(codes[-1]), *rest) if codes else Field("state", kind, *rest)


def _number(field: Field) -> property:
    word = field.word
    if field.element is float:
        return property(lambda state: state._block.floats[state._at + word])
    if field.element is bool:
        return property(lambda state: state._block.integers[state._at + word] != 0)
    return property(lambda state: state._block.integers[state._at + word])


class _Part:
    """Makes Python's view of an array, a state or a list when it is first read."""

    def __init__(self, name: str, field: Field) -> None:
        self._name, self._field = name, field

    def __get__(self, state: State, owner: type) -> Any:
        if state is None:
            return self
        field, block, at = self._field, state._block, state._at + self._field.word
        pointer, *shape = block.integers[at : at + 1 + len(field.dimensions)]
        if at in block.assigned:
            part = block.assigned[at][1]
        elif field.kind == "array":
            part = np.ndarray(shape, field.element, block.words, pointer - block.start)
        elif field.kind == "state":
            part = _view(field.element, block, pointer)
        else:
            first = (pointer - block.start) // 8
            part = [_view(field.element, block, address) for address in block.integers[first : first + shape[0]]]
        state.__dict__[self._name] = part = _for_python(field, part)
        return part


def _for_python(field: Field, part: Any) -> Any:
    return viewed(part) if numba.config.DISABLE_JIT and field.kind == "array" else part


def _place(state: S, block: _Block, at: int) -> S:
    state.__dict__.update(_block=block, _at=at, _address=block.start + 8 * at)
    return state


def _view(cls: type[S], block: _Block, address: int) -> S:
    return _place(cls.__new__(cls), block, (address - block.start) // 8)


def _point(block: _Block, at: int, field: Field, value: Any) -> None:
    """Write where an assigned part is, and keep it alive."""
    if field.kind == "state":
        block.integers[at], block.assigned[at] = value._address, (field, value, None)
        return
    if field.kind == "list":
        array = np.array([state._address for state in value], np.int64)
    else:
        value = array = value[:]
        if array.dtype != field.element or array.ndim != len(field.dimensions) or not array.flags.c_contiguous:
            raise TypeError(f"a contiguous array of {field.element} in {len(field.dimensions)} dimensions is needed")
    block.assigned[at] = field, value, array
    for word, number in enumerate((array.ctypes.data, *array.shape), at):
        block.integers[word] = number


def _inner(field: Field, sizes: Mapping[str, int]) -> dict[str, int]:
    outer = {name: size for name, size in sizes.items() if name not in field.renamed}
    return outer | {name: sizes[source] for name, source in field.renamed.items() if source in sizes}


@lru_cache(256)
def _layout(cls: Any, sizes: tuple[tuple[str, int], ...]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The words of a new block at the address 0, and the places of the pointers among them."""
    pointers: dict[int, int] = {}
    shapes: dict[int, int] = {}
    end = 0

    def reserve(words: int, alignment: int = 1) -> int:
        nonlocal end
        start = end + -end % alignment
        end = start + words
        return start

    def lay_out(cls: type[State], sizes: Mapping[str, int]) -> int:
        at = reserve(cls._words)
        for field in cls.fields.values():
            shape = [sizes.get(size, 0) if isinstance(size, str) else size for size in field.dimensions]
            shapes.update(enumerate(shape, at + field.word + 1))
            if field.kind == "array":
                pointers[at + field.word] = reserve(-(-prod(shape) * field.element.itemsize // 8), alignment=4)
            elif field.kind == "state":
                pointers[at + field.word] = lay_out(field.element, _inner(field, sizes))
            elif field.kind == "list":
                pointers[at + field.word] = first = reserve(shape[0])
                for word in range(first, first + shape[0]):
                    pointers[word] = lay_out(field.element, _inner(field, sizes))
        return at

    lay_out(cls, dict(sizes))
    words, places = np.zeros(end + 1, np.int64), np.array(list(pointers), np.int64)
    words[list(shapes)], words[places] = list(shapes.values()), [8 * word for word in pointers.values()]
    return words, places


def copy(state: S) -> S:
    """A copy that shares nothing with the state. For a nested one, its whole block is copied."""
    source = state._block
    block = _Block(source.words, source.pointers, source.start)

    def copied(part: Any) -> Any:
        if isinstance(part, State):
            return _view(type(part), block, block.start + 8 * part._at) if part._block is source else copy(part)
        if isinstance(part, list):
            return [copied(each) for each in part]
        array = aligned(part.shape, part.dtype, np.empty)
        array[...] = part
        return array

    for at, (field, part, _) in source.assigned.items():
        _point(block, at, field, copied(part))
    return cast(S, copied(state))


def _nested(state: State, name: str, field: Field) -> list[tuple[str, State]]:
    if field.kind == "list":
        return [(f"{name}.{index}", part) for index, part in enumerate(getattr(state, name))]
    return [(name, getattr(state, name))] if field.kind == "state" else []


def resize(state: State, **sizes: int) -> None:
    """Pad with zeros, or cut, every array in and under the state that has one of these dimensions."""
    for name, field in state.fields.items():
        for _, part in _nested(state, name, field):
            resize(part, **_inner(field, sizes))
        if field.kind == "array" and not sizes.keys().isdisjoint(field.dimensions):
            old = getattr(state, name)[:]
            shape = tuple(sizes.get(str(size), had) for size, had in zip(field.dimensions, old.shape, strict=True))
            if shape != old.shape:
                new, both = aligned(shape, old.dtype), tuple(map(slice, map(min, shape, old.shape)))
                new[both] = old[both]
                setattr(state, name, new)


def along(state: State, size: str) -> Iterator[tuple[str, NDArray[Any]]]:
    """Each array in and under the state that has this dimension, by its field's name, with that axis first."""
    for name, field in state.fields.items():
        for _, part in _nested(state, name, field):
            for inner in _inner(field, {size: 0}):
                yield from along(part, inner)
        for axis, dimension in enumerate(field.dimensions if field.kind == "array" else ()):
            if dimension == size:
                yield name, np.moveaxis(getattr(state, name)[:], axis, 0)


def leaves(state: State, prefix: str = "") -> Iterator[tuple[str, State, str]]:
    """Each number and array that is not `Unsaved`: its dotted path, the state that holds it, and its name there."""
    for name, field in state.fields.items():
        if field.is_saved and field.kind in ("number", "array"):
            yield prefix + name, state, name
        elif field.is_saved:
            for path, part in _nested(state, name, field):
                yield from leaves(part, f"{prefix}{path}.")


def saved(state: State) -> dict[str, NDArray[Any]]:
    """The `leaves` by path, as views. A number is an array without dimensions."""
    parts = {path: getattr(holder, name) for path, holder, name in leaves(state)}
    return {path: np.array(part) if isinstance(part, int | float) else part[:] for path, part in parts.items()}


def restore(state: State, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Fill the state from `saved` arrays, which may be smaller than its own, or absent where they are all zeros.

    Raises ValueError for an array that is unknown, does not fit or is not finite.
    """
    holders = {path: (holder, name) for path, holder, name in leaves(state)}
    if unknown := sorted(arrays.keys() - holders.keys()):
        raise ValueError(f"it has an unknown array, {unknown[0]}")
    for path, (holder, name) in holders.items():
        field = holder.fields[name]
        array = arrays[path] if path in arrays else np.zeros([0] * len(field.dimensions), field.element)
        if array.ndim != len(field.dimensions) or (array.dtype.kind == "f" and not np.isfinite(array).all()):
            raise ValueError(f"{path} has the wrong shape, or is not finite")
        if field.kind == "number":
            setattr(holder, name, field.element(array))
        else:
            target = getattr(holder, name)[:]
            target[...] = np.zeros((), target.dtype)
            target[tuple(map(slice, array.shape))] = array
