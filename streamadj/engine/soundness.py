"""Checks a loaded state. Compiled code does not check its indices, and a checksum only rules out accidents."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, cast

import numpy as np

from streamadj.compiled import Floats, Record
from streamadj.drift.error_rate import GROUP
from streamadj.engine import waiting
from streamadj.engine.categories import Categories
from streamadj.engine.state import NO_TIME, NONE
from streamadj.features.lanes import LANES
from streamadj.learn import table
from streamadj.learn.calibration import MAX_INPUTS
from streamadj.limits import MAX_COMBINATIONS

FIRST_TIME, LAST_TIME = (int(np.datetime64(time, "us").astype(np.int64)) for time in (datetime.min, datetime.max))


def _within(values: Any, low: int, end: Any) -> bool:
    return bool(np.all((low <= values) & (values < end)))


def _categories_agree(learned: Record, categories: Categories) -> bool:
    codes = learned.code[: max(learned.count, 0)]
    return bool(
        0 <= learned.count == np.count_nonzero(learned.index_after) <= len(categories.spellings) <= categories.limit
        and _within(codes, 0, len(categories.spellings))
        and learned.index_after[codes].tolist() == list(range(1, learned.count + 1))
    )


def _table_agrees(model: Record, weights: Floats) -> bool:
    grid, confounders = model.grid, model.confounders[: model.confounder_count]
    columns = (model.heads["column"], confounders["head"]["column"], model.selection.head.column, model.value_column)
    outcomes = [model.classes.count] * model.head_count
    outcomes += confounders["values"]["count"].tolist() if model.head_count > 1 else []
    return (
        0 < grid.shift <= 32
        and int(grid.row_blocks) << (32 - int(grid.shift)) == len(weights) // table.BLOCK
        and grid.columns == sum(n if n > 2 else 1 for n in outcomes) + (model.selection.population > 0)
        and grid.columns <= grid.row_blocks * LANES
        and all(_within(column, 0, grid.columns) for column in columns)
    )


def _log_agrees(model: Record, log: waiting.Log, classes: Categories, values: Sequence[Categories]) -> bool:
    queue, messages = model.waiting, log.messages
    lengths, known = (cast(Any, messages[name].astype(np.int64)) for name in ("length", "known"))
    sizes = np.asarray(waiting.stored_bytes(lengths, known))
    labelled = messages["label"][messages["state"] != waiting.WAITING]
    return (
        0 == queue.first <= queue.due <= queue.end == queue.count == len(messages)
        and queue.data_end == len(log.data) == sizes.sum() == queue.held - waiting.OVERHEAD * len(messages)
        and np.array_equal(messages["start"], np.cumsum(sizes) - sizes)
        and _within(messages["length"], 0, len(log.data) + 1)
        and _within(messages["known"], 0, model.classes.count + 1)
        and _within(messages["state"], waiting.WAITING, waiting.LEARNED + 1)
        and _within(labelled, 0, len(classes.spellings))
        and all(_within(messages[name], NONE, len(classes.spellings)) for name in ("guess", "plain_guess"))
        and all(_within(messages["z"][:, m], NONE, len(known.spellings)) for m, known in enumerate(values))
    )


def is_sound(
    model: Record, weights: Floats, log: waiting.Log, classes: Categories, values: Sequence[Categories]
) -> bool:
    """Whether every number that compiled code uses as an index is in range."""
    confounders = model.confounders[: model.confounder_count]
    detectors = (confounders["label_detector"], confounders["text_detector"])
    return (
        _categories_agree(model.classes, classes)
        and all(map(_categories_agree, confounders["values"], values))
        and _table_agrees(model, weights)
        and _log_agrees(model, log, classes, values)
        and (model.head_count > 1) <= model.chosen < model.head_count
        and all(0 <= at <= model.counts.messages for at in (model.newest_labelled, model.last_label_at))
        and all(time == NO_TIME or FIRST_TIME <= time <= LAST_TIME for time in (model.clock, model.labelled_until))
        and 0 <= model.value_columns <= MAX_INPUTS
        and 0 <= model.group_labels < GROUP
        and 0 <= model.combinations.count <= MAX_COMBINATIONS
        and not any(watcher["alarm"]["raised"].any() for watcher in detectors)
    )
