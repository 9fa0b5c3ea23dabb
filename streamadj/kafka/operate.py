"""What an operator asks of a deployment from outside it."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import msgspec

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers import group, topics
from streamadj.kafka.brokers.cluster import connected
from streamadj.kafka.brokers.log import Log
from streamadj.kafka.config import Config
from streamadj.kafka.state.cursors import SHARDS, read_cursors
from streamadj.kafka.state.journal import REDRIVE_PROGRESS, Command, Head, Redrive, iso, latest_head

logger = logging.getLogger(__name__)


def status(config: Config) -> dict[str, Any]:
    """How the deployment stands, in plain JSON values."""
    with _journal(config) as (log, head):
        cluster = log.cluster
        members = group.members(cluster, config)
        partitions = topics.input_partitions(cluster, head.inputs)
        beginnings, ends = cluster.beginnings(partitions), cluster.ends(partitions)
        lag = dict.fromkeys(head.inputs, 0)
        for each in partitions:
            lag[each.topic] += max(
                0, ends[each] - head.offsets.get(each.topic, {}).get(each.partition, beginnings[each])
            )
        cursors = read_cursors(cluster, config, range(SHARDS), settled=True)
    return {
        "name": config.name,
        "learner": next((member.process for member in members if member.role != "scorer"), None),
        "processes": [{"process": member.process, "role": member.role} for member in members],
        "version": head.version,
        "paused": head.paused,
        "holding": head.hold,
        "redrive": head.redrive and {key: getattr(head.redrive, key) for key in REDRIVE_PROGRESS},
        "position": head.position,
        "predicted_until": min(*cursors, head.position),
        "committed": iso(head.time),
        "lag": lag,
        "snapshots": [{"position": each.position, "time": iso(each.time)} for each in head.snapshots],
        "model": head.model,
    }


def order(config: Config, command: Command, wait: float) -> Head:
    """Give the learner a command, and return the journal's head once it is carried out."""
    return _order(config, command, wait, lambda head, offset: True)


def redrive(config: Config, wait: float) -> Redrive:
    """Have the learner send the dead letters through again, and return what became of them."""

    def finished(head: Head, offset: int) -> bool:
        return head.redrive is not None and (head.redrive.done or head.redrive.command > offset)

    done = _order(config, Command("redrive"), wait, finished).redrive
    assert done is not None
    return done


def _order(config: Config, command: Command, wait: float, finished: Callable[[Head, int], bool]) -> Head:
    """``finished`` tells from a head and the command's offset whether work that outlasts the answer is over."""
    with _journal(config) as (log, head):
        with closing(log.cluster.producer()) as producer:
            producer.send(config.topic("control"), [(None, msgspec.json.encode(command))], partition=0)
            offset = producer.flush()[config.topic("control")] - 1
        deadline = time.monotonic() + wait
        while (head := latest_head(log)).control <= offset or not (offset in head.refused or finished(head, offset)):
            if time.monotonic() > deadline:
                raise StreamadjError(
                    f"no learner has finished the {command.kind} within {wait:g} s. It stays in the queue and will be "
                    "carried out, so do not give it again: see `streamadj status`"
                )
            time.sleep(0.05)
    if offset in head.refused:
        raise StreamadjError(f"the {command.kind} was refused: {head.refused[offset]}")
    return head


def export(config: Config, path: str | os.PathLike[str]) -> int:
    """Write the live model to a file, with the offsets up to which it has read, and return its position."""
    from streamadj.kafka.state import exports  # The other commands are quicker without the engine.
    from streamadj.kafka.state.replica import Replica

    with _journal(config) as (log, _):
        replica = Replica(log)
        replica.restore()
        replica.catch_up(log.end())
        while replica.head.position != replica.position:  # The last poll ended inside a newer transaction.
            replica.catch_up(replica.offset + 1)
        assert replica.engine is not None
        exports.mark(replica.engine, log.cluster, replica.head.offsets)
        written = min(read_cursors(log.cluster, config, range(SHARDS), settled=True))
    if written < replica.position:
        logger.warning(
            "the predictions after position %d are not written yet, and a start from this file will not write them",
            written,
        )
    if replica.head.hold:
        logger.warning("the pause holds labels back, and a start from this file will learn them")
    replica.engine.save(path)
    return replica.position


@contextmanager
def _journal(config: Config) -> Iterator[tuple[Log, Head]]:
    state = config.topic("state")
    absent = StreamadjError(f"no deployment named {config.name!r} has stored a model on {config.bootstrap}")
    with connected(config) as cluster:
        if not topics.partitions(cluster, [state]):
            raise absent
        with closing(Log(cluster, state)) as log:
            if not (head := latest_head(log)).snapshots:
                raise absent
            yield log, head
