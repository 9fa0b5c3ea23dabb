"""What the daemon makes of its input topics."""

import base64
import random
import time

import pytest
from kafka import KafkaProducer, TopicPartition

from streamadj.kafka.intake import inputs
from streamadj.limits import MAX_CLASSES, MAX_TEXT_BYTES
from tests.kafka.harness import by_id, metric, payload, speeches, until, with_late_labels
from tests.kafka.producing import produce

pytestmark = pytest.mark.kafka


@pytest.mark.either_client
def test_bad_records_become_dead_letters_and_the_stream_moves_on(deploy):
    deployment = deploy(partitions=0, columns={"label": "party", "keep": ["extra"]})
    topic = deployment.config.messages
    deployment.create({topic: {"num_partitions": 1, "configs": {"max.message.bytes": str(32 << 20)}}})
    bad = {
        "tombstone": None,
        "invalid UTF-8": b'{"text": "\xff"}',
        "invalid JSON": b'{"text": ',
        "not an object": b"[1, 2]",
        "wrong type": {"text": {"a": "b"}},
        "too large": {"text": "a" * (MAX_TEXT_BYTES + 1)},
        "future time": {"text": "soon", "time": "2199-01-01T00:00:00Z"},
    }
    classes = [{"id": f"c{n}", "text": "a", "party": f"party {n}"} for n in range(MAX_CLASSES + 1)]
    noise = base64.b64encode(random.Random(0).randbytes(1_500_000)).decode()
    good = [{"id": "long", "text": noise}, {"id": "wide", "text": "a", "extra": noise}]
    produce(deployment, [{"value": record, "key": "key"} for record in [*bad.values(), *classes, *good]])
    deployment.start(role="learner")
    daemon = deployment.start(role="scorer")  # It has the long text only through the journal.
    deployment.settle()

    letters = [letter for letter in deployment.read("dead-letters") if letter["kind"] != "piece"]
    assert [letter["kind"] for letter in letters] == [*bad, "too many classes"]
    assert [letter["offset"] for letter in letters] == [*range(len(bad)), len(bad) + MAX_CLASSES]
    assert {(letter["topic"], letter["partition"]) for letter in letters} == {(topic, 0)}
    assert base64.b64decode(letters[1]["value"]) == bad["invalid UTF-8"]
    predictions = by_id(deployment.read("predictions"))
    assert predictions.keys() == {record["id"] for record in classes + good}
    assert predictions["wide"]["truncated"]
    assert deployment.model().status().time.timestamp() <= time.time()
    assert metric(daemon, "recoveries_total") == 0


def test_a_header_whose_name_is_not_utf8_does_not_stop_the_stream(deploy):
    class Binary(str):
        def encode(self, *_):
            return b"\xff\xfe"

    deployment, good, bad = deploy(), ("traceparent", b"00"), (Binary("?"), b"\xff")
    headers = [[good], [bad, good], [good, bad, bad], [good]]
    produce(deployment, [{"value": {"id": n, "text": "a"}, "headers": each} for n, each in enumerate(headers)])
    deployment.start()
    deployment.settle()
    predictions = deployment.records(deployment.config.topic("predictions"))
    assert [each.key for each in predictions] == [b"0", b"1", b"2", b"3"]
    assert list(predictions[0].headers) == list(predictions[3].headers) == [good]


def test_every_codec_is_read_and_aborted_input_is_not(deploy):
    deployment = deploy()
    codecs = ["gzip", "snappy", "lz4", "zstd"]
    for codec in codecs:
        producer = KafkaProducer(bootstrap_servers=deployment.address, compression_type=codec, transactional_id=codec)
        producer.init_transactions()
        for name, end in (("aborted", producer.abort_transaction), (codec, producer.commit_transaction)):
            producer.begin_transaction()
            producer.send(deployment.config.messages, payload({"id": name, "text": "word " * 200})).get(60)
            end()
        producer.close()
    deployment.start()
    deployment.settle()
    assert [prediction["id"] for prediction in deployment.read("predictions")] == codecs


def test_catching_up_keeps_the_join_of_labels_and_messages(deploy, monkeypatch):
    """The backlog is 50 times the horizon and many fetches long, partitions are paused, and one stays empty."""
    monkeypatch.setattr(inputs, "QUEUED_BYTES", 0)
    monkeypatch.setattr(inputs, "MIN_QUEUED_BYTES", 500_000)
    deployment = deploy(partitions=3, labels=True, partition_wait="1h", model={"table_mb": 2, "horizon": "10d"})
    records = list(with_late_labels(speeches(20_000), 200))
    messages = [record for record in records if "text" in record]
    deployment.send([record for record in records if "text" not in record], deployment.config.labels, partition=0)
    for partition in (0, 1):
        deployment.send(messages[partition::2], partition=partition)
    deployment.start()
    deployment.settle()
    counts = deployment.model().status().counts
    assert (counts.learned, counts.expired, counts.early_labels) == (20_000, 0, 0)
    assert [each["id"] for each in deployment.read("predictions")] == [message["id"] for message in messages]


def test_a_new_partition_is_read_from_its_beginning(deploy):
    deployment = deploy(session_timeout=3, start_at="latest")
    deployment.send([{"id": "before", "text": "a"}])
    deployment.start()
    deployment.admin.create_partitions({deployment.config.messages: 2})
    until(lambda: len(deployment.admin.describe_topics([deployment.config.messages])[0]["partitions"]) == 2)
    producer = KafkaProducer(bootstrap_servers=deployment.address)
    producer.send(deployment.config.messages, payload({"id": "after", "text": "a"}), partition=1).get(60)
    producer.close()
    deployment.settle()
    assert [prediction["id"] for prediction in deployment.read("predictions")] == ["after"]


def test_records_deleted_unread_stop_the_daemon_until_the_loss_is_accepted(deploy):
    deployment = deploy()
    deployment.stop(deployment.start())
    deployment.send(speeches(100))
    deployment.admin.delete_records({TopicPartition(deployment.config.messages, 0): 40})
    assert "records were deleted unread. Start once with --skip-lost" in deployment.cli("consume").output
    daemon = deployment.start(skip_lost=True)
    assert deployment.settle()["model"]["messages"] == 60
    (event,) = (event for event in deployment.read("events") if event["kind"] == "lost")
    assert (event["topic"], event["from_offset"], event["records"]) == (deployment.config.messages, 0, 40)
    assert until(lambda: metric(daemon, "lost_records_total")) == 40


@pytest.mark.either_client
def test_without_times_the_horizon_runs_on_kafkas_timestamps(deploy):
    deployment, hour = deploy(model={"table_mb": 1, "horizon": "10h"}), 3_600_000
    start = int(time.time() * 1000) - 100 * hour
    messages = [{"value": {"id": n, "text": "a"}, "timestamp_ms": start + n * hour // 2} for n in range(40)]
    labels = [{"value": {"id": n, "party": "D"}, "timestamp_ms": start + 20 * hour} for n in (0, 39)]
    produce(deployment, messages + labels)
    deployment.start()
    assert deployment.settle()["model"].items() >= {"learned": 1, "waiting": 19}.items()
    assert {prediction["time"] for prediction in deployment.read("predictions")} == {None}


@pytest.mark.either_client
def test_a_confounder_that_never_comes_is_reported(deploy, caplog):
    deployment = deploy(columns={"label": "party", "confounders": ["governing", "chamber"]})
    deployment.send(speeches(3000)[:1000])
    deployment.start()
    until(lambda: "no labelled message has had the field 'chamber'" in caplog.text)
    assert "'governing'" not in caplog.text
