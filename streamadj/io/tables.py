"""Tables that are not records."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from streamadj.errors import StreamadjError
from streamadj.io.blocks import Dialect, Notes, Request
from streamadj.io.containers import read_tables
from streamadj.io.files import Paths, find_files
from streamadj.io.headers import Header
from streamadj.io.heading import width_of
from streamadj.io.skipped import Skipped
from streamadj.records.cells import as_cells
from streamadj.records.check import trimmed


def read_columns(
    paths: Paths,
    names: Sequence[str],
    optional: Sequence[str] = (),
    skipped: Skipped | None = None,
    notes: Notes | None = None,
    nullable: Sequence[str] = (),
    seen: set[str] | None = None,
    **dialect: Any,
) -> pa.Table:
    """Columns of any table as trimmed strings, null where blank, in file order.

    The ``optional`` columns are read too, and are null where a file lacks them. In the ``nullable`` ones a bare NA is
    null too. A row that cannot be read is an error, unless there is a ``skipped`` to count it in. ``seen`` gets the
    names of all columns, with an empty one for a column that has none and is not the first.
    """
    wanted, notes = {f"column:{name}": name for name in (*names, *optional)}, Notes() if notes is None else notes
    lacking, marked = ([f"column:{name}" for name in some] for some in (optional, nullable))
    request = Request(wanted, lacking, Dialect(**dialect), notes, marked)
    schema = pa.schema((name, pa.string()) for name in wanted.values())
    batches = []
    for file, blocks in (table for path in find_files(paths, notes) for table in read_tables(path, request)):
        header = Header(file)
        for block in blocks:
            header.see(block, cells := as_cells(block.values, wanted, block.bad))
            if seen is not None:
                seen.update(header.names, block.names[1 : width_of(block.names)])
            size = len(block.places)
            valid = np.ones(size, bool)
            for row, reason in sorted(block.bad.items()):
                if skipped is None:
                    raise StreamadjError(f"{header.place(block.places[row])}: {reason}")
                skipped.add(header.place(block.places[row]), reason)
                valid[row] = False
            columns = [trimmed(cells.get(part, pa.nulls(size, pa.string()))) for part in wanted]
            batches.append(pa.record_batch(columns, schema=schema).filter(valid))
        for name in names:
            if f"column:{name}" not in header.parts:
                raise header.lacks(name)
    request.note_missing()
    return pa.Table.from_batches(batches, schema)
