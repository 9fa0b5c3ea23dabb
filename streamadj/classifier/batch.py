"""The scikit-learn classifier."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from streamadj.classifier.columns import confounder_rows, listed
from streamadj.classifier.estimator import Classifier
from streamadj.classifier.messages import Messages, messages, row_name
from streamadj.classifier.parameters import Parameters
from streamadj.classifier.schedule import schedule
from streamadj.errors import StreamadjError
from streamadj.limits import MAX_CLASSES
from streamadj.records.missing import is_missing


@dataclass(eq=False, repr=False, kw_only=True)
class BatchClassifier(Parameters, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`Classifier` with scikit-learn's methods. X is a column of texts, or a matrix of numbers.

    With `vectors` or `suggestions`, X is a table that has those columns, and `text`.

    Parameters
    ----------
    keywords, strategy, v, candidates, tuning, tradeoff, hold_shares, pz, pairs, table_mb, vectors, suggestions, encoder
        As in `Settings`.
    random_state
        The seed of the order in which the examples are learned.

    Attributes
    ----------
    classes_
        The classes, sorted: the columns of `predict_proba`.

    Examples
    --------
    >>> texts, parties = ["cut taxes now", "fund our schools"], ["Right", "Left"]
    >>> model = BatchClassifier().fit(20 * texts, 20 * parties, z=20 * ["governing", "opposition"])
    >>> model.predict(["schools first"]).tolist()
    ['Left']
    """

    random_state: Any = 0

    def fit(self, X: Any, y: Any, z: Any = None, sample_weight: Any = None) -> Self:
        """Learn from nothing, in a shuffled order. z is a column, or a table with a column for each confounder."""
        for fitted in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, fitted)
        return self.partial_fit(X, y, z, sample_weight)

    def partial_fit(self, X: Any, y: Any, z: Any = None, sample_weight: Any = None, *, classes: Any = None) -> Self:
        """Go on learning from one more batch, shuffled within itself.

        New classes may come in any batch. Those in `classes` have a column in `predict_proba` before they come.
        """
        first = not hasattr(self, "classes_")
        xs = self._messages(X, reset=first)
        if not len(xs):
            raise StreamadjError("X has no rows to learn from")
        labels, weights = _labels(X, y, len(xs)), _weights(sample_weight, len(xs))
        known = unique_labels(labels, *([] if classes is None else [classes]), *([] if first else [self.classes_]))
        if len(known) > MAX_CLASSES:
            raise StreamadjError(f"y has {len(known):,} classes; the limit is {MAX_CLASSES:,}")
        if first:
            settings = {name: value for name, value in self.get_params().items() if name != "random_state"}
            self._model = Classifier(_confounders(z), all_classes=True, **settings)
            # The model learns numbers for classes, since it would take "a" and "A" for one; but suggestions name them.
            self._numbers: dict[Any, Any] = {}
        for label in known.tolist():
            self._numbers.setdefault(label, label if self.suggestions else len(self._numbers))
        ys = [self._numbers[label] for label in labels.tolist()]
        zs = confounder_rows(z, list(self._model.confounders), len(xs))
        seed = check_random_state(self.random_state).randint(2**31)
        steps = schedule(xs, list(zip(ys, zs, strict=True)), weights, seed)
        if self.vectors or self.suggestions or self.encoder:  # These are far quicker in a batch.
            given, taught, values = ([own[row] for row, _ in steps] for own in (xs, ys, zs))
            self._model.learn_many(given, taught, values, [weight for _, weight in steps])
            steps = []
        for row, weight in steps:
            try:
                self._model.learn_one(xs[row], ys[row], zs[row], weight)
            except StreamadjError as error:
                raise StreamadjError(f"{row_name(X, row)}: {error}") from None
        self.classes_: NDArray[Any] = known
        return self

    def observe(self, X: Any) -> Self:
        """Take in unlabelled messages, in their order, from which `track` follows a shift."""
        check_is_fitted(self)
        self._model.observe_many(self._messages(X, reset=False))
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """A row for each message, and a column for each of `classes_`. Nothing changes."""
        check_is_fitted(self)
        rows = self._model.predict_proba_many(self._messages(X, reset=False))
        numbers = [self._numbers[label] for label in self.classes_.tolist()]
        proba = np.array([[row.get(number, 0.0) for number in numbers] for row in rows]).reshape(-1, len(numbers))
        return np.asarray(proba / proba.sum(axis=1, keepdims=True))  # A class may have been suggested only.

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each message."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _messages(self, X: Any, reset: bool) -> Messages:
        """Texts as `Classifier` takes them, or numbers that have passed scikit-learn's own checks."""
        if self.vectors or self.suggestions:
            return listed("X", X)
        texts = _texts(X)
        if not reset and (texts is None) != hasattr(self, "n_features_in_"):
            given, fitted = ("is no column of texts", "texts") if texts is None else ("has texts", "numbers")
            raise StreamadjError(f"X {given}, but the model was fitted on {fitted}")
        if texts is not None:
            return texts
        rules: dict[str, Any] = {"accept_sparse": "csr", "dtype": np.float64, "ensure_all_finite": "allow-nan"}
        return messages(validate_data(self, X, reset=reset, **rules))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


def _texts(X: Any) -> list[str] | None:
    """None if X is numbers."""
    xs = messages(X if hasattr(X, "shape") or not hasattr(X, "__array__") else np.asarray(X))
    if not isinstance(xs, list):
        return None
    if xs and isinstance(xs[0], dict) and (named := [name for name, x in xs[0].items() if isinstance(x, str)]):
        raise StreamadjError(f"X has several columns, with text in {named[0]!r}; give the texts alone, and z apart")
    return xs if not xs or any(isinstance(x, str) for x in xs) else None


def _labels(X: Any, y: Any, length: int) -> NDArray[Any]:
    if y is None:
        raise StreamadjError("BatchClassifier requires y to be passed, but the target y is None")
    labels = column_or_1d(y, warn=True)
    # NumPy would spell a NaN among strings as the class "nan".
    for row, label in enumerate(listed("y", y if isinstance(y, list | tuple) else labels, length)):
        if is_missing(label):
            raise StreamadjError(f"y has no label in {row_name(X, row)}; give such messages to observe")
    check_classification_targets(labels)
    return np.asarray(labels)


def _weights(sample_weight: Any, length: int) -> NDArray[np.float64]:
    weights = np.asarray(1.0 if sample_weight is None else sample_weight, np.float64)
    if weights.shape not in ((), (length,)):
        raise StreamadjError(f"sample_weight has the shape {weights.shape} for {length:,} messages")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise StreamadjError("sample_weight must be finite and not negative, and the weights must not all be zero")
    return np.broadcast_to(weights, length)


def _confounders(z: Any) -> list[str]:
    """A table's confounders have its columns' names, and those of a 2-D array are z0, z1 and so on."""
    rows = [] if z is None else listed("z", z)
    if rows and isinstance(rows[0], list | tuple):
        return [f"z{column}" for column in range(len(rows[0]))]
    return sorted({str(name) for row in rows if isinstance(row, Mapping) for name in row}) or ["z"]
