"""The steps of a study on data frames."""

import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from streamadj import encoder
from streamadj.classifier.columns import column_names, listed, pandas_of
from streamadj.engine import Engine
from streamadj.errors import StreamadjError
from streamadj.labels.joining import Labels
from streamadj.records.columns import INPUTS, Columns, several
from streamadj.records.parse import fields_of, parse_dicts
from streamadj.settings import Settings
from streamadj.shares import summary
from streamadj.shares.corpus import Corpus, with_groups
from streamadj.shares.periods import Periods
from streamadj.shares.results import analyse
from streamadj.shares.sampling import draw

SLICE = 10_000
"""Rows of a frame that are Python objects at one time."""


def draw_sample(
    frame: Any,
    n: int,
    every: str | None = None,
    by: str | Sequence[str] = (),
    *,
    seed: int = 0,
    labels: Any = None,
    **columns: Any,
) -> Any:
    """A sheet of `n` messages that are drawn at random, evenly over the periods and groups, for coders to label.

    `labels` has the sheets of earlier rounds, whose messages are not drawn again. The other arguments are those of
    `Study`, and the sheet is a frame of the same library.

    Examples
    --------
    >>> draw_sample([{"id": n, "text": "a few words"} for n in range(10)], 4)["probability"].to_pylist()
    [0.4, 0.4, 0.4, 0.4]
    """
    named, periods = Columns(**columns), _periods(every, columns)
    columns |= {"confounders": by}
    with Corpus(periods, several(by), named.model_per) as corpus:
        corpus.read(_batches(frame, with_groups(named, several(by), periods), columns, periods))
        return _like(frame, draw(corpus, n, seed, _labels(labels, named)).sheet)


class Study:
    """How common each class is in a finished corpus, in each period and group, with 95% intervals.

    Parameters
    ----------
    frame
        A pandas or Polars data frame, an Arrow table or a list of dicts, with a row for each message or late label.
    every
        ``day``, ``week``, ``month``, ``quarter``, ``year``, or a duration such as ``6h``. None is one period.
    by
        The columns whose values make the groups.
    labels
        A frame or a file with `id` and `label`, such as a sheet of `draw_sample`, or a list of those.
    model
        An engine or a model file to go on from, with its settings. It is not changed.
    options
        The fields of `Settings`, such as `confounders`, `vectors` and `suggestions`; `time_zone`; and the names of the
        columns where they differ: `text`, `label`, `time`, `id`, `author` and `audited`.

    Attributes
    ----------
    shares, differences, disagreements
        The tables of ``streamadj shares``, as frames of the same library, or else as Arrow tables.
    """

    def __init__(
        self,
        frame: Any,
        every: str | None = None,
        by: str | Sequence[str] = (),
        *,
        labels: Any = None,
        model: Engine | str | os.PathLike[str] | None = None,
        **options: Any,
    ) -> None:
        options |= {name: several(options[name]) for name in INPUTS[:3] if name in options}
        given = {name: value for name, value in options.items() if name in Columns.__struct_fields__}
        start = _start(model, {name: value for name, value in options.items() if name in INPUTS or name not in given})
        settings, periods = start if isinstance(start, Settings) else start.settings, _periods(every, given)
        columns = Columns(**given | {name: getattr(settings, name) for name in INPUTS})
        given |= {"confounders": (*given.get("confounders", ()), *several(by))}
        if labels is not None:  # Then it may name a column of the sheets alone.
            given.pop("label", None)
        with Corpus(periods, several(by), settings.model_per) as corpus:
            corpus.read(_batches(frame, with_groups(columns, several(by), periods), given, periods))
            loaded = None if model is None else "a trained model" if isinstance(model, Engine) else str(model)
            self._results = results = analyse(corpus, ["a data frame"], _labels(labels, columns), start, loaded)
        for caution in (*results.warnings, *(results.sheets.problems() if results.sheets else ()), *results.notes):
            warnings.warn(caution, stacklevel=2)
        self.shares, self.differences, self.disagreements = (
            _like(frame, table) for table in (results.shares, results.differences, results.disagreements)
        )

    @property
    def alpha(self) -> float | None:
        """Krippendorff's, if some messages have several labels."""
        return self._results.sheets.alpha if self._results.sheets else None

    @property
    def methods(self) -> str:
        """A paragraph that names the labels and the estimator."""
        return summary.methods(self._results)

    def labels_needed(self, width: float) -> int:
        """About how many more labels would make every interval this narrow; 0.1 is 5 points either way."""
        return self._results.labels_needed(width)

    def write_report(self, path: str | os.PathLike[str]) -> None:
        from streamadj.shares.page import shares_page

        shares_page(self._results).write(Path(path))

    def __str__(self) -> str:
        return "\n".join(summary.summarise(self._results, None))


