"""Tables that are not records."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from streamadj.errors import StreamadjError
from streamadj.io.blocks import Dialect
from streamadj.io.files import Paths, find_files, name_of, read_blocks
from streamadj.io.headers import Header
from streamadj.io.skipped import Skipped
from streamadj.records.check import trimmed


def read_columns(
    paths: Paths,
    names: Sequence[str],
    encoding: str = "utf-8",
    separator: str | None = None,
    quotes: bool = True,
    optional: Sequence[str] = (),
    skipped: Skipped | None = None,
) -> pa.Table:
    """Columns of any table as trimmed strings, null where blank, in file order.

    The ``optional`` columns are read too, and are null where a file lacks them. A row that cannot be read is an
    error, unless there is a ``skipped`` to count it in.
    """
    dialect = Dialect(encoding, separator, quotes)
    wanted = {f"column:{name}": name for name in (*names, *optional)}
    schema = pa.schema((name, pa.string()) for name in wanted.values())
    batches = []
    for path in find_files(paths):
        header = Header(name_of(path))
        for block in read_blocks(path, wanted, dialect):
            header.see(block)
            size = len(block.places)
            valid = np.ones(size, bool)
            for row, reason in sorted(block.bad.items()):
                place = f"{header.file}, {header.unit} {block.places[row]}"
                if skipped is None:
                    raise StreamadjError(f"{place}: {reason}")
                skipped.add(place, reason)
                valid[row] = False
            cells = [trimmed(block.cells.get(part, pa.nulls(size, pa.string()))) for part in wanted]
            batches.append(pa.record_batch(cells, schema=schema).filter(valid))
        for name in names:
            if f"column:{name}" not in header.parts:
                raise header.lacks(name)
    return pa.Table.from_batches(batches, schema)
