"""Turns records into a dataset. The experiments need two classes, and two values of each confounder."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamadj.engine.categories import category_key
from streamadj.errors import StreamadjError
from streamadj.experiments.baselines import Integers
from streamadj.experiments.data.categories import BLANK, categories
from streamadj.experiments.data.dataset import Corpus, Dataset, Variable
from streamadj.features.keywords import Keywords
from streamadj.features.texts import Texts
from streamadj.limits import MAX_VALUES
from streamadj.records.batch import CONFOUNDER

_SHOWN = 8


def load(
    records: pa.Table, label: str, keywords: Mapping[str, Sequence[str]], contrasts: Mapping[str, str]
) -> tuple[Dataset, int]:
    """The messages that have a label and all confounders, and the number of those that do not.

    Parameters
    ----------
    records
        As the engine takes them.
    label
        The user's name for the label.
    contrasts
        For the label or a confounder, by name, the value to set against all others.
    """
    messages = _with_late_labels(records)
    text = messages["text"].cast(pa.large_string()).combine_chunks()
    columns = {
        name.removeprefix(CONFOUNDER): messages[name] for name in messages.column_names if name.startswith(CONFOUNDER)
    }
    for name, words in keywords.items():
        columns[name] = pa.array(Keywords(words).find(Texts.of(text))).cast(pa.string())
    if not columns:
        raise StreamadjError("an experiment needs a confounder: give --confounder or --confounder-keywords")
    if label in columns:
        raise StreamadjError(f"{label!r} is given as both the label and a confounder")
    columns = {label: _column(messages, "label"), **columns}
    if unknown := sorted(set(contrasts) - set(columns)):
        raise StreamadjError(f"--contrast names {unknown[0]!r}, which is not one of {', '.join(columns)}")
    variables, codes = zip(*(_binary(name, own, contrasts.get(name)) for name, own in columns.items()), strict=True)
    _, authors = categories(_column(messages, "author"))
    rows = np.arange(len(messages))
    data = Dataset(
        label=variables[0],
        confounders=variables[1:],
        corpus=Corpus(text),
        rows=rows,
        y=codes[0],
        z=np.column_stack(codes[1:]),
        author=np.where(authors == BLANK, authors.max() + 1 + rows, authors),
        has_authors=bool(authors.max() != BLANK),
        time=_times(messages),
    )
    complete = np.min(codes, axis=0) != BLANK
    if not complete.any():
        raise StreamadjError(f"no message has a value for each of {', '.join(columns)}")
    return data.take(complete), int(np.sum(~complete))


def _column(table: pa.Table, name: str) -> pa.ChunkedArray:
    return table[name] if name in table.column_names else pa.chunked_array([pa.nulls(len(table), pa.string())])


def _with_late_labels(records: pa.Table) -> pa.Table:
    has_text = pc.is_valid(_column(records, "text"))
    messages, late = records.filter(has_text), records.filter(pc.invert(has_text))
    if not len(messages):
        raise StreamadjError("the input has no messages")
    if len(late):
        late = late.take(pc.index_in(messages["id"], late["id"]))
        for place, name in enumerate(messages.column_names):
            if name == "label" or name.startswith(CONFOUNDER):
                messages = messages.set_column(place, name, pc.coalesce(messages[name], late[name]))
    return messages


def _times(messages: pa.Table) -> np.ndarray | None:
    """As in the engine, the clock stands still over a message without a time."""
    if (time := _column(messages, "time")).null_count == len(time):
        return None
    return np.asarray(pc.fill_null_backward(pc.fill_null_forward(time)).to_numpy())


def _binary(name: str, column: pa.ChunkedArray, contrast: str | None) -> tuple[Variable, Integers]:
    """1 is the value asked for; else the later of two in sort order, or the commonest of more."""
    values, codes = categories(column)
    listing = ", ".join(map(repr, values[:_SHOWN])) + ", …" * (len(values) > _SHOWN) or "none"
    if not 2 <= len(values) <= MAX_VALUES:
        raise StreamadjError(f"{name} needs from 2 to {MAX_VALUES} values, and has {len(values):,}: {listing}")
    keys = [category_key(value) for value in values]
    if contrast is None:
        one = 1 if len(values) == 2 else int(np.bincount(codes[codes != BLANK]).argmax())
    elif category_key(contrast) in keys:
        one = keys.index(category_key(contrast))
    else:
        raise StreamadjError(f"--contrast: {name} is never {contrast!r}; its values are {listing}")
    zero = values[1 - one] if len(values) == 2 else f"not {values[one]}"
    return Variable(name, (zero, values[one])), np.where(codes == BLANK, BLANK, codes == one)
