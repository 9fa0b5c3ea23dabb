"""Scoring files with a model that does not change."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamadj.io import Source
from streamadj.io.outputs import Output, is_stdout
from streamadj.records.batch import CONFOUNDER, KEPT
from streamadj.records.check import without_zero_fraction
from streamadj.replay.driver import write_predictions, writing
from streamadj.replay.reading import reading
from streamadj.replay.terminal import Interruption, progress

if TYPE_CHECKING:
    from streamadj.engine import Engine


def predict(
    engine: "Engine", source: Source, output: Output, interruption: Interruption, by: Mapping[str, str]
) -> None:
    """Write a prediction for each message or, with ``by``, the mean for each group.

    ``by`` has the batch's columns whose values make a group, under the names that they get in the output.
    """
    means = _Means(engine.classes, by)
    with (
        progress(not (output.path and is_stdout(output.path))) as show,
        reading(source, interruption) as slices,
        writing() as behind,
    ):
        show(0, None)
        done = 0
        for batch, _, _ in slices(None):
            if not len(messages := batch.filter(batch["text"].is_valid())):
                continue
            unused = [name for name in messages.schema.names if name.startswith(CONFOUNDER)]
            predictions = engine.score(_numbered(messages.drop_columns(unused), done))
            if by:
                means.add(messages, predictions.proba)
            else:
                behind(write_predictions, output, predictions)
            done += len(messages)
            show(done, source.total)
    if by:
        output.write_rows(list(means.rows()))
        for name in sorted(means.varying):
            source.notes.add(f"--keep {name} varies within a group of --by; each group has its first value.")


def _numbered(messages: pa.RecordBatch, done: int) -> pa.RecordBatch:
    """Scoring leaves the engine's running number where it is, so messages without an id are counted here."""
    numbers = pa.array(np.arange(done, done + len(messages))).cast(pa.string())
    if "id" not in messages.schema.names:
        return messages.append_column("id", numbers)
    return messages.set_column(messages.schema.get_field_index("id"), "id", pc.coalesce(messages["id"], numbers))


class _Means:
    """For each group, in the order of first appearance: its messages, each class's sum and the kept values."""

    def __init__(self, classes: list[str], by: Mapping[str, str]) -> None:
        self.classes, self.by = classes, by
        self.varying: set[str] = set()
        """The kept columns that have had two values in one group."""
        self._sums: dict[tuple[str | None, ...], NDArray[np.float64]] = {}
        self._kept: dict[tuple[str | None, ...], dict[str, Any]] = {}

    def add(self, messages: pa.RecordBatch, proba: NDArray[np.floating[Any]]) -> None:
        keys = list(zip(*(without_zero_fraction(messages[part]).to_pylist() for part in self.by.values()), strict=True))
        numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        sums = np.zeros((len(numbers), 1 + len(self.classes)))
        np.add.at(sums, [numbers[key] for key in keys], np.column_stack([np.ones(len(proba)), proba]))
        for key, row in zip(numbers, sums, strict=True):
            self._sums[key] = self._sums.get(key, 0) + row
        for part in messages.schema.names:
            if part.startswith(KEPT) and part.removeprefix(KEPT) not in self.by:
                self._keep(part.removeprefix(KEPT), keys, messages[part])

    def _keep(self, name: str, keys: list[tuple[str | None, ...]], column: pa.Array) -> None:
        is_json = column.type == pa.json_()
        for key, cell in dict.fromkeys(zip(keys, column.to_pylist(), strict=True)):
            kept, value = self._kept.setdefault(key, {}), msgspec.json.decode(cell) if cell and is_json else cell
            if kept.get(name) is None:
                kept[name] = value
            elif value is not None and value != kept[name]:
                self.varying.add(name)

    def rows(self) -> Iterator[dict[str, object]]:
        for key, sums in self._sums.items():
            proba = dict(zip(self.classes, (sums[1:] / sums[0]).round(6).tolist(), strict=True))
            label = max(proba, key=proba.__getitem__, default=None)
            group = dict(zip(self.by, key, strict=True))
            yield {**group, "messages": int(sums[0]), "label": label, "proba": proba, **self._kept.get(key, {})}
