"""Reads files and tables of labels."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from streamadj.errors import StreamadjError
from streamadj.io import read_columns
from streamadj.io.blocks import Notes, listed
from streamadj.io.skipped import Skipped
from streamadj.labels.keys import Address, Draw
from streamadj.records.cells import as_cells
from streamadj.records.check import trimmed
from streamadj.records.columns import Columns, fold, several
from streamadj.records.parse import fields_of

Sheet = Path | Sequence[Any]
"""A file, or a table's rows."""
_Table = Mapping[str, Sequence[str | None]]
"""Columns of trimmed strings."""

_FURTHER_LABELS = [f"{name}{number}" for name in ("label", "coder") for number in range(1, 10)]
"""Columns for several coders in one sheet. `Label 2` and `label_2` are spellings of `label2`."""
_CODERS = ("coder", "annotator")
_OF_TOOLS = ("probability", "annotation_id", "created_at", "updated_at", "lead_time")
"""Columns that `sample` and Label Studio write, and that hold no coder's work."""
_REMEDY = "save the labels alone, a file for each coder, as .xlsx with one sheet or as CSV in UTF-8"


class Entry(NamedTuple):
    """One coder's answer for one message. The label is None where it was left blank."""

    coder: str
    id: str | None
    address: Address | None
    draw: Draw | None
    label: str | None
    model: str | None = None
    """The tenant, where the file names it."""
    text: str | None = None
    """What the coder read, in a sheet from `sample`."""


def read_entries(name: str, sheet: Sheet, columns: Columns, skipped: Skipped, notes: Notes) -> list[Entry]:
    """A sheet has `id` and `label`, and a coder's own file may use the corpus's names for them.

    The columns that have no known use are named in the notes, since one may be a further coder's.
    """
    names = ["id", "label", "draw", "text", *_CODERS, *_FURTHER_LABELS, columns.id, columns.label]
    wanted = list({fold(column): column for column in (columns.model_per, *reversed(names)) if column}.values())
    if isinstance(sheet, Path):
        table, present = _from_file(sheet, wanted, columns, skipped, notes)
    else:
        table, present = _from_rows(sheet, wanted)
    known = set(map(fold, (*wanted, *columns.sources.values(), *_OF_TOOLS)))
    unread = sorted(column for column in present if fold(column) not in known)
    if shown := " and ".join(filter(None, [listed(unread), "a column without a name" * ("" in unread)])):
        notes.add(
            f"Not read in {name}: {shown}. To count a column as a further coder, name it label2, label3 and so on."
        )
    return list(_entries(name, table, columns, notes))


def _from_file(
    path: Path, names: list[str], columns: Columns, skipped: Skipped, notes: Notes
) -> tuple[_Table, set[str]]:
    nullable, seen = () if columns.missing else [name for name in names if name != "text"], set[str]()
    try:
        return read_columns([str(path)], (), names, skipped, notes, nullable, seen).to_pydict(), seen
    except StreamadjError as error:
        cause, _, remedy = str(error).rpartition("; ")
        if "--" not in remedy:
            raise
        # The flags that it names apply to the corpus alone.
        raise StreamadjError(f"{cause or remedy}; {_REMEDY}") from None


def _from_rows(rows: Sequence[Any], names: list[str]) -> tuple[_Table, set[str]]:
    wanted, bad = {f"column:{name}": name for name in names}, dict[int, str]()
    cells = as_cells((fields := fields_of(rows, bad)).find_all(wanted), wanted, bad)
    for row, reason in sorted(bad.items()):
        raise StreamadjError(f"row {row} of the labels: {reason}")
    return {wanted[part]: trimmed(column).to_pylist() for part, column in cells.items()}, set(fields.names)


def _entries(name: str, table: _Table, columns: Columns, notes: Notes) -> Iterator[Entry]:
    filled = {fold(column): values for column, values in table.items() if any(values)}

    def first(*names: str | None) -> Sequence[str | None]:
        found = (filled[fold(name)] for name in names if name and fold(name) in filled)
        return next(found, [None] * max(map(len, table.values()), default=0))

    ids, words, coders = first(columns.id, "id"), first("draw"), first(*_CODERS)
    models, texts = first(columns.model_per), first("text")
    if not any(ids) and not any(words):
        raise StreamadjError(f"{name} has no ids: a file of labels needs the columns 'id' and 'label'")
    answers = {column: filled[column] for column in _FURTHER_LABELS if column in filled}
    if any(main := first(columns.label, "label")) or not answers:
        answers = {"label": main, **answers}
    if filled.get("label", main) is not main:
        notes.add(f"Not read in {name}: 'label', since --label names {columns.label!r}.")
    missing = {spelling.strip().lower() for spelling in several(columns.missing or ())}
    for row, (given, word, coder) in enumerate(zip(ids, words, coders, strict=True)):
        draw = Draw.parse(word) if word else None
        if word and not draw:
            raise StreamadjError(f"{name}: {word[:80]!r} in the column 'draw' is not as sample wrote it; restore it")
        address = draw.address if draw else Address.of_invented_id(given or "")
        for column, labels in answers.items():
            label = None if (labels[row] or "").lower() in missing else labels[row]
            if given or address or label:
                who = [name, *[column] * (len(answers) > 1), *filter(None, [coder])]
                yield Entry(", ".join(who), given, address, draw, label, models[row], texts[row] if draw else None)