def estimate_shares(frame: Any, every: str | None = None, by: str | Sequence[str] = (), **options: Any) -> Any:
    """The table of shares of a `Study` with these arguments.

    Examples
    --------
    >>> rows = [{"text": "a few words", "label": label} for label in "aaab"]
    >>> estimate_shares(rows).select(["class", "share", "basis"]).to_pylist()
    [{'class': 'a', 'share': 0.75, 'basis': 'labels'}, {'class': 'b', 'share': 0.25, 'basis': 'labels'}]
    """
    return Study(frame, every, by, **options).shares


def _periods(every: str | None, columns: dict[str, Any]) -> Periods | None:
    return None if every is None else Periods.parse(every, *Columns(time_zone=columns.get("time_zone", ())).zones[:1])


def _start(model: Engine | str | os.PathLike[str] | None, given: dict[str, Any]) -> Engine | Settings:
    if model is None:
        return Settings.parse(given)
    engine = Engine.from_bytes(model.to_bytes()) if isinstance(model, Engine) else Engine.load(model)
    engine.reconfigure(engine.settings.changed(given))
    if engine.settings.encoder:
        encoder.load(engine.settings.encoder, engine.settings.encoder_digest)
    return engine


def _batches(
    frame: Any, columns: Columns, given: dict[str, Any], periods: Periods | None
) -> Iterator[tuple[pa.RecordBatch, pa.Array]]:
    """The records with their places. A bad row is an error, and so is the lack of a column that was named."""
    rows: Any = frame if hasattr(frame, "columns") else listed("frame", frame)
    if not len(rows):
        raise StreamadjError("the frame has no rows")
    typed = [names for part, names in given.items() if names and not part.startswith(("time_", "missing"))]
    named = {name for names in typed for name in several(names)}
    has_inputs = columns.vectors or columns.suggestions
    named |= {*[columns.time or ""] * bool(periods), *columns.texts * (not has_inputs)}
    absent = {part: name for part, name in columns.sources.items() if name in named}
    for first in range(0, len(rows), SLICE):
        some = listed("frame", (rows.iloc if pandas_of(rows) else rows)[first : first + SLICE])
        found, parsed = fields_of(some, {}).find_all(absent), parse_dicts(some, columns)
        absent = {part: name for part, name in absent.items() if part not in found}
        for name in absent.values() if column_names(frame) or first + SLICE >= len(rows) else ():
            raise StreamadjError(f"the frame has no column {name!r}")
        for row, reason in sorted([*parsed.bad, *parsed.dropped]):
            raise StreamadjError(f"row {first + row}: {reason}")
        yield parsed.batch, pa.array(first + np.arange(len(some)))


def _labels(given: Any, columns: Columns) -> Labels | None:
    if given is None:
        return None
    # A list of dicts is one table's rows.
    is_list = isinstance(given, list | tuple) and not any(isinstance(item, dict) for item in given)
    items = given if is_list else [given]
    sheets = [Path(item) if isinstance(item, str | os.PathLike) else listed("labels", item) for item in items]
    return Labels.read(sheets, columns)


def _like(frame: Any, table: pa.Table) -> Any:
    if pandas_of(frame):
        return table.to_pandas()
    return sys.modules["polars"].from_arrow(table) if type(frame).__module__.startswith("polars") else table
