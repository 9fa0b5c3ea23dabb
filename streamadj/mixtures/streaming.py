"""The streaming form, as a river estimator."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from river import base

from streamadj.errors import StreamadjError
from streamadj.mixtures.gaussians import Floats
from streamadj.mixtures.options import Options, checked
from streamadj.mixtures.rows import UNLABELLED, check_magnitudes, check_sizes
from streamadj.mixtures.running import RunningMixture, block_size
from streamadj.records.missing import is_missing


@dataclass(eq=False, repr=False)
class StreamingMixtureClassifier(Options, base.Classifier):
    """`MixtureClassifier` for a stream, by online EM in bounded memory.

    Rows take effect in blocks, which grow from one row to 100. A feature that x lacks is 0, as in river's linear
    models; one that is None or NaN is missing, and counts as its mean.

    Parameters
    ----------
    components, population, weighted, shifted, inertia, steps, smoothing, max_weight
        As for `MixtureClassifier`.
    memory
        The number of rows over which the past fades: for each class, for the unlabelled, and for p(s|x).

    Examples
    --------
    Two classes lie at 0 and at 4 where there are labels, and at 1.5 and at 5.5 where there are none.

    >>> random = np.random.default_rng(0)
    >>> plain = StreamingMixtureClassifier(components=1)
    >>> shifted = StreamingMixtureClassifier(components=1, population="unlabelled", shifted=True, inertia=0, steps=10)
    >>> for centre, y in 500 * [(0, "low"), (4, "high"), (1.5, None), (5.5, None)]:
    ...     x = {"size": random.normal(centre)}
    ...     plain.learn_one(x, y)
    ...     shifted.learn_one(x, y)
    >>> plain.predict_one({"size": 2.6}), shifted.predict_one({"size": 2.6})
    ('high', 'low')
    """

    def __post_init__(self) -> None:
        self._model = RunningMixture(checked(self._get_params()))
        self._features: dict[Hashable, None] = {}
        self._classes: dict[Any, int] = {}
        self._rows: list[Floats] = []
        self._labels: list[int] = []

    def learn_one(self, x: Mapping[Any, Any], y: Any) -> None:
        """Learn from a row. y is None if the row is not going to get a label."""
        labelled = not is_missing(y)
        new_class = labelled and y not in self._classes
        # In an order of their own, so that the order of x has no effect at all.
        new_features = sorted(x.keys() - self._features.keys(), key=repr)
        check_sizes(len(self._features) + len(new_features), len(self._classes) + new_class)
        row = _row(x, [*self._features, *new_features])
        if new_features:
            self._features |= dict.fromkeys(new_features)
            self._rows = [np.pad(earlier, (0, len(new_features))) for earlier in self._rows]
        self._rows.append(row)
        self._labels.append(self._classes.setdefault(y, len(self._classes)) if labelled else UNLABELLED)
        if new_class or new_features or len(self._rows) >= block_size(self._model.units.seen):
            self._model.learn(np.array(self._rows), np.array(self._labels))
            self._rows, self._labels = [], []

    def predict_proba_one(self, x: Mapping[Any, Any]) -> dict[Any, float]:  # type: ignore[override]
        """The probability of each class. Features that were never learned from are ignored."""
        proba = self._model.posterior(_row(x, list(self._features))[None])[0]
        return dict(zip(self._classes, proba.tolist(), strict=True))

    def predict_one(self, x: Mapping[Any, Any]) -> Any:  # type: ignore[override]
        """The likeliest class, or None before there is one."""
        return super().predict_one(dict(x))

    @property
    def _multiclass(self) -> bool:
        return True


def _row(x: Mapping[Any, Any], features: list[Hashable]) -> Floats:
    row = np.empty(len(features))
    for i, name in enumerate(features):
        value = x.get(name, 0.0)
        try:
            row[i] = value
        except (TypeError, ValueError, OverflowError):
            if not is_missing(value):
                raise StreamadjError(f"the feature {name!r} must be a number, not {value!r}") from None
            row[i] = np.nan
    check_magnitudes(row)
    return row
