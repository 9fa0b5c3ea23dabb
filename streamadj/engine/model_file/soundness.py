"""Checks a loaded state. Compiled code does not check its indices, and a checksum only rules out accidents."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamadj.compiled import Floats
from streamadj.drift.error_rate import GROUP
from streamadj.engine.categories import Categories
from streamadj.engine.loop import waiting
from streamadj.engine.loop.message import FIRST_TIME, LAST_TIME, NO_TIME, NONE, PAUSED, UNLABELLED, Indices
from streamadj.engine.loop.state import Model
from streamadj.learn import setup


def _within(values: Any, low: int, end: Any) -> bool:
    return bool(np.all((low <= values) & (values < end)))


def _are_times(values: Any) -> bool:
    return _within(values[values != NO_TIME], FIRST_TIME, LAST_TIME + 1)


def _categories_agree(indices: Indices, learned: int, categories: Categories) -> bool:
    codes = indices.code[: max(learned, 0)]
    return bool(
        0 <= learned == np.count_nonzero(indices.index_after) <= len(categories.spellings) <= categories.limit
        and _within(codes, 0, len(categories.spellings))
        and indices.index_after[codes].tolist() == list(range(1, learned + 1))
    )


def _log_agrees(model: Model, log: waiting.Log, classes: Categories, values: Sequence[Categories]) -> bool:
    messages = log.messages
    return (
        0 <= model.waiting.due <= len(messages)
        and len(log.data) == waiting.sizes_of(messages).sum()
        and _are_times(messages["time"])
        and _within(messages["length"], 0, len(log.data) + 1)
        and _within(messages["known"], 0, model.learner.dimensions.classes + 1)
        and _within(messages["state"], UNLABELLED, PAUSED + 1)
        and _within(messages["label"][messages["state"] != UNLABELLED], 0, len(classes.spellings))
        and all(_within(messages[name], NONE, len(classes.spellings)) for name in ("guess", "plain_guess"))
        and all(_within(messages["z"][:, m], NONE, len(known.spellings)) for m, known in enumerate(values))
    )


def is_sound(
    model: Model, weights: Floats, log: waiting.Log, classes: Categories, values: Sequence[Categories]
) -> bool:
    """Whether every number that compiled code uses as an index is in range."""
    dimensions = model.learner.dimensions
    return (
        _categories_agree(model.classes, dimensions.classes, classes)
        and all(_categories_agree(model.values[m], dimensions.values[m], known) for m, known in enumerate(values))
        and setup.is_sound(model.learner, weights)
        and _log_agrees(model, log, classes, values)
        and _are_times(np.array([model.clock, model.labelled_until]))
        and model.counts.learned >= 0
        and 0 <= model.windows.group_labels < GROUP
    )
