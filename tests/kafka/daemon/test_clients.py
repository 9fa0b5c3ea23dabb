"""What both client libraries must do alike: the interface, errors, properties, and giving up duties."""

import logging
import os
import re
import signal
from contextlib import closing

import pytest
from confluent_kafka import Consumer

from streamadj.kafka.brokers.cluster import connected
from streamadj.kafka.brokers.errors import BrokerError, OutOfRange
from streamadj.kafka.brokers.interface import LATEST, Partition
from tests.kafka.harness import CLIENTS, by_id, predictions_of, speeches, until

pytestmark = pytest.mark.kafka


def test_a_paused_partition_loses_and_repeats_nothing(deploy):
    deployment = deploy(partitions=2)
    topic, values = deployment.config.messages, [b"%1000d" % number for number in range(3000)]
    first, second = Partition(topic, 0), Partition(topic, 1)
    given = {first: [], second: []}

    def polled(partition):
        for fetched in consumer.poll(0.05, most=200):
            given[fetched.partition] += fetched
        return consumer.position(partition) == len(values) + 1  # Past the commit's marker.

    with connected(deployment.config) as cluster, closing(cluster.consumer()) as consumer:
        with closing(cluster.producer(topic)) as producer:
            producer.begin()
            for number in (0, 1):
                producer.send(topic, [(b"key", value) for value in values], [[("name", b"a")]] * len(values), number)
            assert producer.commit() == {topic: len(values)}
        consumer.assign({first: 10, second: 0})
        consumer.pause([first])
        until(lambda: polled(second), pause=0)
        assert (given[first], consumer.position(first), consumer.end(second)) == ([], 10, len(values) + 1)
        consumer.pause([])
        until(lambda: polled(first) or given[first], pause=0)
        consumer.pause([first])  # Now the client has fetched more of it than it has given.
        assert (consumer.poll(0.2), consumer.position(first)) == ([], given[first][-1].offset + 1)
        consumer.pause([])
        until(lambda: polled(first), pause=0)
        assert [[each.value for each in given[partition]] for partition in given] == [values[10:], values]
        assert given[first][0][2:] == (10, given[first][0].timestamp, b"key", values[10], [("name", b"a")])
        assert cluster.offsets_at([first], 0) == {first: 0}
        assert cluster.offsets_at([first], 1 << 50) == {first: len(values) + 1}
        consumer.assign({first: 10_000})
        with pytest.raises(OutOfRange):
            until(lambda: polled(first))


def test_a_consumer_that_goes_back_never_reports_the_position_that_it_left(deploy):
    """A reader would take all between the two for markers, and pass over it."""
    deployment = deploy()
    deployment.send([b"a"] * 10)
    partition = Partition(deployment.config.messages, 0)
    with connected(deployment.config) as cluster, closing(cluster.consumer()) as consumer:
        for _ in range(20):
            consumer.assign({partition: 2})
            assert consumer.position(partition) == 2
            until(lambda: consumer.poll(0.05) and consumer.position(partition) == 10, pause=0)


def test_a_leader_that_is_silent_gives_an_error_and_no_offset(broker, deploy, monkeypatch):
    deployment = deploy()
    partition = Partition(deployment.config.messages, 0)
    with connected(deployment.config) as cluster:
        assert cluster.ends([partition]) == {partition: 0}
        monkeypatch.setattr(cluster.admin, "partitions", lambda _: {})  # Of several brokers, another would answer this.
        monkeypatch.setattr(cluster.admin, "_timeout", 0.5)  # Only now, since connecting may take longer.
        broker.process.send_signal(signal.SIGSTOP)
        try:
            os.waitpid(broker.process.pid, os.WUNTRACED)  # Its threads run on for a moment, and could answer.
            with pytest.raises(BrokerError):
                cluster.admin.offsets([partition], LATEST, settled=True)
        finally:
            broker.process.send_signal(signal.SIGCONT)


@pytest.mark.either_client
def test_a_deployment_changes_its_client_with_a_restart_and_keys_keep_their_partitions(deploy, client):
    deployment, records = deploy(session_timeout="15m"), speeches(3000)[:600]  # The longest timeout must work too.
    topic = deployment.config.topic("predictions")
    deployment.create({topic: {"num_partitions": 5}})
    for each in sorted(CLIENTS, key=client.__eq__):
        daemon = deployment.start(client=each)
        deployment.send(records)
        deployment.settle()
        deployment.stop(daemon)
    assert deployment.model().to_bytes() == deployment.undisturbed(records * 2)[0].to_bytes()
    written = deployment.records(topic)
    assert (len(written), len({(each.key, each.partition) for each in written})) == (1200, 600)


def test_a_learner_with_a_standby_hands_over_without_a_snapshot(deploy, caplog):
    caplog.set_level(logging.INFO, "streamadj")
    deployment, records = deploy(), speeches(3000)[:600]
    learner, _ = deployment.start(), deployment.start()
    deployment.send(records[:300])
    deployment.settle()
    caplog.clear()
    deployment.stop(learner)
    before_it_stopped = caplog.messages[: caplog.messages.index("stopped")]
    assert before_it_stopped[0] == "handing over to a standby"
    deployment.send(records[300:])
    deployment.settle()
    assert by_id(deployment.read("predictions")) == by_id(predictions_of(deployment.undisturbed(records)[1]))
    assert "recovering" not in caplog.text


def test_an_error_that_is_not_retriable_ends_the_daemon(broker, deploy):
    deployment = deploy()
    deployment.send([{"text": "It is damaged on the broker's disk."}])
    (segment,) = (broker.folder / "data" / f"{deployment.config.messages}-0").glob("*.log")
    with segment.open("r+b") as file:
        file.seek(-3, os.SEEK_END)
        file.write(b"?")
    result = deployment.cli("consume")
    assert (result.exit_code, result.output.count("recovering:")) == (1, 4)
    assert re.search("giving up after 5 attempts.*crc", result.output, re.IGNORECASE)


def test_a_group_that_another_program_uses_is_left_alone(deploy):
    deployment = deploy()
    other = {"bootstrap.servers": deployment.address, "group.id": deployment.name, "client.id": "billing"}
    with closing(Consumer(other)) as consumer:
        consumer.subscribe([deployment.config.messages])
        until(lambda: consumer.poll(0) or consumer.assignment())
        assert "another program's consumer, 'billing', is in the group" in deployment.cli("consume").output


def test_properties_reach_the_library(deploy):
    deployment = deploy(partitions=0)
    topic = deployment.config.messages
    deployment.create({topic: {"num_partitions": 1, "configs": {"max.message.bytes": "200"}}})
    file = deployment.folder / "long.csv"
    file.write_text(f"label,text\na,{'word ' * 1000}\n")

    def feed(*properties):
        return deployment.cli("feed", file, "--topic", topic, *(f"--property={each}" for each in properties)).output

    assert feed("compression.type=zstd", "client.rack=a") == "Sent 1 records.\n"
    assert "larger than its topic takes" in feed("compression.type=snappy")  # It packs this text less tightly.
    assert "no.such" in feed("no.such=1")
    assert "batch.size" in feed("batch.size=large")
    assert "refuses its properties" in feed("max.in.flight.requests.per.connection=6")
