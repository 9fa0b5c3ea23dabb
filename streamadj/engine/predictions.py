"""A batch's predictions, as arrays and as JSON."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamadj.compiled import Floats, Integers
from streamadj.engine.encoding import column
from streamadj.engine.readout.view import iso_time
from streamadj.errors import StreamadjError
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
    ask_probability
        With which each message's label was asked for, or 0 if it was not. None unless the setting `ask` is on.
    """

    ids: pa.Array
    rows: Integers
    classes: list[str]
    proba: Floats
    plain_proba: Floats
    _known: Integers
    _batch: pa.RecordBatch
    ask_probability: Floats | None = None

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
        """The fields that follow the probabilities: the marks of `ask`, and the kept columns."""
        names = [name for name in self._batch.schema.names if name.startswith(KEPT)]
        kept = {name.removeprefix(KEPT): self._batch[name].take(self.rows) for name in names}
        if self.ask_probability is None:
            return kept
        marks = {"ask": pa.array(self.asked), "ask_probability": _decimal(self.ask_probability, ~self.asked)}
        for name in sorted(marks.keys() & kept.keys()):
            raise StreamadjError(f"ask writes a field {name!r}, so keep that column under another name")
        return marks | kept

    @cached_property
    def asked(self) -> NDArray[np.bool_]:
        """Whether each message's label is asked for."""
        return np.zeros(len(self), bool) if self.ask_probability is None else self.ask_probability > 0

    def asks(self) -> "Predictions":
        """Those whose label is asked for, with the field `text`, for whoever labels them."""
        at, batch = np.flatnonzero(self.asked), self._batch
        if len(at) and KEPT + "text" not in batch.schema.names:
            batch = batch.append_column(KEPT + "text", batch["text"])
        arrays = {name: getattr(self, name) for name in ("rows", "proba", "plain_proba", "_known", "ask_probability")}
        taken: dict[str, Any] = {name: values[at] for name, values in arrays.items() if values is not None}
        return replace(self, ids=self.ids.take(at), _batch=batch, **taken)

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


def _decimal(singles: Floats, missing: NDArray[np.bool_]) -> pa.Array:
    """Single-precision numbers as the doubles of their shortest decimals, so that 0.1 stays 0.1."""
    return pa.array(singles, mask=missing).cast(_TEXT).cast(pa.float64())


def _json(value: Any) -> str:
    return _ENCODER.encode(value).decode()


def _strings(values: Sequence[str | None]) -> pa.Array:
    return pa.array(values, _TEXT)


def _as_json(values: pa.Array) -> pa.Array:
    if values.type == pa.json_():
        return values.storage.fill_null("null")
    if values.type == pa.bool_():
        return values.cast(_TEXT).fill_null("null")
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
    return pc.coalesce(_joined(['"', pc.binary_replace_slice(spaced, 10, 11, "T"), 'Z"']), "null")
