"""Batches set aside on disk."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa

from streamadj.errors import StreamadjError


class Spool:
    """A list of batches in a temporary file."""

    def __init__(self) -> None:
        self.schemas: dict[pa.Schema, None] = {}
        """Those of the batches, in the order of their first use."""
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._offsets: list[int] = []

    def close(self) -> None:
        with suppress(OSError):  # A full disk has been reported already.
            self._file.close()

    def add(self, batch: pa.RecordBatch) -> None:
        self._offsets.append(self._file.seek(0, os.SEEK_END))
        self.schemas[batch.schema] = None
        try:
            with pa.ipc.new_stream(self._file, batch.schema) as writer:
                writer.write(batch)
            self._file.flush()
        except OSError as error:
            folder = tempfile.gettempdir()
            raise StreamadjError(f"{folder} cannot hold the records: {error}. TMPDIR names another folder") from None

    def __getitem__(self, index: int) -> pa.RecordBatch:
        self._file.seek(self._offsets[index])
        return pa.ipc.open_stream(self._file).read_next_batch()

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return map(self.__getitem__, range(len(self._offsets)))
