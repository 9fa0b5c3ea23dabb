"""What the drivers of the engine publish for the metrics."""

from typing import TYPE_CHECKING, Literal, Self

from msgspec import Struct

from streamadj.status import ModelSummary, Status

if TYPE_CHECKING:
    from streamadj.engine import Engine

MAX_LISTED = 500
"""The tenants of one process that get series of their own."""
MAX_IN_FULL = 24
"""Those of them that get every metric of a model."""

Role = Literal["learner", "standby"]


class EngineStats(Struct, frozen=True):
    """An engine's status, the tenants that get series of their own, and the statuses of the first of them."""

    status: Status
    listed: list[ModelSummary] = []
    models: dict[str, Status] = {}

    @classmethod
    def of(cls, engine: "Engine", engines: int = 1) -> Self:
        """Tenants with a warning come first, and then the busiest. ``engines`` is how many share the limits."""
        status = engine.status()
        ranked = sorted(status.models, key=lambda model: (not model.warnings, -model.messages))
        in_full = {model.name: engine.status(model.name) for model in ranked[: max(1, MAX_IN_FULL // engines)]}
        return cls(status, ranked[: max(1, MAX_LISTED // engines)], in_full)


class TaskStats(Struct, frozen=True):
    """Where one task of a Kafka process stands."""

    number: int
    role: Role
    paused: bool = False
    lag: int = 0
    """Records that it has yet to read."""
    journal_position: int = 0
    snapshot_time: float | None = None
    """When the newest snapshot was written, in seconds since the epoch."""
    registry_down: bool = False
    engine: EngineStats | None = None
    """Only a learner gives this, so that each model is reported by one process."""


class ProcessStats(Struct, frozen=True):
    """A Kafka process. Its counters start from 0 with it."""

    tasks: tuple[TaskStats, ...] = ()
    total_tasks: int = 0
    """Of the whole deployment."""
    connected: bool = False
    """False while the process or one of its tasks recovers."""
    counts: dict[str, int] = {}
    """By the names in `process.COUNTERS` and `process.SUSPECT`."""
    dead_letters: dict[str, int] = {}
    """By the kind of reason."""
