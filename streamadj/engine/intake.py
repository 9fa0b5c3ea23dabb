"""From the forms in which Python has records to the engine's batch, which `records.batch` describes."""

import difflib
import functools
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import pyarrow as pa

from streamadj.errors import StreamadjError
from streamadj.records.batch import CONFOUNDER, KEPT
from streamadj.records.cells import as_cells
from streamadj.records.check import check
from streamadj.records.columns import Columns, spellings
from streamadj.records.fields import Fields, Values
from streamadj.records.parse import parse_dicts

_FIELDS = ("id", "time", "text", "label", "author", "audited")
_LIKENESS = 0.75
"""From which a name counts as a misspelling: two swapped letters in four."""


class Frame(Protocol):
    """A data frame of pandas or of Polars."""

    @property
    def columns(self) -> Any: ...
    def __getitem__(self, name: Any, /) -> Any: ...
    def __len__(self) -> int: ...


Records: TypeAlias = pa.RecordBatch | pa.Table | Frame | Sequence[Mapping[str, Any]]


def as_batch(records: Records, confounders: tuple[str, ...], *, learning: bool) -> pa.RecordBatch:
    """Arrow's columns are taken as they are. Dicts and frames are checked, and a bad record is an error."""
    if isinstance(records, pa.Table):
        columns = [values.combine_chunks() for values in records.columns]
        records = pa.RecordBatch.from_arrays(columns, records.schema.names)
    if isinstance(records, pa.RecordBatch):
        _check_arrow_names(tuple(records.schema.names), confounders, learning)
        return records
    if hasattr(records, "columns"):
        batch, bad = _from_frame(records, _columns(confounders), learning)
    else:
        batch, _, bad = parse_dicts(records, _columns(confounders))
    if bad:
        raise StreamadjError("record {}: {}".format(*bad[0]))
    return batch


@functools.lru_cache
def _columns(confounders: tuple[str, ...]) -> Columns:
    return Columns(confounders=confounders, audited="audited")


def _refuse_misspelling(absent: str, unused: Sequence[str]) -> None:
    by_folded = {name.casefold(): name for name in unused}
    for like in difflib.get_close_matches(absent.casefold(), by_folded, 1, _LIKENESS):
        raise StreamadjError(
            f"there is no column {absent!r}; rename {by_folded[like]!r} if that is it, or else drop it"
        )


@functools.lru_cache
def _check_arrow_names(names: tuple[str, ...], confounders: tuple[str, ...], learning: bool) -> None:
    """An absent column is all null, so a misspelt one would switch learning or adjustment off in silence."""
    if unprefixed := set(confounders) & set(names) - set(_FIELDS):
        raise StreamadjError(f"name the confounder's column {CONFOUNDER + min(unprefixed)!r}")
    wanted = [CONFOUNDER + name for name in confounders]
    unused = [name for name in names if name not in (*_FIELDS, *wanted, "clock") and not name.startswith(KEPT)]
    strays = [name for name in unused if name.startswith(CONFOUNDER)]
    for name in ["text", *(["label", *wanted] if learning else [])]:
        if name not in names and name in wanted and strays:
            raise StreamadjError(f"there is no column {name!r}, and {strays[0]!r} is not among the confounders")
        if name not in names:
            _refuse_misspelling(name, unused)


def _from_frame(frame: Any, columns: Columns, learning: bool) -> tuple[pa.RecordBatch, list[tuple[int, str]]]:
    names, sources = [name for name in frame.columns if isinstance(name, str)], columns.sources
    matches = {part: spellings(name, names) or spellings(part, names) for part, name in sources.items()}
    chosen = {part: found[0] for part, found in matches.items() if found}
    for name in chosen.values():
        if names.count(name) > 1:
            raise StreamadjError(f"the frame has two columns called {name!r}")
    values = {part: _values(frame[name]) for part, name in chosen.items()}
    for part in sorted(sources.keys() - chosen.keys()):
        root, _, path = sources[part].partition(".")
        holders = spellings(root, names) if path else []
        if holders and (nested := Fields(_values(frame[holders[0]])).find(path)) is not None:
            values[part] = nested
        elif part == "text" or (learning and (part == "label" or part.startswith(CONFOUNDER))):
            for spelling in (sources[part], part):
                _refuse_misspelling(spelling, [name for name in names if name not in chosen.values()])
    bad: dict[int, str] = {}
    return check(as_cells(values, sources, bad, columns.unnamed), len(frame), columns, bad)[0], sorted(bad.items())


def _values(series: Any) -> Values:
    try:
        array = series.to_arrow() if hasattr(series, "to_arrow") else pa.array(series)
    except (pa.ArrowException, UnicodeEncodeError, OverflowError):  # A column of mixed Python objects.
        return list(series)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
