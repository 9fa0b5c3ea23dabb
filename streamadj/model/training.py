"""What the model takes from a label. Whatever judges a head sees the label before the head learns it."""

from streamadj.compiled import Floats, Integers, inlined, kernel
from streamadj.compiled.lanes import blocks
from streamadj.model import (
    association,
    confounders,
    doubt,
    experts,
    following,
    heads,
    inputs,
    priors,
    pz,
    selection,
    strength,
    table,
    tuner,
    young,
)
from streamadj.model.distributions import MISSING, add, argmax, normalise, posterior
from streamadj.model.inputs import bayes
from streamadj.model.state import BACKDOOR, TRACK, Model, Scratch
from streamadj.model.table import ADJUSTED, PLAIN

RESTARTED, RETUNE = 1, 2
"""The bits that `learn` returns: a young learner has taken over; and Python must now call `retuning.retune`."""
RETUNE_EVERY = 500
"""Labels between two choices by Equation 8."""


@kernel
def refresh(model: Model) -> None:
    """Estimate again all that follows from the counts and the numbers of classes and values."""
    classes = max(model.classes, 2)
    priors.refresh(model.prior, classes)
    bayes.refresh(model.scorers.bayes, model.table, classes)
    bayes.refresh(model.young.bayes, model.young.table, classes)
    for m in range(len(model.confounders)):
        own, values = model.confounders[m], max(model.confounders[m].values, 2)
        association.refresh(own.association, values, classes)
        following.refresh(own.by_text, own.association, values, classes)
        if len(model.adjusted):
            bayes.refresh(own.scorers.bayes, model.table, values)


@kernel
def refresh_inputs(model: Model) -> None:
    inputs.refresh(model.inputs, model.scorers, max(model.classes, 2))
    for m in range(len(model.confounders)):
        inputs.refresh(model.inputs, model.confounders[m].scorers, max(model.confounders[m].values, 2))


@kernel
def add_class(model: Model) -> bool:
    """Add a class if there is room, and say whether there was. The message must be scored again afterwards."""
    if model.classes == model.room:
        return False
    model.classes += 1
    refresh(model)
    return True


@kernel
def add_value(model: Model, m: int) -> bool:
    """The same for a value of confounder m."""
    if model.confounders[m].values == model.confounders[m].room:
        return False
    model.confounders[m].values += 1
    refresh(model)
    return True


@inlined
def has_room(model: Model, features: int) -> bool:
    """Whether `learn` and `learn_selection` can take a text with so many features."""
    return (
        table.has_room(model.table, features)
        and (not model.young.is_active or table.has_room(model.young.table, features))
        and (model.selection.population == selection.OFF or table.has_room(model.selection.table, features))
    )


@kernel
def _note_guess(model: Model, scratch: Scratch, h: int, classes: int) -> None:
    example = scratch.example
    posterior(scratch.adjusted_heads[h].likelihood, model.prior.of_label, classes, scratch.partial)
    guess = argmax(scratch.partial, classes)
    for m in range(len(model.confounders)):
        if example.z[m] != MISSING:
            tuner.note_guess(model.confounders[m].hit_rates, h, example.z[m], example.y, guess, example.weight)


@inlined
def _learn_classes(model: Model, scratch: Scratch, classes: int) -> None:
    """Each head for A learns p(y|x,z) ∝ A(y)·p(y)·Πₘ π(zₘ|y), with the π of its own v."""
    example = scratch.example
    for h in range(len(model.adjusted)):
        room = scratch.adjusted_heads[h]
        if len(model.adjusted) > 1:
            _note_guess(model, scratch, h, classes)
        for block in blocks(classes):
            room.proba[block] = room.likelihood[block] * model.prior.of_label[block]
        for m in range(len(model.confounders)):
            own, z = model.confounders[m], example.z[m]
            for block in blocks(classes if z != MISSING and h == model.chosen else 0):
                room.proba[block] *= own.association.conditional[z, block]
            for y in range(classes if z != MISSING and h != model.chosen else 0):
                room.proba[y] *= association.share(
                    own.association, z, y, own.strength.pseudocounts[h] * max(own.values, 2)
                )
            normalise(room.proba, classes)
        heads.learn(model.adjusted[h], room, scratch.words, ADJUSTED, classes, example.y, example.weight)


