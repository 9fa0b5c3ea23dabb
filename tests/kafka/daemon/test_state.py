"""What the daemon keeps in Kafka, and how it starts from that."""

import gzip
import json
import math
import signal
from collections import Counter

import pytest
from kafka.admin import ConfigResource

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.cluster import connected
from streamadj.kafka.tasks import snapshotting
from tests.kafka import stored_journal
from tests.kafka.harness import by_id, of_shops, predictions_of, speeches, until, with_late_labels

pytestmark = pytest.mark.kafka


@pytest.mark.either_client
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


@pytest.mark.either_client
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
    assert deployment.model().to_bytes() == engine.to_bytes()
    deployment.stop(daemon)

    refused = deployment.cli("consume", "--table-mb", 4)
    assert refused.exit_code == 1
    assert "table_mb differs from that stored in the deployment, which is 2.0" in refused.output


@pytest.mark.either_client
def test_an_idle_journal_is_trimmed_by_its_history(deploy, monkeypatch):
    deployment, records = deploy(history=1), speeches(300)
    monkeypatch.setattr(snapshotting, "IDLE_SECONDS", math.inf)  # Until the text has been seen.
    deployment.send(records)
    deployment.start()
    deployment.settle()
    assert deployment.journalled(records[0]["text"])
    monkeypatch.setattr(snapshotting, "IDLE_SECONDS", 0.5)
    until(lambda: not deployment.journalled(records[0]["text"]), pause=0.5)
    assert "so the range cannot begin earlier" in deployment.cli("rollback", "--ago", "1h").output
    assert deployment.model().to_bytes() == deployment.undisturbed(records)[0].to_bytes()


@pytest.mark.either_client
def test_other_inputs_under_the_same_name_are_refused_unless_the_change_is_meant(deploy):
    deployment, other = deploy(), deploy()
    daemon = deployment.start()
    refused = deployment.cli("consume", "--messages", other.config.messages)
    assert (refused.exit_code, "give it another --name" in refused.output) == (1, True)
    deployment.stop(daemon)
    other.send(speeches(100))
    deployment.start(messages=other.config.messages, change_inputs=True)
    assert deployment.settle()["lag"] == {other.config.messages: 0}
    assert len(deployment.read("predictions")) == 100


def test_a_batch_with_a_record_that_is_refused_commits_nothing(deploy):
    deployment = deploy()
    events = deployment.config.topic("events")
    deployment.create({events: {"num_partitions": 1, "configs": {"cleanup.policy": "compact"}}})
    daemon = deployment.start()  # First, or the first batch could take the first snapshot with it.
    deployment.send(speeches(600))
    with pytest.raises(StreamadjError, match="a topic refuses a record"):
        raise deployment.failure(daemon)
    assert deployment.status()["model"]["messages"] < 500  # A window event is due then.
    deployment.admin.alter_configs([ConfigResource("TOPIC", events, {"cleanup.policy": "delete"})])
    with connected(deployment.config) as cluster:
        until(lambda: cluster.admin.settings(events)["cleanup.policy"] == "delete")
    deployment.start()
    deployment.settle()
    assert len(by_id(deployment.read("predictions"))) == 600
    assert len(deployment.read("events")) == len(deployment.undisturbed(speeches(600))[1].events)


def test_topics_that_cannot_serve_are_named(deploy):
    missing = deploy(partitions=0)
    assert f"the topic '{missing.config.messages}' does not exist" in missing.cli("consume").output
    assert "has stored a model" in missing.cli("status").output
    expiring = deploy()
    expiring.create([expiring.config.topic("state")])
    assert "needs retention.ms=-1" in expiring.cli("consume").output
    assert "replication is more than the number of brokers" in deploy().cli("consume", "--replication", 3).output


@pytest.mark.either_client
@pytest.mark.parametrize("file", sorted(stored_journal.FOLDER.glob("*.json.gz")), ids=lambda file: file.name)
def test_a_journal_of_any_earlier_version_opens_whole(deploy, file):
    stored = json.loads(gzip.decompress(file.read_bytes()))
    deployment = deploy(partitions=0, **stored.get("settings", stored_journal.SETTINGS))
    stored_journal.put_back(deployment, stored)
    deployment.start()
    assert stored["model"].items() <= deployment.settle()["model"].items()

    waiting = [{"id": speech["id"], "party": speech["party"]} for speech in speeches(300)[-20:]]
    new = {"id": "new", "text": "Ports, shipping, fisheries, trade, trams and ferries.", "shop": "shop-1"}
    deployment.send([*of_shops(waiting, 4), new])
    assert deployment.settle()["model"]["learned"] == stored["model"]["learned"] + 20
    *missing, last = deployment.read("predictions")
    ids = [record["id"] for record in stored["input"] if "text" in record]
    assert stored["predicted"] + [prediction["id"] for prediction in missing] == ids
    assert all(prediction["author"].startswith("member-") for prediction in missing)
    assert (last["id"], last["label"]) == ("new", "Harbour")


@pytest.mark.either_client
def test_batches_begin_small_so_that_a_slow_machine_commits_something(deploy):
    deployment = deploy()
    deployment.send(speeches(3000))
    deployment.start()
    deployment.settle()
    sizes = list(Counter(prediction["position"] for prediction in deployment.read("predictions")).values())
    assert sizes[0] <= 625 < max(sizes)
