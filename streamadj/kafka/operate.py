"""What an operator asks of a deployment from outside it."""

import logging
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any, NamedTuple, TypeVar

import msgspec

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers import group, topics
from streamadj.kafka.brokers.cluster import Cluster, connected
from streamadj.kafka.brokers.log import Log
from streamadj.kafka.config import Config
from streamadj.kafka.state.control import Control
from streamadj.kafka.state.cursors import predicted_until
from streamadj.kafka.state.journal import Command, Head, iso, latest_head
from streamadj.kafka.state.layout import Layout
from streamadj.kafka.state.summary import combined

_REDRIVEN = ("applied", "refused", "skipped")

T = TypeVar("T")

logger = logging.getLogger(__name__)


class Answer(NamedTuple):
    heads: list[Head]
    """Of the tasks that carried the command out, once they had."""
    removed: int
    """The labels or messages that it removed."""


def status(config: Config) -> dict[str, Any]:
    """How the deployment stands, in plain JSON values."""
    with _deployment(config) as (cluster, heads):
        members, layout = group.members(cluster, config), Layout.of(heads[0])
        partitions = topics.input_partitions(cluster, layout.inputs)
        beginnings, ends = cluster.beginnings(partitions), cluster.ends(partitions)
        lags = [Counter[str]() for _ in range(len(heads) + 1)]  # The last is of partitions that no task reads.
        for each in partitions:
            task = min(layout.task_of(each) or 0, len(heads))
            saved = heads[task].offsets.get(each.topic, {}) if task < len(heads) else {}
            lags[task][each.topic] += max(0, ends[each] - saved.get(each.partition, beginnings[each]))
        processes = {member.name: member.process for member in members}
        tasks = [
            {
                "learner": processes.get(head.learner),
                "paused": head.paused,
                "holding": head.hold,
                "redrive": head.redrive and {key: getattr(head.redrive, key) for key in (*_REDRIVEN, "done")},
                "position": head.position,
                "predicted_until": predicted_until(cluster, config, head),
                "committed": iso(head.time),
                "lag": dict(lag),
                "snapshots": [{"position": each.position, "time": iso(each.time)} for each in head.snapshots],
                "model": head.model,
            }
            for head, lag in zip(heads, lags, strict=False)
        ]
    whole = {
        "name": config.name,
        "version": heads[0].version,
        "model_per": layout.model_per or None,
        "processes": [{"process": member.process, "role": member.role} for member in members],
        "paused": any(head.paused for head in heads),
        "holding": any(head.hold for head in heads),
        "lag": {topic: sum(lag[topic] for lag in lags) for topic in layout.inputs},
        "model": combined([head.model for head in heads]),
        "tasks": tasks,
    }
    return (tasks[0] if len(tasks) == 1 else {}) | whole


def redrive(config: Config, wait: float) -> Counter[str]:
    """Send the dead letters through again, and return how many were ``applied``, ``refused`` and ``skipped``."""

    def finished(head: Head, offset: int) -> bool:
        return head.redrive is not None and (head.redrive.done or head.redrive.command > offset)

    totals = Counter[str]()
    for head in order(config, Command("redrive"), wait, finished).heads:
        totals.update({key: getattr(head.redrive, key) for key in _REDRIVEN})
    return totals


def order(config: Config, command: Command, wait: float, finished: Callable[[Head, int], bool] | None = None) -> Answer:
    """Give every task a command, and wait until all have answered.

    ``finished`` tells from a head and the command's offset whether work that outlasts the answer is over.
    """
    subject = "erasure" if command.kind.startswith("erase") else command.kind
    with _deployment(config, command.model) as (cluster, heads):
        if len(heads) > 1 and command.model is None and (command.position, command.until_position) != (None, None):
            raise StreamadjError("each task has positions of its own: name a --model, or give times")
        with closing(cluster.producer()) as producer:
            producer.send(config.topic("control"), [(None, msgspec.json.encode(command))], partition=0)
            offset = producer.flush()[config.topic("control")] - 1
        deadline = time.monotonic() + wait

        def has_answered(head: Head) -> bool:
            return head.control > offset and (offset in head.refused or not finished or finished(head, offset))

        def answer(log: Log) -> Head:
            while not has_answered(head := latest_head(log)):
                if time.monotonic() > deadline:
                    raise StreamadjError(
                        f"the {subject} has not been finished within {wait:g} s. It stays in the queue and will "
                        "be carried out, so do not give it again: see `streamadj status`"
                    )
                time.sleep(0.05)
            return head

        heads = _of_tasks(cluster, config, range(len(heads)), answer)
    refusals = {task: head.refused[offset] for task, head in enumerate(heads) if offset in head.refused}
    if not (done := [head for head in heads if offset in head.answers]):
        reason = next(iter(refusals.values()), f"there is no model {command.model!r}")
        raise StreamadjError(f"the {subject} was refused: {reason}")
    for task, reason in refusals.items():
        logger.warning("task %d refused the %s: %s", task, subject, reason)
    return Answer(done, sum(head.answers[offset] for head in done))


def export(config: Config, path: str | os.PathLike[str], model: str | None = None) -> None:
    """Write the live models to a file, with the offsets up to which they have read, or write one tenant's alone."""
    from streamadj.kafka.state import exports, replica  # The other commands are quicker without the engine.

    with _deployment(config, model) as (cluster, heads):
        tasks = range(len(heads))
        if model is not None:
            with closing(Control(cluster, config)) as control:
                control.catch_up()
                if (owner := control.owner(model)) is None:
                    raise StreamadjError(f"there is no model {model!r}")
            tasks = range(owner, owner + 1)
        replicas = _of_tasks(cluster, config, tasks, replica.restored)
        engine = exports.combine(cluster, replicas)
        if any(predicted_until(cluster, config, each.head) < each.position for each in replicas):
            logger.warning("some predictions are not written yet, and a start from this file will not write them")
    if any(each.head.hold for each in replicas):
        logger.warning("the pause holds labels back, and a start from this file will learn them")
    if model is not None:
        engine.notes.pop(exports.NOTE)
    (engine if model is None else engine.model(model)).save(path)


@contextmanager
def _deployment(config: Config, model: str | None = None) -> Iterator[tuple[Cluster, list[Head]]]:
    """A connection, and the latest head of each task. ``model`` is the tenant that the operator has named."""
    with connected(config) as cluster:
        heads = [Head()]
        if topics.partitions(cluster, [config.topic("state")]):
            heads = _of_tasks(cluster, config, range(1), latest_head)
            heads += _of_tasks(cluster, config, range(1, heads[0].tasks), latest_head)
        if not all(head.snapshots for head in heads):
            raise StreamadjError(
                f"no deployment named {config.name!r} has stored a model on {config.bootstrap}: "
                "check the name, or wait if its first process is still starting"
            )
        if model is not None and not heads[0].model_per:
            raise StreamadjError("the deployment has one model, and no model_per, so there is no tenant to name")
        yield cluster, heads


def _of_tasks(cluster: Cluster, config: Config, tasks: range, read: Callable[[Log], T]) -> list[T]:
    """Reading a journal is mostly waiting, so several are read at once."""

    def of_task(task: int) -> T:
        with closing(Log(cluster, config.topic("state"), task)) as log:
            return read(log)

    with ThreadPoolExecutor(8) as threads:
        return list(threads.map(of_task, tasks))
