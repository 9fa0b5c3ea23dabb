"""Where each partition of the inputs is read from."""

import logging
from collections.abc import Mapping, Sequence

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.brokers.interface import Partition
from streamadj.kafka.config import Config

logger = logging.getLogger(__name__)


def starts(
    cluster: Cluster, config: Config, partitions: Sequence[Partition], saved: Mapping[str, Mapping[int, int]]
) -> tuple[dict[Partition, int], dict[Partition, tuple[int, int]]]:
    """The saved offsets. With none at all, ``start_at`` decides; a partition that came later is read whole.

    Also returns where ``skip_lost`` has passed over records: the saved offset, and the one at which reading goes on.
    """
    first, last = cluster.beginnings(partitions), cluster.ends(partitions, settled=False)
    if not saved and config.start_at == "latest":
        return last, {}
    if not saved and (start := config.start):
        return cluster.offsets_at(partitions, int(start.timestamp() * 1000)), {}
    offsets, lost = {}, {}
    for partition in partitions:
        offset = saved.get(partition.topic, {}).get(partition.partition, first[partition])
        if not first[partition] <= offset <= last[partition]:
            problem = (
                f"partition {partition.partition} of {partition.topic!r} was read up to offset {offset}, "
                f"but now holds {first[partition]} to {last[partition]}"
            )
            if not config.skip_lost:
                raise StreamadjError(f"{problem}: records were deleted unread. Start once with --skip-lost to go on")
            logger.warning("%s; going on from its beginning", problem)
            lost[partition], offset = (offset, first[partition]), first[partition]
        offsets[partition] = offset
    return offsets, lost
