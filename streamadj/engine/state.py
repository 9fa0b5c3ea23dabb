"""The engine's state, but for the table of word weights and the waiting messages, as one record.

A category has two numbers. Its *code* counts the categories in the order of their first spelling in the records. Its
*index* counts them in the order in which they were first learned, so a label that is held back reveals nothing.
"""

import math

import numpy as np

from streamadj.compiled import Floats, Record, layout, zeroed
from streamadj.drift.detector import CORRELATIONS, DETECTOR
from streamadj.drift.tuner import HIT_RATES, MISTAKES
from streamadj.features.bag import BAG, READER
from streamadj.features.vocabulary import VOCABULARY
from streamadj.learn import backdoor, calibration, heads, selection, table
from streamadj.learn.fading import CELLS, MEAN
from streamadj.limits import MAX_CLASSES, MAX_CONFOUNDERS, MAX_VALUES
from streamadj.settings import Settings
from streamadj.status import Counts

NONE = -1
"""The code or index of no category."""
NO_TIME = int(np.iinfo(np.int64).min)
NEVER = int(np.iinfo(np.int64).max)
MICROSECONDS = 10**6
FIRST_V = 10.0
SETTLED_PLACES = 1 << 20

STRATEGIES = ("plain", "backdoor", "track")
PLAIN, BACKDOOR, TRACK = range(3)

PER_CLASS, PER_VALUE = ("f8", MAX_CLASSES), ("f8", MAX_VALUES)

MESSAGE = layout(
    key="i8",  # The hash of the id.
    time="i8",
    serial="i8",
    start="i8",
    length="i4",
    weight="f4",
    z=("i2", MAX_CONFOUNDERS),
    label="i1",
    known="i1",  # Classes, when it was scored.
    guess="i1",
    plain_guess="i1",
    state="i1",
    has_text="?",
    holdout="?",
    audited="?",
)
"""A record, in a batch or waiting. Its categories are codes."""

LESSON = layout(y="i8", z=("i8", MAX_CONFOUNDERS), weight="f8", guessed="?", hit="?", plain_hit="?", audited="?")
"""A label as it is learned. Its categories are indices."""

CATEGORIES = layout(count="i8", index_after=("i2", MAX_VALUES), code=("i2", MAX_VALUES))
"""`index_after` is a code's index + 1, so that 0 means not learned yet."""

TALLY = layout(labels=PER_CLASS, guesses=("f8", (2, MAX_CLASSES)), hits=("f8", (2, MAX_CLASSES)), loss=("f8", 2))
CELL_TALLY = layout(labels=CELLS, hits=("f8", (MAX_VALUES, MAX_CLASSES, 2)))
"""Both by code, and for the model and then the plain head."""

CONFOUNDER = layout(
    values=CATEGORIES,
    seen=PER_VALUE,
    recent=CELLS,
    by_labels=CELLS,
    quick=CELLS,
    by_text=CELLS,
    text_since_shift=CELLS,
    given=heads.CONFOUNDER_TERMS,
    head=heads.HEAD,
    label_terms=heads.LABEL_TERMS,
    lines=(calibration.LINE, MAX_VALUES),
    loss=MEAN,
    blind_loss=MEAN,
    hit_rates=HIT_RATES,
    label_detector=DETECTOR,
    text_detector=DETECTOR,
    tallies=(CELL_TALLY, 2),
)

WAITING = layout(
    delay="i8",
    horizon="i8",
    cap="i8",
    first="i8",
    due="i8",  # The first message whose label delay has not passed.
    end="i8",
    data_end="i8",
    count="i8",
    held="i8",  # Bytes.
    settled=("u4", SETTLED_PLACES),
)

TIE = layout(values="i8", classes="i8", z="i8", y="i8", r_labels="f8", r_text="f8", predictability="f8", trust="f8")
WINDOW = layout(
    clock="i8", messages="i8", confounder="i8", accuracy="f8", plain_accuracy="f8", estimated_accuracy="f8", tie=TIE
)
WINDOWS = 256
ERROR_GROUP = layout(clock="i8", messages="i8", errors="f8")
ERROR_GROUPS = 1024

WORK = layout(
    row="i8",
    scored="i8",
    attention="?",
    message=MESSAGE,
    lesson=LESSON,
    familiarity="f8",
    silence="f8",
    inputs=calibration.INPUTS,
    plain=PER_CLASS,
    predicted=PER_CLASS,
    tracked=PER_CLASS,
    independent=PER_CLASS,
    a=PER_CLASS,
    mixed=PER_CLASS,
    guesses=("f8", heads.MAX_HEADS),
    proba=PER_VALUE,
    evidence=("f8", (MAX_CONFOUNDERS, MAX_CLASSES)),
    b=("f8", (MAX_CONFOUNDERS, MAX_VALUES)),
    pz=("f8", (MAX_CONFOUNDERS, MAX_VALUES)),
    value_likelihood=("f8", (MAX_CONFOUNDERS, MAX_VALUES)),
    scores=("f4", table.MAX_COLUMNS),
    errors=("f4", table.MAX_COLUMNS),
    tie=TIE,
    window_count="i8",
    windows=(WINDOW, WINDOWS),
    group_count="i8",
    groups=(ERROR_GROUP, ERROR_GROUPS),
    cells=CELLS,
    correlations=CORRELATIONS,
    pair_counts=backdoor.PAIR_COUNTS,
    bag=BAG,
    reader=READER,
    batch_reader=READER,
    row_ahead="i8",  # The row that the batch's reader holds, unless it is 0.
)
"""Room to compute in. Nothing here outlasts a call, and it is not saved."""

