"""One trial: every method learns from a random half of the rows, and is scored on the other half."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, get_args

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

from streamadj.experiments.selection.table import Rows
from streamadj.mixtures import MixtureClassifier, choose_settings
from streamadj.mixtures.gaussians import Floats, Indices
from streamadj.mixtures.options import Options, Population
from streamadj.mixtures.rows import UNLABELLED
from streamadj.mixtures.running import RunningMixture, block_size, fading
from streamadj.mixtures.weights import RunningLogistic, fit_chances, lemma_weights

POPULATIONS: tuple[Population, ...] = get_args(Population)
LEMMAS = {"general": "Lemma 1", "unlabelled": "Lemma 2"}
ALL_LABELS, MAJORITY, SLOW = "LR on all labels", "Commonest class", "SMM, inertia 0.99"

Predict = Callable[[Floats], Indices]


class Trial(NamedTuple):
    settings: dict[str, Any]
    accuracies: dict[tuple[str, str, str], float]
    """By population, form and method."""


class Batch:
    """Fits to all rows at once. ``labels`` holds none of the hidden ones."""

    name = "batch"

    def __init__(self, features: Floats, labels: Indices) -> None:
        self.features, self.labels, self.selected = features, labels, labels != UNLABELLED

    def logistic(self, **settings: Any) -> Predict:
        options, labels = Options(**settings), self.labels[self.selected]
        chances = fit_chances(self.features, self.selected)[self.selected] if options.weighted else None
        share = self.selected.mean()
        weights = None if chances is None else lemma_weights(chances, share, options.population, options.max_weight)
        model = LogisticRegression(max_iter=1000) if len(np.unique(labels)) > 1 else DummyClassifier()
        predict: Predict = model.fit(self.features[self.selected], labels, sample_weight=weights).predict
        return predict

    def mixture(self, **settings: Any) -> Predict:
        model = MixtureClassifier(**settings).fit(self.features, np.where(self.selected, self.labels, np.nan))
        return model.predict


class Streaming(Batch):
    """Sees each row once, in order, in the blocks that `StreamingMixtureClassifier` would make of them."""

    name = "streaming"

    def mixture(self, **settings: Any) -> Predict:
        # The running mixture takes classes numbered as they come.
        classes = np.array(list(dict.fromkeys(self.labels[self.selected].tolist())))
        numbers = np.where(self.selected, np.equal.outer(self.labels, classes).argmax(axis=1), UNLABELLED)
        model = RunningMixture(Options(**settings))
        for block in self._blocks():
            model.learn(self.features[block], numbers[block])
        return lambda features: classes[model.posterior(features).argmax(axis=1)]

    def logistic(self, **settings: Any) -> Predict:
        """One class against the rest, for each class."""
        weigher, classes = RunningMixture(Options(**settings)), np.unique(self.labels[self.selected])
        models, seen = [RunningLogistic() for _ in classes], 0
        for block in self._blocks():
            features, labels, selected = self.features[block], self.labels[block], self.selected[block]
            weights = weigher.weigh(features, selected)[selected]
            keep = fading(len(weights), seen, weigher.options.memory)
            for y, model in zip(classes, models, strict=True):
                model.learn(features[selected], labels[selected] == y, keep, weights)
            seen += len(weights)
        coefficients = np.column_stack([model.coefficients for model in models])
        return lambda features: classes[(coefficients[0] + features @ coefficients[1:]).argmax(axis=1)]

    def _blocks(self) -> Iterator[slice]:
        seen = 0
        while seen < len(self.labels):
            yield slice(seen, seen + block_size(seen))
            seen += block_size(seen)


def run_trial(rows: Rows, seed: int, trial: int, given: dict[str, Any]) -> Trial:
    """``given`` are settings of the mixtures that replace the chosen ones."""
    order = np.random.default_rng([seed, trial]).permutation(len(rows.labels))
    # Halving the selected, the hidden and the unknown apart leaves some of each on both sides.
    kinds = rows.selected.astype(int) + (rows.labels != UNLABELLED)
    learned = np.zeros(len(order), dtype=bool)
    learned[order[np.argsort(kinds[order], kind="stable")][::2]] = True
    train, test = order[learned[order]], np.flatnonzero(~learned & (rows.labels != UNLABELLED))

    features, visible = rows.features[train], np.where(rows.selected, rows.labels, UNLABELLED)[train]
    settings = choose_settings(features, np.where(visible == UNLABELLED, np.nan, visible), trial, **given)
    accuracies: dict[tuple[str, str, str], float] = {}
    for form in (Batch, Streaming):
        learner, oracle = form(features, visible), form(features, rows.labels[train])
        plain = {"LR": learner.logistic(), "GMM": learner.mixture(**settings), ALL_LABELS: oracle.logistic()}
        for population in POPULATIONS:
            inside = ~rows.selected | (population == "general")
            scored = test[inside[test]]
            known = rows.labels[train[inside[train]]]
            answers = {
                name: predict(rows.features[scored]) for name, predict in _methods(learner, plain, population, settings)
            }
            answers[MAJORITY] = np.bincount(known[known != UNLABELLED]).argmax(axis=0, keepdims=True)
            for method, answer in answers.items():
                accuracies[population, form.name, method] = float(np.mean(answer == rows.labels[scored]))
    return Trial(settings, accuracies)


def _methods(
    learner: Batch, plain: dict[str, Predict], population: Population, settings: dict[str, Any]
) -> Iterator[tuple[str, Predict]]:
    aimed = settings | {"population": population}
    yield "LR", plain["LR"]
    yield f"LR + {LEMMAS[population]}", learner.logistic(population=population, weighted=True)
    yield "GMM", plain["GMM"]
    yield f"GMM + {LEMMAS[population]}", learner.mixture(**aimed, weighted=True)
    yield "SMM", learner.mixture(**aimed, shifted=True)
    yield SLOW, learner.mixture(**aimed | {"inertia": 0.99}, shifted=True)
    yield "SMM from Lemma 2", learner.mixture(**aimed, shifted=True, weighted=True)
    yield ALL_LABELS, plain[ALL_LABELS]
