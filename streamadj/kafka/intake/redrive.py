"""Reading the dead letters as a further input, up to where they ended when the operator asked."""

import time
from collections import defaultdict
from collections.abc import Mapping
from itertools import groupby

import pyarrow as pa

from streamadj.kafka.brokers import topics
from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.brokers.interface import Partition, Received
from streamadj.kafka.config import Config
from streamadj.kafka.intake.dead_letters import Opener
from streamadj.kafka.intake.merge import Queue, Taken
from streamadj.kafka.intake.reader import ARRIVAL, Reader, as_run
from streamadj.kafka.state.layout import Layout

BATCH_RECORDS = 2000
POLL = 0.02


def ends(cluster: Cluster, config: Config) -> dict[int, int]:
    """Where each partition of the dead-letter topic ends now."""
    partitions = topics.input_partitions(cluster, [config.topic("dead-letters")])
    return {each.partition: end for each, end in cluster.ends(partitions, settled=False).items()}


class DeadLetters:
    """The dead letters of one task.

    Parameters
    ----------
    saved, until
        By partition: the offsets that earlier transactions have reached, and those at which to stop.
    """

    def __init__(
        self,
        cluster: Cluster,
        config: Config,
        reader: Reader,
        saved: Mapping[int, int],
        until: Mapping[int, int],
        layout: Layout,
        task: int,
    ) -> None:
        self._layout, self._task, self._reader = layout, task, reader
        self._ends = {Partition(config.topic("dead-letters"), number): end for number, end in until.items()}
        self.offsets: dict[Partition, int] = {}
        """The first offset of each partition whose letter has not been taken."""
        for partition, first in cluster.beginnings(self._ends).items():
            offset = saved.get(partition.partition, first)
            # Otherwise retention has overtaken the offset, or the topic was made anew.
            self.offsets[partition] = offset if first <= offset <= self._ends[partition] else first
        self._openers: dict[Partition, Opener] = defaultdict(Opener)
        self._read = dict(self.offsets)
        self._consumer = cluster.consumer()
        self._consumer.assign(self.offsets)

    def close(self) -> None:
        self._consumer.close()

    @property
    def finished(self) -> bool:
        return all(self._read[partition] >= end for partition, end in self._ends.items())

    def take(self, stream: int, leap: int) -> tuple[Taken | None, int]:
        """The next records, and how many letters were passed over as they hold no whole record of an input.

        After `RegistryDown` it must not be used again.
        """
        records, skipped = self._open()
        queue = Queue(leap)
        if records:
            runs = [as_run(list(some)) for _, some in groupby(records, lambda each: each[:2])]
            batch, start = self._reader.read(runs), 0
            # Their predictions' latency counts from now, not from when they were first refused.
            now = pa.repeat(int(time.time() * 1000), len(batch))
            batch = batch.set_column(batch.schema.get_field_index(ARRIVAL), ARRIVAL, now)
            for run in runs:
                queue.add(run, batch.slice(start, len(run)), stream)
                start += len(run)
        for partition, offset in self._read.items():
            unfinished = self._openers[partition].unfinished
            self.offsets[partition] = offset if unfinished is None else unfinished
        return queue.take_all(), skipped

    def _open(self) -> tuple[list[Received], int]:
        records, skipped = [], 0
        for run in self._consumer.poll(POLL, BATCH_RECORDS):
            opener = self._openers[run.partition]
            for written in run:
                if written.offset >= self._ends[run.partition]:
                    break
                record = opener.add(written)
                if not record or (task := self._layout.task_of(Partition(*record[:2]))) is None:
                    skipped += opener.unfinished is None and self._task == 0  # Every task reads every letter.
                elif self._task == (task if opener.task is None else opener.task):
                    records.append(record)
        for partition, end in self._ends.items():
            self._read[partition] = min(end, self._consumer.position(partition))
        return records, skipped
