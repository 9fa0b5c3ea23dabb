"""A deployment under test, seen from outside: through the client libraries' own classes and the command line."""

import json
import os
import subprocess
import sys
import time
import uuid
import zlib
from functools import cache
from http.client import HTTPConnection
from urllib.request import urlopen

import confluent_kafka
import zstandard
from click.testing import CliRunner
from kafka import KafkaAdminClient

from streamadj.cli import main
from streamadj.engine import Engine
from streamadj.errors import StreamadjError
from streamadj.kafka import operate
from streamadj.kafka.brokers.threads import in_background
from streamadj.kafka.config import OWN_TOPICS, Config
from streamadj.kafka.daemon import Daemon, warm_up
from streamadj.records.parse import parse_json
from streamadj.replay.parliament import generate
from tests.kafka.forking import Forked
from tests.kafka.readers import READERS

STREAMADJ = [sys.executable, "-c", "from streamadj.cli import main; main()"]
CLIENTS = ("confluent", "kafka-python")
AS_JAVA = {"partitioner": "murmur2_random"}


def until(condition, seconds=120, what="the condition", pause=0.05):
    """The first true value of a function."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < seconds, f"waited {seconds} s for {what}"
        time.sleep(max(pause, min(waited / 10, 0.5)))  # Asking takes CPU time from what is waited for.
    return value


@cache
def speeches(n, seed=0):
    return tuple(generate(n, seed))


def with_late_labels(records, delay):
    """Each label as a record of its own, that many messages later."""
    records = list(records)
    labels = [{"id": record["id"], "party": record["party"]} for record in records]
    for index, record in enumerate(records):
        yield {key: value for key, value in record.items() if key != "party"}
        if index >= delay:
            yield labels[index - delay] | {"time": record["time"]}
    yield from (label | {"time": records[-1]["time"]} for label in labels[max(0, len(records) - delay) :])


def payload(record):
    return json.dumps(record).encode() if isinstance(record, dict) else record


def key_of(record):
    return record["shop"].encode() if isinstance(record, dict) and "shop" in record else uuid.uuid4().bytes


def of_shops(records, shops):
    """Each id's records get the same one of that many tenants."""
    return [record | {"shop": f"shop-{zlib.crc32(str(record['id']).encode()) % shops}"} for record in records]


def by_id(predictions):
    """Fails if an id has two. The position is left out, as it depends on how records fell into batches."""
    found = {each["id"]: {key: value for key, value in each.items() if key != "position"} for each in predictions}
    assert len(found) == len(predictions), f"{len(predictions) - len(found)} predictions are repeated"
    return found


def predictions_of(output):
    return [json.loads(text) for text in output.predictions.json().to_pylist()]


def succeeds(result):
    assert result.exit_code == 0, (result.output, result.exception)
    return result.output


def metric(daemon, name):
    text = urlopen(f"http://127.0.0.1:{daemon.monitor.port}/metrics", timeout=60).read().decode()
    return sum(float(line.split()[-1]) for line in text.splitlines() if line.startswith(f"streamadj_{name}"))


def post(port, body, method="POST", path="/predict", headers=None):
    """The status and the answer. ``port`` may be a connection, which then stays open."""
    connection = HTTPConnection("127.0.0.1", port, timeout=60) if isinstance(port, int) else port
    connection.request(method, path, json.dumps(body) if isinstance(body, dict | list) else body, headers or {})
    response = connection.getresponse()
    answer = response.status, json.loads(response.read())
    if connection is not port:
        connection.close()
    return answer


def toml(values):
    tables = {key: value for key, value in values.items() if isinstance(value, dict)}
    lines = [f"{key} = {json.dumps(value)}" for key, value in values.items() if key not in tables and value is not None]
    return "\n".join([*lines, *(f"[{name}]\n{toml(table)}" for name, table in tables.items())]) + "\n"


