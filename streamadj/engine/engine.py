"""The engine's face in Python."""

import functools
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeAlias, TypeVar

import msgspec
import numpy as np
import pyarrow as pa

from streamadj import encoder
from streamadj.compiled import Floats
from streamadj.engine import explain, scored, statuses
from streamadj.engine.encoding import hashes, text_column
from streamadj.engine.explain import Contribution
from streamadj.engine.intake import Records, batch_of
from streamadj.engine.predictions import Predictions
from streamadj.engine.processing import Output, Prepared, Processing
from streamadj.engine.runner import Runner
from streamadj.engine.single import Single
from streamadj.engine.tenant import Tenant
from streamadj.engine.tenants import Tenants
from streamadj.errors import StreamadjError
from streamadj.estimates.text import Scored
from streamadj.features.bag import Rules
from streamadj.features.keywords import Keywords
from streamadj.features.vocabulary import frequent_words
from streamadj.model import setup
from streamadj.model.explain import centred
from streamadj.runtime.ids import keys_of
from streamadj.runtime.message import END_OF_TIME, NO_TIME, NONE
from streamadj.runtime.state import DROPPING, HOLDING, LEARNING, LIKELIHOODS, SCORING
from streamadj.settings import Settings
from streamadj.status import Status
from streamadj.store import container, contents, migrations
from streamadj.store.container import Arrays
from streamadj.store.contents import Facts

Message: TypeAlias = str | Mapping[str, Any] | Records
"""A text, a record, or a table of one."""
E = TypeVar("E", bound="Engine")
P = ParamSpec("P")
R = TypeVar("R")


def _alone(method: Callable[Concatenate[E, P], R]) -> Callable[Concatenate[E, P], R]:
    """One thread at a time runs such a method, with the monitors up to date."""

    @functools.wraps(method)
    def locked(engine: E, /, *arguments: P.args, **options: P.kwargs) -> R:
        with engine._lock:
            engine._runner.settle()
            return method(engine, *arguments, **options)

    return locked


