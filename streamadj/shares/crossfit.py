"""Cross-fitting: every message is scored by a model that has learned from all labels but those of its own fold."""

from collections import Counter
from collections.abc import Iterable

import msgspec
import numpy as np
import pyarrow as pa

from streamadj import encoder
from streamadj.engine import Engine, category_key
from streamadj.estimates.intervals import Array, index_in
from streamadj.estimates.text import BLOCKS, VALUES, Scored
from streamadj.labels.keys import strings
from streamadj.records.batch import CONFOUNDER
from streamadj.records.columns import is_input
from streamadj.settings import Settings

MOST_LEARNED, MOST_SCORES = 200_000, 10_000_000
"""Labels that are learned from, and those times the classes. All labels still count in the shares."""
FEWEST_FOLDS, WORK = 3, 200_000
"""There are as many folds as allow about WORK labels to be learned in all, and at most BLOCKS."""
SLICE = 2048


def training_set(batches: Iterable[pa.RecordBatch], labelled: pa.RecordBatch, classes: int) -> pa.RecordBatch:
    """Labelled messages with their inputs and their `row`, in order of time. Of too many, a random part."""
    keys = np.asarray(labelled["key"])
    limit, found = np.sort(keys)[: min(MOST_LEARNED, MOST_SCORES // classes)].max(initial=0), []
    for batch in batches:
        rows = index_in(batch["place"], labelled["place"])
        used = (rows >= 0) & (np.asarray(batch["key"]) <= limit)
        columns = dict(zip(batch.schema.names, batch.filter(used).columns, strict=True))
        columns |= dict(zip(labelled.schema.names, labelled.take(rows[used]).columns, strict=True))
        found.append(pa.table(columns | {"row": rows[used]}))
    table = pa.concat_tables(found, promote_options="default").sort_by([("time", "ascending"), ("key", "ascending")])
    return pa.record_batch({name: table[name].combine_chunks() for name in table.column_names})


class CrossFit:
    """Models that go on from a loaded one, or start with the settings. With no labels there is one.

    A message's fold follows from the hash of its id and text. But the labels that are marked `apart` are cut into runs
    in time, so that their scores show how a model fares in a period that it has no label from.
    """

    def __init__(self, start: Engine | Settings, training: pa.RecordBatch, classes: list[str], apart: Array) -> None:
        self.settings, self._classes = start if isinstance(start, Settings) else start.settings, classes
        count = int(np.clip(WORK // len(training), FEWEST_FOLDS, BLOCKS)) if len(training) else 1
        self.engines = [_fresh(start) for _ in range(count)]
        runs = (np.arange(len(training)) * BLOCKS // max(len(training), 1)) % count
        self.folds = np.where(apart & np.asarray(training["time"].is_valid()), runs, self.folds_of(training))
        """Of the training set."""
        inputs = self.inputs(training)
        # The order is random, since a finished corpus has no latest state to follow.
        order, openers = np.argsort(training["key"]), self._openers(inputs, classes * bool(len(training)))
        for fold, engine in enumerate(self.engines):
            others = inputs.take(order[self.folds[order] != fold]).drop_columns("author")
            for records in (openers, *(others[at : at + SLICE] for at in range(0, len(others), SLICE))):
                engine.process(records)

    def folds_of(self, batch: pa.RecordBatch) -> Array:
        return np.asarray(np.asarray(batch["key"]) % len(self.engines)).astype(int)

    def inputs(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """What the models read. Without ids and times, nothing waits and nothing is a repeat."""
        names = ["text", "label", "author", *(CONFOUNDER + name for name in self.settings.confounders)]
        names += filter(is_input, batch.schema.names)
        inputs, settings = pa.record_batch({name: strings(batch, name) for name in names}), self.settings
        return encoder.load(settings.encoder).add_vectors(inputs) if settings.encoder else inputs

    def score(self, batch: pa.RecordBatch, folds: Array) -> Scored:
        inputs, order = self.inputs(batch), np.argsort(folds, kind="stable")
        parts = [
            in_order(engine.scored(inputs.filter(folds == fold)), engine, self._classes)
            for fold, engine in enumerate(self.engines)
        ]
        return Scored.joined(parts).take(np.argsort(order))

    def _openers(self, inputs: pa.RecordBatch, classes: list[str]) -> pa.RecordBatch:
        """Empty messages with each class and the commonest values, so that all the models number these alike."""
        columns: dict[str, list[str]] = {"text": [""], "label": classes}
        for part in (CONFOUNDER + name for name in self.settings.confounders[:1]):
            columns[part] = [value for value, _ in Counter(inputs[part].drop_null().to_pylist()).most_common(VALUES)]
        size = max(map(len, columns.values())) * bool(classes)
        rows = [{part: values[row % len(values)] for part, values in columns.items() if values} for row in range(size)]
        return pa.RecordBatch.from_pylist(rows, inputs.schema)


def in_order(scored: Scored, engine: Engine, classes: list[str]) -> Scored:
    """With a column for each of `classes` in place of the engine's own, which may lack some or have others."""
    places = {category_key(name): at for at, name in enumerate(classes)}
    columns = np.array([*(places.get(category_key(name), -1) for name in engine.classes), -1])
    evidence = np.full((len(scored.y), len(classes) + 1), 1e-9, np.float32)
    evidence[:, columns[:-1]] += scored.evidence
    evidence = evidence[:, :-1]
    return scored._replace(evidence=evidence / evidence.sum(axis=1, keepdims=True), y=columns[scored.y])


def _fresh(start: Engine | Settings) -> Engine:
    """A new engine or a copy, which learns each label at once and reports no windows."""
    if isinstance(start, Settings):
        engine = Engine(msgspec.structs.replace(start, model_per=""))
    else:
        engine = Engine.from_bytes(start.to_bytes())
    engine.reconfigure(engine.settings.changed({"label_delay": 0, "window": 10**12, "classes": ()}))
    return engine
