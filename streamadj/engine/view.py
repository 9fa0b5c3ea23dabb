"""The state in users' terms: names for indices, and times for microseconds."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from streamadj.compiled import Floats, Quick, Record
from streamadj.drift.correlation import correlations
from streamadj.engine.categories import Categories, category_key
from streamadj.engine.encoding import Encoder
from streamadj.engine.state import NO_TIME, PLAIN, candidates, fixed_v
from streamadj.learn import likelihood, track
from streamadj.settings import Settings

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
ENOUGH_LABELS = 100
"""Before that many, nothing is said of what the text tells about a confounder."""


def moment(microseconds: int) -> datetime | None:
    return None if microseconds == NO_TIME else EPOCH + timedelta(microseconds=int(microseconds))


def known(value: float) -> float | None:
    return None if value != value else float(value)


class Names:
    """The learned categories' names, by index."""

    def __init__(self, learned: Record, categories: Categories) -> None:
        self._learned, self._categories = learned, categories
        self._names: list[str] = []
        self._last = 0

    def __call__(self) -> list[str]:
        if len(self._names) != self._learned.count:
            self._names = [self._categories.spellings[code] for code in self._learned.code[: self._learned.count]]
            self._last = max(range(len(self._names)), key=lambda index: category_key(self._names[index]))
        return self._names

    def shown(self, index: int) -> int:
        """The index to name in place of this one: of two categories, it is always the last in sort order."""
        return self._last if len(self()) <= 2 else index


class Tie(NamedTuple):
    r_of: tuple[str, str] | None
    r_labels: float | None
    r_text: float | None


class ConfounderView:
    def __init__(self, model: Record, name: str, settings: Settings, encoder: Encoder, classes: Names) -> None:
        self.name, self.state = name, Quick(model.confounders[settings.names.index(name)])
        self.classes, self.values = classes, Names(self.state.values, encoder.values[name])
        self.spellings = encoder.values[name].spellings
        self._model, self._fixed_v, self._candidates = model, fixed_v(settings).get(name), candidates(settings)

    @property
    def v(self) -> float | None:
        return (self._fixed_v or self._candidates[self._model.chosen - 1]) if self._candidates else None

    @property
    def judged(self) -> bool:
        """Whether it is known yet how well the text predicts this confounder."""
        return bool(self._model.strategy != PLAIN and self.state.loss.weight >= ENOUGH_LABELS)

    @property
    def predictability(self) -> float | None:
        return float(likelihood.predictability(self.state)) if self.judged else None

    @property
    def trust(self) -> float | None:
        return float(track.trust_in_text(self._model, self.state)) if self.judged else None

    def used(self, cells: Floats) -> Floats:
        return cells[..., : len(self.values()), : len(self.classes())]

    def r(self, cells: Floats) -> Floats:
        return correlations(self.used(cells))

    def pair(self, z: int, y: int) -> tuple[int, int]:
        return self.values.shown(z), self.classes.shown(y)

    def pair_names(self, z: int, y: int) -> tuple[str, str]:
        return self.classes()[y], self.values()[z]

    def tie(self) -> Tie:
        """r from labels and from text, of the pair that has moved most since the last shift."""
        if not self.classes() or not self.values():
            return Tie(None, None, None)
        by_labels = self.r(self.state.by_labels)
        by_text = self.r(self.state.by_text) if self.judged else np.full_like(by_labels, np.nan)
        z, y = self.pair(*self._most_moved(by_labels, by_text)) if by_labels.size > 4 else self.pair(0, 0)
        return Tie(self.pair_names(z, y), known(by_labels[z, y]), known(by_text[z, y]))

    def _most_moved(self, by_labels: Floats, by_text: Floats) -> tuple[int, int]:
        usual = np.nan_to_num(self.r(self.state.label_detector.sizes[0].reference))
        moved = np.nan_to_num(np.fmax(abs(by_labels - usual), abs(by_text - usual)), nan=-1)
        return divmod(int(moved.argmax()), len(self.classes()))
