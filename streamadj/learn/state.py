"""The learner's parts, put together."""

from streamadj.compiled import Record, Unsaved
from streamadj.learn.example import Progress
from streamadj.learn.fading import Mean, PerClass
from streamadj.learn.heads import Heads
from streamadj.learn.likelihood import Likelihood
from streamadj.learn.priors import Priors
from streamadj.learn.pz import Combinations, PairCounts
from streamadj.learn.selection import Selection
from streamadj.learn.sizes import Dimensions
from streamadj.learn.table import Grid
from streamadj.learn.track import Tracker
from streamadj.learn.tuner import Tuner


class Learner(Record):
    strategy: Unsaved[int]  # Its index in STRATEGIES.
    adjusts: Unsaved[
        bool
    ]  # Whether there are heads beside the plain one, and so anything to read from the text about z.
    dimensions: Dimensions
    progress: Progress
    confidence: Mean  # The probability of the predicted class, over recent messages.
    proba: Unsaved[PerClass]  # The strategy's prediction for the scored bag.
    plain: Unsaved[PerClass]  # The plain head's.
    grid: Grid
    priors: Priors
    selection: Selection
    combinations: Combinations
    pair_counts: Unsaved[PairCounts]
    given_z: Unsaved[PerClass]  # p(y|x,z) for one combination.
    heads: Heads
    likelihood: Likelihood
    tracker: Tracker
    tuner: Tuner
