"""Turns a user's files into a dataset. The experiments need two classes, and two values of each confounder."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamadj.errors import StreamadjError
from streamadj.experiments.baselines import Integers
from streamadj.experiments.dataset import Corpus, Dataset, Variable
from streamadj.features.keywords import Keywords
from streamadj.features.texts import Texts
from streamadj.io import Source
from streamadj.labels.keys import strings
from streamadj.limits import MAX_VALUES
from streamadj.records.batch import CONFOUNDER
from streamadj.records.categories import category_key
from streamadj.records.numbering import BLANK, categories
from streamadj.settings import Settings

_SHOWN = 8
_UNITS = {"day": "D", "month": "M", "year": "Y"}


def prepare(
    source: Source, given: Mapping[str, Any], contrasts: Mapping[str, str], per_author: str | None
) -> tuple[Dataset, Settings, dict[str, str]]:
    """The data, the engine's settings, and facts about both for the report."""
    asked = Settings.parse(given)
    data, left_out = load(source.table(), source.columns.label or "label", asked.keywords, contrasts)
    facts = {"Data": f"{len(data):,} messages" + f" by {len(np.unique(data.author)):,} authors" * data.has_authors}
    if per_author:
        data, _ = data.merge(_periods(data, per_author))
        facts["Data"] += f", joined into {len(data):,} documents"
    if left_out:
        facts["Left out"] = f"{left_out:,} messages that lack the label or a confounder, or are repeats"
    if source.skipped:
        facts["Skipped"] = f"{len(source.skipped):,} bad rows"
    # Keyword confounders are columns by now, which lets a test withhold them and `noise` corrupt them.
    return data, Settings.parse({**given, "confounders": asked.names, "keywords": {}}), facts


def _periods(data: Dataset, period: str) -> np.ndarray:
    if not data.has_authors:
        raise StreamadjError("--per-author needs the messages' authors: give --author")
    if period == "all":
        return np.zeros(len(data), int)
    if data.time is None:
        raise StreamadjError(f"--per-author {period} needs the messages' times: give --time")
    return data.time.astype(f"datetime64[{_UNITS[period]}]").astype(int)


def load(
    records: pa.Table, label: str, keywords: Mapping[str, Sequence[str]], contrasts: Mapping[str, str]
) -> tuple[Dataset, int]:
    """The messages that have a label and all confounders, and the number of those that are left out.

    ``label`` is the user's name for the label. ``contrasts`` gives, for the label or a confounder, the value to set
    against all others.
    """
    messages = _messages(records)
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
    columns = {label: strings(messages, "label"), **columns}
    if unknown := sorted(set(contrasts) - set(columns)):
        raise StreamadjError(f"--contrast names {unknown[0]!r}, which is not one of {', '.join(columns)}")
    variables, codes = zip(*(_binary(name, each, contrasts.get(name)) for name, each in columns.items()), strict=True)
    _, authors = categories(strings(messages, "author"))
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
    return data.take(complete), int(len(records) - records["text"].null_count - complete.sum())


def _messages(records: pa.Table) -> pa.Table:
    """Each message once, with the last label that it was given. A late label whose id has two texts joins neither."""
    rows, is_message = np.arange(len(records)), np.asarray(records["text"].is_valid())
    if not is_message.any():
        raise StreamadjError("the input has no messages")
    ids, texts = (_numbered(strings(records, name)) for name in ("id", "text"))
    _, first, pair = np.unique(ids * 2 * len(rows) + texts, return_index=True, return_inverse=True)
    kept, message = first[is_message[first]], np.where(is_message, first[pair], -1)
    only = np.full(2 * len(rows), -1)
    only[ids[kept]] = np.where(np.bincount(ids[kept])[ids[kept]] == 1, kept, -1)
    message[~is_message] = only[ids[~is_message]]
    for place, name in enumerate(records.column_names):
        if name == "label" or name.startswith(CONFOUNDER):
            latest, given = rows.copy(), rows[np.asarray(records[name].is_valid()) & (message >= 0)]
            np.maximum.at(latest, message[given], given)
            records = records.set_column(place, name, records[name].take(latest))
    return records.take(np.sort(kept))


def _numbered(column: pa.ChunkedArray) -> Integers:
    """A number below twice the rows for each distinct value, and another for each null."""
    numbers = np.asarray(pc.index_in(column, pc.unique(column.drop_null().cast(pa.large_string()))).fill_null(-1))
    return np.where(numbers < 0, len(numbers) + np.arange(len(numbers)), numbers)


def _times(messages: pa.Table) -> np.ndarray | None:
    """As in the engine, the clock stands still over a message without a time."""
    if (time := strings(messages, "time")).null_count == len(time):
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
