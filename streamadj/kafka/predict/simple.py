"""A short cut for the commonest request: one text, with no field that needs cleaning.

A batch takes a millisecond or two, however few its records. Whatever is in doubt here is left to a batch, so this
never decides what a value means.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from streamadj.engine import Engine
from streamadj.records.columns import Columns, fold

_NAME = re.compile(r"[\w:-]{1,200}")
_TIME = re.compile(r"[12]\d{3}-\d\d-\d\d[T ](2[0-3]|[01]\d):\d\d:\d\d(\.\d{1,6})?(Z|[+-](0\d|1[0-4]):[0-5]\d)?")

_decode: Callable[[bytes], dict[Any, Any]] = msgspec.json.Decoder(dict).decode


class Simple(NamedTuple):
    id: str
    time: datetime | None
    text: str
    model: str | None

    @classmethod
    def of(cls, body: bytes, columns: Columns) -> "Simple | None":
        with suppress(ValueError, RecursionError):
            if _are_plain(tuple(record := _decode(body)), columns):
                key, time, text = map(record.get, (columns.id, columns.time, *columns.texts))
                if type(text) is str and text.strip():
                    model = _name(record.get(columns.model_per)) if columns.model_per else None
                    return cls("0" if key is None else _name(key), None if time is None else _time(time), text, model)
        return None

    def prediction(self, engine: Engine) -> dict[str, Any]:
        proba = engine.score_text(self.text, self.model)
        label = max(proba, key=proba.__getitem__, default=None)
        tenant = {"model": self.model} if self.model else {}
        return {"id": self.id, "time": self.time, "label": label, "proba": proba} | tenant


@lru_cache(8)
def _are_plain(fields: tuple[str, ...], columns: Columns) -> bool:
    """Whether the columns ask only for copying, from fields that are spelled as they are."""
    sources = columns.sources
    is_flat = sources.keys() <= {"id", "time", "text", "model"} and not any("." in name for name in sources.values())
    has_rules = columns.missing or columns.time_zone or columns.time_format != "auto"
    names = {fold(name): name for name in sources.values()}
    return is_flat and not has_rules and all(names.get(fold(field), field) == field for field in fields)


def _name(value: Any) -> str:
    if type(value) not in (str, int) or not _NAME.fullmatch(str(value)):
        raise ValueError
    return str(value)


def _time(value: Any) -> datetime:
    if type(value) is not str or not _TIME.fullmatch(value):
        raise ValueError
    time = datetime.fromisoformat(value)
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
