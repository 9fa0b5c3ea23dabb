"""Takes one message at a time through the loop, in a batch that is made once.

Most of the time for such a message goes on Python, so this keeps views of whatever it must write.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamadj.compiled import Floats, Integers
from streamadj.engine.encoding import BLANK
from streamadj.engine.runner import Runner
from streamadj.engine.tenant import Tenant
from streamadj.errors import StreamadjError
from streamadj.features import bags, vocabulary
from streamadj.features.bag import Rules
from streamadj.features.hashing import MASK, hash_each
from streamadj.limits import MAX_CLASSES, MAX_TEXT_BYTES
from streamadj.runtime.ids import KEY_BITS
from streamadj.runtime.message import END_OF_TIME
from streamadj.runtime.state import FEATURES, LEARNING, NUMBERS, SCORING, Batch


def require_short(size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise StreamadjError(f"a text has {size:,} bytes; the limit is {MAX_TEXT_BYTES:,}")


class Single:
    """The message is anonymous. Give its content with `read` or `fill`, and then call `score` or `take`."""

    def __init__(self, runner: Runner, rules: Rules) -> None:
        self._runner, self._rules, self._tenants = runner, rules, list[Tenant]()
        self._batch = batch = Batch(rows=1)
        batch.records, batch.starts, batch.ends = BLANK.copy(), np.zeros((3, 2), np.int64), np.ones(1, np.int64)
        batch.proba, batch.plain = np.zeros((2, 1, MAX_CLASSES))
        batch.watermark, record = END_OF_TIME, batch.records[:]
        record["has_text"] = record["anonymous"] = True
        self._proba: Any = batch.proba[0].data
        self._raw, self._z, self._classes = record.view(np.uint8).data, record["z"][0].data, batch.classes.data
        self._fields = tuple(record[name].data for name in ("id", "key", "text", "label", "weight", "serial"))
        self._blank, self._bounds, self._hash = bytes(self._raw), np.zeros(2, np.int64), np.zeros(1, np.int64)
        self._end, self._room, self._notes = self._bounds[1:].data, -1, vocabulary.Notes()
        self.text: str | None = None
        """Whose features are at hand, as when a text is predicted and then learned. None for numeric features."""

    def use(self, tenant: Tenant) -> None:
        if not self._tenants or self._tenants[0] is not tenant:
            self._runner.settle()
            self._tenants, self._batch.streams = [tenant], [tenant.stream]
            self._notes.vocabularies = [tenant.vocabulary]

    def _make_room(self, size: int) -> None:
        """For so many bytes of content."""
        batch, features, self._room = self._batch, bags.room_for(2 * size), 2 * size
        batch.hashes, batch.values = np.zeros(features, np.uint32), np.zeros(features, np.float32)
        self._content = np.zeros(2 * size + 1, np.uint8)
        self._bytes, self._starts = self._content.data, batch.starts[FEATURES].data
        self._reading = self._content, self._bounds, *self._rules, batch.hashes, batch.values, batch.starts[FEATURES]

    def read(self, text: str) -> None:
        content = text.encode("utf-8", "surrogatepass")
        if (size := len(content)) > self._room or size > MAX_TEXT_BYTES:
            require_short(size)
            self._make_room(size)
        if self.text is None:
            self._batch.starts[NUMBERS, 1] = 0
        self.text, self._bytes[:size], self._end[0] = text, content, size
        bags.read_into(bags.READERS.reader, *self._reading)
        if self._starts[1] > self._runner.longest:
            self._runner.fit_text(self._tenants[0], self._starts[1])

    def fill(self, name: bytes, hashes: Integers, values: Floats, vector: Floats) -> None:
        """Numeric features, and at least as many bytes that tell them from others."""
        if len(name) > self._room:
            self._make_room(len(name))
        batch, self.text, self._bytes[: len(name)], self._end[0] = self._batch, None, name, len(name)
        batch.hashes[: len(hashes)], batch.values[: len(hashes)], batch.vectors = hashes, values, vector
        batch.starts[FEATURES, 1], batch.starts[NUMBERS, 1] = len(hashes), len(vector)
        self._runner.fit_text(self._tenants[0], len(hashes))

    def score(self) -> Sequence[float]:
        """The probability of each class, by index. It is overwritten by the next call."""
        self._runner.step(self._batch, SCORING, self._tenants)
        return self._proba[: self._classes[0]]  # type: ignore[no-any-return]

    def take(self, label: int, values: Sequence[int], weight: float) -> None:
        """Observe the message, or learn it, as its label and its confounders' values are given by their codes."""
        ids, keys, texts, labels, weights, serials = self._fields
        hash_each(self._content, self._bounds, self._hash)
        self._raw[:], self._z[: len(values)], content = self._blank, bytes(values), self._hash.item()
        ids[0] = keys[0] = content & KEY_BITS or 1
        texts[0], labels[0], weights[0] = content & MASK or 1, label, weight
        self._runner.step(self._batch, LEARNING, self._tenants)
        if vocabulary.is_sampled(serials[0]) and self.text is not None:
            vocabulary.note_words(self._notes, self._content, np.array([[0, 0, self._end[0], texts[0]]]))
