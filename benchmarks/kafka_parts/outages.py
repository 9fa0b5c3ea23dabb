"""How long a message waits for its prediction at 1,000 a second: as a rule, and when a process or a broker goes."""

import re
import signal
import time
from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.kafka_parts.bench import COLUMNS, Bench, endless_tweets
from streamadj.engine import Engine
from streamadj.settings import Settings


def latency(broker, client, options):
    with closing(Bench(broker, client, endless_tweets(options.corpus), snapshot_every=20)) as bench:
        daemon = bench.watched()
        bench.hold(300_000)()
        bench.settle(900)
        before = len(daemon.log.read_text())
        latencies = bench.live(60)
        chunks = re.findall(r"in (\d+) chunks", daemon.log.read_text()[before:])
    assert len(chunks) >= 2, "no whole snapshot fell in the measurement"
    median, p99, most = np.quantile(latencies, [0.5, 0.99, 1])
    print(
        f"  across {len(chunks)} snapshots of {int(chunks[-1]) / 2:.0f} MiB: "
        f"median {median:.2f} s, 99th percentile {p99:.2f} s, most {most:.2f} s"
    )


def full_model(path):
    """Its table is filled with random words."""
    engine, chance, n = Engine(Settings(confounders=tuple(COLUMNS["confounders"]))), np.random.default_rng(0), 20_000
    for _ in range(25):
        words = (pa.array(chance.integers(1 << 40, size=n)).cast(pa.string()) for _ in range(30))
        text = pc.binary_join_element_wise("w", pc.binary_join_element_wise(*words, " w"), "")
        labels, z = chance.choice(["D", "R"], n), chance.choice(["true", "false"], n)
        engine.process(pa.record_batch({"text": text, "label": labels, "z:healthcare": z}))
    engine.save(path)
    return path


def handover(broker, client, options):
    model = full_model(broker.folder / "full.model")
    with closing(Bench(broker, client, endless_tweets(options.corpus), start_from=str(model))) as bench:
        learner = bench.watched()
        print(f"  the model has {model.stat().st_size / 2**20:.0f} MiB")
        for how in (signal.SIGTERM, signal.SIGKILL):
            standby = bench.watched()
            bench.settle(300)
            latencies = bench.live(15, lambda: (time.sleep(3), learner.send_signal(how)))  # noqa: B023
            print(f"  after {how.name}, the longest wait for a prediction was {latencies.max():.1f} s")
            learner = standby


def brokers(three, client, options):
    """Each of three brokers is stopped gracefully and started again, three times over."""
    with closing(Bench(three, client, endless_tweets(options.corpus))) as bench:
        daemon, waits = bench.watched(), []
        for node in three.nodes * 3:
            latencies = bench.live(1, lambda: (time.sleep(0.5), node.stop(), three.start([node])))  # noqa: B023
            waits.append(f"{latencies.max():.1f}")
            bench.reconnect()
            bench.admin.elect_leaders(0, raise_errors=False)  # It gets its partitions back, as it would in minutes.
            time.sleep(1)
        log = daemon.log.read_text()
    print(f"  the longest wait at each stop, in seconds: {', '.join(waits)}; {log.count('recovering:')} recoveries")
    print("".join(f"    {line}\n" for line in log.splitlines() if "recovering:" in line), end="")
