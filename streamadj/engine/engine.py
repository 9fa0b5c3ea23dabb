"""The engine's face in Python."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeAlias

import msgspec
import numpy as np
import pyarrow as pa

from streamadj.compiled import Floats, Integers, boxed
from streamadj.engine import model_file
from streamadj.engine.encoding import Encoder, as_batch, column, numbered, valid
from streamadj.engine.explain import Contribution, centred, contributions, features_of
from streamadj.engine.loop import batch as loop
from streamadj.engine.loop import state, waiting
from streamadj.engine.loop.message import END_OF_TIME, NO_TIME
from streamadj.engine.model_file import snapshot
from streamadj.engine.model_file.names import Facts, checked
from streamadj.engine.model_file.soundness import is_sound
from streamadj.engine.predictions import Predictions
from streamadj.engine.readout import describe
from streamadj.engine.readout.events import Reporter
from streamadj.engine.readout.view import ConfounderView, Names, moment
from streamadj.errors import StreamadjError
from streamadj.features.texts import Texts
from streamadj.features.vocabulary import frequent_words
from streamadj.learn import setup, table
from streamadj.learn.fading import mean_of
from streamadj.settings import Settings
from streamadj.status import Event, Status

Records: TypeAlias = pa.RecordBatch | pa.Table | Sequence[Mapping[str, Any]]


class Output(NamedTuple):
    predictions: Predictions
    events: list[Event]
    rejected: list[tuple[int, str]]
    """Rows that were skipped, each with its reason, such as one class or confounder value too many."""


class Engine:
    """Takes records in stream order, and gives predictions and events.

    Its results do not depend on how the records are cut into batches, on saving, or on a save and a load in between.
    One thread may use it at a time; it releases the GIL while it computes.

    Examples
    --------
    >>> engine = Engine(Settings(confounders=("governing",), table_mb=1))
    >>> output = engine.process([
    ...     {"id": 1, "text": "cut taxes", "label": "Right", "governing": "yes"},
    ...     {"id": 2, "text": "fund schools"},
    ...     {"id": 2, "label": "Left", "governing": "no"},
    ...     {"id": 3, "text": "cut taxes now"},
    ... ])
    >>> [prediction["label"] for prediction in output.predictions]
    [None, 'Right', 'Right']
    >>> engine.status().counts.learned
    2
    """

    def __init__(self, settings: Settings) -> None:
        self._start(Facts(Settings.parse(msgspec.to_builtins(settings))))

    def _start(self, facts: Facts) -> None:
        self.settings = settings = facts.settings
        self.notes = facts.notes
        """JSON values that are saved with the model, for whatever drives the engine."""
        self._weights = table.allocate(settings.table_mb)
        self._model = model = state.new_model(settings, self._weights)
        self._boxed = boxed(model)
        self._log = waiting.empty_log()
        self._encoder = encoder = Encoder(settings, facts.classes, facts.values)
        self._classes = Names(model.classes, lambda: model.learner.dimensions.classes, encoder.classes)
        self._confounders = [ConfounderView(model, name, settings, encoder, self._classes) for name in settings.names]
        self._reporter = Reporter(model, settings, self._confounders, facts.errors, facts.events)

    @property
    def classes(self) -> list[str]:
        """In the order in which they were first learned."""
        return list(self._classes())

    @property
    def time(self) -> int | None:
        """The stream's clock, in microseconds since 1970."""
        return None if self._model.clock == NO_TIME else self._model.clock

    def process(self, records: Records, *, learn: bool = True, watermark: int | None = None) -> Output:
        """Score the messages and learn the labels.

        Parameters
        ----------
        records
            Dicts with the fields `id`, `time`, `text`, `label`, `author`, `audited` and the confounders; or an Arrow
            table with those columns, a confounder's name prefixed by ``z:``.
        learn
            False pauses learning: labels are ignored and counted, and messages are scored and wait.
        watermark
            Waiting messages expire by this time, in microseconds since 1970, where it is behind the stream's clock.
        """
        model, batch = self._model, as_batch(records, self.settings)
        if self.settings.label_delay and model.clock == NO_TIME and len(batch):
            self._require_times(batch)
        rows = self._encoder.encode(batch, model.counts.messages, paused=not learn)
        is_message = rows.records["has_text"]
        out = self._forecasts(int(np.count_nonzero(is_message)))
        room = len(rows.texts.data) + len(is_message) * waiting.stored_bytes(1, out.proba.shape[1])
        self._log = waiting.with_room(model.waiting, self._log, len(is_message), room)
        given = loop.Batch(rows.records, rows.texts, END_OF_TIME if watermark is None else int(watermark), not learn)
        model.cursor.row = model.cursor.scored = model.reading.row_ahead = 0
        events = []
        while True:
            loop.run(self._boxed, self._weights, self._log, given, out)
            if not model.cursor.attention:
                break
            events += self._reporter.attend()
        events += self._reporter.collect()
        ids = rows.ids if len(out.known) == len(rows.ids) else rows.ids.filter(is_message)
        return Output(self._predictions(batch, ids, rows.rows[is_message], out), events, rows.rejected)

    @staticmethod
    def _require_times(batch: pa.RecordBatch) -> None:
        if "time" not in batch.schema.names or not batch["time"][0].is_valid:
            raise StreamadjError("a label delay is in stream time, and the first record has no time")

    def score(self, records: Records) -> Predictions:
        """Predict the messages, and change nothing."""
        batch = as_batch(records, self.settings)
        text = column(batch, "text", pa.large_string())
        is_message = valid(text)
        out = self._forecasts(int(np.count_nonzero(is_message)))
        loop.forecast(self._boxed, self._weights, Texts.of(text.drop_null()), out)
        ids = numbered(column(batch, "id", pa.string()), is_message, 0).filter(is_message)
        return self._predictions(batch, ids, np.flatnonzero(is_message), out)

    def _forecasts(self, messages: int) -> loop.Forecasts:
        shape = messages, len(self._encoder.classes.spellings)
        return loop.Forecasts(np.zeros(shape), np.zeros(shape), np.zeros(messages, np.int8))

    def _predictions(self, batch: pa.RecordBatch, ids: pa.Array, rows: Integers, out: loop.Forecasts) -> Predictions:
        known = slice(len(self._classes()))
        return Predictions(ids, rows, self.classes, out.proba[:, known], out.plain[:, known], out.known, batch)

    def status(self) -> Status:
        model, confounders, spellings = self._model, self._confounders, self._encoder.classes.spellings
        return Status(
            time=moment(model.clock),
            labelled_until=moment(model.labelled_until),
            classes=self.classes,
            counts=describe.describe_counts(model),
            waiting=describe.describe_waiting(model.waiting, self._log),
            scores=describe.compare(model, holdout=False),
            holdout=describe.compare(model, holdout=True) if self.settings.holdout_authors else None,
            recent_accuracy=mean_of(model.windows.accuracy),
            recent_plain_accuracy=mean_of(model.windows.plain_accuracy),
            estimated_accuracy=mean_of(model.learner.confidence),
            confounders=[describe.describe_confounder(model, confounder, spellings) for confounder in confounders],
            selection=describe.describe_selection(model.learner.selection),
            recent_events=copy.deepcopy(list(self._reporter.recent)),
        )

    def explain(self, text: str) -> list[Contribution]:
        """What each word and pair of the text adds to the log-odds, without and with adjustment."""
        return contributions(self._model, self._weights, features_of(text, self.settings.pairs))

    def word_weights(self, words: Iterable[str] | None = None) -> list[Contribution]:
        """The weights of single words: those given, or else the frequent ones, most frequent first."""
        chosen = frequent_words(self._model.vocabulary) if words is None else words
        features = {key: (word, 1.0) for word in chosen for key in list(features_of(word, pairs=False))[:1]}
        return contributions(self._model, self._weights, features)

    def confounder_weights(self) -> dict[str, dict[str, Floats]]:
        """What each value of each confounder adds to the classes' log-odds, in the head of the chosen v."""
        terms = {view: centred(setup.value_terms(self._model.learner, view.m)) for view in self._confounders}
        return {view.name: dict(zip(view.values(), rows, strict=True)) for view, rows in terms.items()}

    def _pieces(self) -> Iterator[bytes | memoryview]:
        values = {name: categories.spellings for name, categories in self._encoder.values.items()}
        errors, events = self._reporter.error_rate.history, list(self._reporter.recent)
        facts = Facts(self.settings, self._encoder.classes.spellings, values, errors, events, self.notes)
        return model_file.pack(msgspec.to_builtins(facts), snapshot.capture(self._model, self._weights, self._log))

    def freeze(self) -> Callable[[], bytes]:
        """Copy the state now, and return a call that makes its model file on any thread."""
        return model_file.gather(self._pieces())

    def to_bytes(self) -> bytes:
        """The model file. Equal states give equal bytes."""
        return self.freeze()()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, atomically."""
        model_file.write(Path(path), model_file.sealed(self._pieces()))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        return cls.from_bytes(model_file.read(Path(path)), str(path))

    @classmethod
    def from_bytes(cls, data: bytes, name: str = "the model") -> Self:
        """The engine of a model file, which errors call by `name`."""
        engine = cls.__new__(cls)
        try:
            contents = model_file.upgraded(model_file.unpack(data, name))
            engine._start(checked(contents, name))
            engine._restore(contents)
        except StreamadjError:
            raise
        except (ValueError, LookupError, TypeError, OverflowError) as error:
            raise StreamadjError(f"{name} is damaged: {error}") from None
        return engine

    def _restore(self, contents: model_file.Contents) -> None:
        model, encoder = self._model, self._encoder
        self._log = snapshot.restore(contents.arrays, model, self._weights)
        if not is_sound(model, self._weights, self._log, encoder.classes, list(encoder.values.values())):
            raise ValueError("its parts contradict each other")
        waiting.reopen(model.waiting, self._log)

    def __reduce__(self) -> tuple[Callable[[bytes], Self], tuple[bytes]]:
        return self.from_bytes, (self.to_bytes(),)
