"""A batch on its way through the engine: what the journal gets of it, and which records become dead letters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from streamadj.encoder import Encoder
from streamadj.engine import Output
from streamadj.kafka.config import Config
from streamadj.kafka.intake.dead_letters import DeadLetter
from streamadj.kafka.intake.headers import passing
from streamadj.kafka.intake.merge import ARRIVAL_CLOCK, Taken
from streamadj.kafka.intake.reader import ARRIVAL, DROPPED, NO_ID, REFUSAL, Reader
from streamadj.kafka.state.journal import ipc
from streamadj.records.check import kind_of
from streamadj.records.clock import NEVER, times_of

_BESIDE = (REFUSAL, ARRIVAL, NO_ID, DROPPED, ARRIVAL_CLOCK, "clock")
"""The columns that the journal does not get as they are."""
_WRONG_MAPPING = ("no text", "unmatched")
"""The kinds of dead letter that list the record's fields."""


class Step:
    """``refused`` has the rows that the task must not take, beside those that the reader refused."""

    def __init__(
        self, taken: Taken, config: Config, leap: int, refused: Mapping[int, str] = {}, encoder: Encoder | None = None
    ) -> None:
        self.taken, self._config, self._encoder, batch = taken, config, encoder, taken.batch
        own, clock = times_of(batch, "time"), times_of(batch, "clock")
        self._reasons = _by_row(batch, REFUSAL) | dict(refused)
        good = np.ones(len(batch), bool)
        good[list(self._reasons)] = False
        self._rows = np.flatnonzero(good)
        self._batch = batch.filter(pa.array(good)) if self._reasons else batch
        self._reasons = {row: reason for row, reason in self._reasons.items() if reason}  # Some have nothing to apply.
        messages = self._batch["text"].is_valid().true_count
        self.records, self._messages, self.has_messages = len(batch), messages + len(self._reasons), messages > 0
        self.has_times = bool((own[good] > NEVER).any())
        self._own, self._believed, self._leap = own, clock, leap
        self.noted = {
            "ahead": np.flatnonzero(good & (own > clock + leap)),
            "no_id": np.flatnonzero(good & np.asarray(batch[NO_ID])),
            "unmatched": self._rows[:0],
            "dropped": self._rows[:0],
        }
        """The rows that are used but may show a mistake, by what is odd about them."""

    def __len__(self) -> int:
        """The records that the engine gets."""
        return len(self._rows)

    def contents(self, *, by_arrival: bool = False) -> dict[str, Any]:
        """The fields of its journal entry. With ``by_arrival``, Kafka's timestamps move the stream's clock."""
        batch = self._batch.select([name for name in self._batch.schema.names if name not in _BESIDE])
        if by_arrival or (self._own != self._believed).any():
            batch = batch.append_column("clock", self._batch[ARRIVAL_CLOCK if by_arrival else "clock"])
        names = self._config.passing_headers
        headers = [passing(each, names) if each else None for each in self.taken.headers(self._rows)]
        return {
            "records": ipc(self._encoder.add_vectors(batch) if self._encoder else batch),
            "arrivals": np.asarray(self._batch[ARRIVAL]).tolist(),
            "headers": headers if any(headers) else [],
        }

    def note(self, output: Output, clock: int) -> None:
        """Take in what the engine made of the entry, and where that left the stream's clock."""
        ahead = self.noted["ahead"]  # One that merely had no witness yet was right, if the clock has since got as far.
        wrong = (self._believed[ahead] == NEVER) | (self._own[ahead] - self._leap > clock)
        self.noted["ahead"] = ahead[wrong]
        dropped = dict(output.dropped) | _by_row(self._batch, DROPPED)
        self.noted["dropped"] = self._rows[list(dropped)]
        self._reasons |= {int(self._rows[row]): reason for row, reason in (*dropped.items(), *output.rejected)}
        self.noted["unmatched"] = unmatched = self._rows[output.unmatched]
        if self._config.labels:  # Labels have their own topic, so these are probably messages whose text was missed.
            reason = f"unmatched: it has no {self._config.columns.text!r}, and no message with its id is waiting"
            topics = self._config.message_topics
            self._reasons |= {row: reason for row in unmatched.tolist() if self.taken.record(row).topic in topics}

    def counts(self) -> dict[str, int]:
        """For the metrics."""
        noted = {what: len(rows) for what, rows in self.noted.items()}
        return noted | {"records": len(self), "input_messages": self._messages}

    def dead_letters(self, reader: Reader) -> list[DeadLetter]:
        letters = []
        for row, reason in sorted(self._reasons.items()):
            record = self.taken.record(row)
            letters.append(
                DeadLetter(record, reason, reader.fields(record) if kind_of(reason) in _WRONG_MAPPING else None)
            )
        return letters


def _by_row(batch: pa.RecordBatch, name: str) -> dict[int, str]:
    """The values of a column that is mostly null."""
    if name not in batch.schema.names or (column := batch[name]).null_count == len(batch):
        return {}
    return dict(zip(np.flatnonzero(column.is_valid()).tolist(), column.drop_null().to_pylist(), strict=True))
