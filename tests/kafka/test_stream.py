"""What the daemon makes of its inputs, and what an operator can do to it."""

import base64
import gzip
import json
import random
import signal
from pathlib import Path
from urllib.request import urlopen

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from kafka import KafkaProducer, TopicPartition
from kafka.admin import ConfigResource

from streamadj.cli import main
from streamadj.limits import MAX_CLASSES, MAX_TEXT_BYTES
from tests.kafka import stored_journal
from tests.kafka.harness import by_id, payload, predictions_of, speeches, until, with_late_labels

pytestmark = pytest.mark.kafka
CONSUMERS = Path(__file__).parents[2] / "consumers"


def succeeds(result):
    assert result.exit_code == 0, (result.output, result.exception)
    return result.output


def metric(daemon, name):
    text = urlopen(f"http://127.0.0.1:{daemon.monitor.port}/metrics").read().decode()
    return sum(float(line.split()[-1]) for line in text.splitlines() if line.startswith(f"streamadj_{name}"))


def equals_replay(deploy, tmp_path, file, roles, confounder):
    flags = ["--label", "party", "--confounder", confounder, "--keep", "author"]
    replayed = tmp_path / "replayed.jsonl"
    succeeds(CliRunner().invoke(main, ["replay", str(file), *flags, "--table-mb", "8", "--predictions", str(replayed)]))
    columns = {"label": "party", "confounders": [confounder], "keep": ["author"]}
    deployment = deploy(columns=columns, model={"table_mb": 8})
    daemons = [deployment.start(role=role) for role in roles]
    succeeds(deployment.cli("feed", file, "--topic", deployment.config.messages, *flags))
    deployment.settle()
    expected = by_id([json.loads(line) for line in replayed.read_text().splitlines()])
    assert by_id(deployment.read("predictions")) == expected
    shares = until(
        lambda: sum(made := [metric(each, "predictions_total") for each in daemons]) == len(expected) and made
    )
    assert [share > 0 for share in shares] == [role != "learner" for role in roles]


ROLES = pytest.mark.parametrize("roles", [["both"], ["learner", "scorer", "scorer", "scorer"]], ids=["one", "several"])


@ROLES
def test_real_tweets_get_the_predictions_of_replay(deploy, tmp_path, data, roles):
    file = tmp_path / "tweets.parquet"
    pq.write_table(pq.read_table(data / "congress.parquet").slice(100_000, 12_000), file)
    equals_replay(deploy, tmp_path, file, roles, "healthcare")


@ROLES
def test_generated_speeches_get_the_predictions_of_replay(deploy, tmp_path, roles):
    file = tmp_path / "speeches.jsonl"
    file.write_bytes(b"\n".join(map(payload, speeches(3000))))
    equals_replay(deploy, tmp_path, file, roles, "governing")


def test_sigterm_leaves_a_snapshot_from_which_an_empty_disk_carries_on(deploy):
    deployment, records = deploy(), list(with_late_labels(speeches(3000), 100))
    deployment.send(records[:3000])
    first = deployment.spawn()
    position = deployment.settle()["position"]
    first.send_signal(signal.SIGTERM)
    assert first.wait(60) == 0
    status = deployment.status()
    assert (status["learner"], status["snapshots"][-1]["position"]) == (None, position)
    assert [path.name for path in first.log.parent.iterdir()] == ["log"]

    deployment.send(records[3000:])
    deployment.start()
    end = deployment.settle()["position"]
    engine, output = deployment.undisturbed(records)
    predictions = deployment.read("predictions")
    assert by_id(predictions) == by_id(predictions_of(output))
    assert deployment.model().to_bytes() == engine.to_bytes()
    positions = [prediction["position"] for prediction in predictions]
    assert positions == sorted(positions)
    assert 1 == positions[0] <= position < positions[-1] <= end


def test_a_model_from_replay_is_the_start_and_its_settings_hold(deploy, tmp_path):
    deployment = deploy(columns={"label": "party"}, model={})
    trainer = deploy(model={"table_mb": 2, "strategy": "backdoor"})
    engine, _ = trainer.undisturbed(speeches(3000)[:2000])
    engine.save(tmp_path / "trained.model")
    deployment.send(speeches(3000)[2000:])
    daemon = deployment.start(start_from=str(tmp_path / "trained.model"))
    deployment.settle()
    _, output = trainer.undisturbed(speeches(3000)[2000:], engine)
    assert by_id(deployment.read("predictions")) == by_id(predictions_of(output))
    succeeds(deployment.cli("export", tmp_path / "live.model"))
    assert (tmp_path / "live.model").read_bytes() == engine.to_bytes()
    deployment.stop(daemon)

    refused = deployment.cli("consume", "--strategy", "plain")
    assert refused.exit_code == 1
    assert 'strategy is set to "plain", but the stored model has "backdoor"' in refused.output


