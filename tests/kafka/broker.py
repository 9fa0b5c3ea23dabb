"""A real Apache Kafka broker on loopback, from the jars that Maven fetches into the user's cache folder."""

import hashlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

POM = Path(__file__).with_name("pom.xml")
CLUSTER_ID = "c3RyZWFtYWRqLXRlc3RzMQ"


class NoBroker(Exception):
    """This machine lacks what a broker needs."""


def jars():
    if not shutil.which("java"):
        raise NoBroker("a Kafka broker needs Java 17 or later, and there is no java on PATH")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "streamadj"
    folder = cache / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if not folder.is_dir():
        if not shutil.which("mvn"):
            raise NoBroker("Kafka's jars are fetched with Maven, and there is no mvn on PATH")
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            shutil.copy(POM, scratch)
            goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=libs"]
            subprocess.run(["mvn", "--batch-mode", "--quiet", *goal], cwd=scratch, check=True)
            Path(scratch, "libs").rename(folder)
    return folder


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Broker:
    """One node that is broker and controller. `listeners` adds ports by protocol; `properties` adds settings."""

    def __init__(self, folder, listeners=(), properties=None, format_flags=(), quick_start=True):
        self.folder, self.format_flags = Path(folder), format_flags
        self.ports = {name: free_port() for name in ("PLAINTEXT", "CONTROLLER", *listeners)}
        self.address = f"127.0.0.1:{self.ports['PLAINTEXT']}"
        self.java = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-cp", f"{jars()}/*"]
        if quick_start:
            self.java.append("-XX:TieredStopAtLevel=1")
        addresses = ",".join(f"{name}://127.0.0.1:{port}" for name, port in self.ports.items())
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.bootstrap.servers": f"127.0.0.1:{self.ports['CONTROLLER']}",
            "controller.listener.names": "CONTROLLER",
            "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL",
            "listeners": addresses,
            "advertised.listeners": addresses,
            "log.dirs": self.folder / "data",
            "log.cleaner.dedupe.buffer.size": 4 << 20,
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
            **(properties or {}),
        }
        self.properties = self.folder / "server.properties"
        self.properties.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))

    def __enter__(self):
        storage = ["kafka.tools.StorageTool", "format", "--standalone", "-t", CLUSTER_ID, "-c", self.properties]
        formatted = subprocess.run([*self.java, *storage, *self.format_flags], capture_output=True, text=True)
        assert formatted.returncode == 0, formatted.stderr[-3000:]
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        log = self.folder / "broker.log"
        with log.open("w") as output:
            self.process = subprocess.Popen([*self.java, "kafka.Kafka", self.properties], stdout=output, stderr=output)
        deadline = time.monotonic() + 180
        while "Kafka Server started" not in log.read_text():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"the broker did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.2)

    def kill(self):
        self.process.kill()
        self.process.wait()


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
