"""The learner's parts, put together."""

from typing import Annotated

from streamadj.compiled import Many, Record, Unsaved
from streamadj.learn.bayes import Bayes
from streamadj.learn.example import Progress
from streamadj.learn.fading import PerClass
from streamadj.learn.heads import Head
from streamadj.learn.likelihood import Likelihood
from streamadj.learn.priors import ClassShares, Tie
from streamadj.learn.pz import Combinations, PairCounts
from streamadj.learn.selection import Selection
from streamadj.learn.sizes import Dimensions
from streamadj.learn.strength import Strength
from streamadj.learn.table import Table
from streamadj.learn.track import Tracker
from streamadj.learn.tuner import Tuner
from streamadj.limits import MAX_CONFOUNDERS


class Learner(Record):
    strategy: Unsaved[int]  # Its index in STRATEGIES.
    tracks: Unsaved[bool]  # Whether the strategy needs `tracker`.
    adjusts: Unsaved[bool]  # Whether there are confounders too, and so the heads of `likelihood`.
    pz_kept: Unsaved[float]  # What each label leaves of the counts behind p(z).
    is_estimated: Unsaved[bool]  # Whether all that follows from the counts is up to date.
    must_retune: Unsaved[bool]  # Whether a candidate for v has won, and waits for Python.
    dimensions: Dimensions
    progress: Progress
    stale: Unsaved[float]  # How stale the labels were when the bag was scored.
    proba: Unsaved[PerClass]  # The strategy's prediction for the scored bag.
    plain: Unsaved[PerClass]  # The plain model's.
    adjusted: Unsaved[PerClass]  # The adjusted model's p(y|x) under the labels' shares, while a label is learned.
    given_z: Unsaved[PerClass]  # Room for a p(y|x,z).
    shares: ClassShares
    head: Head  # The plain model.
    bayes: Bayes
    strengths: Annotated[Many[Strength], MAX_CONFOUNDERS]
    ties: Annotated[Many[Tie], MAX_CONFOUNDERS]
    likelihood: Likelihood
    tracker: Tracker
    tuner: Tuner
    selection: Selection
    combinations: Combinations
    pair_counts: Unsaved[PairCounts]
    table: Table
