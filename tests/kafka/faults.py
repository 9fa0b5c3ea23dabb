"""Seeded faults against real processes and a real broker, and then a check that they left no trace.

python -m tests.kafka.faults --faults 60 --seed 1
"""

import argparse
import random
import signal
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from kafka import IsolationLevel, OffsetSpec, TopicPartition

from tests.kafka.broker import Broker
from tests.kafka.harness import Deployment, by_id, predictions_of, speeches, until, with_late_labels

KINDS = [
    "kill_learner",
    "freeze_learner",
    "change_mode",
    "add_scorer",
    "kill_any",
    "freeze_any",
    "restart_broker",
    "stop_any",
    "drop_scorer",
    "change_mode",
]
MESSAGES_PER_FAULT = 1500
BAD = [None, b"\xff", b"[1]"]


class Storm:
    def __init__(self, broker, deployment, seed):
        self.broker, self.deployment, self.random = broker, deployment, random.Random(seed)
        self.roles = {}
        self.spawn("both")

    def spawn(self, role):
        process = self.deployment.spawn("--role", role)
        self.roles[process] = role
        return process

    def end(self, process, how):
        if how == signal.SIGTERM:
            until(lambda: "serving metrics" in process.log.read_text(), what="a process to handle signals")
        process.send_signal(how)
        assert process.wait(120) == (0 if how == signal.SIGTERM else -how), process.log.read_text()
        return self.roles.pop(process)

    def learner(self):
        for process in self.roles:
            assert process.poll() is None, process.log.read_text()
        name = (self.deployment.status() or {}).get("learner") or ""
        return next((process for process in self.roles if name.endswith(f"-{process.pid}")), None)

    def joined(self):
        self.learner()
        names = [each["process"] for each in (self.deployment.status() or {}).get("processes", [])]
        return all(any(name.endswith(f"-{process.pid}") for name in names) for process in self.roles)

    def traffic(self, records):
        """Ends at a random moment of the daemon's work on them, more often than not with predictions uncommitted."""
        for start in range(0, len(records), 500):
            some = records[start : start + 500]
            labels = self.deployment.config.labels
            is_label = [bool(labels) and isinstance(record, dict) and "text" not in record for record in some]
            self.deployment.send([record for record, label in zip(some, is_label, strict=True) if not label])
            self.deployment.send([record for record, label in zip(some, is_label, strict=True) if label], labels)
        in_transaction, deadline = self.random.random() < 0.6, time.monotonic() + self.random.uniform(0, 0.15)
        while time.monotonic() < deadline + in_transaction and not (in_transaction and self.transaction_is_open()):
            time.sleep(0.002)

    def transaction_is_open(self):
        partition = TopicPartition(self.deployment.config.topic("predictions"), 0)
        end, settled = (
            self.deployment.admin.list_partition_offsets({partition: OffsetSpec.LATEST}, isolation)[partition].offset
            for isolation in (IsolationLevel.READ_UNCOMMITTED, IsolationLevel.READ_COMMITTED)
        )
        return settled < end

    def kill_learner(self, records):
        learner = until(self.learner, what="a learner")
        self.traffic(records)
        self.spawn(self.end(learner, signal.SIGKILL))

    def kill_any(self, records):
        self.traffic(records)
        self.spawn(self.end(self.random.choice(list(self.roles)), signal.SIGKILL))

    def stop_any(self, records):
        self.traffic(records)
        self.spawn(self.end(self.random.choice(list(self.roles)), signal.SIGTERM))

    def freeze_learner(self, records):
        """It wakes in the middle of whatever it was doing, after its standby has gone on."""
        if sum(role != "scorer" for role in self.roles.values()) < 2:
            self.spawn(self.random.choice(["both", "learner"]))
        until(self.joined, what="a standby")
        self.freeze(until(self.learner, what="a learner"), records)

    def freeze_any(self, records):
        until(self.joined, what="every process to join")
        self.freeze(self.random.choice(list(self.roles)), records)

    def freeze(self, process, records):
        half = len(records) // 2
        self.traffic(records[:half])
        process.send_signal(signal.SIGSTOP)
        self.traffic(records[half:])

        def passed_over():
            status = self.deployment.status()
            gone = not any(each["process"].endswith(f"-{process.pid}") for each in status["processes"])
            replaceable = any(role != "scorer" for other, role in self.roles.items() if other is not process)
            return gone and not (replaceable and any(status["lag"].values()))

        until(passed_over, what="the others to go on")
        process.send_signal(signal.SIGCONT)

    def restart_broker(self, records):
        until(self.joined, what="every process to join")  # One that finds no broker at its start gives up.
        self.traffic(records)
        self.broker.kill()
        self.broker.start()
        self.deployment.reconnect()

    def add_scorer(self, records):
        if len(self.roles) >= 5:
            return self.drop_scorer(records)
        scorer = self.spawn("scorer")
        until(lambda: "serving metrics" in scorer.log.read_text(), what="a scorer to start")
        return self.traffic(records)

    def drop_scorer(self, records):
        if not (scorers := [process for process, role in self.roles.items() if role == "scorer"]):
            scorers = [self.spawn("scorer")]
        until(self.joined, what="every process to join")
        self.traffic(records)
        self.end(self.random.choice(scorers), self.random.choice([signal.SIGKILL, signal.SIGTERM]))

    def change_mode(self, records):
        roles = ["both"] if "scorer" in self.roles.values() else ["learner", "scorer", "scorer"]
        self.traffic(records)
        for process in list(self.roles):
            self.end(process, self.random.choice([signal.SIGKILL, signal.SIGTERM]))
        for role in roles:
            self.spawn(role)


