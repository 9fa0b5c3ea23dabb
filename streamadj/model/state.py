"""The model's parts, put together, and the room in which any model scores a message."""

from typing import Annotated

from streamadj.compiled import Floats, Integers, State, Unsaved
from streamadj.limits import MAX_CONFOUNDERS
from streamadj.model.confounders import Confounder, ConfounderScratch
from streamadj.model.distributions import Mean, PerClass
from streamadj.model.doubt import Doubt
from streamadj.model.following import SharesByText
from streamadj.model.heads import Head, HeadScratch
from streamadj.model.inputs import Given, Inputs, Scorers
from streamadj.model.priors import Prior
from streamadj.model.pz import Combinations
from streamadj.model.selection import Selection, SelectionScratch
from streamadj.model.table import Scores, Table
from streamadj.model.young import Young, YoungScratch

STRATEGIES = ("plain", "backdoor", "track")
PLAIN, BACKDOOR, TRACK = range(3)
EXPERTS = 3
"""The plain, the adjusted and the young model."""


class Tracker(State):
    """What the strategy `track` keeps."""

    holds_shares: Unsaved[bool]  # The setting.
    weights: Annotated[Floats, EXPERTS]
    doubt: Doubt
    change: float  # Page's statistic for a sudden change.
    known_in_messages: Mean  # The share of known features in recent messages,
    known_in_labels: Mean  # and in recent labelled ones.
    by_text: SharesByText
    hold: PerClass  # With `holds_shares`, offsets that draw the mean prediction to p(y).
    held_for: float  # The messages that they rest on.


class Model(State):
    strategy: Unsaved[int]  # Its index in STRATEGIES.
    classes: int
    room: int  # The classes that the table has columns for.
    messages: int  # Observed.
    labels: int  # Learned.
    newest_labelled: int  # The highest serial among those labels.
    table: Table
    prior: Prior
    inputs: Inputs
    scorers: Annotated[Scorers, {"outcomes": "classes"}]
    plain: Annotated[Head, {"outcomes": "classes", "inputs": "plain_inputs"}]
    # A: none where nothing is adjusted, and one for each candidate v where Equation 8 chooses among them.
    adjusted: Annotated[list[Head], "heads", {"outcomes": "classes", "inputs": "adjusted_inputs"}]
    chosen: int  # The one in use.
    confounders: Annotated[list[Confounder], "confounders"]
    young: Young
    tracker: Tracker
    combinations: Combinations
    selection: Selection


class Example(State):
    """The label of the message that was scored last. Classes and values count from 0, in the order they were added."""

    y: int
    z: Annotated[Integers, MAX_CONFOUNDERS]
    weight: float  # `learn` multiplies it by the selection weight.
    serial: int  # The model's count of messages once this one was observed.
    propensity: float  # p(s = 1|x), which `learn` writes where labels are weighted.


class Scratch(State):
    given: Given
    example: Example
    proba: PerClass  # The strategy's prediction.
    plain: PerClass  # The plain model's.
    prior: PerClass  # The p(y) of the strategy's prediction.
    likelihood: PerClass  # What it multiplies that by.
    evidence: PerClass  # The likelihood without the confounders' part, normalised: A, where there is one.
    known: float  # The share of the text in features that were learned before.
    words: Scores
    plain_head: Annotated[HeadScratch, {"outcomes": "classes", "inputs": "plain_inputs"}]
    adjusted_heads: Annotated[list[HeadScratch], "heads", {"outcomes": "classes", "inputs": "adjusted_inputs"}]
    confounders: Annotated[list[ConfounderScratch], "confounders"]
    young: YoungScratch
    selection: SelectionScratch
    adjusted: PerClass  # The adjusted model's likelihood, A(y)·Πₘ Σ_z Bₘ(z)·π(z|y).
    labels_prior: PerClass  # p(y) by the labels,
    text_prior: PerClass  # and by the text.
    partial: PerClass  # A product over some of the parts.
    pairs: Annotated[Floats, "pairs", "pairs"]  # For counts of two confounders' values.
