"""The state in users' terms: names for indices, and times for microseconds."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

from streamadj.compiled import Floats, Many, boxed, entry
from streamadj.engine.categories import Categories, category_key
from streamadj.engine.encoding import Encoder
from streamadj.engine.loop.message import NO_TIME, Indices
from streamadj.engine.loop.state import Model
from streamadj.engine.watch import ties
from streamadj.engine.watch.ties import TieReading
from streamadj.learn import setup
from streamadj.settings import Settings

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def moment(microseconds: int) -> datetime | None:
    return None if microseconds == NO_TIME else EPOCH + timedelta(microseconds=int(microseconds))


def iso_time(microseconds: int) -> str | None:
    time = moment(microseconds)
    return time.isoformat().replace("+00:00", "Z") if time else None


def known(value: float) -> float | None:
    return None if value != value else float(value)


class Names:
    """The learned categories' names, by index."""

    def __init__(self, indices: Indices, count: Callable[[], int], categories: Categories) -> None:
        self._indices, self._count, self._categories = indices, count, categories
        self._names: list[str] = []

    def __call__(self) -> list[str]:
        if len(self._names) != (count := self._count()):
            self._names = [self._categories.spellings[code] for code in self._indices.code[:count]]
        return self._names

    @cached_property
    def _last_of_two(self) -> int:
        return max((0, 1), key=lambda index: category_key(self()[index]))

    def shown(self, index: int, count: int) -> tuple[str, int]:
        """The name to show when so many are known, and the sign that r then takes. Of two, the last in sort order."""
        shown = self._last_of_two if count == 2 else index
        return self()[shown], 1 if shown == index else -1


class Tie(NamedTuple):
    r_of: tuple[str, str] | None = None
    r_labels: float | None = None
    r_text: float | None = None
    predictability: float | None = None
    trust: float | None = None


@entry
def _read_tie(state: Many[Model], m: int, out: Many[TieReading]) -> None:
    ties.read(state[0].ties, state[0].learner, m, out[0])


class ConfounderView:
    """One confounder's share of the state."""

    def __init__(self, model: Model, name: str, settings: Settings, encoder: Encoder, classes: Names) -> None:
        self.m = m = settings.names.index(name)
        self.name, self.watched, self.spellings = name, model.ties.confounders[m], encoder.values[name].spellings
        learned = model.learner.dimensions.values
        self.classes, self.values = classes, Names(model.values[m], lambda: int(learned[m]), encoder.values[name])
        self._model, self._settings = model, settings

    @property
    def v(self) -> float | None:
        return setup.v_of(self._model.learner, self._settings, self.name)

    def used(self, cells: Floats) -> Floats:
        return cells[..., : len(self.values()), : len(self.classes())]

    def pair(self, z: int, y: int, values: int, classes: int) -> tuple[tuple[str, str], int]:
        """The class and the value to name for a pair, and the sign that its r then takes."""
        (label, label_sign), (value, value_sign) = self.classes.shown(y, classes), self.values.shown(z, values)
        return (label, value), label_sign * value_sign

    def named(self, tie: tuple[Any, ...]) -> Tie:
        """From the fields of a `TieReading`."""
        values, classes, z, y, r_labels, r_text, predictability, trust = tie
        if not values:
            return Tie()
        r_of, sign = self.pair(z, y, values, classes)
        return Tie(r_of, known(sign * r_labels), known(sign * r_text), known(predictability), known(trust))

    def tie(self) -> Tie:
        reading = boxed(TieReading())
        _read_tie(boxed(self._model), self.m, reading)
        return self.named(reading[:].item())
