"""The daemon with its default settings, on a broker that this starts. From the project's root:

python -m benchmarks.kafka_daemon congress.parquet [rate] [latency] [failover] [memory]
"""

import argparse
import itertools
import json
import re
import signal
import statistics
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pyarrow.parquet as pq
from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition

from streamadj.kafka.brokers.threads import in_background
from tests.kafka.broker import Broker, free_port
from tests.kafka.harness import Deployment, until

TUNED = {"linger_ms": 20, "batch_size": 1 << 18, "metrics_enabled": False}
"""The daemon's own producer settings, which the bare loop gets too."""


def tweets(corpus):
    """The corpus over and over, with new ids, ten seconds apart. Every other label never comes."""
    table = pq.read_table(corpus, columns=["text", "party", "healthcare", "author"])
    rows = (row for _ in itertools.count() for batch in table.to_batches(10_000) for row in batch.to_pylist())
    for number, row in enumerate(rows):
        label = row["party"] if number % 2 else None
        record = row | {"id": str(number), "time": 1_300_000_000 + 10 * number, "party": label}
        yield str(number).encode(), json.dumps(record).encode()


class Bench(Deployment):
    def __init__(self, broker, corpus, **settings):
        columns = {"label": "party", "confounders": ["healthcare"]}
        super().__init__(broker.address, broker.folder, columns=columns, model={}, **settings)
        self.tweets, self.producer = tweets(corpus), KafkaProducer(bootstrap_servers=broker.address, **TUNED)

    def close(self):
        self.producer.close()
        super().close()

    def load(self, n):
        for number, (key, value) in enumerate(itertools.islice(self.tweets, n), 1):
            self.producer.send(self.config.messages, value, key, partition=0)
            if number % 20_000 == 0 or number == n:
                self.producer.flush()

    def watched(self, *flags):
        port = free_port()
        process = self.spawn("--metrics-port", str(port), *flags)
        process.url = f"http://127.0.0.1:{port}/metrics"
        return process

    def samples(self, process, n):
        """Twice a second until it has written n predictions: the time, its predictions, CPU seconds and memory."""
        names = ("streamadj_predictions_total", "process_cpu_seconds_total", "process_resident_memory_bytes")
        written = 0
        while written < n:
            assert process.poll() is None, process.log.read_text()
            time.sleep(0.5)
            with suppress(OSError):
                values = dict(re.findall(r"^(\w+) (\S+)$", urlopen(process.url).read().decode(), re.MULTILINE))
                written, cpu, memory = (float(values.get(name, 0)) for name in names)
                yield time.monotonic(), written, cpu, memory

    def live(self, seconds, midway=lambda: None):
        """At 1,000 messages a second, the seconds until a read_committed reader has each one's prediction."""
        sent = {}

        def send():
            began = time.monotonic()
            for number, (key, value) in enumerate(itertools.islice(self.tweets, seconds * 1000)):
                sent[key] = due = began + number / 1000  # A sender that falls behind counts against the daemon.
                if (early := due - time.monotonic()) > 0.002:
                    time.sleep(early)
                self.producer.send(self.config.messages, value, key, partition=0)
                if number == seconds * 500:
                    midway()

        with closing(KafkaConsumer(bootstrap_servers=self.address, isolation_level="read_committed")) as reader:
            reader.assign([partition := TopicPartition(self.config.topic("predictions"), 0)])
            reader.seek(partition, reader.end_offsets([partition])[partition])
            sending, latencies = in_background(send), []
            while sent or not sending.done():
                records = reader.poll(100, 10_000).get(partition, [])
                latencies += [time.monotonic() - sent.pop(record.key) for record in records]
            sending.result()
        return np.array(latencies)