def test_bad_records_become_dead_letters_and_the_stream_moves_on(deploy):
    deployment = deploy(partitions=0, columns={"label": "party", "keep": ["extra"]})
    topic = deployment.config.messages
    deployment.create({topic: {"num_partitions": 1, "configs": {"max.message.bytes": str(32 << 20)}}})
    bad = {
        "tombstone": None,
        "invalid UTF-8": b'{"text": "\xff"}',
        "invalid JSON": b'{"text": ',
        "not an object": b"[1, 2]",
        "wrong type": {"text": ["a"]},
        "too large": {"text": "a" * (MAX_TEXT_BYTES + 1)},
        "future time": {"text": "soon", "time": "2199-01-01T00:00:00Z"},
    }
    classes = [{"id": f"c{n}", "text": "a", "party": f"party {n}"} for n in range(MAX_CLASSES + 1)]
    noise = base64.b64encode(random.Random(0).randbytes(1_500_000)).decode()
    good = [{"id": "long", "text": noise}, {"id": "wide", "text": "a", "extra": noise}]
    producer = KafkaProducer(bootstrap_servers=deployment.address, max_request_size=32 << 20)
    for record in [*bad.values(), *classes, *good]:
        producer.send(topic, payload(record), b"key").get(60)
    producer.close()
    deployment.start(role="learner")
    daemon = deployment.start(role="scorer")  # It has the long text only through the journal.
    deployment.settle()

    letters = deployment.read("dead-letters")
    assert [letter["kind"] for letter in letters] == [*bad, "too many categories"]
    assert [letter["offset"] for letter in letters] == [*range(len(bad)), len(bad) + MAX_CLASSES]
    assert {(letter["topic"], letter["partition"]) for letter in letters} == {(topic, 0)}
    assert base64.b64decode(letters[1]["value"]) == bad["invalid UTF-8"]
    predictions = by_id(deployment.read("predictions"))
    assert predictions.keys() == {record["id"] for record in classes[:-1] + good}
    assert predictions["wide"]["truncated"]
    assert deployment.model().status().time is None
    assert metric(daemon, "recoveries_total") == 0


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


def test_catching_up_keeps_the_join_of_labels_and_messages(deploy, tmp_path):
    """The backlog is 50 times the horizon and many fetches long, and one partition stays empty."""
    deployment = deploy(partitions=3, labels=True, model={"table_mb": 2, "horizon": "10d"})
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


def test_pause_and_rollback_undo_a_bad_label_feed(deploy):
    deployment, records = deploy(snapshot_every=0.5), speeches(5000)
    other = {"Harbour": "Upland", "Upland": "Harbour"}
    poisoned = [record | {"party": other[record["party"]]} for record in records[1000:2000]]
    unlabelled = [{key: value for key, value in record.items() if key != "party"} for record in records[2000:2500]]
    labels = [{"id": record["id"], "party": record["party"]} for record in records[2000:2500]]
    deployment.start()
    deployment.start(role="scorer")
    deployment.send(records[:1000])
    good = deployment.settle()["position"]
    deployment.send(poisoned[:500] + unlabelled)
    deployment.settle()

    succeeds(deployment.cli("pause"))
    deployment.send(poisoned[500:])
    status = deployment.settle()
    assert (status["paused"], status["model"]["messages"], status["model"]["learned"]) == (True, 2500, 1500)
    assert "the history begins at position 0" in deployment.cli("rollback", "--ago", "1h").output
    assert "nothing has been learned since" in deployment.cli("rollback", "--position", 10**6).output
    deployment.send([b"\xff", None], deployment.config.topic("control"))
    succeeds(deployment.cli("rollback", "--position", good))
    succeeds(deployment.cli("resume"))
    deployment.send([*labels, *records[2500:3000]])
    deployment.settle()

    engine, _ = deployment.undisturbed(records[:1000])
    deployment.undisturbed(poisoned[:500] + unlabelled + poisoned[500:], engine, learn=False)
    _, output = deployment.undisturbed([*labels, *records[2500:3000]], engine)
    assert deployment.model().to_bytes() == engine.to_bytes()
    assert engine.status().counts.learned == 2000
    predictions = by_id(deployment.read("predictions"))
    assert len(predictions) == 3000
    assert by_id(predictions_of(output)).items() <= predictions.items()
    commands = [event for event in deployment.read("events") if event["kind"] in ("pause", "rollback", "resume")]
    assert [event["kind"] for event in commands] == ["pause", "rollback", "resume"]

    succeeds(deployment.cli("rollback", "--position", 0))  # It reaches past the first one.
    assert deployment.settle()["model"].items() >= {"messages": 3000, "learned": 0}.items()


