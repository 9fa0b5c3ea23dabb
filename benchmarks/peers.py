"""The other online learners, as the benchmarks run them. Neither uses z, which is unknown at scoring time."""

import re
import sys
import tempfile
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import vowpalwabbit
from river import base, drift, linear_model, optim
from streams import Stream

VW_OPTIONS = ["--quiet", "--loss_function", "logistic"]
_WORD = re.compile(r"[#@]?\w+")


def words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def vw_line(tokens: Iterable[str], label: bool | None) -> str:
    """Without a label, Vowpal Wabbit only predicts."""
    return f"{'' if label is None else 1 if label else -1} | {' '.join(tokens)}"


def vw_driver(examples: Path, scores: Path | None = None, *options: str) -> None:
    """Vowpal Wabbit's own loop over a file, with no Python in it. It parses on one thread and learns on another."""
    output = ["--predictions", str(scores)] if scores else []
    vowpalwabbit.Workspace(arg_list=[*VW_OPTIONS, "--data", str(examples), *output, *options]).finish()


class Tokenised:
    """A stream whose texts are split once, for all peers."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream

    @cached_property
    def _words(self) -> list[list[str]]:
        return [list(map(sys.intern, words(text))) for text in self.stream.text.to_pylist()]

    @cached_property
    def _steps(self) -> list[tuple[int, bool | None]]:
        """Each message to score, with None, and each to learn, with its label."""
        about, is_label = self.stream.arrivals()
        needed = is_label | self.stream.scored[about]
        labels = np.where(is_label, self.stream.y[about], None)
        return list(zip(about[needed].tolist(), labels[needed].tolist(), strict=True))

    def _features(self, message: int, pairs: bool) -> Iterable[str]:
        tokens = self._words[message]
        return dict.fromkeys([*tokens, *map("+".join, pairwise(tokens))] if pairs else tokens)

    def vw(self, rate: float, pairs: bool) -> np.ndarray:
        with tempfile.TemporaryDirectory() as folder:
            examples, scores = Path(folder, "examples"), Path(folder, "scores")
            with examples.open("w", encoding="utf-8") as file:
                file.writelines(vw_line(self._features(message, pairs), y) + "\n" for message, y in self._steps)
            vw_driver(examples, scores, "--learning_rate", str(rate), "--bit_precision", "24")
            guesses = np.zeros(len(self.stream.y), bool)
            guesses[self.stream.scored] = np.loadtxt(scores)[[y is None for _, y in self._steps]] > 0
        return guesses

    def river(self, new_model: Callable[[], base.Classifier], pairs: bool = False) -> np.ndarray:
        """Features are binary and of unit length, as streamadj's are."""
        model, guesses, last = new_model(), np.zeros(len(self.stream.y), bool), None
        for message, y in self._steps:
            if message != last:
                features = self._features(message, pairs)
                x, last = dict.fromkeys(features, max(len(features), 1) ** -0.5), message
            if y is None:
                guesses[message] = model.predict_proba_one(x)[True] > 0.5
            else:
                model.learn_one(x, y)
        return guesses


def adagrad(rate: float) -> base.Classifier:
    return linear_model.LogisticRegression(optim.AdaGrad(rate))


def constant(rate: float) -> base.Classifier:
    return linear_model.LogisticRegression(optim.SGD(rate))


def retrained_on_ddm(rate: float) -> base.Classifier:
    """river's default: a second model learns from DDM's warning on, and takes over at its alarm."""
    return drift.DriftRetrainingClassifier(adagrad(rate))


def retrained_on_adwin(rate: float) -> base.Classifier:
    return drift.DriftRetrainingClassifier(adagrad(rate), drift.ADWIN(), train_in_background=False)


Variant = Callable[[Tokenised], np.ndarray]

VW: dict[str, Variant] = {
    "pairs, rate 2": partial(Tokenised.vw, rate=2, pairs=True),
    "defaults": partial(Tokenised.vw, rate=0.5, pairs=False),
}
RIVER: dict[str, Variant] = {
    "AdaGrad 1": partial(Tokenised.river, new_model=partial(adagrad, 1)),
    "constant 3": partial(Tokenised.river, new_model=partial(constant, 3)),
    "retrained on DDM": partial(Tokenised.river, new_model=partial(retrained_on_ddm, 1)),
    "AdaGrad 1, pairs": partial(Tokenised.river, new_model=partial(adagrad, 1), pairs=True),
    "constant 10": partial(Tokenised.river, new_model=partial(constant, 10)),
    "retrained on ADWIN": partial(Tokenised.river, new_model=partial(retrained_on_adwin, 1)),
}
