"""The metrics of a Kafka process and its tasks. Their counters start from 0 with the process."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import get_args

from prometheus_client import Metric

from streamadj.monitoring.families import Family, Histogram, by, counter, gauge, merged
from streamadj.monitoring.stats import ProcessStats, Role, TaskStats

MAX_REASONS = 24
"""The kinds of dead letter that get a series of their own; later kinds count as ``other``."""
COUNTERS = {
    "records": "Records that this process has applied.",
    "input_messages": "Records that it has read, but for late labels and erasures.",
    "predictions": "Predictions that this process has committed.",
    "commits": "Transactions that this process has committed.",
    "recoveries": "Times that this process rebuilt its state after an error.",
    "redriven": "Dead letters that a redrive has applied.",
    "lost_records": "Records deleted unread, which skip_lost passed over.",
}
SUSPECT = ("unmatched", "ahead", "no_id", "dropped")
STATUSES = (200, 307, 400, 401, 404, 405, 408, 413, 415, 429, 500, 503)


def process_metrics(stats: ProcessStats) -> Iterator[Family]:
    tasks, counts = stats.tasks, Counter(stats.counts)
    roles: dict[str, int] = {role: sum(task.role == role for task in tasks) for role in get_args(Role)}
    role = {"learner": roles["learner"] > 0, "standby": not roles["learner"]}
    suspect = {reason: counts[reason] for reason in SUSPECT}
    registry_down = any(task.registry_down for task in tasks)
    yield gauge("connected", "1 unless the process or one of its tasks starts or recovers.", stats.connected)
    yield gauge("role", "1 for learner if the process runs a task, and otherwise for standby.", by("role", role))
    yield gauge("tasks", "The tasks that this process runs or stands by for.", by("role", roles))
    yield gauge("deployment_tasks", "The tasks of the whole deployment.", stats.total_tasks)
    yield gauge("paused", "1 while learning is paused.", any(task.paused for task in tasks))
    yield gauge("schema_registry_down", "1 while a task waits for the schema registry.", registry_down)
    yield from (counter(name, meaning, counts[name]) for name, meaning in COUNTERS.items())
    yield counter("dead_letters", "Records sent to the dead-letter topic.", by("reason", _bounded(stats.dead_letters)))
    yield counter("suspect_records", "Records that were used, but may show a mistake.", by("reason", suspect))


def task_metrics(task: TaskStats) -> Iterator[Family]:
    age = None if task.snapshot_time is None else max(0.0, time.time() - task.snapshot_time)
    yield gauge("lag_records", "Records that this process has yet to read.", task.lag)
    yield gauge("journal_position", "The place in the journal that this process has reached.", task.journal_position)
    yield gauge("snapshot_age_seconds", "The time since the newest snapshot was written.", age)


def _bounded(reasons: dict[str, int]) -> dict[str, int]:
    """The first kinds, and always ``other``, so that the sum over reasons exists before the first dead letter."""
    named = dict([item for item in reasons.items() if item[0] != "other"][:MAX_REASONS])
    return {**named, "other": sum(reasons.values()) - sum(named.values())}


class Requests:
    """The metrics of ``POST /predict``. One thread counts, and any may collect."""

    def __init__(self) -> None:
        self._statuses = dict.fromkeys(STATUSES, 0)
        self._seconds = Histogram(
            "predict_seconds",
            "The time from the headers of a request to /predict to its predictions.",
            (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 5),
        )

    def count(self, status: int, seconds: float) -> None:
        self._statuses[status] += 1
        if status == 200:
            self._seconds.observe(seconds)

    def metrics(self) -> Iterator[Metric]:
        statuses = by("code", {str(status): count for status, count in self._statuses.items()})
        yield from merged([counter("predict_requests", "Requests to /predict, by the answer's status.", statuses)])
        yield self._seconds.metric()