@inlined
def _learn_confounder(model: Model, scratch: Scratch, m: int, classes: int) -> bool:
    """Learn B and the association, given the adjusted p(y|x) in `partial`. Says whether another v has won."""
    own, room, example, has_won = model.confounders[m], scratch.confounders[m], scratch.example, False
    values, z, y, weight = max(own.values, 2), example.z[m], example.y, example.weight
    if len(model.adjusted):
        words, given = scratch.words, scratch.given
        inputs.learn(model.inputs, own.scorers, model.table, words, given, model.classes, values, z, weight)
        if z != MISSING:
            confounders.set_value_proba(own, room, scratch.partial, values, classes)
            heads.learn(own.head, room.head, words, ADJUSTED, values, z, weight)
            confounders.count(own, room, z, y, weight)
            has_won = strength.weigh_candidates(own.strength, own.association, values, z, y)
    if z != MISSING:
        prior, kept = model.prior.usual, model.combinations.kept
        moved = association.learn(own.association, prior, values, classes, z, y, weight, kept)
        experts.favour_adjusted(model.tracker, moved if len(model.adjusted) else 0.0)
    return has_won


@inlined
def _learn_inputs(model: Model, scratch: Scratch, classes: int) -> None:
    given, y, weight = scratch.given, scratch.example.y, scratch.example.weight
    inputs.learn(model.inputs, model.scorers, model.table, scratch.words, given, model.classes, classes, y, weight)
    if inputs.learn_shared(model.inputs, model.scorers, given, model.classes, y, weight):
        refresh_inputs(model)


@kernel
def learn(model: Model, scratch: Scratch, hashes: Integers, values: Floats) -> int:
    """Learn `scratch.example`, the label of the scored message, and return RESTARTED, RETUNE, both or 0."""
    example, classes, prior, adjusted_chance = scratch.example, max(model.classes, 2), model.prior.of_label, 0.0
    if model.selection.population != selection.OFF:
        example.propensity = selection.propensity(model.selection, scratch.selection, hashes, values)
        example.weight *= min(selection.weight(model.selection, example.propensity), model.selection.max_weight)
    y, weight = example.y, example.weight
    if not model.prior.labels[y]:
        priors.begin_batch(model.prior, classes, y)
    posterior(scratch.plain_head.likelihood, prior, classes, scratch.plain_head.proba)
    if model.strategy == TRACK and doubt.is_doubted(model.tracker.doubt):
        inputs.withhold(model.inputs, scratch.given)
    else:
        heads.learn(model.plain, scratch.plain_head, scratch.words, PLAIN, classes, y, weight)
    if len(model.adjusted):
        _learn_classes(model, scratch, classes)
        posterior(scratch.adjusted, prior, classes, scratch.partial)
        adjusted_chance = scratch.partial[y]
    model.labels += 1
    must_retune = len(model.adjusted) > 1 and model.labels % RETUNE_EVERY == 0
    for m in range(len(model.confounders)):
        must_retune |= _learn_confounder(model, scratch, m, classes)
    _learn_inputs(model, scratch, classes)
    table.step(model.table, scratch.words, hashes, weight)
    if model.young.is_active:
        young.learn(model.young, scratch.young, hashes, prior, classes, y, weight)
    if model.strategy == BACKDOOR:
        pz.learn(model.combinations, example.z, len(model.confounders), weight, scratch.pairs)
    add(model.tracker.known_in_labels, scratch.known, 1.0, following.RATIO_MEMORY)
    has_taken_over = model.strategy == TRACK and experts.weigh(model, scratch, adjusted_chance, classes, y)
    priors.learn(model.prior, classes, y, weight)
    model.newest_labelled = max(model.newest_labelled, example.serial)
    return RESTARTED * has_taken_over + RETUNE * must_retune
