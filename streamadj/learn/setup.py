"""All that Python asks of the learner: starting it, checking a loaded one, and choosing and reading v."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamadj.compiled import Floats
from streamadj.features.lanes import LANES
from streamadj.learn import calibration, kalman, pz, selection, table, track, tuner
from streamadj.learn.state import Learner
from streamadj.learn.strategies import STRATEGIES
from streamadj.limits import MAX_COMBINATIONS
from streamadj.settings import Settings

FIRST_V = 10.0


def fixed_v(settings: Settings) -> dict[str, float]:
    """The confounders whose v is not `auto`."""
    if isinstance(settings.v, str):
        return {}
    return settings.v if isinstance(settings.v, dict) else dict.fromkeys(settings.names, settings.v)


def candidates(settings: Settings) -> tuple[float, ...]:
    """The v of each adjusted head. There is one head where there is nothing to choose, and none for `plain`."""
    if not STRATEGIES[settings.strategy].ADJUSTS or not settings.names:
        return ()
    return tuple(dict.fromkeys(settings.candidates)) if len(fixed_v(settings)) < len(settings.names) else (FIRST_V,)


def configure(learner: Learner, settings: Settings) -> None:
    """Write the fields that follow from the settings."""
    choices = candidates(settings)
    learner.strategy = list(STRATEGIES).index(settings.strategy if choices else "plain")
    learner.adjusts, learner.heads.count = bool(choices), 1 + len(choices)
    learner.dimensions.confounders = len(settings.names)
    learner.priors.pz_kept = learner.combinations.kept = pz.kept_over(settings.pz_memory)
    learner.combinations.estimator = pz.ESTIMATORS.index(settings.pz)
    learner.selection.population = selection.POPULATIONS.index(settings.selection)
    learner.selection.max_weight = settings.max_weight
    for m, name in enumerate(settings.names):
        for h, v in enumerate(choices, start=1):
            learner.heads.confounders[m].prior[h] = kalman.prior_variance(fixed_v(settings).get(name, v))


def start(learner: Learner, settings: Settings, weights: Floats) -> None:
    """Make a configured learner ready for its first record, with a column for every head's second outcome."""
    heads, choices = learner.heads, candidates(settings)
    value_heads = [heads.confounders[m].head for m in range(len(settings.names) if choices else 0)]
    all_heads = [*(heads.label[h] for h in range(heads.count)), *value_heads]
    if settings.selection != "off":
        all_heads.append(learner.selection.head)
    for column, head in enumerate(all_heads):
        head.column[1] = column
    table.start(learner.grid, weights, len(all_heads))
    learner.dimensions.value_columns = len(value_heads)
    learner.likelihood.value_column[: len(value_heads)] = [head.column[1] for head in value_heads]
    if choices:
        heads.chosen = 1 + choices.index(min(choices, key=lambda v: abs(math.log(v / FIRST_V))))


def reconfigure(learner: Learner, before: Settings, after: Settings) -> None:
    """Take up settings that need the same heads. Only `backdoor` counts combinations, so it starts from the margins."""
    configure(learner, after)
    if learner.adjusts and after.strategy == "backdoor" != before.strategy:
        pz.restart(learner.combinations, [value_counts(learner, m) for m in range(len(after.names))])


def is_sound(learner: Learner, weights: Floats) -> bool:
    """Whether a loaded learner's indices are in range. The engine has checked the numbers of classes and values."""
    grid, heads, dimensions, progress = learner.grid, learner.heads, learner.dimensions, learner.progress
    columns = [heads.label["column"], heads.confounders["head"]["column"], learner.selection.head.column]
    outcomes = [dimensions.classes] * heads.count
    outcomes += dimensions.values[: dimensions.confounders].tolist() if learner.adjusts else []
    return (
        0 < grid.shift <= 32
        and grid.row_blocks << (32 - grid.shift) == len(weights) // table.BLOCK
        and grid.columns == sum(n if n > 2 else 1 for n in outcomes) + (learner.selection.population != selection.OFF)
        and grid.columns <= grid.row_blocks * LANES
        and all(0 <= used.min() <= used.max() < grid.columns for used in (*columns, learner.likelihood.value_column))
        and learner.adjusts <= heads.chosen < heads.count
        and all(0 <= at <= progress.messages for at in (progress.newest_labelled, progress.last_label_at))
        and 0 <= dimensions.value_columns <= calibration.MAX_INPUTS
        and 0 <= learner.combinations.count <= MAX_COMBINATIONS
    )


def v_of(learner: Learner, settings: Settings, name: str) -> float | None:
    choices = candidates(settings)
    return fixed_v(settings).get(name, choices[learner.heads.chosen - 1]) if choices else None


def value_counts(learner: Learner, m: int) -> Floats:
    """The counts behind p(z) of confounder m."""
    return learner.priors.confounders[m].seen[: learner.dimensions.values[m]]


def value_terms(learner: Learner, m: int) -> Floats:
    """What each value of confounder m adds to each class's log-odds, in the head of the chosen v."""
    terms, dimensions = learner.heads.confounders[m].terms["weight"], learner.dimensions
    return terms[1 : 1 + dimensions.values[m], learner.heads.chosen, : dimensions.classes]


def latest_cells_by_text(learner: Learner, m: int) -> Floats:
    """p(y,z) from the last few dozen texts, which gives r just after a shift."""
    return learner.tracker.confounders[m].latest


def is_worth_adjusting(predictability: float) -> bool:
    return predictability >= track.WORTH_ADJUSTING


def retune(learner: Learner, settings: Settings, recent_cells: Sequence[Floats]) -> dict[str, Any] | None:
    """Choose v for the confounders on `auto`, by their mean score, and return the fields of the `retune` event.

    `recent_cells` has each confounder's recent labels. v stays, and there is no event, while none can be scored.
    """
    choices, classes, scores = candidates(settings), learner.dimensions.classes, []
    heads = slice(1, 1 + len(choices))
    for m, (name, observed) in enumerate(zip(settings.names, recent_cells, strict=True)):
        if len(choices) > 1 and name not in fixed_v(settings):
            rates, mistakes = learner.tuner.confounders[m], learner.tuner.mistakes[:classes, heads, :classes]
            labels, hits = rates.labels[: len(observed), :classes], rates.hits[: len(observed), :classes, heads]
            if (f1 := tuner.f1_by_bias(labels, hits, mistakes, observed)) is not None:
                scores.append(tuner.robust_scores(f1, settings.tradeoff))
    if not scores:
        return None
    mean, before = np.mean(scores, axis=0), learner.heads.chosen - 1
    after = int(mean.argmax()) if mean.max() > mean[before] else before
    learner.heads.chosen = after + 1
    by_v = {f"{v:g}": score for v, score in zip(choices, mean.tolist(), strict=True)}
    return {"v_before": choices[before], "v_after": choices[after], "scores": by_v}
