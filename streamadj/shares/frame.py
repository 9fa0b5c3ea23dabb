"""Shares from a data frame."""

import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from streamadj.classifier.columns import listed, pandas_of
from streamadj.engine import Engine
from streamadj.errors import StreamadjError
from streamadj.io.order import Order
from streamadj.records.columns import Columns, several
from streamadj.records.parse import fields_of, parse_dicts
from streamadj.records.timestamps import NO_TIME
from streamadj.settings import Settings
from streamadj.shares.arguments import NO_CLASS, with_groups
from streamadj.shares.ledger import Ledger
from streamadj.shares.periods import Periods
from streamadj.shares.table import tabulate

SLICE = 10_000
"""Rows of a frame that are Python objects at one time."""


def estimate_shares(
    frame: Any,
    every: str,
    by: str | Sequence[str] = (),
    *,
    confounders: str | Sequence[str] = (),
    model: Engine | str | os.PathLike[str] | None = None,
    **options: Any,
) -> Any:
    """How common each class is in each period and group, with a 95% interval. The engine's warnings are issued.

    Parameters
    ----------
    frame
        A pandas or Polars data frame, an Arrow table or a list of dicts, with a row for each message or late label.
    every
        ``day``, ``week``, ``month``, ``quarter``, ``year``, or a duration such as ``6h``.
    by
        The columns whose values make the groups.
    confounders
        The columns to adjust for.
    model
        An engine or a model file to go on from, with its settings. It is not changed.
    options
        The fields of `Settings`, and the names of the columns where they differ: `text`, `label`, `time`, `id`,
        `author` and `audited`.

    Returns
    -------
    A frame of the same library, or else an Arrow table, with the columns of ``streamadj shares``.

    Examples
    --------
    >>> days = ["2024-01-01"] * 4
    >>> rows = [{"time": day, "text": "a few words", "label": label} for day, label in zip(days, "aaab")]
    >>> estimate_shares(rows, "month", table_mb=1).select(["class", "share", "basis"]).to_pylist()
    [{'class': 'a', 'share': 0.75, 'basis': 'labels'}, {'class': 'b', 'share': 0.25, 'basis': 'labels'}]
    """
    periods, groups = Periods.parse(every), several(by)
    named = {part: options.pop(part) for part in Columns.__struct_fields__ if part in options and part != "keep"}
    engine = _engine(model, options | ({"confounders": several(confounders)} if confounders else {}))
    columns = with_groups(Columns(confounders=engine.settings.confounders, **named), groups)
    needed = {"text", "time", *named, *(f"z:{name}" for name in (*groups, *several(confounders)))}
    batch, places = _in_time_order(frame, columns, needed)
    ledger = Ledger(engine, periods, groups)
    for row, reason in ledger.process(batch):
        raise StreamadjError(f"row {places[row]}: {reason}")
    if not ledger.classes:
        raise StreamadjError(NO_CLASS)
    for warning in engine.status().warnings:
        warnings.warn(warning.message, stacklevel=2)
    table = tabulate(ledger)
    if pandas_of(frame):
        return table.to_pandas()
    return sys.modules["polars"].from_arrow(table) if type(frame).__module__.startswith("polars") else table


def _engine(model: Engine | str | os.PathLike[str] | None, settings: dict[str, Any]) -> Engine:
    if model is None:
        return Engine(Settings.parse(settings))
    engine = Engine.from_bytes(model.to_bytes()) if isinstance(model, Engine) else Engine.load(model)
    engine.reconfigure(engine.settings.changed(settings))
    return engine


def _slices(frame: Any) -> Iterator[list[Any]]:
    rows: Any = frame if hasattr(frame, "columns") else listed("frame", frame)
    for first in range(0, len(rows), SLICE):
        yield listed("frame", (rows.iloc if pandas_of(rows) else rows)[first : first + SLICE])


def _in_time_order(frame: Any, columns: Columns, needed: set[str]) -> tuple[pa.RecordBatch, Any]:
    """The records, and the place of each in the frame."""
    absent, parts = needed & set(columns.sources), []
    for rows in _slices(frame):
        absent -= fields_of(rows, {}).find_all({part: columns.sources[part] for part in absent}).keys()
        parts.append(parse_dicts(rows, columns))
    if not parts:
        raise StreamadjError("the frame has no rows")
    for part in sorted(absent):
        raise StreamadjError(f"the frame has no column {columns.sources[part]!r}")
    for number, parsed in enumerate(parts):
        for row, reason in parsed.bad:
            raise StreamadjError(f"row {number * SLICE + row}: {reason}")
    batch = pa.concat_batches([parsed.batch for parsed in parts])
    times = np.asarray(batch["time"].cast(pa.int64()).fill_null(NO_TIME))
    places = np.argsort(Order().keys(times, 0), kind="stable")
    return batch.take(places), places
