"""The metrics of a Kafka process. Its counters start from 0 with the process."""

import time
from collections.abc import Iterator
from typing import Literal, get_args

from msgspec import Struct
from prometheus_client import Metric

from streamadj.monitoring.families import by, counter, gauge

MAX_REASONS = 24
"""The kinds of dead letter that get a series of their own; later kinds count as ``other``."""
SUSPECT = ("unmatched", "ahead", "no_id")

Role = Literal["learner", "standby", "scorer"]


class DaemonStats(Struct, frozen=True):
    """What one process has done, and where it stands."""

    role: Role
    paused: bool = False
    records: int = 0
    predictions: int = 0
    lag: int = 0
    """Records that it has yet to read."""
    commits: int = 0
    recoveries: int = 0
    journal_position: int = 0
    snapshot_time: float | None = None
    """When the newest snapshot was written, in seconds since the epoch."""
    dead_letters: dict[str, int] = {}
    """By the kind of reason."""
    intake: dict[str, int] = {}
    """Of the records that it has read as the learner, how many were ``redriven``, and each kind of `SUSPECT`."""
    registry_down: bool = False


def daemon_metrics(stats: DaemonStats) -> Iterator[Metric]:
    roles = {role: role == stats.role for role in get_args(Role)}
    age = None if stats.snapshot_time is None else max(0.0, time.time() - stats.snapshot_time)
    yield gauge("role", "1 for the role that the process has now.", by("role", roles))
    yield gauge("paused", "1 while learning is paused.", stats.paused)
    yield counter("records", "Records that this process has applied.", stats.records)
    yield counter("predictions", "Predictions that this process has committed.", stats.predictions)
    yield gauge("lag_records", "Records that this process has yet to read.", stats.lag)
    yield counter("commits", "Transactions that this process has committed.", stats.commits)
    yield counter("recoveries", "Times that this process rebuilt its state after an error.", stats.recoveries)
    yield gauge("journal_position", "The place in the journal that this process has reached.", stats.journal_position)
    yield gauge("snapshot_age_seconds", "The time since the newest snapshot was written.", age)
    yield counter("dead_letters", "Records sent to the dead-letter topic.", by("reason", _bounded(stats.dead_letters)))
    suspect = by("reason", {reason: stats.intake.get(reason, 0) for reason in SUSPECT})
    yield counter("suspect_records", "Records that were used, but may show a producer's mistake.", suspect)
    yield counter("redriven", "Dead letters that a redrive has applied.", stats.intake.get("redriven", 0))
    yield gauge("schema_registry_down", "1 while the learner waits for the schema registry.", stats.registry_down)


def _bounded(reasons: dict[str, int]) -> dict[str, int]:
    """The first kinds, and always ``other``, so that the sum over reasons exists before the first dead letter."""
    named = dict([item for item in reasons.items() if item[0] != "other"][:MAX_REASONS])
    return {**named, "other": sum(reasons.values()) - sum(named.values())}
