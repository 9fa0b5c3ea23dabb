"""Putting records in time order, in bounded memory."""

import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa

from streamadj.errors import StreamadjError
from streamadj.io.blocks import BLOCK_BYTES, BLOCK_ROWS
from streamadj.records.batch import KEPT
from streamadj.records.parse import as_json
from streamadj.records.timestamps import NO_TIME, Integers

KEY, SERIAL, FILE, PLACE = "_key", "_serial", "_file", "_place"
"""Columns that go with the records until they reach the engine."""

_SORT_MEMORY = "256MB"


class Order:
    """Gives each record its place in time, and sees whether the records come in that order already."""

    def __init__(self) -> None:
        self.sorted = True
        self._file, self._last = -1, NO_TIME

    def keys(self, micros: Integers, file: int) -> Integers:
        """The times. A record without one stays behind the record above it in its file."""
        if not len(micros):
            return micros
        keys = micros
        if (missing := micros == NO_TIME).any():
            above = np.maximum.accumulate(np.where(missing, -1, np.arange(len(micros))))
            keys = np.append(micros, self._last if file == self._file else NO_TIME)[above]
        self.sorted &= bool(keys[0] >= self._last and np.all(keys[1:] >= keys[:-1]))
        self._file, self._last = file, int(keys[-1])
        return keys


class Spool:
    """Batches set aside in a temporary file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._schemas: list[pa.Schema] = []
        self._row_bytes = 1

    def add(self, batch: pa.RecordBatch) -> None:
        try:
            with pa.ipc.new_stream(self._file, batch.schema) as writer:
                writer.write(batch)
            self._file.flush()
        except OSError as error:
            raise StreamadjError(
                f"no room in {tempfile.gettempdir()} ({error}); set TMPDIR to another folder"
            ) from None
        self._schemas.append(batch.schema)
        self._row_bytes = max(self._row_bytes, batch.nbytes // len(batch))

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        self._file.seek(0)
        batches = (batch for _ in self._schemas for batch in pa.ipc.open_stream(self._file))
        return alike(batches, self._schemas)

    def in_time_order(self) -> Iterator[pa.RecordBatch]:
        import duckdb

        schema = next(iter(self)).schema
        # Numbered columns keep users' names out of the query, and DuckDB would take "z:A" for "z:a".
        plain = pa.schema((f"c{i}", getattr(kind, "storage_type", kind)) for i, kind in enumerate(schema.types))
        numbered = (batch.rename_columns(plain.names).cast(plain) for batch in self)
        keys = ", ".join(f"c{schema.get_field_index(name)}" for name in (KEY, SERIAL))
        with tempfile.TemporaryDirectory(prefix="streamadj-") as folder:
            config: dict[str, Any] = {"memory_limit": _SORT_MEMORY, "temp_directory": folder, "threads": 1}
            try:
                with duckdb.connect(config=config) as database:
                    database.execute("SET enable_progress_bar = false")
                    records = database.from_arrow(
                        pa.RecordBatchReader.from_batches(plain, numbered).__arrow_c_stream__()
                    )
                    for batch in records.order(keys).to_arrow_reader(
                        min(BLOCK_ROWS, BLOCK_BYTES // self._row_bytes + 1)
                    ):
                        yield batch.cast(plain).rename_columns(schema.names).cast(schema)
            except duckdb.Error as error:
                cause = str(error).splitlines()[0]
                raise StreamadjError(f"the records cannot be put in time order in {folder}: {cause}") from None


def alike(batches: Iterable[pa.RecordBatch], schemas: Iterable[pa.Schema]) -> Iterator[pa.RecordBatch]:
    """The batches in one schema: a kept column that is JSON in one of them becomes JSON in all."""
    encoded = {field.name for schema in schemas for field in schema if field.type == pa.json_()}
    for batch in batches:
        for i, field in enumerate(batch.schema):
            if field.name.startswith(KEPT) and field.name in encoded and field.type != pa.json_():
                batch = batch.set_column(i, field.name, as_json(batch[i].to_pylist(), {}))
        yield batch
