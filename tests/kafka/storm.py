"""The faults. Each takes some records, and strikes while the deployment works on them."""

import random
import signal
import time
from contextlib import suppress

import confluent_kafka
from kafka import IsolationLevel, TopicPartition
from kafka.errors import KafkaError

from tests.kafka.harness import AS_JAVA, key_of, payload, until

MENDED = ["--text", "text", "--text", "body"]
LIBRDKAFKA_ABORTS = "Assertion `eonce->refcnt > 0' failed"
"""It may, if a broker dies just as it is asked about a group. That counts as one more kill, which must lose nothing."""


class Upstream:
    """A transactional producer, which sends about half of its batches twice: once in a transaction that it aborts."""

    def __init__(self, deployment, chance):
        self.config, self.random, self.aborted = deployment.config, chance, 0
        settings = {"bootstrap.servers": deployment.address, "log_level": 0, "reconnect.backoff.max.ms": 500}
        self.producer = confluent_kafka.Producer(settings | AS_JAVA | {"transactional.id": f"up-{deployment.name}"})
        self.producer.init_transactions(120)

    def send(self, records):
        if self.random.random() < 0.5:
            self.write(records)
            self.producer.flush(120)
            self.producer.abort_transaction(120)
            self.aborted += len(records)
        while True:
            self.write(records)
            try:
                return self.producer.commit_transaction(120)
            except confluent_kafka.KafkaException as error:
                if not error.args[0].txn_requires_abort():
                    raise
                self.producer.abort_transaction(120)

    def write(self, records):
        self.producer.begin_transaction()
        for record in records:
            is_label = isinstance(record, dict) and not record.keys() & {"text", "body"}
            topic = (is_label and self.config.labels) or self.config.messages
            self.producer.produce(topic, payload(record), key_of(record))


