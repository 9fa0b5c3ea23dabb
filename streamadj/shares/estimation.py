"""From a corpus and its labels to one model's shares: in each cell, in each period, in each group and overall."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamadj.engine import Engine
from streamadj.errors import StreamadjError
from streamadj.estimates.audits import Audit, Sample, from_audit
from streamadj.estimates.intervals import Array, index_in, totals
from streamadj.estimates.shares import Shares, combine
from streamadj.estimates.text import FEW_LABELS, Quantifier, Scored, Text, gives_away
from streamadj.limits import MAX_CLASSES
from streamadj.records.numbering import categories
from streamadj.settings import Settings
from streamadj.shares.corpus import Cell, Corpus
from streamadj.shares.crossfit import SLICE, CrossFit, in_order, training_set
from streamadj.shares.design import Design
from streamadj.shares.labelled import Labelled
from streamadj.shares.sums import Sums
from streamadj.shares.unlabelled import FromText

Progress = Callable[[int], None]
_REMEDY = "Label a random sample, which streamadj sample draws."


class Level(NamedTuple):
    """Some sets of cells, in order. A part of a key that the sets are not cut by is None, or empty."""

    keys: list[Cell]
    messages: Array
    labels: Array
    shares: Shares
    plain: Shares
    """The same, but an audit's figures take nothing from the text. Only such intervals combine into a difference's."""
    audit: Audit


@dataclass
class Estimates:
    model: str | None
    classes: list[str]
    cells: Level
    periods: Level
    groups: Level
    whole: Level
    pooled: bool
    """Whether an audit's figures draw on the estimate from text, since most labels are outside the audits."""
    folds: int
    """Of the cross-fitting, or 0 if no model was needed."""
    warnings: list[str] = field(default_factory=list)


