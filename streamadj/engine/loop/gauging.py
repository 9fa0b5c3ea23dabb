"""Reads the recent messages' sums off the model, for a window or for the status."""

from streamadj.compiled import Many, entry, inlined, kernel
from streamadj.engine.loop.message import NO_TIME
from streamadj.engine.loop.state import Model
from streamadj.engine.watch import mixture, recent, signs
from streamadj.engine.watch.mixture import Fit
from streamadj.engine.watch.recent import Reading

MESSAGES_PER_STEP = 50
"""Of EM, which goes on from the last window's estimate."""


@inlined
def is_inseparable(model: Model, m: int) -> bool:
    dimensions, labels = model.learner.dimensions, model.tallies.confounders[m, 0].labels
    values, classes = model.values[m].code[: dimensions.values[m]], model.classes.code[: dimensions.classes]
    return signs.is_inseparable(labels, values, classes)


@kernel
def is_blind(model: Model) -> bool:
    """Whether the tie of some confounder could shift without showing in the text."""
    blind = False
    for m in range(model.learner.dimensions.confounders):
        blind |= is_inseparable(model, m)
    return blind


@kernel
def _read(model: Model, steps: int, fit: Fit, out: Reading) -> None:
    dimensions, messages, blind = model.learner.dimensions, model.counts.messages, is_blind(model)
    recent.read_shares(model.recent, model.classes.code[: dimensions.classes], blind, steps, fit, out)
    recent.read_accuracy(model.recent, messages, blind, out)
    out.label_age = messages - model.learner.progress.newest_labelled if model.counts.learned else -1
    out.label_age_microseconds = -1 if model.labelled_until == NO_TIME else max(model.clock - model.labelled_until, 0)


@inlined
def read_for_window(model: Model) -> None:
    noted = model.windows
    steps = min(noted.every // MESSAGES_PER_STEP + 1, mixture.STEPS)
    _read(model, steps, model.recent.fit, noted.readings[noted.reading_count])
    noted.reading_count += 1


@entry
def read_now(state: Many[Model], fit: Many[Fit], out: Many[Reading]) -> None:
    """Nothing that is saved changes."""
    _read(state[0], mixture.STEPS, fit[0], out[0])
