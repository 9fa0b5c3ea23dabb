"""How far each shard's predictions are written.

Cursors have a topic of their own, as brokers forget the offsets of a group that has been away for a week.
"""

from contextlib import closing

from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.brokers.log import Log
from streamadj.kafka.config import Config
from streamadj.kafka.state.journal import Cursors, pack, unpack

SHARDS = 256
"""Part of the stored format: a prediction's shard is the CRC-32 of its id, modulo this."""


def cursors_record(shards: range, positions: list[int]) -> tuple[bytes, bytes]:
    return f"{shards.start}-{shards.stop}".encode(), pack(Cursors(shards.start, positions))


def read_cursors(cluster: Cluster, config: Config, shards: range, *, settled: bool) -> list[int]:
    """A position for each shard. Unless ``settled``, transactions that are open now are waited for."""
    found: dict[int, int] = {}
    with closing(Log(cluster, config.topic("cursors"))) as log:
        for record in log.backwards(settled=settled):
            cursors = unpack(record.value, Cursors)
            for shard, position in enumerate(cursors.positions, cursors.first_shard):
                if shard in shards:
                    found.setdefault(shard, position)
            if len(found) == len(shards):
                break
    return [found.get(shard, 0) for shard in shards]