class Estimation:
    """The work for one tenant, or for a corpus that has none. Its cells and labels are numbered afresh."""

    def __init__(self, corpus: Corpus, model: str | None, labelled: Labelled, design: Design) -> None:
        self._corpus, self._model, self._warnings = corpus, model, list[str]()
        self._cause = "The labels have only one class"  # Of a share that cannot be given.
        used = (at for at in corpus.cells_of[model] if labelled.messages[at])  # A cell may have only repeats.
        cells = np.array(sorted(used, key=lambda at: corpus.cells[at].order()))
        self._number = np.full(len(corpus.cells), -1)
        self._number[cells] = np.arange(len(cells))
        rows = np.flatnonzero(self._number[labelled.table["cell"]] >= 0)
        self._labelled, self._design = labelled.table.take(rows), design.take(rows, cells)
        self._cell, self._messages = self._number[self._labelled["cell"]], labelled.messages[cells]
        keys = [Cell(corpus.cells[at].period, corpus.cells[at].group[corpus.tenants :]) for at in cells]
        periods, groups = [Cell(key.period, ()) for key in keys], [Cell(None, key.group) for key in keys]
        self._cuts = [*map(_sets, (keys, periods, groups, [Cell(None, ())] * len(keys)))]

    def run(self, start: Engine | Settings, skipped: int, advance: Progress) -> Estimates:
        """`skipped` rows could not be read, and may belong to any cell."""
        known = pa.array(start.classes if isinstance(start, Engine) else [], pa.string())
        classes, codes = categories(pa.chunked_array([known, self._labelled["label"]]))
        if len(classes) > MAX_CLASSES:
            raise StreamadjError(f"the labels have {len(classes):,} classes, and the limit is {MAX_CLASSES:,}")
        y = codes[len(known) :]
        counts = np.bincount(self._cell * len(classes) + y, minlength=len(self._messages) * len(classes))
        counts = counts.reshape(len(self._messages), len(classes))
        unlabelled, folds, text, pooled = self._messages - counts.sum(axis=1), 0, None, False
        proba, predicted = np.zeros((len(y), len(classes)), np.float32), np.zeros(counts.shape)
        if unlabelled.any() and len(classes) > 1:
            fit, reference, labelled = self._fit(start, classes)
            sums = self._score(fit, reference, proba, advance)
            predicted, folds = sums.predicted, len(fit.engines)
            text = self._from_text(fit, reference, sums, unlabelled, labelled, counts)
            pooled = bool(text and len(reference.y) > 2 * np.count_nonzero(self._design.round > 0))

        def level(keys: list[Cell], sets: Array) -> Level:
            messages, labels = np.bincount(sets, self._messages).astype(int), totals(sets, counts, len(keys))
            rows, weights = self._design.sample(self._cell, sets, messages)
            sample = Sample(sets[self._cell[rows]], weights, y[rows], proba[rows])
            audit = from_audit(sample, messages, totals(sets, predicted, len(keys)))
            found = text.estimate(sets) if text else Text(*np.full((2, *labels.shape), np.nan))
            shares = plain = combine(messages, labels, audit, found, pooled=False, unread=skipped)
            if text and pooled:
                shares = combine(messages, labels, audit, found, unread=skipped, guide=text.guide(sets, messages))
            return Level(keys, messages, labels.sum(axis=1).astype(int), shares, plain, audit)

        cells, periods, groups, whole = (level(*cut) for cut in self._cuts)
        if np.isnan(cells.shares.share).any():
            self._warnings.append(f"{self._cause}, so the text alone supports no interval. {_REMEDY}")
        return Estimates(self._model, classes, cells, periods, groups, whole, pooled, folds, self._warnings)

    def _fit(self, start: Engine | Settings, classes: list[str]) -> tuple[CrossFit, Scored, Array]:
        """The models, labelled messages as scored by a model that had not learned them, and the last ones' cells."""
        training = training_set(self._corpus.batches(self._model), self._labelled, len(classes))
        cells = self._cell[training["row"]]
        sampled = np.bincount(self._cell[self._design.round > 0], minlength=len(self._messages)) > 0
        fit = CrossFit(start, training, classes, ~sampled[cells])
        pieces = range(0, len(training), SLICE)
        parts = [fit.score(training[at : at + SLICE], fit.folds[at : at + SLICE]) for at in pieces]
        if isinstance(start, Engine):
            earlier = in_order(start.reference(), start, classes)
            common = np.isin(earlier.content, np.concatenate([earlier.content[:0], *(part.content for part in parts)]))
            if len(np.unique(earlier.content[common])) > 0.1 * min(len(training), len(common)):
                self._warnings.append("The loaded model has learned these labels, so a new one was trained on them.")
                return self._fit(start.settings, classes)
            # The earlier half of its labels were scored by a much weaker model than it is now.
            parts.insert(0, earlier.take(slice(-max(start.status().counts.learned // 2, 5 * FEW_LABELS), None)))
        return fit, Scored.joined(parts), cells

    def _score(self, fit: CrossFit, reference: Scored, proba: Array, advance: Progress) -> Sums:
        """Fills in the labelled messages' `proba`."""
        sums = Sums(len(self._messages), reference)
        for whole in self._corpus.batches(self._model):
            for batch in (whole[at : at + 4 * SLICE] for at in range(0, len(whole), 4 * SLICE)):
                advance(len(batch))
                batch = batch.filter(~self._design.covers[self._number[batch["cell"]], 0])
                scored, rows = fit.score(batch, fit.folds_of(batch)), index_in(batch["place"], self._labelled["place"])
                sums.add(self._number[batch["cell"]], scored, rows < 0)
                proba[rows[rows >= 0]] = sums.proba(scored.take(rows >= 0))
        return sums

    def _from_text(
        self, fit: CrossFit, reference: Scored, sums: Sums, unlabelled: Array, labelled: Array, counts: Array
    ) -> FromText | None:
        (_, period), (groups, group) = self._cuts[1:3]
        if len(reference.y) < FEW_LABELS:
            self._cause = f"There are fewer than {FEW_LABELS} labels"
        elif any(warning.kind == "inseparable" for warning in fit.engines[0].status().warnings):
            self._cause = "In the labels, a confounder (almost) always gives the class away"
        elif gives_away(totals(group, counts, len(groups)).T):
            self._cause = "In the labels, the group (almost) always gives the class away"
        else:
            self._cause = "Where shares are missing, known authors seem to have changed class"
            return FromText(Quantifier(reference), sums, unlabelled, period, group, labelled)
        return None


def _sets(keys: Sequence[Cell]) -> tuple[list[Cell], Array]:
    """The distinct keys in order, and each key's place among them."""
    distinct = {key: at for at, key in enumerate(sorted(set(keys), key=Cell.order))}
    return list(distinct), np.array([distinct[key] for key in keys])