class Deployment:
    def __init__(self, address, folder, partitions=1, labels=False, **settings):
        warm_up()  # Once here, not in each process.
        self.address, self.folder = address, folder
        self.name = name = settings.get("name") or f"test-{uuid.uuid4().hex[:8]}"
        self.settings = {
            "bootstrap": address,
            "name": name,
            "messages": f"{name}-messages",
            **({"labels": f"{name}-labels"} if labels else {}),
            "metrics_port": 0,
            "columns": {"label": "party", "confounders": ["governing"]},
            "model": {"table_mb": 2, "waiting_mb": 64},
            **settings,
        }
        self.config = Config.load(self.settings)
        self._observer = Config.load({}, bootstrap=address, name=name, client="confluent")
        """Tests look on without a login, and with the client that costs less. `cli` has the deployment's settings."""
        self.file = folder / f"{name}.toml"
        self.file.write_text(toml(self.settings))
        self.admin = KafkaAdminClient(bootstrap_servers=address)
        self._earlier_topics = set(self.admin.list_topics()) if "name" in settings else None
        if partitions:
            self.create({topic: {"num_partitions": partitions} for topic in self.config.inputs})
        quiet = {"bootstrap.servers": address, "log_level": 0, "reconnect.backoff.max.ms": 500}
        # Idempotence costs half a second at the start, and only several brokers are killed under a producer.
        in_order = {"enable.idempotence": "," in address, "max.in.flight": 1}
        self._producer = confluent_kafka.Producer(quiet | in_order | AS_JAVA)
        self._daemons, self.processes = {}, []

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
        for daemon in self._daemons:
            daemon.stop()
        for future in self._daemons.values():
            future.exception(60)
        self._producer = None
        if self._earlier_topics is not None:  # The same test follows with the other client, and the same names.
            self._delete([topic for topic in set(self.admin.list_topics()) - self._earlier_topics if topic[0] != "_"])
        self.admin.close()

    def delete_topics(self):
        own = f"{self.name}.", f"{self.name}-"
        self._delete([topic for topic in self.admin.list_topics() if topic.startswith(own)])

    def _delete(self, topics):
        self.admin.delete_topics(topics)
        until(lambda: not set(topics) & set(self.admin.list_topics()), what="topics to be deleted")

    def reconnect(self):
        """After a broker restart an admin client fails for as long as it backs off."""
        self.admin.close()
        self.admin = KafkaAdminClient(bootstrap_servers=self.address)
        self.admin.wait_for_topics([*self.config.inputs, *map(self.config.topic, OWN_TOPICS)], 60_000)

    def create(self, topics):
        self.admin.create_topics(topics, wait_for_metadata=True)

    def send(self, records, topic=None, partition=None):
        """A record that has a `shop` is keyed by it."""
        topic = topic or self.config.messages
        failures, chosen = [], -1 if partition is None else partition
        for record in records:
            self._producer.produce(topic, payload(record), key_of(record), chosen, lambda e, _: failures.append(e))
        assert self._producer.flush(120) == 0
        assert not any(failures)

    def start(self, wait=True, **overrides):
        """A daemon on a thread, once it is ready."""
        daemon = Daemon(Config.load(self.settings, **overrides))
        running = self._daemons[daemon] = in_background(daemon.run)
        until(lambda: not wait or daemon.monitor.ready or running.done(), what="a daemon to be ready")
        if running.done():
            running.result()
        return daemon

    def stop(self, daemon):
        daemon.stop()
        self._daemons.pop(daemon).result(60)

    def failure(self, daemon):
        """The error with which it ends by itself."""
        return self._daemons.pop(daemon).exception(60)

    def spawn(self, *flags, program=None, env=None, forked=True):
        """A daemon in a process of its own, in an empty folder."""
        home = self.folder / f"{self.name}-{len(self.processes)}"
        home.mkdir()
        arguments, environment = ["consume", "--config", self.file, *flags], os.environ | (env or {})
        with (home / "log").open("w") as log:
            if forked and not program:
                process = Forked(arguments, home, log.name, environment)
            else:
                command = [sys.executable, program, *flags] if program else [*STREAMADJ, *arguments]
                process = subprocess.Popen(command, cwd=home, stdout=log, stderr=log, env=environment)
        process.log = home / "log"
        self.processes.append(process)
        return process

    def cli(self, command, *arguments, env=None):
        return CliRunner().invoke(main, [command, "--config", str(self.file), *map(str, arguments)], env=env)

    def status(self):
        """None until there is a model."""
        for _ in range(10):  # A broker that has just started may not know its groups yet.
            try:
                return operate.status(self._observer)
            except StreamadjError as error:
                if "has stored a model" in str(error):
                    return None
                time.sleep(1)
        return operate.status(self._observer)

    def read_all_input(self):
        until(lambda: (status := self.status()) and not any(status["lag"].values()), what="the learner to catch up")

    def settle(self, seconds=120):
        """Wait until every record is read and has its prediction."""

        def settled():
            status = self.status()
            if not status or any(status["lag"].values()):
                return None
            reached = [
                (task["predicted_until"], task["model"].get("position", task["position"])) for task in status["tasks"]
            ]
            return reached == [(task["position"],) * 2 for task in status["tasks"]] and status

        return until(settled, seconds, "the deployment to catch up")

    def records(self, topic, isolation="read_committed", reader="confluent"):
        """All that a topic holds now."""
        return READERS[reader](self.address, topic, isolation)

    def read(self, job):
        return [json.loads(record.value) for record in self.records(self.config.topic(job))]

    def journalled(self, text):
        """Whether the state topic holds a text."""
        values = (zstandard.decompress(record.value) for record in self.records(self.config.topic("state")))
        return any(text.encode() in value for value in values)

    def model(self):
        path = self.folder / f"{self.name}.model"
        operate.export(self._observer, path)
        engine = Engine.load(path)
        del engine.notes["kafka"]  # The offsets, which an undisturbed engine lacks.
        return engine

    def undisturbed(self, records, engine=None, **options):
        """An engine that takes the records in one batch, and its output."""
        engine = engine or Engine(self.config.settings())
        batch = parse_json([payload(record) for record in records], self.config.columns_for(engine.settings)).batch
        return engine, engine.process(batch, **options)
