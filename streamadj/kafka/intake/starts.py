"""Where each partition of the inputs is read from."""

import logging
from collections.abc import Mapping

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.brokers.interface import Partition
from streamadj.kafka.brokers.topics import input_partitions
from streamadj.kafka.config import Config

logger = logging.getLogger(__name__)


def starts(cluster: Cluster, config: Config, saved: Mapping[str, Mapping[int, int]]) -> dict[Partition, int]:
    """The saved offsets. With none at all, ``start_at`` decides; a partition that came later is read whole."""
    partitions = input_partitions(cluster, config.inputs)
    first, last = cluster.beginnings(partitions), cluster.ends(partitions, settled=False)
    if not saved and config.start_at == "latest":
        return {partition: last[partition] for partition in partitions}
    if not saved and (start := config.start):
        found = cluster.offsets_at(partitions, int(start.timestamp() * 1000))
        return {partition: found[partition] for partition in partitions}
    offsets = {}
    for partition in partitions:
        offset = saved.get(partition.topic, {}).get(partition.partition, first[partition])
        if not first[partition] <= offset <= last[partition]:
            lost = (
                f"partition {partition.partition} of {partition.topic!r} was read up to offset {offset}, "
                f"but now holds {first[partition]} to {last[partition]}"
            )
            if not config.skip_lost:
                raise StreamadjError(f"{lost}: records were deleted unread. Start once with --skip-lost to go on")
            logger.warning("%s; going on from its beginning", lost)
            offset = first[partition]
        offsets[partition] = offset
    return offsets
