"""Takes a batch through the models: encodes it part by part, runs the loop, and gathers what comes out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamadj.compiled import Floats, Integers, zeros
from streamadj.engine import encoding
from streamadj.engine.encoding import Reasons, column
from streamadj.engine.predictions import Predictions
from streamadj.engine.runner import Runner
from streamadj.engine.tenant import Tenant
from streamadj.engine.tenants import Groups, Tenants
from streamadj.features import bags, vocabulary
from streamadj.features.bag import Rules
from streamadj.features.keywords import Keywords
from streamadj.features.texts import Texts, hashes_of
from streamadj.runtime.ids import keys_of
from streamadj.runtime.message import END_OF_TIME, NO_TIME, NONE, Message
from streamadj.runtime.state import (
    HOLDING,
    JOINED,
    LEARNING,
    LIKELIHOODS,
    REPEATED,
    SCORED,
    SCORING,
    SKIPPED,
    UNMATCHED,
    Batch,
)
from streamadj.runtime.trace import Step
from streamadj.settings import Settings
from streamadj.status import Event


class Prepared(NamedTuple):
    """Records whose features have been found, by `Engine.prepare`."""

    batch: pa.RecordBatch
    texts: Texts
    hashes: Integers
    pieces: Iterable[tuple[slice, bags.Bags]]

    @classmethod
    def of(cls, batch: pa.RecordBatch, rules: Rules) -> "Prepared":
        """The features are found as the pieces are read."""
        texts = Texts.of(encoding.text_column(batch))
        return cls(batch, texts, hashes_of(texts), bags.read(texts, rules))


@dataclass(frozen=True)
class Output:
    """What `Engine.process` gives. Rows are counted from 0.

    Attributes
    ----------
    predictions, events
        In order.
    rejected
        The rows that were skipped, each with its reason.
    dropped
        The same for those that lost only a label or a confounder's value, or whose tenant was refused a model.
    unmatched
        The rows without a text that found no waiting message: labels that are early, overdue or not the first.
    """

    predictions: Predictions
    events: list[Event]
    rejected: list[tuple[int, str]]
    dropped: list[tuple[int, str]]
    unmatched: Integers
    _outcomes: list[tuple[NDArray[Any], list[Tenant]]]

    @cached_property
    def outcomes(self) -> NDArray[Any]:
        """After `Engine.keep_outcomes`, a `Step` for each prediction that met its first label."""
        return np.concatenate([zeros(Step, 0)[:], *(steps for steps, _ in self._outcomes)], dtype=Step.dtype)

    @cached_property
    def outcome_models(self) -> list[str]:
        """The tenant of each; empty names where the engine has none."""
        return [tenants[at].name for steps, tenants in self._outcomes for at in steps["stream"].tolist()]


def _stacked(parts: list[Floats]) -> Floats:
    width = max(part.shape[1] for part in parts)
    return parts[0] if len(parts) == 1 else np.vstack([np.pad(p, ((0, 0), (0, width - p.shape[1]))) for p in parts])


class Processing:
    """One batch on its way. `weights` are those of the labels of anonymous messages, which are joined by content."""

    def __init__(
        self,
        settings: Settings,
        tenants: Tenants,
        runner: Runner,
        keywords: dict[str, Keywords | None],
        prepared: Prepared,
        mode: int,
        watermark: int = END_OF_TIME,
        weights: Floats | None = None,
    ) -> None:
        self._settings, self._tenants, self._runner, self._keywords = settings, tenants, runner, keywords
        self._prepared, self._mode, self._watermark, self._is_anonymous = prepared, mode, watermark, weights is not None
        self._fields, self._rejected = encoding.fields_of(prepared.batch, settings)
        self.records, self._classes = np.empty(len(prepared.batch), Message.dtype), np.zeros(len(prepared.batch), "i2")
        self.contents = prepared.hashes.copy()
        if weights is not None:
            self._fields |= {"weight": weights, "anonymous": np.ones(len(weights), bool)}
        self._dropped: Reasons = {}
        self._events: list[Event] = []
        self._outcomes: list[tuple[NDArray[Any], list[Tenant]]] = []
        self._fates = np.where(self._fields["has_text"], SCORED, JOINED).astype(np.int8)
        self._owners = np.full(len(self.records), NONE)
        self._met: dict[Tenant, int] = {}
        self._old_names: list[tuple[int, Tenant, list[str]]] = []
        self._results: list[tuple[pa.Array, Floats, Floats]] = []

    def _parts(self, for_all: NDArray[np.bool_]) -> Iterator[tuple[slice, bags.Bags]]:
        for rows, found in self._prepared.pieces:
            for some in self._tenants.cuts(for_all[rows]) if self._mode < SCORING else [slice(0, len(for_all[rows]))]:
                part = slice(rows.start + some.start, rows.start + some.stop)
                yield part, found._replace(offsets=found.offsets[some.start : some.stop + 1])

    def run(self, visit_all: bool = False) -> Output:
        """With `visit_all`, the models that have no record here also do what has become due."""
        batch = self._prepared.batch
        names, is_used = column(batch, "model", pa.string()), np.ones(len(batch), bool)
        is_used[list(self._rejected)] = False
        for_all = is_used & self._fields["erases"] & ~encoding.valid(names) & bool(self._settings.model_per)
        self._fields["time"] = np.where(for_all, NO_TIME, self._fields["time"])
        for rows, found in self._parts(for_all):
            refused: Reasons = {}
            is_own, everywhere = (is_used & ~for_all)[rows], np.flatnonzero(for_all[rows])
            groups = self._tenants.group(names[rows], is_own, refused if self._mode < SCORING else None)
            if (visit_all and not rows.start) or (len(everywhere) and self._mode < SCORING):
                groups = self._tenants.with_all(groups)
            with self._runner.uninterrupted():
                self._take(rows, found, groups, everywhere, refused)
        self._fates[list(self._rejected)] = SKIPPED
        unmatched = np.flatnonzero(self._fates == UNMATCHED)
        rejected, dropped = sorted(self._rejected.items()), sorted(self._dropped.items())
        return Output(self._predictions(names), self._events, rejected, dropped, unmatched, self._outcomes)

    def _take(self, rows: slice, found: bags.Bags, groups: Groups, for_all: Integers, dropped: Reasons) -> None:
        settings, mode, batch = self._settings, self._mode, Batch()
        records: Any = self.records[rows]
        fields = {name: values[rows] for name, values in self._fields.items()}
        given, rejected, starts = self._prepared.batch[rows], Reasons(), np.zeros((3, len(records) + 1), np.int64)
        if (settings.vectors or settings.encoder) and "vector" in given.schema.names:
            batch.vectors, starts[1] = encoding.vectors_of(given, groups, mode, rejected)
            self._hash_vectors(rows, batch.vectors, starts[1])
        ids = encoding.name_records(given, fields, self.contents[rows], groups, settings, mode)
        if self._is_anonymous:
            fields["id"] = fields["key"] = keys_of(self.contents[rows])
            fields.pop("asked", None)
        if mode != SCORING:
            encoding.code_values(given, fields, groups, self._keywords, mode, dropped)
        if mode != SCORING or settings.suggestions:
            batch.suggestions, starts[2] = encoding.code_classes(given, fields, groups, settings, mode, dropped)
        for reasons, kept in ((rejected, self._rejected), (dropped, self._dropped)):
            kept |= {rows.start + row: reason for row, reason in reasons.items()}
        if mode >= SCORING:
            groups.owners[~fields["has_text"]], for_all = NONE, for_all[:0]
        encoding.pack(fields, records)

        width = 0
        for tenant in groups.tenants:
            self._runner.fit(tenant)
            width = max(width, len(tenant.classes.spellings))
            tenant.summary = tenant.summary if mode >= SCORING else None
        batch.watermark, batch.records = self._watermark, records
        batch.fates, batch.classes = self._fates[rows], self._classes[rows]
        batch.hashes, batch.values, starts[0], batch.starts = *found, starts
        values = [len(tenant.spellings(0)) for tenant in groups.tenants if mode == LIKELIHOODS and settings.names]
        batch.proba, batch.plain = np.zeros((len(records), width)), np.zeros((len(records), max([width, *values])))
        if groups.tenants:
            self._runner.fit_text(groups.tenants[0], int(np.diff(found.offsets).max(initial=0)))
            learns_names = settings.suggestions and mode in (LEARNING, HOLDING)
            self._run(batch, groups, for_all, rows, encoding.respellings(given, fields, groups) if learns_names else {})
            self._note_words(rows, groups)
        places = [self._met.setdefault(tenant, len(self._met)) for tenant in groups.tenants]
        self._owners[rows] = np.array([*places, NONE])[groups.owners]
        self._results.append((ids, batch.proba, batch.plain))

    def _run(
        self, batch: Batch, groups: Groups, for_all: Integers, rows: slice, respelled: dict[int, tuple[Tenant, str]]
    ) -> None:
        """A class that is respelled has its new name from that row on, wherever the batch was cut."""
        batch.streams = [tenant.stream for tenant in groups.tenants]
        for first, end in pairwise([0, *respelled, len(groups.owners)]):
            batch.order, batch.ends = groups.order(for_all, first, end)
            events, outcomes = self._runner.run(batch, self._mode, groups.tenants)
            self._events += events
            self._outcomes += [(steps, groups.tenants) for steps in outcomes]
            if end in respelled:
                tenant, name = respelled[end]
                self._old_names.append((rows.start + end, tenant, tenant.names()))
                tenant.rename(None, name, name)

    def _hash_vectors(self, rows: slice, numbers: Floats, starts: Integers) -> None:
        """A message that has only a vector is told from another by that."""
        if (
            is_bare := (np.diff(self._prepared.texts.offsets[rows.start : rows.stop + 1]) == 0) & (np.diff(starts) > 0)
        ).any():
            self.contents[rows][is_bare] = hashes_of(Texts(numbers.view(np.uint8), 4 * starts))[is_bare]

    def _note_words(self, rows: slice, groups: Groups) -> None:
        serials, texts = self.records["serial"][rows].copy(), self._prepared.texts
        at = np.flatnonzero(vocabulary.is_sampled(serials, bool(self._settings.model_per)))
        if len(at):
            notes, own = vocabulary.Notes(), rows.start + at
            notes.vocabularies = [tenant.vocabulary for tenant in groups.tenants]
            columns = groups.owners[at], texts.offsets[own], texts.offsets[own + 1], self.records["text"][own]
            vocabulary.note_words(notes, texts.data, np.column_stack(columns))

    def _predictions(self, names: pa.Array) -> Predictions:
        rows, classes = np.flatnonzero(self._fates <= REPEATED), [tenant.names() for tenant in self._met]
        for end, tenant, old in self._old_names:
            if (is_earlier := self._owners[:end] == self._met[tenant]).any():
                self._owners[:end][is_earlier], classes = len(classes), [*classes, old]
        ids, proba, plain = zip(*self._results, strict=True)
        some: Any = slice(None) if len(rows) == len(self.records) else rows

        def taken(values: pa.Array) -> pa.Array:
            return values if isinstance(some, slice) else values.take(rows)

        return Predictions(
            ids=taken(ids[0] if len(ids) == 1 else pa.concat_arrays(ids)),
            rows=rows,
            models=taken(names) if self._settings.model_per else None,
            repeats=self._fates[some] == REPEATED,
            ask_probability=self.records["asked"][some] if self._settings.ask else None,
            _proba=_stacked(list(proba))[some],
            _plain=_stacked(list(plain))[some],
            _known=self._classes[some],
            _owners=self._owners[some],
            _names=classes,
            _batch=self._prepared.batch,
            _lists_all=self._settings.all_classes,
        )
