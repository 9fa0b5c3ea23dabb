"""The warnings: reasons to doubt the model or its scores, each with what to do about it."""

import math
from collections.abc import Iterator

from streamadj.engine.loop import gauging
from streamadj.engine.loop.state import Model
from streamadj.engine.watch import signs
from streamadj.learn.fading import mean_of
from streamadj.settings import Settings
from streamadj.status import Caution

FEW_CHANGES = 0.2
"""Of the changes of class from one label to the next that a random order would have."""
OLD_AFTER = 2000
"""Messages since the newest labelled one."""
LESS_FAMILIAR = 0.1
"""The part of the labelled messages' familiarity that recent ones must have lost."""
LOSING_BY, LOSING_DEVIATIONS = 0.01, 3.0
"""In accuracy, and in standard errors."""


def cautions(model: Model, settings: Settings) -> list[Caution]:
    return [*_sorted_by_label(model), *_inseparable(model, settings), *_stale_labels(model), *_losing(model, settings)]


def _sorted_by_label(model: Model) -> Iterator[Caution]:
    followers = model.signs.followers
    expected = followers.sum() - (followers**2).sum() / max(followers.sum(), 1)
    if expected >= signs.LEAST_UNEXPECTED and model.signs.changes < FEW_CHANGES * expected:
        yield Caution(
            "sorted_by_label",
            "The order of the messages gives the label away: the class changes from one to the next in "
            f"{model.signs.changes:,.0f} of {followers.sum():,.0f} cases, against about {expected:,.0f} in a random "
            "order. So the scores are no guide, and the model leans to the last class. Replay with --shuffle SEED, "
            "or in true time order with --time.",
        )


def _inseparable(model: Model, settings: Settings) -> Iterator[Caution]:
    names = [name for m, name in enumerate(settings.names) if gauging.is_inseparable(model, m)]
    if names:
        yield Caution(
            "inseparable",
            f"In the labels so far, {' and '.join(map(repr, names))} (almost) never disagreed with the class. So the "
            "model cannot tell their words apart, and a shift cannot be seen from the text. Add labelled messages in "
            "which they disagree, or keep labelling a random few with --ask.",
        )


def _stale_labels(model: Model) -> Iterator[Caution]:
    age, seen = model.counts.messages - model.learner.progress.newest_labelled, model.recent.messages[:]
    usual, now = mean_of(model.recent.reference.familiarity), seen["familiarity"][seen["serial"] > 0]
    if usual and len(now) and age >= OLD_AFTER and (lost := 1 - now.mean() / usual) >= LESS_FAMILIAR:
        yield Caution(
            "stale_labels",
            f"The newest label is {age:,} messages old, and the vocabulary has moved: the model knows {lost:.0%} less "
            "of recent text than it did of labelled text. Label some recent messages; --ask draws them at random.",
        )


def _losing(model: Model, settings: Settings) -> Iterator[Caution]:
    lead, disagreement = model.signs.lead, model.signs.disagreement
    deviation = math.sqrt(max(disagreement.total, 0))  # Of the lead's total, were both as good.
    if -lead.total > max(LOSING_BY * lead.weight, LOSING_DEVIATIONS * deviation):
        advice = "--strategy track" if settings.strategy == "backdoor" else "--strategy plain"
        yield Caution(
            "losing_to_plain",
            f"On recent labels, {settings.strategy} is {-100 * lead.total / lead.weight:.1f} points less accurate "
            f"than the plain model. Check with streamadj screen that adjusting pays, or use {advice}.",
        )