class Storm:
    """Each process gets one of ``clients``, and by chance the mapping that also reads the misnamed messages."""

    def __init__(self, brokers, deployment, clients, seed):
        self.brokers, self.deployment, self.clients, self.random = brokers, deployment, clients, random.Random(seed)
        self.upstream = Upstream(deployment, self.random)
        self.roles = {}
        self.spawn("both")

    def spawn(self, role, mended=None):
        mapping = MENDED if mended or (mended is None and self.random.random() < 0.5) else []
        flags = ["--role", role, "--client", self.random.choice(self.clients), "--standbys", self.random.choice("01")]
        process = self.deployment.spawn(*flags, *mapping)
        self.roles[process] = role
        return process

    def end(self, process, how):
        if how == signal.SIGTERM:
            until(lambda: "serving metrics" in process.log.read_text(), what="a process to handle signals")
        process.send_signal(how)
        assert process.wait(120) == (0 if how == signal.SIGTERM else -how), process.log.read_text()
        return self.roles.pop(process)

    def status(self):
        for process in [each for each in self.roles if each.poll() is not None]:
            assert LIBRDKAFKA_ABORTS in process.log.read_text(), process.log.read_text()
            self.spawn(self.roles.pop(process))
        return self.deployment.status() or {"tasks": [{"learner": None}], "processes": []}

    def learner(self):
        """That of a task which is drawn by chance."""
        name = self.random.choice(self.status()["tasks"])["learner"] or ""
        return next((process for process in self.roles if name.endswith(f"-{process.pid}")), None)

    def joined(self):
        pids = {int(each["process"].rpartition("-")[2]) for each in self.status()["processes"]}
        return pids >= {process.pid for process in self.roles}

    def traffic(self, records):
        """Ends at a random moment of the daemon's work on them, more often than not with predictions uncommitted."""
        for start in range(0, len(records), 500):
            self.upstream.send(records[start : start + 500])
        in_transaction, deadline = self.random.random() < 0.6, time.monotonic() + self.random.uniform(0, 0.15)
        while time.monotonic() < deadline + in_transaction and not (in_transaction and self.transaction_is_open()):
            time.sleep(0.002)

    def transaction_is_open(self):
        partition, admin = TopicPartition(self.deployment.config.topic("predictions"), 0), self.deployment.admin
        with suppress(KafkaError):  # Its leader may be moving.
            end, settled = (
                admin.list_partition_offsets({partition: -1}, isolation)[partition].offset
                for isolation in (IsolationLevel.READ_UNCOMMITTED, IsolationLevel.READ_COMMITTED)
            )
            return settled < end
        return False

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
            self.spawn("both")
        until(self.joined, what="a standby")
        learner = until(self.learner, what="a learner")
        earlier = learner.log.read_text().count("recovering:")
        self.freeze(learner, records)
        until(lambda: learner.log.read_text().count("recovering:") > earlier, what="it to find itself replaced")

    def freeze_any(self, records):
        until(self.joined, what="every process to join")
        self.freeze(self.random.choice(list(self.roles)), records)

    def freeze(self, process, records):
        half = len(records) // 2
        self.traffic(records[:half])
        process.send_signal(signal.SIGSTOP)
        self.traffic(records[half:])

        def passed_over():
            status = self.status()
            gone = not any(each["process"].endswith(f"-{process.pid}") for each in status["processes"])
            replaceable = any(role != "scorer" for other, role in self.roles.items() if other is not process)
            return gone and not (replaceable and any(status["lag"].values()))

        until(passed_over, what="the others to go on")
        process.send_signal(signal.SIGCONT)

    def add_process(self, records):
        if len(self.roles) >= 4:
            return self.drop_process(records)
        process = self.spawn(self.random.choice(["both", "both", "scorer"]))
        until(lambda: "serving metrics" in process.log.read_text(), what="a process to start")
        return self.traffic(records)

    def drop_process(self, records):
        self.traffic(records)
        self.end(self.random.choice(list(self.roles)), self.random.choice([signal.SIGKILL, signal.SIGTERM]))
        if set(self.roles.values()) <= {"scorer"}:
            self.spawn("both")

    def replace_all(self, records):
        self.traffic(records)
        for process in list(self.roles):
            self.end(process, self.random.choice([signal.SIGKILL, signal.SIGTERM]))
        for role in self.random.choice([["both"], ["both", "both"], ["learner", "scorer"]]):
            self.spawn(role)

    def rolling_restart(self, records):
        """As Kubernetes does it: each process is stopped once its replacement has joined."""
        old = list(self.roles.items())
        for number, (process, role) in enumerate(old):
            self.spawn(role)
            until(self.joined, what="a replacement to join")
            self.traffic(records[number * len(records) // len(old) : (number + 1) * len(records) // len(old)])
            self.end(process, signal.SIGTERM)

    def redrive(self, records):
        """The learner is killed just before it, during it or just after it."""
        learner = until(self.learner, what="a learner")
        self.traffic(records)
        self.deployment.send([{"kind": "redrive"}], self.deployment.config.topic("control"))
        time.sleep(self.random.uniform(0, 0.6))
        self.spawn(self.end(learner, signal.SIGKILL))

    def kill_broker(self, records):
        self.take_down(self.random.sample(self.brokers.nodes, 1), "kill", records)

    def kill_brokers(self, records):
        """Two or all three, so that nothing can be committed."""
        self.take_down(self.random.sample(self.brokers.nodes, self.random.choice([2, 3])), "kill", records)

    def stop_broker(self, records):
        self.take_down(self.random.sample(self.brokers.nodes, 1), "stop", records)

    def roll_brokers(self, records):
        for number, node in enumerate(self.brokers.nodes):
            self.take_down([node], "stop", records[number * len(records) // 3 : (number + 1) * len(records) // 3])

    def take_down(self, nodes, how, records):
        until(self.joined, what="every process to join")  # One that finds no broker at its start gives up.
        half = len(records) // 2
        self.traffic(records[:half])
        for node in nodes:
            getattr(node, how)()
        for node in nodes:
            node.launch()
        self.traffic(records[half:])
        self.brokers.wait()
        self.deployment.reconnect()
