"""A model as named arrays, and back. The names are the paths of its fields, and are part of the file format."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamadj.compiled import resize, restore, saved
from streamadj.limits import MAX_BAG, MAX_CLASSES, MAX_COMBINATIONS, MAX_VALUES, MAX_VECTOR
from streamadj.model import setup, sizing
from streamadj.model.state import BACKDOOR, Model
from streamadj.settings import Settings

Arrays = Mapping[str, NDArray[Any]]
TABLES = ("table", "young.table", "selection.table")
_STRUCTURE = (".column", ".inputs", "table.counts", "room", ".has_vector")
"""The ends of the names of numbers that follow from the settings and the room."""


def to_arrays(model: Model) -> dict[str, NDArray[Any]]:
    """Most are views, which change as the model learns."""
    arrays = saved(model)
    for name, (table, _) in zip(TABLES, sizing.layouts(model), strict=True):
        arrays |= {f"{name}.keys": table.keys[: table.used], f"{name}.rows": table.rows[: table.used]}
    return arrays


def _number(arrays: Arrays, name: str, most: int) -> int:
    if name not in arrays or arrays[name].shape or not 0 <= arrays[name] <= most:
        raise ValueError(f"{name} is missing or out of range")
    return int(arrays[name])


def _is_sound(model: Model) -> bool:
    """Whether the numbers that serve as indices are in range."""
    known, values = model.combinations, [confounder.values for confounder in model.confounders]
    strengths = [confounder.strength for confounder in model.confounders]
    return (
        0 <= model.classes <= model.room
        and 0 <= model.chosen < max(len(model.adjusted), 1)
        and 0 <= model.newest_labelled <= model.messages
        and all(0 <= confounder.values <= confounder.room for confounder in model.confounders)
        and all(0 <= strength.chosen < max(len(strength.odds), 1) for strength in strengths)
        and 0 <= known.count <= len(known.rows)
        and bool((known.rows[: known.count, : len(values)] <= values).all())
        and all(0 < table.most_new <= MAX_BAG and 0 <= table.ignored_bits < 2**32 for table, _ in sizing.layouts(model))
    )


def from_arrays(settings: Settings, arrays: Arrays) -> Model:
    """Raises ValueError, with the cause, if they are not those of a sound model with these settings."""
    model, rest = setup.new_model(settings), dict(arrays)
    rooms = [_number(arrays, f"confounders.{m}.room", sizing.room_for(MAX_VALUES)) for m in range(len(settings.names))]
    sizing.widen(model, _number(arrays, "room", sizing.room_for(MAX_CLASSES)), dict(enumerate(rooms)))
    setup.set_vector_length(model, _number(arrays, "inputs.whitening.length", MAX_VECTOR))
    resize(model.combinations, combinations=MAX_COMBINATIONS * (model.strategy == BACKDOOR))
    for name, number in saved(model).items():
        if name.endswith(_STRUCTURE) and not np.array_equal(arrays.get(name, ()), number):
            raise ValueError(f"{name} does not fit the settings")
    tables = [(rest.pop(f"{name}.keys", None), rest.pop(f"{name}.rows", None)) for name in TABLES]
    restore(model, rest)
    if not _is_sound(model):
        raise ValueError("an index is out of range")
    for (table, _), (keys, rows) in zip(sizing.layouts(model), tables, strict=True):
        if keys is None or rows is None or keys.dtype != np.uint32 or keys.ndim != 1 or not len(keys):
            raise ValueError("a table is missing")
        if rows.shape != (len(keys), table.rows.shape[1]) or not np.isfinite(rows).all():
            raise ValueError("a table has the wrong shape, or is not finite")
        sizing.fill(table, keys, rows)
    setup.configure(model, settings)
    setup.refresh_inputs(model)
    return model
