"""The prediction with today's p(y,z): the plain model's, corrected only as far as there is evidence for a correction.

1. The labels weigh the plain model against the adjusted one, p(y|x) ∝ p(y)·A(y)·Πₘ Σ_z Bₘ(z)·π(z|y). The adjusted one
   must earn its weight, by predicting them better.
2. Where labels are stale, p(y) and π move toward what the unlabelled text says, as far as `following` believes it.

While nothing shifts, neither happens, and the prediction is the plain model's. Confounders are taken to be independent
given y, so the cost grows with the sum of their values, not the product.
"""

import math
from typing import Annotated

from streamadj.compiled import Floats, Many, Record, Unsaved, inlined
from streamadj.learn import following
from streamadj.learn.fading import PerClass
from streamadj.learn.following import Familiarity, SharesByText, TieByText
from streamadj.learn.likelihood import ConfounderLikelihood
from streamadj.learn.priors import LONG, MEMORIES, MIDDLING, ClassShares, Tie
from streamadj.learn.softmax import normalise
from streamadj.limits import MAX_CONFOUNDERS

HANDICAP = math.exp(0.025)
"""How many times likelier the adjusted model must find each label to keep its weight. Within that, it is luck."""
LEAST_ADJUSTED, LEAST_PLAIN = 3e-4, 1e-9
"""The least weights, from which each can come back. A plain model that has failed takes longer: bursts flatter it."""

HOLD_GAIN = 2.5
"""The step in a class's offset that would close a gap of 1 between p(y) and the mean prediction, roughly."""
LARGEST_HOLD = 0.5


class Tracker(Record):
    holds_shares: Unsaved[bool]  # The setting.
    earned: float  # The adjusted model's weight.
    wins: float  # Labels that the strategy predicted and the plain model did not.
    losses: float  # The reverse.
    familiarity: Familiarity
    by_text: SharesByText
    hold: PerClass  # With `holds_shares`, offsets that draw the mean prediction to p(y).
    held_for: float  # The messages that they rest on.
    adjusted: Unsaved[PerClass]  # A(y)·Πₘ evidence(y), for the scored bag.
    likelihood: Unsaved[PerClass]  # Of the scored bag in each class, after all corrections.
    shares: Unsaved[PerClass]  # The p(y) in use.
    proba: Unsaved[PerClass]
    without: Unsaved[PerClass]  # `likelihood` or `adjusted`, without one confounder's evidence.
    confounders: Annotated[Many[TieByText], MAX_CONFOUNDERS]


@inlined
def _mean(likelihood: Floats, shares: Floats, classes: int) -> float:
    total = 0.0
    for y in range(classes):
        total += likelihood[y] * shares[y]
    return total


@inlined
def mix(tracker: Tracker, plain: Floats, today: Floats, classes: int) -> None:
    """Start `likelihood` as the mean of both models', each scaled so that its probabilities sum to 1."""
    of_plain = (1 - tracker.earned) / _mean(plain, today, classes)
    of_adjusted = tracker.earned / _mean(tracker.adjusted, today, classes) if tracker.earned else 0.0
    for y in range(classes):
        tracker.likelihood[y] = of_plain * plain[y] + of_adjusted * tracker.adjusted[y]


@inlined
def belief_in_tie(tracker: Tracker, m: int, tie: Tie, values: int, classes: int) -> float:
    allowance = following.tie_allowance(tracker.familiarity, tie, values, classes)
    return following.belief(tracker.confounders[m].gain, allowance)


@inlined
def correct_tie(
    tracker: Tracker, m: int, tie: Tie, own: ConfounderLikelihood, stale: float, values: int, classes: int
) -> None:
    """Replace one confounder's evidence under the labels' π by that under the text's, as far as it is believed."""
    by_text = tracker.confounders[m]
    following.estimate_tie(by_text, tie, own.head.likelihood, values, classes)
    belief = stale * belief_in_tie(tracker, m, tie, values, classes) if stale else 0.0
    for y in range(classes):
        by_text.believed[y] = own.evidence[y] + belief * (by_text.evidence[y] - own.evidence[y])
        if belief:
            tracker.likelihood[y] *= by_text.believed[y] / own.evidence[y]


@inlined
def lead(tracker: Tracker) -> float:
    """By how many standard errors the strategy has beaten the plain model on the labels."""
    return (tracker.wins - tracker.losses) / math.sqrt(tracker.wins + tracker.losses + 1)


@inlined
def conclude(tracker: Tracker, today: Floats, labels: int, stale: float, classes: int) -> None:
    """Choose p(y), and set `proba`. Where late labels have shown corrections to lose, the text must show more."""
    following.estimate_shares(tracker.by_text, today, classes)
    belief = 0.0
    if stale and not tracker.holds_shares:
        allowance = following.shares_allowance(tracker.familiarity, classes, labels) * max(-lead(tracker), 1.0)
        belief = stale * following.belief(tracker.by_text.gain, allowance)
    for y in range(classes):
        tracker.shares[y] = today[y] + belief * (tracker.by_text.shares[y] - today[y])
        tracker.proba[y] = tracker.likelihood[y] * tracker.shares[y]
        if tracker.holds_shares:
            tracker.proba[y] *= math.exp(stale * tracker.hold[y])
    normalise(tracker.proba, classes)


@inlined
def hold_shares(tracker: Tracker, shares: ClassShares, stale: float, classes: int) -> None:
    """offset_y ← offset_y + (p(y) − p(y|x))·gain / n, over the n messages since labels stopped.

    That makes up for a drift of vocabulary and for noise in the biases, on which means over an author turn.
    """
    kept = 1 - (1 - stale) / MEMORIES[MIDDLING]
    tracker.held_for = min(kept * tracker.held_for + stale, MEMORIES[LONG])
    for y in range(classes):
        gap = shares.by_memory[LONG, y] - tracker.proba[y]
        offset = kept * tracker.hold[y] + stale * gap * HOLD_GAIN / (MEMORIES[MIDDLING] + tracker.held_for)
        tracker.hold[y] = min(max(offset, -LARGEST_HOLD), LARGEST_HOLD)


@inlined
def follow_tie(tracker: Tracker, m: int, tie: Tie, own: ConfounderLikelihood, values: int, classes: int) -> None:
    by_text, b = tracker.confounders[m], own.head.likelihood
    for y in range(classes):
        tracker.without[y] = tracker.likelihood[y] / by_text.believed[y]
    following.follow_tie(by_text, tie, tracker.without, b, tracker.shares, tracker.by_text.shares, values, classes)
    for y in range(classes):
        tracker.without[y] = tracker.adjusted[y] / own.evidence[y]
    following.follow_reported(by_text, tie, tracker.without, b, tracker.shares, values, classes)


@inlined
def judge(tracker: Tracker, plain_chance: float, adjusted_chance: float, surprise: float) -> None:
    """Weigh the two models again, by Bayes's rule, on the chances that they gave a label.

    A sudden shift in the labels' tie hands weight to the adjusted model at once, before the plain one has failed.
    """
    for_adjusted = tracker.earned * adjusted_chance
    earned = for_adjusted / (for_adjusted + (1 - tracker.earned) * plain_chance * HANDICAP)
    tracker.earned = min(max(earned + (1 - earned) * surprise, LEAST_ADJUSTED), 1 - LEAST_PLAIN)