def test_a_command_waits_for_a_learner_and_a_pause_outlives_it(deploy):
    deployment = deploy()
    deployment.stop(deployment.start())
    assert "stays in the queue" in deployment.cli("pause", "--wait", "0").output
    daemon = deployment.start()
    until(lambda: deployment.status()["paused"])
    deployment.stop(daemon)
    deployment.send(speeches(100))
    deployment.start()
    assert deployment.settle()["model"]["learned"] == 0


def test_status_shows_the_learner_lag_age_and_shifts(deploy):
    deployment = deploy()
    deployment.send(speeches(6000))
    daemon = deployment.start()
    deployment.settle()
    shown = succeeds(deployment.cli("status"))
    assert deployment.status()["learner"] in shown
    assert "6,000 messages, 6,000 learned" in shown
    assert f"the newest message learned from is of {speeches(6000)[-1]['time']}" in shown
    assert "governing: r from" in shown
    deployment.stop(daemon)
    deployment.send(speeches(100))
    status = json.loads(succeeds(deployment.cli("status", "--json")))
    assert (status["learner"], status["lag"]) == (None, {deployment.config.messages: 100})


def test_the_journal_is_trimmed_but_never_past_the_slowest_cursor(deploy):
    deployment, records = deploy(snapshot_every=0.1, history=0), speeches(3000)
    state = TopicPartition(deployment.config.topic("state"), 0)

    def send_and_snapshot(some):
        deployment.send(some)
        deployment.read_all_input()
        until(lambda: (status := deployment.status())["snapshots"][-1]["position"] == status["position"])
        return deployment.admin.list_partition_offsets({state: -2})[state].offset

    deployment.start(role="learner")
    assert [send_and_snapshot(records[start : start + 1000]) for start in (0, 1000)] == [0, 0]
    scorer = deployment.start(role="scorer")
    deployment.settle()
    send_and_snapshot(records[2000:])
    until(lambda: deployment.admin.list_partition_offsets({state: -2})[state].offset > 0)
    deployment.settle()
    deployment.stop(scorer)
    engine, output = deployment.undisturbed(records)
    assert by_id(deployment.read("predictions")) == by_id(predictions_of(output))
    assert deployment.model().to_bytes() == engine.to_bytes()


def test_records_deleted_unread_stop_the_daemon_until_the_loss_is_accepted(deploy):
    deployment = deploy()
    deployment.stop(deployment.start())
    deployment.send(speeches(100))
    deployment.admin.delete_records({TopicPartition(deployment.config.messages, 0): 40})
    assert "records were deleted unread. Start once with --skip-lost" in deployment.cli("consume").output
    deployment.start(skip_lost=True)
    assert deployment.settle()["model"]["messages"] == 60


def test_a_batch_with_a_record_that_is_refused_commits_nothing(deploy):
    deployment = deploy()
    events = deployment.config.topic("events")
    deployment.create({events: {"num_partitions": 1, "configs": {"cleanup.policy": "compact"}}})
    deployment.send(speeches(600))
    assert "a topic refuses a record" in deployment.cli("consume").output
    assert deployment.status()["model"]["messages"] < 500  # A window event is due then.
    deployment.admin.alter_configs([ConfigResource("TOPIC", events, {"cleanup.policy": "delete"})])
    deployment.start()
    deployment.settle()
    assert len(by_id(deployment.read("predictions"))) == 600
    assert len(deployment.read("events")) == len(deployment.undisturbed(speeches(600))[1].events)


def test_a_confounder_that_never_comes_is_reported(deploy, caplog):
    deployment = deploy(columns={"label": "party", "confounders": ["governing", "chamber"]})
    deployment.send(speeches(3000)[:1000])
    deployment.start()
    until(lambda: "no labelled message has had the field 'chamber'" in caplog.text)
    assert "'governing'" not in caplog.text


def test_topics_that_cannot_serve_are_named(deploy):
    missing = deploy(partitions=0)
    assert f"the topic '{missing.config.messages}' does not exist" in missing.cli("consume").output
    assert "has stored a model" in missing.cli("status").output
    expiring = deploy()
    expiring.create([expiring.config.topic("state")])
    assert "needs retention.ms=-1" in expiring.cli("consume").output
    assert "replication is more than the number of brokers" in deploy().cli("consume", "--replication", 3).output


