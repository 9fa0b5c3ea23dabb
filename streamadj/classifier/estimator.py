"""The river classifier."""

import numbers
import os
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, NamedTuple, Self

import msgspec
import pyarrow as pa
from river import base

from streamadj.classifier.codes import spelling
from streamadj.classifier.columns import column_names, confounder_rows, listed, pandas_of
from streamadj.classifier.messages import Messages, are_texts, feature_names, messages, row_name
from streamadj.classifier.parameters import DEFAULT, Parameters
from streamadj.classifier.stepper import Stepper
from streamadj.errors import StreamadjError
from streamadj.records.missing import is_missing
from streamadj.settings import Settings
from streamadj.status import Status

Message = str | Mapping[Any, Any]


class Word(NamedTuple):
    """What a word, or a pair of words, adds to each class's log-odds, without and with adjustment."""

    word: str
    plain: dict[Any, float]
    adjusted: dict[Any, float]


@dataclass(eq=False, repr=False)
class Classifier(Parameters, base.MiniBatchClassifier):
    """An online classifier that stays right when a confounder's tie to the label shifts.

    A message x is a text, or a dict of numeric features. With `vectors` or `suggestions` it is a dict that has those
    fields, and `text`. Its confounders z are needed only to learn. Any thread may use a classifier.

    Parameters
    ----------
    confounders
        Their names. With one, z may be its value; with several, z is a dict by name.
    keywords, strategy, v, candidates, tuning, tradeoff, hold_shares, pz, pz_memory, pairs
        As in `Settings`.
    vectors, suggestions, encoder, classes, all_classes, table_mb, waiting_mb, false_alarm_every
        The same.

    Examples
    --------
    >>> model = Classifier()
    >>> for _ in range(20):
    ...     model.learn_one("cut taxes now", "Right", z="governing")
    ...     model.learn_one("fund our schools", "Left", z="opposition")
    >>> model.predict_one("schools first")
    'Left'
    """

    confounders: str | Sequence[str] = ("z",)
    _: KW_ONLY
    pz_memory: int = DEFAULT.pz_memory
    waiting_mb: float = DEFAULT.waiting_mb
    false_alarm_every: int = DEFAULT.false_alarm_every
    classes: Sequence[Any] | None = None
    all_classes: bool = DEFAULT.all_classes

    def __post_init__(self) -> None:
        for name in ("confounders", "vectors", "suggestions", "classes"):
            setattr(self, name, _names(getattr(self, name)))
        self.keywords = self.keywords or {}
        given = msgspec.to_builtins(self._get_params(), enc_hook=_plain)
        self._engine = Stepper(Settings.parse(given | {"classes": [*map(spelling, given["classes"])]}))

    def learn_one(self, x: Message, y: Any, z: Any = None, w: float = 1.0) -> None:
        """Learn that x has the label y. If x was observed, this is its late label; if not, it is a new message.

        z is a value, or a dict of values by confounder; None, NaN and blank text are missing. w is the label's weight.
        """
        self._engine.take(x, y, z, w)

    def observe_one(self, x: Message) -> None:
        """Take in a message that has no label, or none yet. From these, `track` follows a shift before labels do."""
        self._engine.take(x)

    def predict_proba_one(self, x: Message, z: Any = None) -> dict[Any, float]:  # type: ignore[override]
        """The probability of each class. Nothing changes, and z is ignored: river's evaluation passes it here too."""
        return self._engine.predict(x)

    def predict_one(self, x: Message, z: Any = None) -> Any:  # type: ignore[override]
        """The likeliest class, or None before there is one."""
        return _likeliest(self._engine.predict(x))

    def learn_many(self, X: Any, y: Any, z: Any = None, w: Any = 1.0) -> None:
        """`learn_one` for each message in turn. z is a column or a table, and w a number or a column."""
        xs = self._messages(X)
        ys, zs = listed("y", y, len(xs)), confounder_rows(z, list(self.confounders), len(xs))
        ws: list[Any] = [w] * len(xs) if isinstance(w, numbers.Real) else listed("w", w, len(xs))
        for row, label in enumerate(ys):
            if ws[row] and isinstance(label, Hashable) and is_missing(label):
                raise StreamadjError(f"y has no label in {row_name(X, row)}; give such messages to observe_many")
        if isinstance(xs, pa.RecordBatch):
            self._engine.take_batch(xs, ys, zs, ws)
        else:
            _for_each(self._engine.take, X, xs, ys, zs, ws)

    def observe_many(self, X: Any) -> None:
        """`observe_one` for each message in turn."""
        if isinstance(xs := self._messages(X), pa.RecordBatch):
            self._engine.take_batch(xs)
        else:
            _for_each(self._engine.take, X, xs)

    def predict_proba_many(self, X: Any, z: Any = None) -> Any:
        """A data frame with a column for each class if X is from pandas, and otherwise a list of dicts."""
        rows, pandas = self._predict_each(X, self._messages(X)), pandas_of(X)
        return pandas.DataFrame(rows, index=X.index).fillna(0.0) if pandas else rows

    def predict_many(self, X: Any, z: Any = None) -> Any:
        """A series of classes if X is from pandas, and otherwise a list."""
        labels, pandas = list(map(_likeliest, self._predict_each(X, self._messages(X)))), pandas_of(X)
        return pandas.Series(labels, index=X.index) if pandas else labels

    def _messages(self, X: Any) -> Messages | pa.RecordBatch:
        """A batch, unless there are numeric features."""
        engine = self._engine
        if engine.takes_records:
            return engine.inputs(X if column_names(X) and not isinstance(X, Mapping) else listed("X", X))
        if are_texts(xs := messages(X)):
            return engine.inputs(xs)
        if (names := feature_names(xs)) and engine.classes and engine.features.lacks_all(names):
            warnings.warn(
                f"X shares no feature with those that the model has learned (its first is {names[0]!r}), so the model "
                "has the same answer for every row. Are its columns named as before?",
                stacklevel=3,
            )
        return xs

    def _predict_each(self, X: Any, xs: Messages | pa.RecordBatch) -> list[dict[Any, float]]:
        engine = self._engine
        return engine.predict_batch(xs) if isinstance(xs, pa.RecordBatch) else _for_each(engine.predict, X, xs)

    def explain(self, text: Message) -> list[Word]:
        """What each word and pair of the text, and each other input, adds to the log-odds. Nothing changes."""
        if not isinstance(text, str) and not self._engine.takes_records:
            raise StreamadjError(f"explain takes a text, not a {type(text).__name__}")
        parts, classes = self._engine.explain(text), self._engine.known()
        return [
            Word(word, *(dict(zip(classes, weights.tolist(), strict=False)) for weights in (plain, adjusted)))
            for word, plain, adjusted in parts
        ]

    def status(self) -> Status:
        """Counts, scores beside the plain model's, each confounder's r and v, and the recent shifts and re-tunes."""
        return self._engine.status()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, atomically."""
        self._engine.save(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The classifier of a model file, which may also come from the command line or an `Engine`."""
        engine = Stepper.load(path)
        given = {field.name: getattr(engine.settings, field.name) for field in fields(cls)}
        given["vectors"] = None if engine.features.vector else given["vectors"]
        model = cls(**given)
        model._engine = engine
        return model

    @property
    def _multiclass(self) -> bool:
        return True


def _names(names: Any) -> list[Any]:
    """A list, since river cannot clone an empty tuple."""
    return [] if names is None else [names] if isinstance(names, str) else list(names)


def _plain(parameter: Any) -> Any:
    """NumPy's values as Python's. Anything else is left for the settings to refuse by name."""
    return parameter.tolist() if hasattr(parameter, "tolist") else repr(parameter)


def _for_each(method: Callable[..., Any], X: Any, *columns: Iterable[Any]) -> list[Any]:
    """Call a method for one message on each row of the columns. An error names its row of X."""
    results: list[Any] = []
    try:
        for arguments in zip(*columns, strict=True):
            results.append(method(*arguments))
    except StreamadjError as error:
        raise StreamadjError(f"{row_name(X, len(results))}: {error}") from None
    return results


def _likeliest(proba: dict[Any, float]) -> Any:
    return max(proba, key=proba.__getitem__, default=None)
