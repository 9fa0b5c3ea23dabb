"""The engine, driven with Python values."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from streamadj.classifier import numeric
from streamadj.classifier.codes import Codes
from streamadj.compiled import Bytes
from streamadj.engine import Engine
from streamadj.engine.explain import Contribution
from streamadj.engine.loop import single, waiting
from streamadj.engine.loop.message import NONE
from streamadj.engine.loop.single import NEEDS_ATTENTION, NEEDS_ROOM, NUMBERS, SCORED_TEXT, TEXT
from streamadj.errors import StreamadjError
from streamadj.features.texts import Texts, utf8
from streamadj.limits import MAX_CLASSES, MAX_TEXT_BYTES, MAX_WEIGHT
from streamadj.records.batch import CONFOUNDER

ROOM = 256
"""Messages for which the log makes room at a time, at the least."""
ROOM_BYTES = ROOM * waiting.stored_bytes(0, MAX_CLASSES)
BATCH = 1 << 14

Value = str | bool | int | float


class _Notes(msgspec.Struct):
    """What the classifier adds to the model file."""

    labels: list[Value] = []
    values: dict[str, list[Value]] = {}
    scale: numeric.Scale = msgspec.field(default_factory=numeric.Scale)
    features: list[int] | None = None


class Stepper(Engine):
    def _start(self, facts: Any) -> None:
        super()._start(facts)
        notes, encoder, model = msgspec.convert(self.notes.get("classifier", {}), _Notes), self._encoder, self._model
        self._scale = notes.scale
        self.features = numeric.Learned(notes.features if notes.scale.count else [])
        self._labels = Codes("the label", encoder.classes, notes.labels)
        self._values = {
            name: Codes(f"the confounder {name!r}", encoder.values[name], notes.values.get(name, ()))
            for name in self.settings.confounders
        }
        self._bag, self._z = model.reading.bag, model.given.z.data
        self._known: list[Any] = []
        self._scored: tuple[str, Bytes] | None = None
        """The text that was just predicted, whose scores serve again if it is the next to be learned or observed."""

    def _pieces(self) -> Iterator[bytes | memoryview]:
        values = {name: codes.values for name, codes in self._values.items()}
        features = None if self.features.hashes is None else sorted(self.features.hashes)
        self.notes["classifier"] = msgspec.to_builtins(_Notes(self._labels.values, values, self._scale, features))
        return super()._pieces()

    def known(self, count: int) -> list[Any]:
        """The first classes by index, as they were given."""
        if count != len(self._known):
            self._known = [self._labels.values[code] for code in self._model.classes.code[:count]]
        return self._known

    def predict(self, x: Any) -> dict[Any, float]:
        content, form, _ = self._read(x)
        count = single.predict(self._boxed, self._weights, content, form)
        self._scored = None if form == NUMBERS else (x, content)
        return dict(zip(self.known(count), self._proba, strict=False))

    def predict_texts(self, texts: Sequence[str]) -> list[dict[Any, float]]:
        self._scored = None
        proba = self.score(pa.record_batch({"text": _text_column(texts)})).proba
        return [dict(zip(self.known(len(row)), row, strict=True)) for row in proba.tolist()]

    def explain(self, text: str) -> list[Contribution]:
        self._scored = None  # Explaining overwrites the bag and its scores.
        return super().explain(text)

    def observe(self, x: Any) -> None:
        self._take(x, NONE, None, 1.0)

    def learn(self, x: Any, y: Any, z: Any, w: float) -> None:
        if not 0 <= w <= MAX_WEIGHT:
            raise StreamadjError(f"the weight w must be from 0 to {MAX_WEIGHT:,.0f}, not {w}")
        if w:
            self._take(x, self._label_code(y), z, float(w))

    @property
    def takes_batches(self) -> bool:
        """Whether `learn_texts` does what `learn` would: no label is late, held back, or waits to teach selection."""
        return not (self._model.waiting.count or self.settings.label_delay or self.settings.selection != "off")

    def learn_texts(self, texts: Sequence[str], labels: Sequence[Any], zs: Sequence[Any]) -> None:
        codes = np.array([(self._label_code(y), *self._value_codes(z)) for y, z in zip(labels, zs, strict=True)])
        categories = {"label": self._encoder.classes} | {CONFOUNDER + n: self._encoder.values[n] for n in self._values}
        columns = {"text": _text_column(texts)}
        for (name, category), column in zip(categories.items(), codes.T, strict=True):
            columns[name] = pa.array(category.spellings, pa.string()).take(pa.array(column, mask=column == NONE))
        self._scored = None
        for batch in pa.table(columns).to_batches(BATCH):
            self.process(batch)

    def _take(self, x: Any, label: int, z: Any, weight: float) -> None:
        content, form, length = self._read(x)
        codes = self._value_codes(z)
        for name, keywords in self._encoder.keywords.items():
            found = form != NUMBERS and keywords.find(Texts(content, np.array([0, len(content)])))[0]
            codes.append(NONE if form == NUMBERS else self._encoder.values[name].code(str(found).lower()))
        for m, code in enumerate(codes):
            self._z[m] = code
        state, weights = self._boxed, self._weights
        while (outcome := single.take(state, weights, self._log, content, form, label, weight)) == NEEDS_ROOM:
            self._log = waiting.with_room(self._model.waiting, self._log, ROOM, ROOM_BYTES)
        if length:
            self._scale.add(length)
            if label != NONE:
                self.features.add(self._bag)
        if outcome == NEEDS_ATTENTION:
            self._reporter.attend()

    def _read(self, x: Any) -> tuple[Bytes, int, float]:
        """The content of x, its form, and its length if it is a vector."""
        scored, self._scored = self._scored, None
        if scored and scored[0] is x:
            return scored[1], SCORED_TEXT, 0.0
        if isinstance(x, str):
            content = utf8(x)
            _require_short(len(content))
            return content, TEXT, 0.0
        if not isinstance(x, Mapping):
            raise StreamadjError(f"x must be a string or a dict of numeric features, not {type(x).__name__}")
        content, length = numeric.fill(self._bag, x, self._scale)
        return content, NUMBERS, length

    def _label_code(self, y: Any) -> int:
        if (code := self._labels.of(y)) == NONE:
            raise StreamadjError("a label is missing; give a message that has none to observe_one or observe_many")
        return code

    def _value_codes(self, z: Any) -> list[int]:
        values = self._values
        if isinstance(z, str | int) or not isinstance(z, Mapping):  # The test for a Mapping is the slow one.
            if len(values) != 1 and z is not None:
                raise StreamadjError(f"z must be a dict of values for the confounders {list(values)}")
            return [codes.of(z) for codes in values.values()]
        if not z.keys() <= values.keys():
            unknown = next(name for name in z if name not in values)
            raise StreamadjError(f"z has {unknown!r}, which is not among the Classifier's confounders={list(values)}")
        return [codes.of(z.get(name)) for name, codes in values.items()]


def _require_short(size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise StreamadjError(f"a text has {size:,} bytes; the limit is {MAX_TEXT_BYTES:,}")


def _text_column(texts: Sequence[str]) -> pa.Array:
    """With the bytes that `utf8` gives, which Arrow's own conversion refuses for a lone surrogate."""
    contents = [text.encode(errors="surrogatepass") for text in texts]
    _require_short(max(map(len, contents)))
    return pa.array(contents, pa.large_binary()).view(pa.large_string())