def test_feed_sends_labels_late_and_keeps_to_its_speed(deploy, tmp_path):
    deployment, file = deploy(partitions=0, labels=True), tmp_path / "days.csv"
    file.write_text("when,text,party\n2020-01-03,c,R\n2020-01-01,a,D\n2020-01-02,b,\n")
    topics = ["--topic", deployment.config.messages, "--labels-topic", deployment.config.labels]
    flags = ["--time", "when", "--label", "party", "--label-delay", "1d", "--speed", 2 * 86_400]
    assert succeeds(deployment.cli("feed", file, *topics, *flags)) == "Sent 5 records.\n"
    messages, labels = (deployment.records(topic) for topic in deployment.config.inputs)
    assert [json.loads(record.value) for record in messages] == [
        {"id": str(day), "when": f"2020-01-0{day + 1}T00:00:00Z", "text": text} for day, text in enumerate("abc")
    ]
    assert [json.loads(record.value) for record in labels] == [
        {"id": "0", "party": "D", "when": "2020-01-02T00:00:00Z"},
        {"id": "2", "party": "R", "when": "2020-01-04T00:00:00Z"},
    ]
    assert labels[-1].timestamp - messages[0].timestamp >= 1000


def environment(deployment):
    settings = {"BOOTSTRAP": deployment.address, "METRICS_PORT": "0", "MODEL_TABLE_MB": "2"}
    return {f"STREAMADJ_{key}": value for key, value in settings.items()}


def test_the_consumer_of_tweets(deploy, tmp_path):
    deployment, file = deploy(partitions=0, name="congress"), tmp_path / "tweets.jsonl"
    texts = {"R": "Repeal Obamacare now", "D": "Raise the minimum wage"}
    tweets = [{"id": n, "time": 1.6e9 + n * 3600, "party": "RD"[n % 2], "author": "a"} for n in range(600)]
    file.write_bytes(b"\n".join(payload(tweet | {"text": texts[tweet["party"]]}) for tweet in tweets))
    late = ["--labels-topic", "tweet-labels", "--label-delay", "7d"]
    succeeds(deployment.cli("feed", file, "--label", "party", "--topic", "tweets", *late))
    deployment.spawn(program=CONSUMERS / "congress_tweets.py", env=environment(deployment))
    assert deployment.settle()["model"]["learned"] == 600
    assert [(each["label"], each["author"]) for each in deployment.read("predictions")[-2:]] == [("R", "a"), ("D", "a")]
    assert deployment.model().status().confounders[0].shares["true"] == pytest.approx(0.5, abs=0.01)


def test_the_consumer_of_speeches(deploy):
    deployment = deploy(partitions=0, name="parliament")
    succeeds(deployment.cli("feed", "--demo", 3000, "--topic", "speeches", "--label-delay", "0"))
    deployment.spawn(program=CONSUMERS / "parliament_speeches.py", env=environment(deployment))
    model = deployment.settle()["model"]
    assert (model["learned"], len(by_id(deployment.read("predictions")))) == (3000, 3000)
    assert model["accuracy"] > 0.7


def test_the_embedded_consumer(deploy):
    deployment = deploy()
    deployment.send(speeches(6000))
    program = deployment.spawn(deployment.file, "1", program=CONSUMERS / "embedded.py")
    assert program.wait(120) == 0
    assert program.log.read_text().startswith("governing shifted: r is now")


@pytest.mark.parametrize("file", sorted(stored_journal.FOLDER.glob("*.json.gz")), ids=lambda file: file.name)
def test_a_journal_of_any_earlier_version_opens_whole(deploy, file):
    stored = json.loads(gzip.decompress(file.read_bytes()))
    deployment = deploy(**stored_journal.SETTINGS)
    stored_journal.put_back(deployment, stored)
    deployment.start()
    assert stored["model"].items() <= deployment.settle()["model"].items()

    waiting = [{"id": speech["id"], "party": speech["party"]} for speech in speeches(300)[-20:]]
    deployment.send([*waiting, {"id": "new", "text": "Ports, ferries, trams and dockyards."}])
    assert deployment.settle()["model"]["learned"] == stored["model"]["learned"] + 20
    predictions = deployment.read("predictions")
    ids = [record["id"] for record in stored["input"] if "text" in record]
    assert stored["predicted"] + [prediction["id"] for prediction in predictions] == [*ids, "new"]
    assert (predictions[0]["author"][:7], predictions[-1]["label"]) == ("member-", "Harbour")
