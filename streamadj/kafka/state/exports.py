"""A deployment's first models, and what an export must say for one to go on from it."""

import logging
import zlib

import msgspec

from streamadj.engine import Engine
from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.brokers.interface import Partition
from streamadj.kafka.brokers.kafka_python.producer import java_hash
from streamadj.kafka.config import TOPIC, Config
from streamadj.kafka.state.control import Control, digest
from streamadj.kafka.state.layout import Layout
from streamadj.kafka.state.replica import Replica

NOTE = "kafka"
"""The key in the model's notes."""

Offsets = dict[str, dict[int, int]]

logger = logging.getLogger(__name__)


class Note(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """Part of the model file's format."""

    cluster: str
    offsets: Offsets
    """How far the inputs were read, so that nothing is learned twice."""
    tasks: list[list[str]] = []
    """The digests of each task's tenants."""
    by_task: list[Offsets] = []
    """The offsets of each of several tasks. They share the dead letters, among which each has a place of its own."""


def combine(cluster: Cluster, replicas: list[Replica]) -> Engine:
    """One engine with the models of all tasks, and a note of where each stands."""
    engines = [replica.engine for replica in replicas if replica.engine]
    by_task, offsets = [replica.head.offsets for replica in replicas], Offsets()
    for topic, saved in (each for read in by_task for each in read.items()):
        offsets[topic] = saved | offsets.get(topic, {})
    engine = Engine.combined(engines) if len(engines) > 1 else engines[0]
    tasks = [list(map(digest, each.models)) for each in engines if each.settings.model_per]
    note = Note(cluster.admin.cluster_id(), offsets, tasks, by_task if len(by_task) > 1 else [])
    engine.notes[NOTE] = msgspec.to_builtins(note, str_keys=True)
    return engine


def first_engine(config: Config) -> Engine:
    if not config.start_from:
        return Engine(config.settings())
    engine = Engine.load(config.start_from)
    engine.reconfigure(config.settings(engine.settings, config.start_from))
    return engine


def beginning(cluster: Cluster, config: Config, layout: Layout, task: int, control: Control) -> tuple[Engine, Offsets]:
    """What a task that has stored nothing begins with. There are no input offsets if ``start_at`` decides."""
    engine = first_engine(config)
    try:
        note = msgspec.convert(engine.notes.pop(NOTE, None), Note | None, str_keys=True)
    except msgspec.ValidationError as error:
        raise StreamadjError(f"{config.start_from} has unreadable input offsets: {error}") from None
    offsets = _offsets(note, cluster, config)
    # On the same topics a tenant stays where it was, whatever its records' keys are. One that is a topic goes with it.
    placed = note.tasks if note and offsets and len(note.tasks) == layout.tasks and layout.model_per != TOPIC else []
    tasks = {key: number for number, keys in enumerate(placed) for key in keys}
    places = {name: tasks.get(digest(name), _task_by_name(name, config, layout)) for name in engine.models}
    # All are claimed before any task reads, or a record in another partition could begin a second model of its tenant.
    for number in set(places.values()):
        control.claim([name for name in places if places[name] == number], number)
    if others := [name for name in places if control.owner(name) != task]:
        engine.erase_model(*others)
    own = _of_task(offsets, layout, task)
    if note and note.cluster == cluster.admin.cluster_id():
        # A letter is for the task that reads its record's partition, which may have had another number.
        before = next((read for read in note.by_task or [note.offsets] if _of_task(read, layout, task)), {})
        own |= {topic: saved for topic, saved in before.items() if topic == config.topic("dead-letters")}
    return engine, own


def _of_task(offsets: Offsets, layout: Layout, task: int) -> Offsets:
    """Those of the input partitions that it reads."""
    return {
        topic: own
        for topic, saved in offsets.items()
        if (own := {n: offset for n, offset in saved.items() if layout.task_of(Partition(topic, n)) == task})
    }


def _task_by_name(name: str, config: Config, layout: Layout) -> int:
    if layout.model_per == TOPIC:
        return layout.task_of(Partition(name, 0)) or 0
    return (java_hash if config.partitioner == "murmur2" else zlib.crc32)(name.encode()) % layout.tasks


def _offsets(note: Note | None, cluster: Cluster, config: Config) -> Offsets:
    if not note:
        if config.start_from and not config.start_at:
            logger.info("%s has no input offsets, so the inputs are read from their beginning", config.start_from)
        return {}
    if config.start_at:
        logger.warning("start_at is set, so the offsets in %s are not used", config.start_from)
        return {}
    known = {topic: note.offsets[topic] for topic in config.inputs if topic in note.offsets}
    if known and note.cluster != cluster.admin.cluster_id():
        raise StreamadjError(
            f"{config.start_from} was exported from another cluster, whose offsets mean nothing here: "
            "set start_at to the time of the export, or to earliest if these topics hold only new records"
        )
    for topic in config.inputs:
        logger.info("reading %s from %s", topic, "where the export left off" if topic in known else "its beginning")
    return known
