"""The strategy `track`: the plain model's prediction, corrected only as far as there is evidence for a correction.

1. The labels weigh the plain model against the other `experts`.
2. Where labels are stale, p(y) and π move toward what the unlabelled text says, as far as `following` believes it.

While nothing shifts, neither happens. Confounders are taken to be independent given y, so the cost grows with the sum
of their values, not the product.
"""

import math

from streamadj.compiled import inlined, kernel
from streamadj.compiled.lanes import Block, Lanes, blocks, exp, maximum, minimum, spread
from streamadj.model import association, confounders, doubt, experts, following
from streamadj.model.confounders import Confounder, ConfounderScratch
from streamadj.model.distributions import add, mean_or, normalise
from streamadj.model.priors import LONG
from streamadj.model.state import Model, Scratch, Tracker

STALE_AFTER = 100.0
"""Messages behind the newest labelled one, at which the text has half of its say."""

HOLD_GAIN = 2.5
"""The step in a class's offset that would close a gap of 1 between p(y) and the mean prediction, roughly."""
LARGEST_HOLD = 0.5
HOLD_MEMORY = 5000.0


@inlined
def staleness(model: Model) -> float:
    """From 0, where the newest message has its label, toward 1."""
    behind = model.messages - model.newest_labelled
    return 1 - math.exp(-behind / STALE_AFTER) if behind else 0.0


@inlined
def novelty(tracker: Tracker) -> float:
    """How far recent messages differ from the labelled ones in their share of known features, from 0 to 1."""
    usual = mean_or(tracker.known_in_labels, mean_or(tracker.known_in_messages, 1.0))
    return min(abs(mean_or(tracker.known_in_messages, usual) / usual - 1), 1.0) if usual > 0 else 1.0


@kernel
def association_threshold(model: Model, m: int) -> float:
    confounder, classes = model.confounders[m], max(model.classes, 2)
    values = max(confounder.values, 2)
    return following.association_threshold(novelty(model.tracker), confounder.association, values, classes)


@inlined
def _assumed_evidence(confounder: Confounder, room: ConfounderScratch, of_plain: float, y: Block) -> Lanes:
    """Σ_z B(z)·π(z|y) as the experts have it. The plain model has learned the long memory's π, and not the latest."""
    own, values, usual = confounder.association, max(confounder.values, 2), spread(0)
    for z in range(values):
        usual += room.head.likelihood[z] * association.share_by(own, association.LONG, z, y, own.pseudocounts * values)
    return room.evidence[y] + of_plain * (usual - room.evidence[y])


@kernel
def _correct(model: Model, scratch: Scratch, stale: float, classes: int) -> None:
    """Move each π, and then p(y), toward the text's estimate."""
    tracker = model.tracker
    for m in range(len(model.confounders) if len(model.adjusted) else 0):
        confounder, room = model.confounders[m], scratch.confounders[m]
        belief = stale * following.belief(confounder.by_text.ratio, association_threshold(model, m))
        values = max(confounder.values, 2) if belief else 0
        confounders.write_evidence(room.head.likelihood, confounder.by_text.conditional, values, classes, room.believed)
        for y in blocks(classes):
            assumed = _assumed_evidence(confounder, room, tracker.weights[experts.PLAIN], y)
            room.believed[y] = assumed + belief * (room.believed[y] - assumed)
            scratch.likelihood[y] *= room.believed[y] / assumed
        normalise(scratch.likelihood, classes)
    following.estimate_shares(tracker.by_text, scratch.labels_prior, classes, scratch.text_prior)
    labels = experts.effective_labels(model)
    threshold = following.shares_threshold(novelty(tracker), scratch.text_prior, model.prior, classes, labels)
    belief = 0.0 if tracker.holds_shares else stale * following.belief(tracker.by_text.ratio, threshold)
    for y in blocks(classes):
        scratch.prior[y] += belief * (scratch.text_prior[y] - scratch.prior[y])
        if tracker.holds_shares:
            scratch.prior[y] *= exp(stale * tracker.hold[y])


@inlined
def predict(model: Model, scratch: Scratch, classes: int) -> None:
    """Set `likelihood`, and correct `prior`."""
    experts.mix(model, scratch, scratch.prior, classes, doubt.odds(model.tracker.doubt))
    stale = staleness(model)
    if stale:
        _correct(model, scratch, stale, classes)


@inlined
def _hold_shares(model: Model, scratch: Scratch, classes: int) -> None:
    """offset_y ← offset_y + (p(y) − p(y|x))·gain / n, over the n messages since labels stopped.

    That makes up for a drift of vocabulary and for noise in the biases, on which means over an author turn.
    """
    tracker, stale = model.tracker, staleness(model)
    kept = 1 - (1 - stale) / STALE_AFTER
    tracker.held_for = min(kept * tracker.held_for + stale, HOLD_MEMORY)
    step = stale * HOLD_GAIN / (STALE_AFTER + tracker.held_for)
    for y in blocks(classes):
        offset = kept * tracker.hold[y] + step * (model.prior.shares[LONG, y] - scratch.proba[y])
        tracker.hold[y] = minimum(maximum(offset, spread(-LARGEST_HOLD)), spread(LARGEST_HOLD))


@kernel
def _follow(model: Model, scratch: Scratch, classes: int) -> None:
    for m in range(len(model.confounders) if len(model.adjusted) else 0):
        own, room = model.confounders[m], scratch.confounders[m]
        for y in blocks(classes):
            scratch.partial[y] = scratch.likelihood[y] / room.believed[y]
        if own.values >= 2:
            a, b, priors = scratch.partial, room.head.likelihood, (scratch.prior, scratch.text_prior)
            following.follow_association(
                own.by_text, own.association, a, b, priors[0], priors[1], room.growth, own.values, classes
            )
    following.follow_shares(
        model.tracker.by_text, scratch.likelihood, scratch.text_prior, scratch.labels_prior, classes
    )
    if model.tracker.holds_shares:
        _hold_shares(model, scratch, classes)


@inlined
def observe(model: Model, scratch: Scratch, classes: int) -> None:
    """Take in the predicted message. While each message gets its label at once, the text has nothing to add."""
    add(model.tracker.known_in_messages, scratch.known, 1.0, following.RATIO_MEMORY)
    if model.messages > model.newest_labelled:
        _follow(model, scratch, classes)
