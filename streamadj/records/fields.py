"""Finding a column by name or by dotted path, in JSON objects and Arrow structs alike."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from streamadj.errors import StreamadjError
from streamadj.records.arrays import of_field
from streamadj.records.columns import fold

Values: TypeAlias = Sequence[Any] | pa.Array
"""A column as it was read: Python values, or an Arrow array of any type."""

_NOTHING: dict[str, Any] = {}
_LISTED_DEPTH = 6


class Fields:
    """The fields of a column of objects.

    A list's fields are its items, named 0, 1 and so on, and the fields of its objects, each as a list of their values.
    Names match as `fold` says. A field whose name has a dot wins over the path that is spelled the same.

    Examples
    --------
    >>> fields = Fields([{"user": {"Name": "ann"}}, {"user.name": "bo", "user": {"name": "cy"}}, {"tags": ["a"]}])
    >>> fields.find("user.name"), fields.find("tags.0"), fields.find("user.age")
    (['ann', 'bo', None], [None, None, 'a'], None)
    >>> list(fields.paths())
    ['tags', 'user.Name', 'user.name', 'user.name']
    """

    def __init__(self, objects: Values) -> None:
        if isinstance(objects, pa.Array) and pa.types.is_struct(objects.type):
            self._objects, self.names = objects, objects.type.names
        else:
            self._objects = _as_mappings(objects)
            self.names = sorted(name for name in set().union(*self._objects) if isinstance(name, str))
        self._spellings: dict[str, list[str]] = {}
        for name in self.names:
            self._spellings.setdefault(fold(name), []).append(name)
        self._inner: dict[str, Fields] = {}

    def find(self, path: str) -> Values | None:
        """Each object's value at the path, or None if no object has such a field."""
        found = self._field(path)
        for dot in reversed([at for at, character in enumerate(path) if character == "."]):
            if isinstance(found, pa.Array):
                break
            if (inner := self._inside(path[:dot])) and (values := inner.find(path[dot + 1 :])) is not None:
                found = values if found is None else _first_of(found, as_list(values))
        return found

    def find_all(self, paths: Mapping[str, str]) -> dict[str, Values]:
        """The values at those of the paths that are there, under the same keys."""
        return {key: values for key, path in paths.items() if (values := self.find(path)) is not None}

    def paths(self, depth: int = _LISTED_DEPTH) -> Iterator[str]:
        """The path of every field, with an object replaced by its own fields."""
        for name in self.names:
            inner = self._inside(name) if depth and self._holds_objects(name) else None
            if inner and inner.names:
                yield from (f"{name}.{path}" for path in inner.paths(depth - 1))
            else:
                yield name

    def _field(self, name: str) -> Values | None:
        if not (keys := self._spellings.get(fold(name))):
            return None
        if isinstance(self._objects, pa.Array):
            at = self.names.index(the_one(name, keys))
            return of_field(pc.struct_field(self._objects, [at]), self._objects.type.field(at))
        if len(keys) == 1:
            key = keys[0]
            return [row.get(key) for row in self._objects]
        rank = {key: i for i, key in enumerate(sorted(keys, key=lambda key: key != name))}
        return [row.get(min(rank.keys() & row, key=rank.__getitem__, default=name)) for row in self._objects]

    def _inside(self, name: str) -> "Fields | None":
        if name not in self._inner and (values := self._field(name)) is not None:
            self._inner[name] = Fields(values)
        return self._inner.get(name)

    def _holds_objects(self, name: str) -> bool:
        if isinstance(self._objects, pa.Array):
            return self.names.count(name) == 1 and bool(pa.types.is_struct(self._objects.type.field(name).type))
        return any(isinstance(row.get(name), Mapping) for row in self._objects)


def the_one(name: str, spellings: Sequence[str]) -> str:
    """Which of a table's columns is meant, of some that all match the name."""
    matches = [other for other in spellings if other == name] or spellings
    if len(matches) > 1:
        raise StreamadjError(f"several columns could be {name!r}: {', '.join(map(repr, matches))}; rename all but one")
    return matches[0]


def as_list(values: Values) -> Sequence[Any]:
    if not isinstance(values, pa.Array):
        return values
    if "[ns" in str(values.type):
        values = values.cast(_in_microseconds(values.type), safe=False)
    return list(values.to_pylist(maps_as_pydicts="lossy"))


def _in_microseconds(kind: pa.DataType) -> pa.DataType:
    """Python's times have no nanoseconds, and without pandas Arrow refuses to drop them."""
    if pa.types.is_struct(kind):
        return pa.struct((field.name, _in_microseconds(field.type)) for field in kind)
    if pa.types.is_map(kind):
        return pa.map_(kind.key_type, _in_microseconds(kind.item_type))
    if isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return pa.large_list(_in_microseconds(kind.value_type))
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    return {pa.duration("ns"): pa.duration("us"), pa.time64("ns"): pa.time64("us")}.get(kind, kind)


def _as_mappings(values: Values) -> Sequence[Mapping[Any, Any]]:
    if isinstance(values, pa.Array) and not pa.types.is_nested(values.type):
        return []
    values = as_list(values)
    if set(map(type, values)) <= {dict}:
        return values
    return [value if type(value) is dict else _NOTHING if value is None else _as_mapping(value) for value in values]


def _as_mapping(value: Any) -> Mapping[Any, Any]:
    if not isinstance(value, list | tuple):
        return value if isinstance(value, Mapping) else _NOTHING
    gathered: dict[Any, list[Any]] = {}
    for name, inner in (field for item in value if isinstance(item, Mapping) for field in item.items()):
        gathered.setdefault(name, []).extend(inner if isinstance(inner, list | tuple) else [inner])
    return gathered | {str(i): item for i, item in enumerate(value)}


def _first_of(preferred: Sequence[Any], others: Sequence[Any]) -> list[Any]:
    return [other if value is None else value for value, other in zip(preferred, others, strict=True)]
