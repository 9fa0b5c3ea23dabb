"""Scoring files with a model that learns nothing from them."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamadj.engine import Engine, Predictions, invented_ids
from streamadj.io import Source
from streamadj.io.outputs import Output, is_stdout
from streamadj.records.batch import CONFOUNDER, KEPT, TIME
from streamadj.records.check import without_zero_fraction
from streamadj.records.columns import is_input
from streamadj.replay.reading import ROWS, reading
from streamadj.replay.terminal import Interruption, progress
from streamadj.replay.writing import write_predictions, writing

Reasons = list[tuple[int, str]]
_Key = tuple[str | None, ...]
_NO_WAITING = {"waiting_mb": 1, "skip_repeats": False}
"""No label will come, so messages need not wait; and each must get a prediction."""


def predict(
    engine: Engine, source: Source, output: Output, interruption: Interruption, by: Mapping[str, str], follow: bool
) -> None:
    """Write a prediction for each message or, with ``by``, the mean for each group.

    ``by`` has the batch's columns whose values make a group, under the names that they get in the output. With
    ``follow`` the engine tracks shifts in the messages, so it must be a copy that is not saved.
    """
    means, first, done, unknown = _Means(by), engine.arrived, 0, 0
    engine.reconfigure(engine.settings.changed(_NO_WAITING))
    with (
        progress(not (output.path and is_stdout(output.path))) as show,
        reading(source, interruption) as slices,
        writing() as behind,
    ):
        show(0, None)
        for batch, places, _ in slices(None, lambda: ROWS):
            is_message = batch["text"].is_valid()
            if not len(messages := batch.filter(is_message)):
                continue
            predictions, rejected = _scored(engine, messages, first + done, follow)
            source.lose(places.filter(is_message), rejected)
            if by:
                means.add(messages.take(predictions.rows), predictions)
            else:
                behind(write_predictions, output, predictions)
            done, unknown = done + len(messages), unknown + predictions.labels.null_count
            show(done, source.total)
    if by:
        output.write_rows(list(means.rows()))
        for name in sorted(means.varying):
            source.notes.add(f"--keep {name} varies within a group of --by; each group has its first value.")
    if unknown:
        source.notes.add(f"Messages without a label, as they have no model or it has learned no class: {unknown:,}.")
    for part in (part for part in source.absent if done and (part == "text" or is_input(part))):
        source.notes.add(f"There is no column {source.columns.sources[part]!r}, so messages were scored without it.")


def _scored(engine: Engine, batch: pa.RecordBatch, first: int, follow: bool) -> tuple[Predictions, Reasons]:
    """The predictions and the rejected rows. The engine gets nothing to learn from, and its clock stands still."""
    columns = {name: batch[name] for name in batch.schema.names if not name.startswith((CONFOUNDER, "label"))}
    if (ids := columns.get("id", pa.nulls(len(batch), pa.string()))).null_count:
        ids = pc.coalesce(ids, invented_ids(batch["text"], first))
    # Under its own id, a message that the model has met would be a repeat, and show no shift.
    columns |= {"id": pc.binary_join_element_wise("predict", ids, "\n"), "clock": pa.nulls(len(batch), TIME)}
    rejected: Reasons = []
    if follow:
        output = engine.process(pa.record_batch(columns))
        predictions, rejected = output.predictions, output.rejected
    else:
        predictions = engine.score(pa.record_batch(columns), rejected)
    return dataclasses.replace(predictions, ids=ids.take(predictions.rows)), rejected


class _Means:
    """For each group, in the order of first appearance: its messages, each class's sum and the kept values."""

    def __init__(self, by: Mapping[str, str]) -> None:
        self.by = by
        self.varying: set[str] = set()
        """The kept columns that have had two values in one group."""
        self._messages: Counter[_Key] = Counter()
        self._sums: dict[_Key, dict[str, float]] = {}
        self._kept: dict[_Key, dict[str, Any]] = {}

    def add(self, messages: pa.RecordBatch, predictions: Predictions) -> None:
        keys = list(zip(*(without_zero_fraction(messages[part]).to_pylist() for part in self.by.values()), strict=True))
        numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        sums = np.zeros((len(numbers), len(predictions.classes)))
        np.add.at(sums, [numbers[key] for key in keys], predictions.proba)
        self._messages.update(keys)
        for key, row in zip(numbers, sums.tolist(), strict=True):
            totals = self._sums.setdefault(key, {})
            for name, total in zip(predictions.classes, row, strict=True):
                if total or "model" not in self.by:  # Another tenant's classes are none of this one's business.
                    totals[name] = totals.get(name, 0) + total
        for part in messages.schema.names:
            if part.startswith(KEPT) and part.removeprefix(KEPT) not in self.by:
                self._keep(part.removeprefix(KEPT), keys, messages[part])

    def _keep(self, name: str, keys: list[_Key], column: pa.Array) -> None:
        is_json = column.type == pa.json_()
        for key, cell in dict.fromkeys(zip(keys, column.to_pylist(), strict=True)):
            kept, value = self._kept.setdefault(key, {}), msgspec.json.decode(cell) if cell and is_json else cell
            if kept.get(name) is None:
                kept[name] = value
            elif value is not None and value != kept[name]:
                self.varying.add(name)

    def rows(self) -> Iterator[dict[str, object]]:
        for key, sums in self._sums.items():
            proba = {name: round(total / self._messages[key], 6) for name, total in sums.items()}
            label = max(proba, key=proba.__getitem__, default=None)
            group = dict(zip(self.by, key, strict=True))
            yield {**group, "messages": self._messages[key], "label": label, "proba": proba, **self._kept.get(key, {})}
