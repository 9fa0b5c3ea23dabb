"""Topics as other systems write them: envelopes, keys, headers, several topics and open transactions."""

import json
import time
import uuid
from datetime import UTC, datetime

import pytest
from kafka import KafkaProducer

from streamadj.kafka import operate
from streamadj.kafka.brokers.threads import in_background
from tests.kafka.harness import by_id, metric, payload, speeches, until
from tests.kafka.producing import produce
from tests.kafka.registry import Registry
from tests.kafka.schemas import Encoders

pytestmark = pytest.mark.kafka


def test_columns_come_from_envelopes_keys_headers_and_several_topics(deploy):
    columns = {
        "id": "kafka:key.payload.id",
        "time": "kafka:timestamp",
        "text": "payload.after.body",
        "label": "kafka:header:x.party",
        "confounders": ["kafka:topic"],
        "keep": ["from=kafka:topic"],
    }
    deployment = deploy(partitions=0, columns=columns, partition_wait="1h")
    topics = [f"{deployment.name}-{name}" for name in ("commons", "lords", "clerks", "press")]
    deployment.create({topic: {"num_partitions": 2} for topic in topics})
    start = int(time.time()) - 60

    def change(number, body, *headers):
        """As Debezium writes it through Kafka Connect's JSON converter."""
        key, value = {"payload": {"id": number}}, {"schema": {}, "payload": {"op": "c", "after": {"body": body}}}
        return {"key": key, "value": value, "headers": list(headers), "timestamp_ms": (start + number) * 1000}

    trace, tenant, secret = ("traceparent", b"00-ab-cd-01"), ("Tenant", b"north"), ("token", b"hunter2")
    produce(deployment, [change(1, "ports", trace, tenant, secret), change(3, "trams")], topics[0])
    produce(deployment, [change(2, "sheep"), change(4, {"not": "a text"}, trace, secret)], topics[1])
    produce(deployment, [change(1, None, ("x.party", b"Harbour"))], topics[2])
    produce(deployment, [change(2, None, ("x.party", b"Upland"))], topics[3])
    deployment.start(role="learner", messages=topics[:2], labels=",".join(topics[2:]), pass_headers="tenant")
    deployment.start(role="scorer")  # It has the headers only through the journal.
    status = deployment.settle()

    assert list(status["lag"]) == topics
    predictions = deployment.records(deployment.config.topic("predictions"))
    assert [list(each.headers) for each in predictions] == [[trace, tenant], [], []]
    values = [json.loads(each.value) for each in predictions]
    assert [(each["id"], each["from"]) for each in values] == [("1", topics[0]), ("2", topics[1]), ("3", topics[0])]
    assert datetime.fromisoformat(values[0]["time"]) == datetime.fromtimestamp(start + 1, UTC)
    (letter,) = deployment.records(deployment.config.topic("dead-letters"))
    assert list(letter.headers) == [trace]
    assert deployment.model().classes == ["Harbour", "Upland"]


def test_an_open_transaction_on_the_labels_does_not_hold_up_messages(deploy):
    deployment = deploy(labels=True, partition_wait="1h", model={"table_mb": 1, "horizon": "1h"})
    with KafkaProducer(bootstrap_servers=deployment.address, transactional_id=deployment.name) as upstream:
        upstream.init_transactions()
        upstream.begin_transaction()
        label = {"id": "0", "party": "D", "time": "2020-01-01T00:30Z"}
        upstream.send(deployment.config.labels, payload(label)).get(60)
        deployment.send([{"id": hour, "text": "a", "time": f"2020-01-01T0{hour}:00Z"} for hour in range(6)])
        deployment.start()
        until(lambda: deployment.status()["model"]["messages"] == 6, what="messages to pass the open transaction")
        upstream.commit_transaction()
    until(lambda: deployment.status()["model"]["learned"] == 1, what="the label, whose message must not have expired")


