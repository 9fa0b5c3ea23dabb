"""Whether the latest labels are a fair sample of the stream.

Two kinds of label look like a sudden change, and would teach the young learner to undo a good model:

- Corrections, where people label mostly the model's mistakes. Those lie where it is unsure, whereas after a real
  change it is as wrong where it is sure. Their likelihood is the model's own, given that it has erred.
- Random labels, as when a spreadsheet's column is sorted alone. Their likelihood is the class prior.

Each has odds against the experts' mixture, which Bayes's rule updates. As far as labels are doubted, the plain model
predicts in the young learner's place. It counts their words, but its head does not learn from them. The other experts
do, so if the change is real they soon explain the labels better.
"""

from streamadj.compiled import Floats, State, inlined
from streamadj.model.distributions import Mean, add, argmax, mean_or

LEAST_ODDS, MOST_ODDS = 1e-4, 1e30
"""The first is the chance, at each label, that corrections begin."""
CLEAR = 20.0
"""The odds at which users are warned."""
CERTAIN, MOST_CHANCE = 1000.0, 1 / 3
"""Beyond these odds of corrections, the mixture's chance of a label counts only this far, or as far as the plain
model's. The young learner comes to predict a long run of corrections too, which is no evidence against them."""
CONFIRMED = 0.2
"""The share of corrections that agree with the model, which learns while they come."""
MOST_PREFERRED = 3.0
"""A correction is at most this much likelier than a label of the stream, or a new topic would pass for corrections."""
MEMORY, LEAST_TRUST = 100.0, 0.05
"""Labels over which the usual error rate is averaged. A doubted one counts this much, so no doubt lasts for ever."""
LEAST_RATE = 0.03
"""Of errors. Below it, the first labels after a change would make the model unsure enough to pass for corrected."""


class Doubt(State):
    corrections: float  # The odds.
    noise: float  # The same for random labels. They start at 1 with a young learner, and are 0 without one.
    mistakes: Mean  # The error rate that the plain model expects.


@inlined
def odds(doubt: Doubt) -> float:
    return doubt.corrections + doubt.noise


@inlined
def is_doubted(doubt: Doubt) -> bool:
    return odds(doubt) > 1


@inlined
def weigh_corrections(doubt: Doubt, proba: Floats, classes: int, y: int, chance: float) -> None:
    """Take in a label to which the plain model gave `proba[y]`, and the mixture this chance."""
    guess, trust = argmax(proba, classes), max(1 / (1 + odds(doubt)), LEAST_TRUST)
    erring = max(mean_or(doubt.mistakes, 1.0), LEAST_RATE, (1 - proba[guess]) / MOST_PREFERRED)
    likelihood = proba[y] * (CONFIRMED if y == guess else (1 - CONFIRMED) / erring)
    chance = min(chance, max(MOST_CHANCE, proba[y])) if doubt.corrections > CERTAIN else chance
    doubt.corrections = min(max(doubt.corrections * likelihood / chance, LEAST_ODDS), MOST_ODDS)
    add(doubt.mistakes, 1.0 - proba[guess], trust, MEMORY / trust)


@inlined
def weigh_noise(doubt: Doubt, ratio: float) -> None:
    """Take in the likelihood ratio of a label."""
    doubt.noise = min(doubt.noise * ratio, MOST_ODDS)
