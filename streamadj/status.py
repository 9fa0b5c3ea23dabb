"""What the engine knows about itself, for summaries, reports and metrics. None stands for "not known yet"."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

Event = dict[str, Any]
"""An event as it is written: plain JSON values, with ``kind`` and ``time``."""
Basis = Literal["labels", "audit", "text"]
"""What a share's interval rests on: the labels as they are, labels drawn at random, or the text alone."""


class Counts(Struct, frozen=True):
    """What became of the records. All only grow."""

    messages: int
    learned: int
    expired: int
    """Messages whose label did not come within the horizon."""
    evicted: int
    """Messages that left before the horizon to keep within the memory cap."""
    early_labels: int
    """Labels that came before their message, and were learned when it came."""
    repeated_labels: int
    """Further labels of a message that has one, and the same one: ignored."""
    overdue_labels: int
    """Labels of a message that had expired or been evicted: ignored."""
    unmatched_labels: int
    """Labels whose message never came."""
    paused_labels: int
    """Labels that came while learning was paused: ignored."""
    retunes: int
    error_drifts: int
    repeats: int = 0
    """Messages that came again with the same id and content. They are neither counted as messages nor scored."""
    skipped_repeats: int = 0
    """Messages that `skip_repeats` left without a prediction."""
    corrections: int = 0
    """Labels that differ from the one which their message had."""
    unlearned_corrections: int = 0
    """Those of them that came without the text, after it had left: ignored."""
    ambiguous_labels: int = 0
    """Late labels whose id belongs to several messages: ignored."""
    dropped_labels: int = 0
    """Labels past the limit on classes, or not among the setting `classes`: ignored."""
    erased: int = 0
    """Waiting messages that were erased on request."""


class Waiting(Struct, frozen=True):
    """What waits now."""

    messages: int
    held_labels: int
    """Those of the messages whose label the label delay or a pause holds back."""
    labels: int
    """Labels whose message has not come."""
    bytes: int


class Scores(Struct, frozen=True):
    """How good the predictions were, each made before its label was seen."""

    n: int
    accuracy: float | None
    f1: float | None
    """The mean over classes."""
    log_loss: float | None
    worst_cell_accuracy: float | None


class Comparison(Struct, frozen=True):
    """The chosen strategy beside the plain model, on the same messages."""

    model: Scores
    plain: Scores


class Cell(Struct, frozen=True):
    """The labelled messages of one class and one value of a confounder."""

    label: str
    value: str
    n: int
    accuracy: float
    plain_accuracy: float


class Confounder(Struct, frozen=True):
    name: str
    shares: dict[str, float]
    """p(z)."""
    r_of: tuple[str, str] | None
    r_labels: float | None
    r_text: float | None
    v: float | None
    predictability: float | None
    """The share of the uncertainty about z, given y, that the text removes."""
    worth_adjusting: bool | None
    trust: float | None
    """From 0 to 1: how far unlabelled text can be believed about the tie. Near 0, ``track`` goes by the labels."""
    label_shifts: int
    text_shifts: int
    cells: list[Cell]


class Selection(Struct, frozen=True):
    """Who gets labelled."""

    diagnosis: Literal["too few", "all labelled", "at random", "depends on text"]
    labelled_share: float | None
    predictability: float | None
    """The share of the uncertainty about who gets labelled that the text removes."""
    effective_sample_size: float
    clipped_share: float | None
    """Of the labels, those whose weight was clipped."""
    uncovered_share: float | None
    """Of recent messages, those of a kind that is next to never labelled, for which no weight can make up."""
    weighted_accuracy: float | None
    weighted_plain_accuracy: float | None
    audited: int
    audited_accuracy: float | None
    depends_on_label: bool | None
    """Whether getting a label depends on the label itself. Only audited labels can tell."""


class Share(Struct, frozen=True, gc=False):
    """A class's share of some messages, and its 95% interval. Without ground for an estimate there are only bounds."""

    share: float | None
    low: float
    high: float


class Shares(Struct, frozen=True):
    """How common each class is among the recent messages."""

    messages: int
    labels: int
    basis: Basis
    classes: dict[str, Share]


class Age(Struct, frozen=True):
    """How far the stream has gone on since some message."""

    messages: int
    seconds: float | None
    """Of stream time."""


class Caution(Struct, frozen=True):
    """A warning: a reason to doubt the model or its scores."""

    kind: Literal["sorted_by_label", "inseparable", "stale_labels", "losing_to_plain", "doubted_labels"]
    message: str
    """What is wrong, and what to do."""


class Source(Struct, frozen=True):
    """How good another model's suggestions were, on the labelled messages that had one."""

    name: str
    n: int
    accuracy: float | None
    recent_accuracy: float | None
    """On the last 100."""
    model_accuracy: float | None
    """Ours, on the same messages."""


class ModelSummary(Struct, frozen=True):
    """One tenant's model, in brief."""

    name: str
    messages: int
    learned: int
    classes: int
    waiting: int
    """Messages that wait for a label."""
    accuracy: float | None
    recent_accuracy: float | None
    shifts: int
    """Shifts of a confounder's association with the label, and drifts of the error rate."""
    warnings: list[str]
    """The kinds of its warnings. A model that has any needs attention."""
    bytes: int


class Status(Struct, frozen=True):
    time: datetime | None
    """The stream's clock."""
    labelled_until: datetime | None
    """The time of the newest message that was learned from."""
    classes: list[str]
    counts: Counts
    waiting: Waiting
    scores: Comparison
    """On all labelled messages but those of held-out authors."""
    holdout: Comparison | None
    recent_accuracy: float | None
    recent_plain_accuracy: float | None
    estimated_accuracy: float | None
    """Of recent messages, labelled or not. None where there is no ground for it."""
    confounders: list[Confounder]
    selection: Selection | None
    """None unless selection weights are on."""
    recent_events: list[Event]
    """The last few shifts, re-tunes and error drifts."""
    estimated_accuracy_interval: tuple[float, float] | None = None
    """95%."""
    label_age: Age | None = None
    """Of the newest message that was learned from, and so of every figure that is measured on labels."""
    shares: Shares | None = None
    warnings: list[Caution] = []
    sources: list[Source] = []
    models: list[ModelSummary] = []
    """With tenants, in the status of the whole engine: those that need attention come first."""
