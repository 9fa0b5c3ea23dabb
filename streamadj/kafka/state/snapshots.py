"""Writing the model file to the state topic, reading it back, and choosing which snapshots stay."""

import hashlib
import time
from contextlib import closing

from streamadj.engine import Engine
from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.brokers.log import Log
from streamadj.kafka.brokers.threads import in_background
from streamadj.kafka.state.journal import CHUNK_BYTES, Chunk, Decoder, Snapshot, encode

CHUNKS_PER_COMMIT = 8
MAX_SNAPSHOTS = 32


class Upload:
    """A snapshot on its way. It is encoded on a thread and sent a little at a time, so that scoring goes on."""

    def __init__(self, engine: Engine, position: int, records: int, start: int) -> None:
        frozen, now = engine.freeze(), time.time()

        def prepare() -> tuple[Snapshot, list[tuple[bytes, bytes]]]:
            data = frozen()
            sha256, starts = hashlib.sha256(data).hexdigest(), range(0, len(data), CHUNK_BYTES)
            chunks = (Chunk(sha256, index, data[at : at + CHUNK_BYTES]) for index, at in enumerate(starts))
            snapshot = Snapshot(position, now, records, start, len(starts), sha256)
            return snapshot, [record for chunk in chunks for record in encode(chunk)]

        self._prepared = in_background(prepare)

    def take(self) -> tuple[list[tuple[bytes, bytes]], Snapshot | None]:
        """The records for the next transaction, and the snapshot if they are its last."""
        if not self._prepared.done():
            return [], None
        snapshot, records = self._prepared.result()
        taken = records[:CHUNKS_PER_COMMIT]
        del records[:CHUNKS_PER_COMMIT]
        return taken, None if records else snapshot


def download(cluster: Cluster, topic: str, snapshot: Snapshot) -> Engine:
    name = f"the snapshot of position {snapshot.position} in {topic}"
    parts: dict[int, bytes] = {}
    decoder = Decoder(Chunk)
    with closing(Log(cluster, topic)) as log:
        for record in log.read(snapshot.start, log.end()):
            chunk = decoder.add(record.key, record.value)
            if isinstance(chunk, Chunk) and chunk.sha256 == snapshot.sha256:
                parts[chunk.index] = chunk.data
                if len(parts) == snapshot.chunks:
                    break
    data = b"".join(parts.pop(index) for index in sorted(parts))
    if hashlib.sha256(data).hexdigest() != snapshot.sha256:
        raise StreamadjError(f"{name} is damaged")
    return Engine.from_bytes(data, name=name)


def worth_keeping(snapshots: list[Snapshot], cursor: int, since: float) -> list[Snapshot]:
    """Those from which the slowest cursor, and any moment since a time, can still be reached."""
    old = [index for index, each in enumerate(snapshots) if each.position <= cursor and each.time <= since]
    kept = snapshots[max(old, default=0) :]
    while len(kept) > MAX_SNAPSHOTS:
        # Every head lists them. Forgetting one in the middle only makes a replay through it longer.
        del kept[min(range(1, len(kept) - 1), key=lambda at: kept[at + 1].records - kept[at - 1].records)]
    return kept
