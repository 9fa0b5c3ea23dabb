"""All that Python asks of a model: starting it, making room in it, and reading it."""

import math
from collections.abc import Mapping

import numpy as np

from streamadj.compiled import Floats, entry, resize
from streamadj.compiled.lanes import LANES, padded
from streamadj.limits import MAX_COMBINATIONS, MAX_VALUES
from streamadj.model import (
    association,
    doubt,
    experts,
    following,
    inputs,
    priors,
    pz,
    selection,
    sizing,
    strength,
    tracking,
    training,
)
from streamadj.model.heads import FIRST_BETA, Head
from streamadj.model.inputs.vector import LONGEST_PART
from streamadj.model.state import BACKDOOR, STRATEGIES, TRACK, Model, Scratch
from streamadj.model.young import OWN_INPUTS
from streamadj.settings import Settings

SIDE_TABLES = 1 / 8
"""The young learner's table, and that of p(s|x), may each take this share of `table_mb` beside it."""


def fixed_v(settings: Settings) -> dict[str, float]:
    """The confounders whose v is not `auto`."""
    if isinstance(settings.v, str):
        return {}
    return settings.v if isinstance(settings.v, dict) else dict.fromkeys(settings.names, settings.v)


def candidates(settings: Settings) -> tuple[float, ...]:
    """The values of v to choose among: one where there is nothing to choose, and none where nothing is adjusted."""
    if settings.strategy == "plain" or not settings.names:
        return ()
    on_auto = len(fixed_v(settings)) < len(settings.names)
    return tuple(dict.fromkeys(settings.candidates)) if on_auto else (strength.FIRST_V,)


def _first_choice(settings: Settings) -> int:
    return int(np.argmin([abs(math.log(v / strength.FIRST_V)) for v in candidates(settings)] or [0]))


def _heads(settings: Settings) -> int:
    """For A. Equation 8 needs one for each candidate."""
    return len(candidates(settings)[: None if settings.tunes_by_f1 else 1])


def _head_sizes(plain_inputs: int) -> dict[str, int]:
    sizes = {"plain_inputs": plain_inputs, "adjusted_inputs": 2 * plain_inputs}
    return sizes | {"young_inputs": OWN_INPUTS + plain_inputs, "one": 1, "block": LANES}


@entry
def refresh(model: Model) -> None:
    training.refresh(model)


@entry
def _refresh_inputs(model: Model) -> None:
    training.refresh_inputs(model)


def refresh_inputs(model: Model) -> None:
    """After a load or an edit. Without vectors there is nothing to do, and so nothing to compile."""
    if model.inputs.whitening.length:
        _refresh_inputs(model)


def _start_head(head: Head, betas: list[float]) -> None:
    head.inputs = len(betas)
    head.beta[:] = head.first_beta[:] = betas


def new_model(settings: Settings) -> Model:
    """An empty model. `compiled.copy` of one is quicker than another call."""
    choices, betas, first = len(candidates(settings)), inputs.first_betas(settings), _first_choice(settings)
    heads, zeros = _heads(settings), [0.0] * len(betas)
    model = Model(
        classes=LANES,
        values=LANES,
        confounders=len(settings.names),
        sources=len(settings.suggestions),
        candidates=choices,
        heads=heads,
        rivals=heads if heads > 1 else 0,
        **_head_sizes(1 + len(betas)),
    )
    model.room, model.chosen = 2, first if heads > 1 else 0
    model.inputs.has_vector = bool(settings.vectors or settings.encoder)
    model.prior.weights[:], model.prior.weights[priors.LONG] = 0.1, 1 - 0.1 * priors.LONG
    model.tracker.weights[experts.PLAIN] = 1
    _start_head(model.plain, [FIRST_BETA, *betas])
    _start_head(model.young.head, [FIRST_BETA, *betas[: OWN_INPUTS - 1], 0, *zeros])
    _start_head(model.selection.head, [FIRST_BETA])
    for head in model.adjusted:
        _start_head(head, [FIRST_BETA, 0, *betas, *zeros])
    for confounder in model.confounders:
        confounder.room, confounder.strength.chosen, confounder.association.pseudocounts = 2, first, 1.0
        confounder.association.weights[:] = 1 / len(association.MEMORIES)
        _start_head(confounder.head, [FIRST_BETA, 0, *zeros, *betas])
    for table, owners in sizing.layouts(model):
        table.budget = settings.table_mb * 2**20 * (1 if table is model.table else SIDE_TABLES)
        sizing.lay_out(table, owners, [])
    configure(model, settings)
    return model


