"""What an operator can ask of a deployment, and send to it."""

import json

import pytest

from tests.kafka.harness import by_id, predictions_of, speeches, succeeds, until, with_late_labels

pytestmark = [pytest.mark.kafka, pytest.mark.either_client]


def without_labels(records):
    return [{key: value for key, value in record.items() if key != "party"} for record in records]


def test_pause_and_rollback_undo_a_bad_label_feed(deploy):
    deployment, records = deploy(snapshot_every=0.5), speeches(5000)
    other = {"Harbour": "Upland", "Upland": "Harbour"}
    poisoned = [record | {"party": other[record["party"]]} for record in records[1000:2000]]
    unlabelled = without_labels(records[2000:2500])
    labels = [{"id": record["id"], "party": record["party"]} for record in records[2000:2500]]
    deployment.start()
    deployment.start(role="scorer")
    deployment.send(records[:1000])
    good = deployment.settle()["position"]
    deployment.send(poisoned[:500] + unlabelled)
    bad = deployment.settle()["position"]
    deployment.send(later := [record | {"time": records[2499]["time"]} for record in records[4800:]])
    deployment.settle()

    succeeds(deployment.cli("pause"))
    deployment.send(poisoned[500:])
    status = deployment.settle()
    assert (status["paused"], status["model"]["messages"], status["model"]["learned"]) == (True, 2700, 1700)
    assert "nothing has been learned since" in deployment.cli("rollback", "--position", 10**6).output
    in_milliseconds = {"kind": "rollback", "position": good, "time": 1.8e12}
    deployment.send([b"\xff", None, in_milliseconds], deployment.config.topic("control"))
    rolled_back = succeeds(deployment.cli("rollback", "--position", good, "--until-position", bad))
    assert "Dropped 500 labels. " in rolled_back
    succeeds(deployment.cli("resume"))
    deployment.send([*labels, *records[2500:3000]])
    deployment.settle()

    engine, _ = deployment.undisturbed([*records[:1000], *without_labels(poisoned[:500]), *unlabelled, *later])
    deployment.undisturbed(poisoned[500:], engine, learn=False)
    _, output = deployment.undisturbed([*labels, *records[2500:3000]], engine)
    assert deployment.model().to_bytes() == engine.to_bytes()
    assert engine.status().counts.learned == 2200
    predictions = by_id(deployment.read("predictions"))
    assert len(predictions) == 3200
    assert by_id(predictions_of(output)).items() <= predictions.items()
    commands = [event for event in deployment.read("events") if event["kind"] in ("pause", "rollback", "resume")]
    assert [event["kind"] for event in commands] == ["pause", "rollback", "resume"]

    # Others reach past the first, or begin after its labels, and do not bring those back.
    assert "Dropped 1,000 labels" in succeeds(deployment.cli("rollback", "--ago", "1h", "--until-position", good))
    assert deployment.settle()["model"].items() >= {"messages": 3200, "learned": 1200}.items()
    assert "Dropped 1,200 labels, all that came since" in succeeds(deployment.cli("rollback", "--position", bad))
    assert deployment.settle()["model"]["learned"] == 0


def test_a_pause_holds_labels_through_a_restart_until_they_are_learned_or_dropped(deploy):
    deployment, records = deploy(), list(with_late_labels(speeches(300), 20))
    daemon = deployment.start()
    succeeds(deployment.cli("pause", "--hold"))
    deployment.send(records)
    assert deployment.settle()["model"]["learned"] == 0
    assert "paused, holding 300 labels" in succeeds(deployment.cli("status"))
    deployment.stop(daemon)
    deployment.start()
    succeeds(deployment.cli("resume"))
    assert deployment.settle()["model"]["learned"] == 300

    succeeds(deployment.cli("pause", "--hold"))
    deployment.send([{"id": "doubtful", "text": "a", "party": "Upland"}])
    deployment.settle()
    succeeds(deployment.cli("pause"))
    succeeds(deployment.cli("resume"))
    counts = deployment.model().status().counts
    assert (counts.learned, counts.paused_labels) == (300, 1)


def test_a_setting_changes_at_one_position_for_every_process_and_outlives_a_rollback(deploy):
    deployment, records = deploy(), speeches(1000)
    deployment.send(records[:600])
    learner = deployment.start(role="learner")
    deployment.start(role="scorer")
    before = deployment.settle()["position"]
    deployment.stop(learner)
    deployment.send(records[600:])
    deployment.start(role="learner", model={"horizon": "7d", "window": 50, "strategy": "backdoor"})
    deployment.settle()

    engine, _ = deployment.undisturbed(records[:600])
    changes = {"strategy": "backdoor", "horizon": 7 * 86_400, "window": 50}
    engine.reconfigure(engine.settings.changed(changes))
    _, output = deployment.undisturbed(records[600:], engine)
    assert by_id(predictions_of(output)).items() <= by_id(deployment.read("predictions")).items()
    assert deployment.model().to_bytes() == engine.to_bytes()
    (event,) = (event for event in deployment.read("events") if event["kind"] == "settings")
    assert (event["position"], event["after"], event["before"]["window"]) == (before + 1, changes, 500)
    succeeds(deployment.cli("rollback", "--position", 0))
    assert deployment.model().settings == engine.settings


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
