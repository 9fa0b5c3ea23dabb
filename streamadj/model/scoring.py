"""From a message to a prediction, which changes only the scratch, and what the model takes from it without a label."""

import math

from streamadj.compiled import Floats, Integers, inlined, kernel
from streamadj.compiled.lanes import blocks, spread
from streamadj.model import backdoor, confounders, heads, inputs, priors, table, tracking, young
from streamadj.model.distributions import normalise, posterior
from streamadj.model.state import BACKDOOR, TRACK, Model, Scratch


@inlined
def fetch(model: Model, hashes: Integers) -> None:
    """Ask for the memory that finding these features will need."""
    table.fetch(model.table, hashes)


@inlined
def fetch_weights(model: Model, hashes: Integers) -> None:
    """Ask for the memory that scoring them will need. It should follow `fetch` by a message."""
    table.fetch_rows(model.table, hashes)


@kernel
def _evaluate_adjusted(model: Model, scratch: Scratch, classes: int) -> None:
    plain, rows, shared = scratch.plain_head.inputs, model.plain.inputs, scratch.adjusted_heads[model.chosen]
    for j in range(rows):
        for y in blocks(classes):
            shared.inputs[1 + j, y] = plain[j, y]
            if j:
                shared.inputs[rows + j, y] = spread(0)
    for y in blocks(classes):
        scratch.adjusted[y] = spread(1)
    for m in range(len(model.confounders)):
        own, room = model.confounders[m], scratch.confounders[m]
        values, b = max(own.values, 2), room.head.inputs
        heads.read_words(own.head, room.head, scratch.words, values)
        inputs.score(model.inputs, own.scorers, scratch.words, scratch.given, model.classes, values, False, b, rows + 1)
        confounders.carry_over(own, plain, rows, b, shared.inputs, values, classes)
        heads.evaluate(own.head, room.head, values)
        confounders.write_evidence(room.head.likelihood, own.association.conditional, values, classes, room.evidence)
        for y in blocks(classes):
            scratch.adjusted[y] *= room.evidence[y]
    for h in range(len(model.adjusted)):
        head, out = model.adjusted[h], scratch.adjusted_heads[h]
        heads.read_words(head, out, scratch.words, classes)
        for j in range(1, head.inputs if h != model.chosen else 0):
            heads.copy_input(shared.inputs, j, out, j, classes)
        heads.evaluate(head, out, classes)
    for y in blocks(classes):
        scratch.adjusted[y] *= shared.likelihood[y]


@kernel
def evaluate(model: Model, scratch: Scratch) -> None:
    """Set every head's likelihood from the tables' scores."""
    classes, out = max(model.classes, 2), scratch.plain_head
    heads.read_words(model.plain, out, scratch.words, classes)
    inputs.score(model.inputs, model.scorers, scratch.words, scratch.given, model.classes, classes, True, out.inputs, 1)
    heads.evaluate(model.plain, out, classes)
    if len(model.adjusted):
        _evaluate_adjusted(model, scratch, classes)
    if model.young.is_active:
        young.evaluate(model.young, scratch.young, out.inputs, classes)


@kernel
def score(model: Model, scratch: Scratch, hashes: Integers, values: Floats) -> None:
    """Score a bag, and what is in `scratch.given`, with every head. The calls that follow are about this message."""
    table.score(model.table, scratch.words, hashes, values)
    scratch.known = scratch.words.known
    if model.young.is_active:
        table.score(model.young.table, scratch.young.words, hashes, values)
    inputs.read(model.inputs, scratch.given)
    evaluate(model, scratch)


@kernel
def predict(model: Model, scratch: Scratch, in_stream: bool) -> None:
    """Set `proba` and `plain`. The latest labels tell of a message's class only if it is the next of their stream."""
    classes, plain = max(model.classes, 2), scratch.plain_head.likelihood
    behind = model.messages - model.newest_labelled if in_stream else math.inf
    priors.write_current(model.prior, classes, behind, scratch.labels_prior)
    for y in blocks(classes):
        scratch.prior[y] = scratch.labels_prior[y] = scratch.labels_prior[y] * (y < max(model.classes, 1))
        scratch.likelihood[y] = plain[y]
    posterior(plain, scratch.prior, classes, scratch.plain)
    if model.strategy == TRACK:
        tracking.predict(model, scratch, classes)
    elif model.strategy == BACKDOOR:
        backdoor.predict(model, scratch, classes)
    posterior(scratch.likelihood, scratch.prior, classes, scratch.proba)
    unconfounded = scratch.adjusted_heads[model.chosen].likelihood if len(model.adjusted) else scratch.likelihood
    for y in blocks(classes):
        scratch.evidence[y] = unconfounded[y]
    normalise(scratch.evidence, classes)


@inlined
def observe(model: Model, scratch: Scratch) -> None:
    """Take in what the predicted message tells without its label."""
    if model.strategy == TRACK and model.classes >= 2:
        tracking.observe(model, scratch, model.classes)
    model.messages += 1
