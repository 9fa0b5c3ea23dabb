"""Everything that decides what the engine computes. Each range is declared once, here."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import msgspec
from msgspec import Meta

from streamadj.errors import StreamadjError
from streamadj.limits import MAX_CANDIDATES, MAX_CONFOUNDERS

DAY = 86_400.0

Strategy = Literal["track", "backdoor", "plain"]
Estimator = Literal["joint", "independent", "pairwise"]
Population = Literal["off", "general", "unlabelled"]
Strength = Annotated[float, Meta(ge=0.001, le=1e6)]
Seconds = Annotated[float, Meta(ge=0, le=1000 * 366 * DAY)]


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The engine's settings. They are stored with a model and cannot change afterwards.

    Parameters
    ----------
    confounders
        The names of the confounders that come with the records.
    keywords
        Further confounders, by name, that are ``true`` where the text has one of the words or phrases.
    strategy
        ``track`` follows p(y,z), ``backdoor`` ignores it, and ``plain`` does not adjust.
    v
        The strength of the adjustment: ``auto``, a number, or numbers by confounder, the others being ``auto``.
    candidates
        The values among which ``auto`` chooses.
    tradeoff
        λ: ``auto`` chooses the best mean F1 − deviation / λ, so a smaller λ favours robustness.
    pz
        How p(z) is estimated for several confounders.
    pz_memory
        The number of labels over which the counts of p(z) fade; 0 for never.
    pairs
        Whether pairs of neighbouring words are features too.
    table_mb
        The most memory that word weights take.
    horizon
        The seconds of stream time for which a message waits for its label.
    waiting_mb
        The most memory that waiting messages take; the oldest leave first.
    label_delay
        The seconds of stream time by which a label that comes with its message is held back.
    holdout_authors
        The share of authors who are never learned from, and whose accuracy is reported apart.
    false_alarm_every
        The messages to expect between false alarms, at the least, while nothing shifts.
    window
        The messages between two ``window`` events.
    selection
        The population for which labelled messages are weighted: all messages, or the unlabelled ones.
    max_weight
        The value at which those weights are clipped.

    Examples
    --------
    >>> Settings.parse({"holdout_authors": 2})
    Traceback (most recent call last):
    streamadj.errors.StreamadjError: setting holdout_authors: expected `float` < 1.0
    """

    confounders: tuple[str, ...] = ()
    keywords: dict[str, Annotated[tuple[str, ...], Meta(min_length=1)]] = {}
    strategy: Strategy = "track"
    v: Literal["auto"] | Strength | dict[str, Strength] = "auto"
    candidates: Annotated[tuple[Strength, ...], Meta(min_length=1, max_length=MAX_CANDIDATES)] = (1e0, 1e1, 1e2, 1e3)
    tradeoff: Annotated[float, Meta(gt=0, le=1e9)] = 1.0
    pz: Estimator = "joint"
    pz_memory: Annotated[int, Meta(ge=0, le=10**12)] = 0
    pairs: bool = True
    table_mb: Annotated[float, Meta(ge=0.125, le=65_536)] = 256.0
    horizon: Seconds = 90 * DAY
    waiting_mb: Annotated[float, Meta(gt=0, le=65_536)] = 256.0
    label_delay: Seconds = 0.0
    holdout_authors: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    false_alarm_every: Annotated[int, Meta(ge=1000, le=10**12)] = 500_000
    window: Annotated[int, Meta(ge=1, le=10**12)] = 500
    selection: Population = "off"
    max_weight: Annotated[float, Meta(ge=1, le=1e6)] = 20.0

    def __post_init__(self) -> None:
        names = self.names
        if len(names) > MAX_CONFOUNDERS:
            raise StreamadjError(f"{len(names)} confounders are given; the limit is {MAX_CONFOUNDERS}")
        if twice := sorted({name for name in names if names.count(name) > 1}):
            raise StreamadjError(f"the confounder {twice[0]!r} is given twice")
        if isinstance(self.v, dict) and (unknown := sorted(set(self.v) - set(names))):
            raise StreamadjError(f"v is given for {unknown[0]!r}, which is not among the confounders {list(names)}")
        if self.label_delay > self.horizon:
            raise StreamadjError("the label delay is longer than the horizon, so no label would come in time")

    @property
    def names(self) -> tuple[str, ...]:
        """Every confounder: those of the records, then those of keywords."""
        return (*self.confounders, *self.keywords)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Settings from plain values, each checked against its range."""
        try:
            return msgspec.convert(values, cls, strict=False)
        except msgspec.ValidationError as error:
            cause, _, place = str(error).partition(" - at `$.")
            subject = f"setting {place.rstrip('`')}" if place else "settings"
            raise StreamadjError(f"{subject}: {cause[0].lower()}{cause[1:]}") from None
