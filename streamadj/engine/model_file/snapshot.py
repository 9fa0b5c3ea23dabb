"""The state as named arrays, and back.

An array is cut to the part that is not zero, and left out if none is. So a file does not depend on the limits, or on
how records are laid out.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamadj.compiled import Floats, Integers, Many, boxed, entry, saved_fields, zeros
from streamadj.engine.loop import waiting
from streamadj.engine.loop.message import Message
from streamadj.engine.loop.state import Model
from streamadj.engine.model_file.container import Arrays, Picked
from streamadj.engine.model_file.names import LOG, MODEL
from streamadj.learn import table


def _model_arrays(model: Model) -> dict[str, NDArray[Any]]:
    fields = {path: values[0] if values.ndim > 1 else values for path, values in saved_fields(Model, boxed(model))}
    used = slice(model.learner.dimensions.confounders)
    return {
        name: fields[path][used] if name.startswith("confounders.") else fields[path] for name, path in MODEL.items()
    }


def _log_arrays(messages: Many[Message]) -> dict[str, NDArray[Any]]:
    fields = dict(saved_fields(Message, messages))
    return {name: fields[path] for name, path in LOG.items()}


def _scattered(model: Model, weights: Floats) -> dict[str, NDArray[Any]]:
    """The tables whose rows are scattered by a hash. Only the rows in use are stored, with their places."""
    return {"table": weights.reshape(-1, table.BLOCK), "settled": model.settled.entries.reshape(-1, 1)}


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


def capture(model: Model, weights: Floats, log: waiting.Log) -> dict[str, NDArray[Any] | Picked]:
    """Views of the state, to be written before it changes. Equal states give equal arrays."""
    waiting.compact(boxed(model.waiting), log)
    trimmed = {name: _trimmed(array) for name, array in _model_arrays(model).items()}
    arrays: dict[str, NDArray[Any] | Picked] = {name: array for name, array in trimmed.items() if array.size}
    for name, rows in _scattered(model, weights).items():
        places = np.empty(len(rows), np.uint32)
        places = places[: _list_rows_in_use(rows.view(np.uint32), places)]
        arrays |= {f"{name}.places": places, f"{name}.rows": Picked(rows, places)}
    arrays |= _log_arrays(log.messages[: model.waiting.end])
    return arrays | {"log.data": log.data[: model.waiting.data_end]}


def restore(arrays: Arrays, model: Model, weights: Floats) -> waiting.Log:
    """Fill a configured model and an empty table. Returns the log, which is yet to be checked and reopened."""
    messages = zeros(Message, len(arrays["log.key"]))
    for name, field in (_model_arrays(model) | _log_arrays(messages)).items():
        field[field != 0] = 0  # Writing every zero would make untouched memory real.
        if name in arrays:
            if arrays[name].ndim != field.ndim or not np.isfinite(arrays[name]).all():
                raise ValueError(f"{name} has the wrong shape, or is not finite")
            field[tuple(map(slice, arrays[name].shape))] = arrays[name]
    for name, rows in _scattered(model, weights).items():
        if not np.isfinite(arrays[f"{name}.rows"].sum()):
            raise ValueError(f"the {name} is not finite")
        rows[arrays[f"{name}.places"]] = arrays[f"{name}.rows"]
    return waiting.Log(messages, arrays["log.data"].astype(np.uint8), waiting.empty_index(len(messages)))
