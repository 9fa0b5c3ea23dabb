"""A real Apache Kafka broker on loopback, from the jars that Maven fetches into the user's cache folder."""

import fcntl
import hashlib
import itertools
import os
import random
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest
from confluent_kafka.admin import AdminClient

POM = Path(__file__).with_name("pom.xml")
CLUSTER_ID = "c3RyZWFtYWRqLXRlc3RzMQ"
REPLICATED = {
    "default.replication.factor": 3,
    "min.insync.replicas": 2,
    "offsets.topic.replication.factor": 3,
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.replication.factor": 3,
    "transaction.state.log.min.isr": 2,
    "transaction.state.log.num.partitions": 3,
    "broker.session.timeout.ms": 4000,
    "controller.quorum.fetch.timeout.ms": 4000,
    "replica.fetch.backoff.ms": 100,
}
QUIET = [
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",  # It says when the broker has started.
]
QUICK_START = [
    "-Xmn128m",
    "-XX:TieredStopAtLevel=1",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
]
FEW_THREADS = {"num.network.threads": 1, "num.io.threads": 2, "background.threads": 2, "group.coordinator.threads": 1}
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_PORTS = itertools.count(random.SystemRandom().randrange(10_000, 26_000, 16) + _WORKER, 16)
"""A port is bound only seconds after it is chosen, so no two workers of pytest-xdist try the same ones."""


class NoBroker(Exception):
    """This machine lacks what a broker needs."""


def jars():
    if not shutil.which("java"):
        raise NoBroker("a Kafka broker needs Java 17 or later, and there is no java on PATH")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "streamadj"
    folder = cache / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    with POM.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Another worker of pytest-xdist may be fetching them.
        if not folder.is_dir():
            _fetch_jars(folder)
    return folder


def _fetch_jars(folder):
    if not shutil.which("mvn"):
        raise NoBroker("Kafka's jars are fetched with Maven, and there is no mvn on PATH")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        shutil.copy(POM, scratch)
        goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=libs"]
        subprocess.run(["mvn", "--batch-mode", "--quiet", *goal], cwd=scratch, check=True)
        Path(scratch, "libs").rename(folder)


def free_port():
    """One below those that the system gives to outgoing connections, so that a restarted broker finds it free."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", next(_PORTS))) as server:
            return server.getsockname()[1]


class Broker:
    """One node that is broker and controller. `listeners` adds ports by protocol; `properties` adds settings."""

    def __init__(self, folder, listeners=(), properties=None, format_flags=(), quick_start=True):
        self.folder, self.format_flags = Path(folder), format_flags
        self.ports = {name: free_port() for name in ("PLAINTEXT", "CONTROLLER", *listeners)}
        self.address = f"127.0.0.1:{self.ports['PLAINTEXT']}"
        self.java = ["java", "-Xmx512m", "-XX:+UseSerialGC", *QUIET, *QUICK_START * quick_start, "-cp", f"{jars()}/*"]
        addresses = ",".join(f"{name}://127.0.0.1:{port}" for name, port in self.ports.items())
        protocols = {name: "PLAINTEXT" if name == "CONTROLLER" else name for name in self.ports}
        self.settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@127.0.0.1:{self.ports['CONTROLLER']}",
            "controller.listener.names": "CONTROLLER",
            "listener.security.protocol.map": ",".join(f"{name}:{kind}" for name, kind in protocols.items()),
            "listeners": addresses,
            "advertised.listeners": addresses,
            "log.dirs": self.folder / "data",
            "log.cleaner.dedupe.buffer.size": 4 << 20,
            "log.retention.hours": 1_000_000,  # Tests send old timestamps, which could be deleted at any moment.
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "broker.heartbeat.interval.ms": 500,
            **(FEW_THREADS if quick_start else {}),
            **(properties or {}),
        }
        self.properties, self.log = self.folder / "server.properties", self.folder / "broker.log"
        self.process = None

    def __enter__(self):
        self.format()
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def format(self):
        """Kafka's tool takes half as long as a start. Most brokers need only the first records that it once wrote."""
        self.properties.write_text("".join(f"{key}={value}\n" for key, value in self.settings.items()))
        data, kept = self.folder / "data", jars() / "bootstrap.checkpoint"
        if kept.exists() and not self.format_flags:
            data.mkdir()
            shutil.copy(kept, data)
            identity = f"version=1\ncluster.id={CLUSTER_ID}\nnode.id={self.settings['node.id']}\n"
            (data / "meta.properties").write_text(identity)
            return
        storage = ["kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", self.properties, *self.format_flags]
        formatted = subprocess.run([*self.java, *storage], capture_output=True, text=True, timeout=180)
        assert formatted.returncode == 0, formatted.stderr[-3000:]
        if not self.format_flags:
            shutil.copy(data / kept.name, kept.with_suffix(f".{os.getpid()}")).replace(kept)

    def start(self):
        self.launch()
        self.wait()

    def launch(self):
        with self.log.open("w") as output:
            self.process = subprocess.Popen([*self.java, "kafka.Kafka", self.properties], stdout=output, stderr=output)

    def wait(self):
        deadline = time.monotonic() + 180
        while "Kafka Server started" not in self.log.read_text():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"the broker did not start:\n{self.log.read_text()[-3000:]}")
            time.sleep(0.1)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def stop(self):
        """Gracefully: it hands its partitions to other brokers first."""
        self.process.terminate()
        self.process.wait(120)


class ThreeBrokers:
    """Every topic has three replicas, of which two must take a record."""

    def __init__(self, folder):
        self.folder, self.nodes = Path(folder), []
        for number in (1, 2, 3):
            (self.folder / f"broker-{number}").mkdir()
            self.nodes.append(Broker(self.folder / f"broker-{number}", properties=REPLICATED | {"node.id": number}))
        voters = ",".join(f"{node.settings['node.id']}@127.0.0.1:{node.ports['CONTROLLER']}" for node in self.nodes)
        for node in self.nodes:
            node.settings["controller.quorum.voters"] = voters
        self.address = ",".join(node.address for node in self.nodes)

    def __enter__(self):
        try:
            for node in self.nodes:
                node.format()
            self.start(self.nodes)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in self.nodes:
            node.kill()

    def start(self, nodes):
        """Together, as none is up without a majority."""
        for node in nodes:
            node.launch()
        self.wait()

    def wait(self):
        """Until all are up and every replica is in step, so that one may go again."""
        for node in self.nodes:
            node.wait()
        admin, deadline = AdminClient({"bootstrap.servers": self.address, "log_level": 0}), time.monotonic() + 120
        while time.monotonic() < deadline:
            cluster = admin.list_topics(timeout=60)
            partitions = [each for topic in cluster.topics.values() for each in topic.partitions.values()]
            if len(cluster.brokers) == 3 and all(len(each.isrs) == 3 for each in partitions):
                return
            time.sleep(0.2)
        raise RuntimeError("the replicas do not catch up")


def require_java():
    """Skips the test on a machine that cannot run a broker, except in CI, where that is a failure."""
    try:
        jars()
    except NoBroker as reason:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(reason))


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    """A broker for one module's tests, so that only one runs at a time."""
    require_java()
    with Broker(tmp_path_factory.mktemp("broker")) as running:
        yield running
