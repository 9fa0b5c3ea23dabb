"""A batch's predictions, as arrays and as JSON."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamadj.compiled import Floats, Integers
from streamadj.engine.encoding import column
from streamadj.engine.readout.view import iso_time
from streamadj.records.batch import KEPT, TIME

_TEXT = pa.string()
_ENCODER = msgspec.json.Encoder(enc_hook=str)


@dataclass(frozen=True)
class Predictions:
    """One prediction for each message, in order. Iterating gives them as dicts, as they are written.

    Attributes
    ----------
    ids
        The messages' ids.
    rows
        Their rows in the batch.
    classes
        The classes known at the end of the batch, in the order in which they were learned.
    proba, plain_proba
        A row for each message and a column for each class, by the chosen strategy and by the plain model. A class that
        was not yet known has 0.
    """

    ids: pa.Array
    rows: Integers
    classes: list[str]
    proba: Floats
    plain_proba: Floats
    _known: Integers
    _batch: pa.RecordBatch

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        times, rows = column(self._batch, "time", TIME).view(pa.int64()).to_pylist(), self.rows.tolist()
        kept = {name: _as_json(values).to_pylist() for name, values in self._kept().items()}
        for at, (name, proba, known) in enumerate(
            zip(self.ids.to_pylist(), self.proba.tolist(), self._known, strict=True)
        ):
            chances = dict(zip(self.classes[:known], proba, strict=False))
            yield {
                "id": name,
                "time": None if times[rows[at]] is None else iso_time(times[rows[at]]),
                "label": max(chances, key=chances.__getitem__, default=None),
                "proba": chances,
                **{field: msgspec.json.decode(values[at]) for field, values in kept.items()},
            }

    def _kept(self) -> dict[str, pa.Array]:
        names = [name for name in self._batch.schema.names if name.startswith(KEPT)]
        return {name.removeprefix(KEPT): self._batch[name].take(self.rows) for name in names}

    def to_arrow(self) -> pa.Table:
        """A table of `id`, `time`, `label`, `proba.CLASS` for each class, and the kept columns.

        A class that was not yet known has null.
        """
        columns = {"id": self.ids, "time": column(self._batch, "time", TIME).take(self.rows), "label": self.labels}
        for y, name in enumerate(self.classes):
            columns[f"proba.{name}"] = pa.array(self.proba[:, y], mask=self._known <= y)
        return pa.table(columns | self._kept())

    def to_pandas(self) -> Any:
        """`to_arrow` as a data frame. Its index is `rows`, the messages' places among the records."""
        return self.to_arrow().to_pandas().set_axis(self.rows)

    @cached_property
    def labels(self) -> pa.Array:
        """The likeliest class; null until one is known."""
        return _strings([*self.classes, None]).take(self._best())

    def _best(self) -> pa.Array:
        best = self.proba.argmax(axis=1) if self.classes else 0
        return pa.array(np.where(self._known > 0, best, len(self.classes)))

    def json(self, extra: Mapping[str, Any] | None = None) -> pa.Array:
        """Each prediction as a JSON object, with the kept columns and the fields of `extra`."""
        return self._objects(extra or {}, "}")

    def json_lines(self) -> memoryview:
        lines = self._objects({}, "}\n")
        return memoryview(lines.buffers()[2] or b"")[: pc.sum(pc.binary_length(lines), min_count=0).as_py()]

    def _objects(self, extra: Mapping[str, Any], ending: str) -> pa.Array:
        rows, names = pa.array(self.rows), [_json(name) for name in self.classes]
        parts = ['{"id":"', _escaped(self.ids), '","time":', _times(column(self._batch, "time", TIME).take(rows))]
        parts += [',"label":', _strings([*names, "null"]).take(self._best()), ',"proba":{']
        for y, name in enumerate(names):
            field = [f"{',' if y else ''}{name}:", pa.array(self.proba[:, y]).cast(_TEXT)]
            known = self._known > y
            parts += field if known.all() else [pc.if_else(pa.array(known), _joined(field), "")]
        parts.append("}")
        for name, values in self._kept().items():
            parts += [f",{_json(name)}:", _as_json(values)]
        return _joined([*parts, "".join(f",{_json(name)}:{_json(value)}" for name, value in extra.items()) + ending])


def _json(value: Any) -> str:
    return _ENCODER.encode(value).decode()


def _strings(values: Sequence[str | None]) -> pa.Array:
    return pa.array(values, _TEXT)


def _as_json(values: pa.Array) -> pa.Array:
    if values.type == pa.json_():
        return values.storage.fill_null("null")
    return _strings([_json(value) for value in values.to_pylist()])


def _joined(parts: list[Any]) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _escaped(strings: pa.Array) -> pa.Array:
    """As they stand between JSON's quotes."""
    data = np.frombuffer(strings.buffers()[2] or b"", np.uint8)
    if ((data >= ord(" ")) & (data != ord('"')) & (data != ord("\\"))).all():
        return strings
    return _strings([_json(string)[1:-1] for string in strings.to_pylist()])


def _times(times: pa.Array) -> pa.Array:
    """In ISO 8601, with microseconds only where there are any. A cast is several times quicker than strftime."""
    spaced = pc.replace_substring(times.cast(pa.timestamp("us")).cast(_TEXT), ".000000", "")
    return pc.coalesce(_joined(['"', pc.replace_substring(spaced, " ", "T"), 'Z"']), "null")