def configure(model: Model, settings: Settings) -> None:
    """Take up settings that need the same heads. Only `backdoor` counts combinations, so it starts from the margins."""
    choices, fixed, known = candidates(settings), fixed_v(settings), model.combinations
    model.strategy = STRATEGIES.index("plain" if settings.strategy == "backdoor" and not choices else settings.strategy)
    model.tracker.holds_shares = settings.hold_shares
    model.selection.population = selection.POPULATIONS.index(settings.selection)
    model.selection.max_weight = settings.max_weight
    known.kept, known.estimator = pz.kept_over(settings.pz_memory), pz.ESTIMATORS.index(settings.pz)
    resize(known, combinations=MAX_COMBINATIONS if model.strategy == BACKDOOR else 0)
    if model.strategy != BACKDOOR:
        known.count = 0
    elif model.labels and not known.count:
        pz.restart(known, [value_counts(model, m) for m in range(len(settings.names))])
    for name, confounder in zip(settings.names if choices else (), model.confounders, strict=False):
        own = confounder.strength
        own.pseudocounts[:] = [strength.pseudocounts_per_cell(fixed.get(name, v)) for v in choices]
        own.is_tested[:] = (own.pseudocounts[:] >= own.pseudocounts[_first_choice(settings)]) & (name not in fixed)
        own.is_tested[:] &= not settings.tunes_by_f1
        confounder.association.pseudocounts = own.pseudocounts[own.chosen]
    if not model.labels:
        refresh(model)


def make_room(model: Model, features: int = 0, classes: int = 0, values: Mapping[int, int] = {}) -> None:
    """Make room for a text's features, for so many classes in all, and for so many values of some confounders.

    Room for classes and values decides the order of sums, so ask for it only when a step has found none.
    """
    if classes > model.room or any(count > model.confounders[m].room for m, count in values.items()):
        sizing.widen(model, classes, dict(values))
        refresh(model)
    sizing.make_rows(model.table, features)
    if model.young.is_active:
        sizing.make_rows(model.young.table, features)
    if model.selection.population != selection.OFF:
        sizing.make_rows(model.selection.table, features)


def set_vector_length(model: Model, length: int) -> None:
    """Once, before the first vector. A long one is cut into equal parts."""
    parts = -(-length // LONGEST_PART)
    part = padded(-(-length // max(parts, 1)))
    model.inputs.whitening.length = length
    resize(model, length=parts * part, part=part)


def new_scratch(settings: Settings) -> Scratch:
    """For models with these settings. It must be `fit` to each that it will serve."""
    parts = {
        "confounders": max(len(settings.names), 1),
        "heads": _heads(settings),
        "sources": len(settings.suggestions),
    }
    return Scratch(**parts, **_head_sizes(1 + len(inputs.first_betas(settings))))


def fit(scratch: Scratch, model: Model, features: int) -> None:
    """Grow the scratch, if need be, for this model and for texts of so many features. It keeps what it holds."""
    sizes = {
        "classes": (len(scratch.proba), len(model.prior.usual)),
        "values": (len(scratch.confounders[0].growth), max((len(c.of_value) for c in model.confounders), default=0)),
        "columns": (len(scratch.words.sums), len(model.table.scales)),
        "features": (len(scratch.words.values), 1 << (features + LANES).bit_length()),
        "length": (len(scratch.given.vector.numbers), len(model.inputs.whitening.centre)),
        "pairs": (len(scratch.pairs), MAX_VALUES + 1 if model.strategy == BACKDOOR else 0),
    }
    grown = {name: max(needed, sizing.GROWTH * held) for name, (held, needed) in sizes.items() if needed > held}
    if grown:
        resize(scratch, **grown)


def v_of(model: Model, settings: Settings, m: int) -> float | None:
    choices = candidates(settings)
    return fixed_v(settings).get(settings.names[m], choices[model.confounders[m].strength.chosen]) if choices else None


def value_counts(model: Model, m: int) -> Floats:
    """The counts behind p(z) of confounder m."""
    return model.confounders[m].association.seen[: model.confounders[m].values]


def value_terms(model: Model, m: int) -> Floats:
    """What each value of confounder m adds to the log-odds in p(y|x,z): the lasting log π(z|y), up to a constant."""
    own, values, classes = model.confounders[m].association, model.confounders[m].values, model.classes
    if not model.adjusted:
        return np.zeros((values, classes))
    pseudocounts, long = own.pseudocounts * max(values, 2), association.LONG
    counts = own.counts[long, :values, :classes] + pseudocounts * own.margins[long, :values, None]
    return np.asarray(np.log(counts / (own.of_class[long, :classes] + pseudocounts)))


def doubts_labels(model: Model) -> bool:
    """Whether the latest labels are clearly no fair sample."""
    return model.strategy == TRACK and doubt.odds(model.tracker.doubt) > doubt.CLEAR


def is_shifted(model: Model, m: int) -> bool:
    """Whether the text shows, beyond doubt, that the association of confounder m differs from the labels'."""
    ratio, threshold = model.confounders[m].by_text.ratio, tracking.association_threshold(model, m)
    return model.messages > model.newest_labelled and following.belief(ratio, threshold) == 1