def test_start_at_takes_a_time(deploy):
    deployment = deploy(partitions=2, start_at="2025-03-01T12:00+01:00")
    noon = int(datetime(2025, 3, 1, 11, tzinfo=UTC).timestamp() * 1000)
    stamps = [(0, noon - 1), (0, noon), (0, noon + 1), (1, noon - 1)]
    records = [
        {"value": {"id": n, "text": "a"}, "partition": partition, "timestamp_ms": stamp}
        for n, (partition, stamp) in enumerate(stamps)
    ]
    produce(deployment, records)
    deployment.start()
    deployment.settle()
    assert [each["id"] for each in deployment.read("predictions")] == ["1", "2"]


def test_a_registry_that_is_down_means_waiting_and_recovery_needs_none(deploy, caplog):
    with Registry() as registry:
        deployment, encode = deploy(partitions=2, schema_registry=registry.url), Encoders(registry.url)
        speech = {"id": str(uuid.uuid4()), "time": datetime.now(UTC), "text": "Ports", "party": "Harbour"}
        values = [encode.avro(speech), encode.protobuf(speech | {"id": "second"})]
        produce(deployment, [{"value": value, "partition": number} for number, value in enumerate(values)])
        registry.status = 503
        learner = deployment.start(role="learner")
        until(lambda: metric(learner, "schema_registry_down"))
        assert "waiting for the schema registry" in caplog.text
        assert deployment.status()["lag"] == {deployment.config.messages: 2}
        registry.status = None
        deployment.read_all_input()
        until(lambda: not metric(learner, "schema_registry_down"))
    deployment.start(role="scorer")
    assert deployment.settle()["model"]["learned"] == 2
    assert sorted(each["id"] for each in deployment.read("predictions")) == [speech["id"], "second"]
    assert deployment.read("dead-letters") == []


@pytest.mark.either_client
def test_a_redrive_waits_for_the_registry_too(deploy):
    with Registry() as registry:
        deployment, encode = deploy(), Encoders(registry.url)
        deployment.send(encode.avro({"id": str(uuid.uuid4()), "time": datetime.now(UTC), "text": t}) for t in "ab")
        without_registry = deployment.start()
        deployment.settle()
        deployment.stop(without_registry)
        registry.status = 503
        learner = deployment.start(schema_registry=registry.url)
        redrive = in_background(lambda: operate.redrive(deployment.config, 120))
        until(lambda: metric(learner, "schema_registry_down"))
        registry.status = None
        assert redrive.result(120) == {"applied": 2, "refused": 0, "skipped": 0}
    assert len(by_id(deployment.read("predictions"))) == 2


@pytest.mark.either_client
def test_asked_messages_go_to_a_topic_with_their_text(deploy):
    deployment, records = deploy(partitions=0), speeches(1000)
    deployment.create({deployment.config.messages: {"num_partitions": 1, "configs": {"max.message.bytes": "4000000"}}})
    daemon = deployment.start(model={"ask": 0.1})
    deployment.send({"id": each["id"], "text": each["text"]} for each in records)
    deployment.settle()
    marked = {each["id"]: each for each in deployment.read("predictions") if each["ask"]}
    assert 60 < len(marked) < 140
    assert deployment.read("asks") == [
        marked[each["id"]] | {"text": each["text"]} for each in records if each["id"] in marked
    ]
    deployment.stop(daemon)

    assert "keep the column as NAME=ask" in deployment.cli("consume", "--keep", "ask").output
    produce(deployment, [{"value": {"id": "long", "text": "\N{FERRY} " * 300_000}, "headers": [("traceparent", b"0")]}])
    deployment.start(model={"ask": 1})
    deployment.settle()
    long = deployment.records(deployment.config.topic("asks"))[-1]
    assert (long.key, list(long.headers), json.loads(long.value)["truncated"]) == (
        b"long",
        [("traceparent", b"0")],
        True,
    )
