"""Scoring files with a model that does not change."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamadj.io import Source
from streamadj.io.outputs import Output, is_stdout
from streamadj.replay.driver import reading, writing
from streamadj.replay.terminal import Interruption, progress

if TYPE_CHECKING:
    from streamadj.engine import Engine


def predict(engine: "Engine", source: Source, output: Output, interruption: Interruption, by: str | None) -> None:
    """Write a prediction for each message or, with ``by``, the mean for each author under that field's name."""
    means = _Means(engine.classes)
    with (
        progress(not (output.path and is_stdout(output.path))) as show,
        reading(source, interruption) as batches,
        writing() as behind,
    ):
        show(0, None)
        done = 0
        for batch, _ in batches:
            if not len(messages := batch.filter(batch["text"].is_valid())):
                continue
            predictions = engine.score(_numbered(messages, done))
            if by:
                means.add(messages["author"], predictions.proba)
            else:
                behind(lambda scored: output.write(scored.json_lines()), predictions)
            done += len(messages)
            show(done, source.total)
    if by:
        output.write(msgspec.json.Encoder().encode_lines(means.rows(by)))


def _numbered(messages: pa.RecordBatch, done: int) -> pa.RecordBatch:
    """Scoring leaves the engine's running number where it is, so messages without an id are counted here."""
    numbers = pa.array(np.arange(done, done + len(messages))).cast(pa.string())
    if "id" not in messages.schema.names:
        return messages.append_column("id", numbers)
    return messages.set_column(messages.schema.get_field_index("id"), "id", pc.coalesce(messages["id"], numbers))


class _Means:
    """For each author, in the order of first appearance, the number of messages and then each class's sum."""

    def __init__(self, classes: list[str]) -> None:
        self.classes = classes
        self.sums: dict[str | None, NDArray[np.float64]] = {}

    def add(self, authors: pa.Array, proba: NDArray[np.floating[Any]]) -> None:
        encoded = authors.dictionary_encode(null_encoding="encode")
        sums = np.zeros((len(encoded.dictionary), 1 + len(self.classes)))
        np.add.at(sums, encoded.indices.to_numpy(), np.column_stack([np.ones(len(proba)), proba]))
        for author, row in zip(encoded.dictionary.to_pylist(), sums, strict=True):
            self.sums[author] = self.sums.get(author, 0) + row

    def rows(self, by: str) -> Iterator[dict[str, object]]:
        for author, sums in self.sums.items():
            proba = dict(zip(self.classes, (sums[1:] / sums[0]).round(6).tolist(), strict=True))
            label = max(proba, key=proba.__getitem__, default=None)
            yield {by: author, "messages": int(sums[0]), "label": label, "proba": proba}
