"""The state as named arrays, and back.

Every field is stored under its path, cut to the part that is not zero. So a file does not depend on the limits or on
how records are laid out, and a field that a later version adds starts at zero.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamadj.compiled import Floats, Integers, Record, entry
from streamadj.engine import waiting
from streamadj.engine.model_file import Arrays, Picked
from streamadj.engine.state import MESSAGE
from streamadj.learn import table


def _leaves(records: NDArray[Any], path: str) -> Iterator[tuple[str, NDArray[Any]]]:
    if records.dtype.names is None:
        yield path, records
    for name in records.dtype.names or ():
        yield from _leaves(records[name], f"{path}.{name}")


def _fields(model: Record) -> dict[str, NDArray[Any]]:
    parts = {name: model.base[name] for name in model.dtype.names if name != "work"}
    parts["confounders"] = model.confounders[: model.confounder_count]
    leaves = {path: leaf for name, part in parts.items() for path, leaf in _leaves(part, name)}
    del leaves["waiting.settled"]
    return leaves


def _hashed(model: Record, weights: Floats) -> dict[str, NDArray[Any]]:
    """The tables whose rows are scattered by a hash. Only the rows in use are stored, with their places."""
    return {"table": weights.reshape(-1, table.BLOCK), "settled": model.waiting.settled.reshape(-1, 1)}


@entry
def _list_rows_in_use(rows: Integers, places: Integers) -> int:
    count = 0
    for place in range(len(rows)):
        bits = 0
        for column in range(rows.shape[1]):
            bits |= rows[place, column]
        places[count] = place
        count += bits != 0
    return count


def _trimmed(array: NDArray[Any]) -> NDArray[Any]:
    """Without the zeros that end each axis. The longest axis is cut first, which leaves least to search."""
    used = array != 0
    for axis in np.argsort(array.shape)[::-1].tolist():
        filled = np.flatnonzero(used.any(axis=tuple(other for other in range(array.ndim) if other != axis)))
        used = used[(slice(None),) * axis + (slice(filled[-1] + 1 if len(filled) else 0),)]
    return array[tuple(map(slice, used.shape))]


def capture(model: Record, weights: Floats, log: waiting.Log) -> dict[str, NDArray[Any] | Picked]:
    """Views of the state, to be written before it changes. Equal states give equal arrays."""
    waiting.compact(model.waiting, log)
    fields = {path: _trimmed(leaf) for path, leaf in _fields(model).items()}
    arrays: dict[str, NDArray[Any] | Picked] = {path: array for path, array in fields.items() if array.size}
    for name, rows in _hashed(model, weights).items():
        places = np.empty(len(rows), np.uint32)
        places = places[: _list_rows_in_use(rows.view(np.uint32), places)]
        arrays |= {f"{name}.places": places, f"{name}.rows": Picked(rows, places)}
    arrays |= dict(_leaves(log.messages[: model.waiting.end], "log"))
    return arrays | {"log.data": log.data[: model.waiting.data_end]}


def restore(arrays: Arrays, model: Record, weights: Floats) -> waiting.Log:
    """Fill a new model and table, and return the log, which is yet to be indexed."""
    for path, leaf in _fields(model).items():
        if path in arrays:
            if not np.isfinite(arrays[path]).all():
                raise ValueError(f"{path} is not finite")
            leaf[tuple(map(slice, arrays[path].shape))] = arrays[path]
    for name, rows in _hashed(model, weights).items():
        if not np.isfinite(arrays[f"{name}.rows"].sum()):
            raise ValueError(f"the {name} is not finite")
        rows[arrays[f"{name}.places"]] = arrays[f"{name}.rows"]
    messages = np.zeros(len(arrays["log.key"]), MESSAGE)
    for path, leaf in _leaves(messages, "log"):
        leaf[:] = arrays[path]
    return waiting.Log(messages, arrays["log.data"].astype(np.uint8), waiting.empty_index(len(messages)))