class Engine:
    """Takes records in stream order, and gives predictions and events.

    Its results do not depend on how the records are cut into batches, on saving, or on a save and a load in between.
    Any thread may use it. Calls take turns, and release the GIL while they compute.

    Examples
    --------
    >>> engine = Engine(Settings(confounders=("governing",)))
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

    _lock: "threading.RLock"

    def __new__(cls, *_: Any, **__: Any) -> Self:
        engine = super().__new__(cls)
        engine._lock = threading.RLock()
        return engine

    def __init__(self, settings: Settings) -> None:
        settings = Settings.parse(msgspec.to_builtins(settings))
        if settings.encoder and not settings.encoder_digest:
            digest, name = encoder.load(settings.encoder).digest, encoder.located(settings.encoder)
            settings = msgspec.structs.replace(settings, encoder=name, encoder_digest=digest)
        self._start(Facts(settings), [])

    def _start(self, facts: Facts, arrays: Sequence[Arrays]) -> None:
        self.settings = settings = facts.settings
        self.notes = facts.notes
        """JSON values that are saved with the model, for whatever drives the engine."""
        self._rules, self._runner = Rules(settings.pairs, facts.legacy_tokens, settings.prefixes), Runner(settings)
        self._keywords = dict.fromkeys(settings.confounders) | {n: Keywords(w) for n, w in settings.keywords.items()}
        stored = zip(facts.models, arrays, strict=True)
        self._tenants = Tenants(
            settings, (Tenant(settings, f, contents.restored(settings, f, a)) for f, a in stored), facts.usage
        )
        if not settings.model_per and not facts.models:
            self._tenants.by_name[""] = self._tenants.new("")
        if len(self._tenants.by_name) < len(facts.models) or ("" in self._tenants.by_name) == bool(settings.model_per):
            raise ValueError("its models are not named as its settings need")
        self._single, self._last_mode = Single(self._runner, self._rules), NONE
        self._adopt()

    def _adopt(self) -> None:
        for tenant in self._tenants.some(None) or [self._tenants.new("")]:
            self._runner.adopt(tenant)

    @_alone
    def reconfigure(self, settings: Settings) -> None:
        """Go on with these settings, which may differ only in what does not shape the model.

        Whatever a shorter horizon, delay or cap makes due happens at the next `process`.
        """
        self.settings, self._last_mode = self.settings.changed(msgspec.to_builtins(settings)), NONE
        self._tenants.configure(self.settings, self._tenants.some(None))
        self._runner.configure(self.settings)
        self._adopt()

    @property
    def models(self) -> list[str]:
        """The tenants' names, in the order in which they came."""
        return list(self._tenants.by_name) if self.settings.model_per else []

    def has_model(self, name: str) -> bool:
        """Whether this is among `models`."""
        return bool(name) and name in self._tenants.by_name

    @property
    def classes(self) -> list[str]:
        """In the order in which the model met them. With tenants, `status` has those of each."""
        with self._lock:
            return [] if self.settings.model_per else list(self._tenants.one(None).names())

    @property
    def time(self) -> int | None:
        """The stream's clock, in microseconds since 1970."""
        clock = max((tenant.stream.clock for tenant in self._tenants.some(None)), default=NO_TIME)
        return None if clock == NO_TIME else clock

    @property
    def arrived(self) -> int:
        """The messages so far, with the repeats."""
        return sum(tenant.stream.arrived for tenant in self._tenants.some(None))

    def _prepared(self, records: Records | Prepared, learning: bool) -> Prepared:
        if isinstance(records, Prepared):
            return records
        settings = self.settings
        batch = batch_of(records, settings, learning=learning)
        if settings.encoder and "vector" not in batch.schema.names and text_column(batch).null_count < len(batch):
            batch = encoder.load(settings.encoder, settings.encoder_digest).add_vectors(batch)
        return Prepared.of(batch, self._rules)

    def prepare(self, records: Records) -> Prepared:
        """Find the records' features for `process`. This does not wait for a thread that is using the engine."""
        prepared = self._prepared(records, learning=True)
        return prepared._replace(pieces=[(rows, bags.trimmed()) for rows, bags in prepared.pieces])

    def _processing(self, prepared: Prepared, mode: int, *rest: Any) -> Processing:
        return Processing(self.settings, self._tenants, self._runner, self._keywords, prepared, mode, *rest)

    @_alone
    def process(
        self, records: Records | Prepared, *, learn: bool = True, watermark: int | None = None, hold: bool = False
    ) -> Output:
        """Score the messages and learn the labels.

        Parameters
        ----------
        records
            Dicts or a data frame with the fields `id`, `time`, `text`, `label`, `author`, `audited`, `erase` and those
            that the settings name; or an Arrow table with those columns, a confounder's name prefixed by ``z:``.
        learn
            False pauses learning: messages are scored and wait, and labels are dropped and counted.
        watermark
            Waiting messages expire by this time, in microseconds since 1970, where it is behind the stream's clock.
        hold
            In a pause, keep the labels with their messages, and let nothing expire. The next call that learns begins
            with those labels, and the next pause without `hold` drops them.
        """
        prepared, mode = self._prepared(records, learning=True), LEARNING if learn else HOLDING if hold else DROPPING
        visit_all, self._last_mode = mode != self._last_mode or not len(prepared.batch), mode
        output = self._processing(prepared, mode, END_OF_TIME if watermark is None else int(watermark)).run(visit_all)
        if self.settings.label_delay and len(prepared.batch) and self.time is None:
            warnings.warn("a label delay is in stream time, so labels are held until a record has a time", stacklevel=3)
        return output

    def _scoring(
        self, records: Records | Prepared, mode: int, rejected: list[tuple[int, str]] | None = None
    ) -> tuple[Processing, Predictions]:
        output = (processing := self._processing(self._prepared(records, learning=False), mode)).run()
        for row, reason in output.rejected:
            if rejected is not None:
                rejected.append((row, reason))
            elif processing.records["has_text"][row]:
                raise StreamadjError(f"record {row}: {reason}")
        return processing, output.predictions

    @_alone
    def score(self, records: Records | Prepared, rejected: list[tuple[int, str]] | None = None) -> Predictions:
        """Predict each message on its own, and change nothing. A tenant that has no model gets no label.

        A message that `process` would reject is an error, unless there is a list to add its row and the reason to.
        """
        return self._scoring(records, SCORING, rejected)[1]

    def score_text(self, text: str, model: str | None = None) -> dict[str, float]:
        """The `proba` that `score` gives a message with only this text, in a fraction of the time."""
        with self._lock:
            if self.settings.encoder or (model and self.settings.model_per and not self.has_model(model)):
                return dict(next(iter(self.score(self._record(text, model))))["proba"])
            self._single.use(tenant := self._tenants.one(model))
            self._single.read(text)
            proba = list(zip(tenant.names(), self._single.score(), strict=True))
        return dict(proba if self.settings.all_classes else Predictions.listed(proba))

    def _record(self, message: Message, model: str | None) -> Records:
        if not isinstance(message, str | Mapping):
            return message
        named = {self.settings.model_per: model} if self.settings.model_per and model else {}
        return [({"text": message} if isinstance(message, str) else dict(message)) | named]

    @_alone
    def status(self, tenant: str | None = None) -> Status:
        """With tenants, that of the one which is named, or else totals and a summary of each."""
        if tenant is None and self.settings.model_per:
            return statuses.of_all(self._tenants.some(None), self.settings, self._runner.watcher)
        return statuses.of_model(self._tenants.one(tenant), self._runner.watcher)

    @_alone
    def explain(self, message: Message, tenant: str | None = None) -> list[Contribution]:
        """What each word and pair of a text adds to the log-odds, in the plain model and in the prediction.

        For a record, its vector and each suggestion follow as ``[vector]`` and ``[suggestion NAME]``.
        """
        if isinstance(message, str) and not self.settings.encoder:  # A report explains hundreds of texts.
            own = self._tenants.one(tenant)
            self.score_text(message, tenant)
            return explain.of_message(own, self._runner, explain.features_of(message, self._rules))
        prepared = self._prepared(self._record(message, tenant), learning=False)
        found = self._scoring(prepared, SCORING)[1]  # This leaves its vector and suggestions in the scratch.
        if not len(found) == len(prepared.batch) == 1:
            raise StreamadjError("explain takes one message")
        own = self._tenants.one(found.models[0].as_py() if found.models else tenant)
        text = text_column(prepared.batch)[0].as_py()
        return explain.of_message(own, self._runner, explain.features_of(text, self._rules))

    @_alone
    def word_weights(self, words: Iterable[str] | None = None, tenant: str | None = None) -> list[Contribution]:
        """The weights of single words: those given, or else the frequent ones, most frequent first."""
        own = self._tenants.one(tenant)
        return explain.of_words(
            own, self._runner, frequent_words(own.vocabulary) if words is None else words, self._rules
        )

    @_alone
    def confounder_weights(self, tenant: str | None = None) -> dict[str, dict[str, Floats]]:
        """What each value of each confounder adds to the classes' log-odds, in p(y|x,z)."""
        own = self._tenants.one(tenant)
        terms = (centred(setup.value_terms(own.model, m)) for m in range(len(own.values)))
        return {
            n: dict(zip(own.names(m), t, strict=True))
            for m, (n, t) in enumerate(zip(self.settings.names, terms, strict=True))
        }

    def keep_outcomes(self) -> Self:
        """From now on fill `Output.outcomes`, which reports are made of. `spellings` names their codes."""
        self._runner.keeps_outcomes = True
        return self

    @_alone
    def spellings(self, tenant: str | None = None) -> tuple[list[str], dict[str, list[str]]]:
        """By code, the names of the classes and of each confounder's values. They are for `Output.outcomes`."""
        own = self._tenants.one(tenant)
        return list(own.spellings()), {name: list(own.spellings(m)) for m, name in enumerate(self.settings.names)}

    @_alone
    def reference(self) -> Scored:
        """What the text said of the latest labelled messages, just before each was learned. It is for `shares`."""
        return scored.reference(self._tenants.one(None))

    @_alone
    def scored(self, records: Records) -> Scored:
        """The same for these messages, with nothing changed."""
        processing, predictions = self._scoring(records, LIKELIHOODS)
        return scored.of_messages(self._tenants.one(None), processing.records[predictions.rows], predictions)

    @_alone
    def rename(
        self, old: str, new: str, confounder: str | None = None, tenant: str | None = None, *, fold: bool | None = None
    ) -> None:
        """Rename a class or a confounder's value, or fold it into `new` if that exists. Records may still say `old`.

        `fold` says which of the two is meant, and makes the other an error.
        """
        self._tenants.rename(old, new, confounder, tenant, fold)

    @_alone
    def retire(self, name: str, confounder: str | None = None, tenant: str | None = None) -> None:
        """Remove a class or a confounder's value. A later record that has it brings it back as a new one."""
        self._tenants.rename(name, None, confounder, tenant, None)

    @_alone
    def erase(self, ids: Iterable[Any] = (), authors: Iterable[Any] = (), tenant: str | None = None) -> int:
        """Remove the waiting messages with these ids or authors, and count them. What was learned stays."""
        given = ([own] if isinstance(own, str | int) else own for own in (ids, authors))
        keys, writers = (hashes(pa.array([str(name) for name in own], pa.string())) for own in given)
        return sum(own.erase(keys_of(keys), writers) for own in self._tenants.some(tenant))

    @_alone
    def erase_model(self, *names: str) -> None:
        """Remove these tenants' models, and all that waits for them."""
        if not self.settings.model_per:
            raise StreamadjError("this is a single model, without model_per, so there is no tenant to erase")
        self._tenants.remove(names)
        self._single = Single(self._runner, self._rules)

    def _contents(self, tenants: Iterable[Tenant]) -> tuple[Facts, list[Arrays]]:
        """With views of the state."""
        tenants, usage = list(tenants), self._tenants.usage
        facts = Facts(self.settings, [own.facts for own in tenants], usage, self._rules.legacy, self.notes)
        return facts, [contents.arrays_of(own.parts) for own in tenants]

    @classmethod
    def _copy_of(cls, facts: Facts, arrays: list[Arrays]) -> Self:
        engine = cls.__new__(cls)
        engine._start(msgspec.json.decode(msgspec.json.encode(facts), type=Facts), arrays)
        return engine

    @_alone
    def model(self, name: str) -> Self:
        """A copy of one tenant's model, as an engine without tenants."""
        facts, arrays = self._contents([self._tenants.one(name)])
        facts.settings, facts.usage = msgspec.structs.replace(self.settings, model_per=""), contents.Usage()
        facts.models = [msgspec.structs.replace(facts.models[0], name="")]
        return self._copy_of(facts, arrays)

    @classmethod
    def combined(cls, engines: Sequence["Engine"]) -> Self:
        """A copy with the tenants of all, and the first one's settings and notes. Nothing else may be using them."""
        first, tenants = engines[0], [tenant for engine in engines for tenant in engine._tenants.some(None)]
        for engine in engines:
            first.settings.changed(msgspec.to_builtins(engine.settings), "the first model")
        if len({tenant.name for tenant in tenants}) < len(tenants):
            raise StreamadjError("the models cannot be combined, since two are of the same tenant")
        engine = cls._copy_of(*first._contents(tenants))
        if engine.settings.model_per:
            engine._tenants.measure()
        return engine

    def _pieces(self) -> Iterator[bytes | memoryview]:
        facts, arrays = self._contents(self._tenants.some(None))
        named = {f"{place}.{name}": array for place, own in enumerate(arrays) for name, array in own.items()}
        return container.pack(msgspec.to_builtins(facts), named)

    @_alone
    def freeze(self) -> Callable[[], bytes]:
        """Copy the state now, and return a call that makes its model file on any thread."""
        return container.gather(self._pieces())

    def to_bytes(self) -> bytes:
        """The model file. Equal states give equal bytes."""
        return self.freeze()()

    @_alone
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, atomically. A new one can be read by its owner alone."""
        container.write(Path(path), container.sealed(self._pieces()))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        return cls.from_bytes(container.read(Path(path)), str(path))

    @classmethod
    def from_bytes(cls, data: bytes, name: str = "the model") -> Self:
        """The engine of a model file, which errors call by `name`."""
        engine = cls.__new__(cls)
        try:
            with np.errstate(all="ignore"):
                found = migrations.upgraded(container.unpack(data, name))
                facts, groups = contents.checked(found, name), contents.grouped(found.arrays)
                if list(groups) != [str(place) for place in range(len(facts.models))]:
                    raise ValueError("its arrays are not those of its models")
                engine._start(facts, list(groups.values()))
        except StreamadjError:
            raise
        except (ValueError, LookupError, TypeError, OverflowError) as error:
            raise StreamadjError(f"{name} is damaged: {error}") from None
        return engine

    def __reduce__(self) -> tuple[Callable[[bytes], Self], tuple[bytes]]:
        return self.from_bytes, (self.to_bytes(),)
