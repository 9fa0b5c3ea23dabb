"""The labelled messages of a corpus: from its own column, from its late labels and from files of labels."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamadj.engine import Engine, category_key
from streamadj.estimates.audits import MOST_UNANSWERED
from streamadj.estimates.intervals import Array, index_in
from streamadj.io.skipped import Skipped
from streamadj.labels.joining import Joined, Labels
from streamadj.labels.keys import strings
from streamadj.labels.reading import Entry
from streamadj.records.batch import CONFOUNDER, TIME
from streamadj.settings import Settings
from streamadj.shares.corpus import Corpus

_OF_MESSAGE = {"place": pa.int64(), "cell": pa.int64(), "key": pa.uint64(), "time": TIME}


class Labelled(NamedTuple):
    table: pa.RecordBatch
    """A row for each, in order of `place`, with its `cell`, `key`, `time`, `label` and confounders."""
    audited: Array
    """For each, whether the corpus marks it as drawn at random, or the setting `ask` drew it."""
    messages: Array
    """In each cell, with a label or not."""
    unmatched: int
    """Late labels that found no message, or several."""
    refused: int
    """Labels that are not among the setting `classes`."""


def find_labelled(corpus: Corpus, sheets: Joined | None, settings: Settings) -> Labelled:
    """A sheet's label goes before a late one, and that before the message's own. Of several, the last counts."""
    answers = {"label": pa.string(), "audited": pa.bool_()}
    answers |= {CONFOUNDER + name: pa.string() for name in settings.confounders}
    late, unmatched = _late_labels(corpus) if corpus.late_labels else ([], 0)
    coded = sheets.labels if sheets else {}
    sources = [*corpus.labelled_repeats, *late, pa.record_batch({"place": [*coded], "label": [*coded.values()]})]
    given = pa.Table.from_batches(_columns(batch, {"place": pa.int64(), **answers}) for batch in sources)
    last = given.group_by("place", use_threads=False).aggregate([(name, "last") for name in answers]).sort_by("place")

    asking = Engine(Settings(ask=settings.ask, table_mb=1)) if settings.ask else None
    found, (messages, asks) = [], np.zeros((2, len(corpus.cells)), np.int64)
    for batch in corpus.batches():
        own, asked = _columns(batch, _OF_MESSAGE | answers), _asked(asking, batch)
        rows = index_in(batch["place"], last["place"])
        amended = last.take(pa.array(rows, mask=rows < 0))
        columns = {name: own[name] for name in _OF_MESSAGE} | {"asked": pa.array(asked)}
        columns |= {name: pc.coalesce(amended[f"{name}_last"], own[name]) for name in answers}
        found.append(pa.table(columns).filter(columns["label"].is_valid()))
        messages += np.bincount(batch["cell"], minlength=len(messages))
        asks += np.bincount(np.asarray(batch["cell"])[asked], minlength=len(asks))

    table, allowed = pa.concat_tables(found).sort_by("place"), {*map(category_key, settings.classes)}
    classes = [name for name in table["label"].unique().to_pylist() if not allowed or category_key(name) in allowed]
    kept = table.filter(pc.is_in(table["label"], pa.array(classes, pa.string())))
    cell, asked = np.asarray(kept["cell"]), np.asarray(kept["asked"], bool)
    answered = np.bincount(cell[asked], minlength=len(asks)) >= (1 - MOST_UNANSWERED) * asks
    audited = np.asarray(kept["audited"].fill_null(False), bool) | (asked & answered[cell])
    kept = kept.drop_columns(["audited", "asked"]).to_struct_array().combine_chunks()
    return Labelled(pa.RecordBatch.from_struct_array(kept), audited, messages, unmatched, len(table) - len(kept))


def _columns(batch: pa.RecordBatch, types: dict[str, pa.DataType]) -> pa.RecordBatch:
    """Just these columns. One that the batch lacks is null."""
    return pa.record_batch({name: strings(batch, name).cast(kind) for name, kind in types.items()})


def _late_labels(corpus: Corpus) -> tuple[list[pa.RecordBatch], int]:
    """The last late label of each message, by its place, and the number of those without a message."""
    table = pa.concat_tables(map(pa.table, corpus.late_labels), promote_options="default")
    records = table.combine_chunks().to_batches()[0]
    fields = zip(*(strings(records, name).to_pylist() for name in ("id", "label", "model")), strict=True)
    entries = [Entry(str(row), name, None, None, label, model) for row, (name, label, model) in enumerate(fields)]
    late = corpus.join(Labels({"late labels": entries}, Skipped()))
    last = {place: int(votes[-1].coder) for place, votes in late.votes.items() if votes}
    found = records.take(pa.array(last.values(), pa.int64())).append_column("place", pa.array(last, pa.int64()))
    return [found], len(late.unmatched) + len(late.ambiguous)


def _asked(engine: Engine | None, batch: pa.RecordBatch) -> Array:
    """Whether the setting `ask` draws each message, which depends on its id alone."""
    if engine is None:
        return np.zeros(len(batch), bool)
    ids = strings(batch, "id")
    drawn = engine.score(pa.record_batch({"id": ids, "text": pa.repeat("", len(batch))})).asked
    return np.asarray(drawn & np.asarray(ids.is_valid()))