def bare_loop(bench, n):
    """Copies the messages to another topic in transactions. Yields as `Bench.samples` does."""
    name = f"bare-{time.time_ns()}"
    bench.create([name])
    options = {"enable_auto_commit": False, "auto_offset_reset": "earliest", "isolation_level": "read_committed"}
    consumer = KafkaConsumer(bootstrap_servers=bench.address, group_id=name, metrics_enabled=False, **options)
    producer = KafkaProducer(bootstrap_servers=bench.address, transactional_id=name, retry_backoff_ms=20, **TUNED)
    with consumer, producer:
        consumer.subscribe([bench.config.messages])
        producer.init_transactions()
        written = 0
        while written < n:
            for partition, records in consumer.poll(5000, 10_000).items():
                producer.begin_transaction()
                for record in records:
                    producer.send(name, record.value, record.key)
                offsets = {partition: OffsetAndMetadata(records[-1].offset + 1)}
                producer.send_offsets_to_transaction(offsets, consumer.group_metadata())
                producer.commit_transaction()
                written += len(records)
                yield time.monotonic(), written, time.process_time()


def speed(samples, n):
    """Records a second and CPU microseconds a record, leaving out the start and the last moment."""
    under_way = [sample for sample in samples if 0 < sample[1] < n]
    seconds, records, cpu = np.subtract(under_way[-1], under_way[0])[:3]
    return records / seconds, cpu / records * 1e6


def rate(broker, options):
    n, ratios = options.messages, []
    with closing(Bench(broker, options.corpus)) as bench:
        bench.load(n)
        for attempt in range(3):
            bare, bare_cpu = speed(bare_loop(bench, n), n)
            daemon = bench.watched("--name", f"{bench.name}-{attempt}")
            ours, our_cpu = speed(bench.samples(daemon, n), n)
            daemon.kill()
            ratios.append(ours / bare)
            print(f"  bare loop {bare:,.0f}/s ({bare_cpu:.0f} µs of CPU), daemon {ours:,.0f}/s ({our_cpu:.0f} µs)")
    print(f"rate: {statistics.median(ratios):.0%} of the bare loop's")


def latency(broker, options):
    with closing(Bench(broker, options.corpus, snapshot_every=20)) as bench:
        bench.load(options.messages)
        daemon = bench.spawn()
        bench.settle(900)
        before = len(daemon.log.read_text())
        latencies = bench.live(60)
        chunks = re.findall(r"in (\d+) chunks", daemon.log.read_text()[before:])
    assert len(chunks) >= 2, "no whole snapshot fell in the measurement"
    median, p99, most = np.quantile(latencies, [0.5, 0.99, 1])
    print(
        f"latency at 1,000/s, across {len(chunks)} snapshots of {int(chunks[-1]) / 2:.0f} MiB: "
        f"median {median:.2f} s, 99th percentile {p99:.2f} s, most {most:.2f} s"
    )


def failover(broker, options):
    with closing(Bench(broker, options.corpus)) as bench:
        bench.load(options.messages)
        learner = bench.spawn()
        for how in (signal.SIGKILL, signal.SIGTERM):
            bench.settle(900)
            standby = bench.spawn()
            until(lambda: len(bench.status()["processes"]) == 2, 900)
            latencies = bench.live(30, midway=lambda: learner.send_signal(how))  # noqa: B023
            print(f"failover after {how.name}: the longest wait for a prediction was {latencies.max():.1f} s")
            learner = standby


def memory(broker, options):
    with closing(Bench(broker, options.corpus)) as bench:
        daemon = bench.watched()
        for millions in range(1, 6):
            loading = in_background(lambda: bench.load(1_000_000))
            sizes = [sample[3] / 2**20 for sample in bench.samples(daemon, millions * 1_000_000)]
            loading.result()
            print(f"memory in million {millions}: median {statistics.median(sizes):.0f} MiB, most {max(sizes):.0f} MiB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (rate, latency, failover, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("parts", nargs="*", help="all by default")
    parser.add_argument(
        "--messages", type=int, default=300_000, help="to time, or to learn before latency and failover"
    )
    arguments = parser.parse_args()
    for chosen in [parts[name] for name in arguments.parts or parts]:
        with tempfile.TemporaryDirectory() as scratch, Broker(scratch, quick_start=False) as running:
            chosen(running, arguments)