def run(broker, folder, kinds, seed, partitions=1):
    """With several partitions the labels have a topic of their own. Returns what happened, in figures."""
    messages = speeches(MESSAGES_PER_FAULT * len(kinds), seed)
    records = list(with_late_labels(messages, delay=300))
    for index in range(len(records) - 1, 0, -1000):
        records.insert(index, BAD[index % len(BAD)])
    share = -(-len(records) // len(kinds))
    # With several partitions, a horizon would also make the outcome depend on how long a frozen process takes.
    model = {"table_mb": 4, "waiting_mb": 256, "horizon": "36500d"}
    settings = {"session_timeout": 4, "snapshot_every": 1, "history": 0, "model": model}
    with closing(Deployment(broker.address, folder, partitions, labels=partitions > 1, **settings)) as deployment:
        storm = Storm(broker, deployment, seed)
        for number, kind in enumerate(kinds):
            print(f"{number + 1:3} {kind}: {sorted(storm.roles.values())}", flush=True)
            if storm.random.random() < 0.7 or not number:  # The others strike in the middle of a recovery.
                until(storm.joined, what="every process to join")
                deployment.read_all_input()
            getattr(storm, kind)(records[number * share : (number + 1) * share])
        storm.spawn("both")
        deployment.settle(300)
        for process in list(storm.roles):
            storm.end(process, signal.SIGTERM)
        return check(deployment, messages, records, partitions) | {"faults": dict(Counter(kinds))}


def check(deployment, messages, records, partitions):
    predictions, model = by_id(deployment.read("predictions")), deployment.model()
    counts = model.status().counts
    assert predictions.keys() == {message["id"] for message in messages}
    assert (counts.messages, counts.learned) == (len(messages), len(messages))
    assert (counts.duplicates, counts.repeated_labels) == (0, 0)
    places = [(letter["partition"], letter["offset"]) for letter in deployment.read("dead-letters")]
    assert len(places) == len(set(places)) == sum(not isinstance(record, dict) for record in records)
    if partitions == 1:
        engine, output = deployment.undisturbed(records)
        assert model.to_bytes() == engine.to_bytes()
        assert predictions == by_id(predictions_of(output))
        events = [{k: v for k, v in event.items() if k != "position"} for event in deployment.read("events")]
        assert events == output.events
    written = len(deployment.records(deployment.config.topic("predictions"), "read_uncommitted"))
    logs = "".join(process.log.read_text() for process in deployment.processes)
    assert "Traceback" not in logs
    return {
        "messages": len(messages),
        "dead letters": len(places),
        "aborted predictions": written - len(messages),
        "processes": len(deployment.processes),
        "recoveries": logs.count("recovering:"),
        "rewinds": logs.count("going back"),
        "snapshots": logs.count("wrote a snapshot"),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=60)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--partitions", type=int, default=1)
    options = parser.parse_args()
    chosen = (KINDS * options.faults)[: options.faults]
    random.Random(options.seed).shuffle(chosen)
    with tempfile.TemporaryDirectory() as scratch, Broker(scratch) as running:
        try:
            print("passed:", run(running, Path(scratch), chosen, options.seed, options.partitions))
        except BaseException:
            for log in sorted(Path(scratch).glob("*/log"), key=lambda path: path.stat().st_mtime)[-8:]:
                print(f"--- {log.parent.name}\n{log.read_text()[-3000:]}")
            raise