MODEL = layout(
    strategy="i8",
    pairs="?",
    window="i8",
    pz_kept="f8",
    confounder_count="i8",
    head_count="i8",
    chosen="i8",
    clock="i8",
    counts=layout(**dict.fromkeys(Counts.__struct_fields__, "i8")),
    newest_labelled="i8",
    last_label_at="i8",  # Both count messages: which one the newest label was for, and when any label last came.
    labelled_until="i8",
    retune_at="i8",  # The count of labels at which v is re-tuned once more; 0 for never.
    grid=table.GRID,
    value_columns="i8",
    value_column=("i8", calibration.MAX_INPUTS),
    accuracy=MEAN,
    plain_accuracy=MEAN,
    confidence=MEAN,
    labels_per_message=MEAN,
    familiarity=MEAN,
    labelled_familiarity=MEAN,
    group_errors="f8",
    group_labels="i8",  # Both of the group that is being filled for the error rate's detector.
    classes=CATEGORIES,
    recent_classes=PER_CLASS,
    usual_classes=PER_CLASS,
    hold=PER_CLASS,
    held_for="f8",
    tallies=(TALLY, 2),  # Of the authors who are learned from, and of those held out.
    heads=(heads.HEAD, heads.MAX_HEADS),
    lines=(calibration.LINE, MAX_CLASSES),
    mistakes=MISTAKES,
    combinations=backdoor.COMBINATIONS,
    selection=selection.SELECTION,
    vocabulary=VOCABULARY,
    waiting=WAITING,
    work=WORK,
    confounders=(CONFOUNDER, MAX_CONFOUNDERS),
)


def fixed_v(settings: Settings) -> dict[str, float]:
    """The confounders whose v is not `auto`."""
    if isinstance(settings.v, str):
        return {}
    return settings.v if isinstance(settings.v, dict) else dict.fromkeys(settings.names, settings.v)


def candidates(settings: Settings) -> tuple[float, ...]:
    """The v of each adjusted head. There is one head where there is nothing to choose, and none for `plain`."""
    if settings.strategy == "plain" or not settings.names:
        return ()
    return tuple(dict.fromkeys(settings.candidates)) if len(fixed_v(settings)) < len(settings.names) else (FIRST_V,)


def configure(model: Record, settings: Settings) -> None:
    """Write down what follows from the settings."""
    choices = candidates(settings)
    model.strategy = STRATEGIES.index(settings.strategy) if choices else PLAIN
    model.pairs, model.window = settings.pairs, settings.window
    model.pz_kept = 1 - 1 / settings.pz_memory if settings.pz_memory else 1.0
    model.confounder_count, model.head_count = len(settings.names), 1 + len(choices)
    model.combinations.estimator = backdoor.ESTIMATORS.index(settings.pz)
    model.selection.population = selection.POPULATIONS.index(settings.selection)
    model.selection.max_weight = settings.max_weight
    model.waiting.delay = round(settings.label_delay * MICROSECONDS)
    model.waiting.horizon = round(settings.horizon * MICROSECONDS)
    model.waiting.cap = int(settings.waiting_mb * 2**20)
    for name, confounder in zip(settings.names, model.confounders, strict=False):
        for h, v in enumerate(choices, start=1):
            confounder.given.prior[h] = (heads.DEVIATION_PER_V * fixed_v(settings).get(name, v)) ** 2
        for detector in (confounder.label_detector, confounder.text_detector):
            detector.false_alarm_every = settings.false_alarm_every * 2 * len(settings.names)


def new_model(settings: Settings, weights: Floats) -> Record:
    """The state before the first record, with a column for every head's second outcome."""
    model, choices = zeroed(MODEL), candidates(settings)
    configure(model, settings)
    model.clock = model.labelled_until = NO_TIME
    value_heads = [confounder.head for confounder in model.confounders[: len(settings.names) if choices else 0]]
    all_heads = [*model.heads[: model.head_count], *value_heads]
    if settings.selection != "off":
        all_heads.append(model.selection.head)
    for column, head in enumerate(all_heads):
        head.column[1] = column
    table.start(model.grid, weights, len(all_heads))
    model.value_columns = len(value_heads)
    model.value_column[: len(value_heads)] = [head.column[1] for head in value_heads]
    if choices:
        model.chosen = 1 + choices.index(min(choices, key=lambda v: abs(math.log(v / FIRST_V))))
    return model
