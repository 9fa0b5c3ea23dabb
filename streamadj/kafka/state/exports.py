"""An export says how far its inputs were read, so that a deployment that starts from it learns nothing twice."""

import logging

import msgspec

from streamadj.engine import Engine
from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.config import Config

NOTE = "kafka"
"""The key in the model's notes."""

Offsets = dict[str, dict[int, int]]

logger = logging.getLogger(__name__)


class _Note(msgspec.Struct, forbid_unknown_fields=True):
    """Part of the model file's format."""

    cluster: str
    offsets: Offsets


def mark(engine: Engine, cluster: Cluster, offsets: Offsets) -> None:
    engine.notes[NOTE] = msgspec.to_builtins(_Note(cluster.admin.cluster_id(), offsets), str_keys=True)


def offsets_of(engine: Engine, cluster: Cluster, config: Config) -> Offsets:
    """Where a new deployment with this model goes on reading; empty if ``start_at`` decides."""
    if NOTE not in engine.notes:
        if config.start_from and not config.start_at:
            logger.info("%s has no input offsets, so the inputs are read from their beginning", config.start_from)
        return {}
    try:
        note = msgspec.convert(engine.notes[NOTE], _Note, str_keys=True)
    except msgspec.ValidationError as error:
        raise StreamadjError(f"{config.start_from} has unreadable input offsets: {error}") from None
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
    letters = config.topic("dead-letters")
    return known | ({letters: note.offsets[letters]} if known and letters in note.offsets else {})
