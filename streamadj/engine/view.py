"""The state in users' terms: names for indices, and times for microseconds."""

from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

from streamadj.compiled import Floats, Quick, Record
from streamadj.engine.categories import Categories, category_key
from streamadj.engine.encoding import Encoder
from streamadj.engine.state import NO_TIME, candidates, fixed_v
from streamadj.engine.windows import read_tie
from streamadj.settings import Settings

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def moment(microseconds: int) -> datetime | None:
    return None if microseconds == NO_TIME else EPOCH + timedelta(microseconds=int(microseconds))


def known(value: float) -> float | None:
    return None if value != value else float(value)


class Names:
    """The learned categories' names, by index."""

    def __init__(self, learned: Record, categories: Categories) -> None:
        self._learned, self._categories = learned, categories
        self._names: list[str] = []

    def __call__(self) -> list[str]:
        if len(self._names) != self._learned.count:
            self._names = [self._categories.spellings[code] for code in self._learned.code[: self._learned.count]]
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


class ConfounderView:
    def __init__(self, model: Record, name: str, settings: Settings, encoder: Encoder, classes: Names) -> None:
        self._m = settings.names.index(name)
        self.name, self.state = name, Quick(model.confounders[self._m])
        self.classes, self.values = classes, Names(self.state.values, encoder.values[name])
        self.spellings = encoder.values[name].spellings
        self._model, self._fixed_v, self._candidates = model, fixed_v(settings).get(name), candidates(settings)

    @property
    def v(self) -> float | None:
        return (self._fixed_v or self._candidates[self._model.chosen - 1]) if self._candidates else None

    def used(self, cells: Floats) -> Floats:
        return cells[..., : len(self.values()), : len(self.classes())]

    def pair(self, z: int, y: int, values: int, classes: int) -> tuple[tuple[str, str], int]:
        """The class and the value to name for a pair, and the sign that its r then takes."""
        (label, label_sign), (value, value_sign) = self.classes.shown(y, classes), self.values.shown(z, values)
        return (label, value), label_sign * value_sign

    def named(self, tie: tuple[Any, ...]) -> Tie:
        """From the fields of a `state.TIE`."""
        values, classes, z, y, r_labels, r_text, predictability, trust = tie
        if not values:
            return Tie()
        r_of, sign = self.pair(z, y, values, classes)
        return Tie(r_of, known(sign * r_labels), known(sign * r_text), known(predictability), known(trust))

    def tie(self) -> Tie:
        read_tie(self._model.record.base, self._m)
        return self.named(self._model.work.tie.record.item())
