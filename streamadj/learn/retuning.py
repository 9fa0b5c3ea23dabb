"""Moves v: for each confounder on the evidence of its labels, or for all of them by Equation 8."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from streamadj.compiled import Floats
from streamadj.learn import strength, tuner
from streamadj.learn.setup import candidates, fixed_v
from streamadj.learn.state import Learner
from streamadj.settings import Settings

FOLLOW_UP = 1000
"""Labels after a shift, on which v is re-tuned once more."""


def _fields(name: str | None, choices: Sequence[float], before: int, after: int, scores: Floats) -> dict[str, Any]:
    by_v = {f"{v:g}": score for v, score in zip(choices, scores.tolist(), strict=True)}
    return {"confounder": name, "v_before": choices[before], "v_after": choices[after], "scores": by_v}


def _by_evidence(learner: Learner, settings: Settings, is_due: bool) -> Iterator[dict[str, Any]]:
    """A candidate's score is its log-odds against the v in use."""
    for m, name in enumerate(settings.names):
        own = learner.strengths[m]
        odds, before = np.maximum(own.odds[: own.count], 1.0), own.chosen
        if own.count and odds.max() > strength.DECISIVE:
            own.chosen, own.odds[:] = int(odds.argmax()), 1.0
        if own.count and (is_due or own.chosen != before):
            yield _fields(name, candidates(settings), before, own.chosen, np.log(odds))


def _by_f1(learner: Learner, settings: Settings, recent_cells: Sequence[Floats]) -> Iterator[dict[str, Any]]:
    """A candidate's score is the mean of Equation 8 over the confounders. v stays while none can be scored."""
    heads, classes, scores = learner.likelihood.count, learner.dimensions.classes, []
    for m, (name, observed) in enumerate(zip(settings.names, recent_cells, strict=True)):
        if name not in fixed_v(settings):
            rates, mistakes = learner.tuner.confounders[m], learner.tuner.mistakes[:classes, :heads, :classes]
            labels, hits = rates.labels[: len(observed), :classes], rates.hits[: len(observed), :classes, :heads]
            if (f1 := tuner.f1_by_bias(labels, hits, mistakes, observed)) is not None:
                scores.append(tuner.robust_scores(f1, settings.tradeoff))
    if scores:
        mean, before = np.mean(scores, axis=0), learner.likelihood.chosen
        learner.likelihood.chosen = after = int(mean.argmax()) if mean.max() > mean[before] else before
        learner.strengths["chosen"][: len(settings.names)] = after
        yield _fields(None, candidates(settings), before, after, mean)


def retune(learner: Learner, settings: Settings, recent_cells: Sequence[Floats], is_due: bool) -> list[dict[str, Any]]:
    """Choose v where a candidate has won, or everywhere if that is due, and return the fields of the `retune` events.

    `recent_cells` has each confounder's recent labels.
    """
    learner.must_retune = learner.is_estimated = False
    if learner.likelihood.count > 1:
        return list(_by_f1(learner, settings, recent_cells)) if is_due else []
    return list(_by_evidence(learner, settings, is_due))
