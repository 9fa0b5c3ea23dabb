"""Ordinary mistakes of producers and operators, none of which may do damage in silence."""

from datetime import UTC, datetime, timedelta

import pytest

from streamadj.engine import Engine
from tests.kafka.harness import by_id, metric, speeches, succeeds, until
from tests.kafka.producing import produce

pytestmark = [pytest.mark.kafka, pytest.mark.either_client]


def test_an_invented_id_is_its_place_and_the_log_suggests_the_key(deploy, caplog):
    deployment, records = deploy(labels=True), speeches(300)
    topic, labels = deployment.config.inputs
    produce(deployment, [{"value": {"text": each["text"]}, "key": str(n)} for n, each in enumerate(records)])
    deployment.start()
    deployment.settle()
    assert [each["id"] for each in deployment.read("predictions")] == [f"{topic}:0:{n}" for n in range(300)]
    assert "if that is its id, start with --id kafka:key" in caplog.text
    deployment.send([{"id": n, "party": each["party"]} for n, each in enumerate(records)], labels)
    assert deployment.settle()["model"]["learned"] == 0
    deployment.send([{"id": f"{topic}:0:7", "party": "Upland"}], labels)
    assert deployment.settle()["model"]["learned"] == 1


def test_no_record_without_a_time_stops_a_deployment_with_a_label_delay(deploy):
    deployment = deploy(model={"table_mb": 1, "label_delay": "1h"})
    untimed = [{"id": "first", "text": "a", "party": "D"}, {"id": "later", "text": "a", "party": "D"}]
    deployment.send([untimed[0], *speeches(300)[:50], untimed[1]])
    deployment.start()
    assert deployment.settle()["model"]["messages"] == 52
    assert deployment.model().classes[0] == "D"  # Its label was held from the first time that came.


@pytest.mark.parametrize("labels", [True, False], ids=["two topics", "one topic"])
def test_a_text_under_another_name_is_noticed(deploy, caplog, labels):
    deployment, records = deploy(labels=labels), speeches(300)
    deployment.send([{"id": each["id"], "body": each["text"], "party": each["party"]} for each in records])
    daemon = deployment.start()
    deployment.settle()
    until(lambda: metric(daemon, 'suspect_records_total{reason="unmatched"}') == 300)
    assert "have no text and match no waiting message. Is the text in 'text'" in caplog.text
    letters = [(each["kind"], each["fields"]) for each in deployment.read("dead-letters")]
    assert letters == [("unmatched", ["body", "id", "party"])] * 300 * labels
    if not labels:
        return
    deployment.stop(daemon)
    deployment.start(columns={"text": "body"})
    deployment.send([{"id": "early", "party": "Upland"}], deployment.config.labels)
    deployment.send([{"id": "a", "body": "Ports"}, {"id": "a", "party": "Harbour"}])
    assert "Applied 300 dead letters; 0 became" in succeeds(deployment.cli("redrive"))
    assert deployment.settle()["model"].items() >= {"messages": 301, "learned": 301}.items()
    assert len(deployment.read("dead-letters")) == 300


@pytest.mark.parametrize("ago", [timedelta(0), timedelta(days=400)], ids=["live", "old data"])
def test_a_record_ahead_of_the_others_expires_nothing(deploy, caplog, ago):
    deployment, now = deploy(model={"table_mb": 1, "horizon": "6h"}), datetime.now(UTC) - ago

    def at(hours, **fields):
        return fields | {"time": (now + timedelta(hours=hours)).isoformat()}

    deployment.send([at(0, id=n, text="a") for n in range(50)])
    deployment.start()
    deployment.settle()
    deployment.send([at(8, id="alone", text="a")])
    deployment.settle()
    deployment.send(
        [at(0, id=0, party="D"), at(8, id="among others", text="a"), *(at(0, id=n, party="D") for n in range(1, 50))]
    )
    assert deployment.settle()["model"].items() >= {"messages": 52, "learned": 50}.items()
    assert deployment.model().status().time < now + timedelta(minutes=5)
    assert datetime.fromisoformat(deployment.read("predictions")[50]["time"]) == now + timedelta(hours=8)
    assert "the time at offset 50 of partition 0" in caplog.text


def test_a_start_from_an_export_learns_nothing_twice(deploy, tmp_path):
    first, records, file = (
        deploy(partitions=2, model={"table_mb": 1, "horizon": "1000d"}),
        speeches(300),
        tmp_path / "m",
    )
    first.send(records[:200])
    daemon = first.start()
    first.settle()
    succeeds(first.cli("export", file))
    first.stop(daemon)
    first.send(records[200:])
    second = deploy(partitions=0, messages=first.config.messages, start_from=str(file), model={"horizon": "7d"})
    second.start()
    assert second.settle()["model"]["learned"] == 300
    assert by_id(second.read("predictions")).keys() == {each["id"] for each in records[200:]}
    assert second.model().settings.horizon == 7 * 86_400

    engine = Engine.load(file)
    engine.notes["kafka"]["cluster"] = "another"
    engine.save(file)
    third = deploy(partitions=0, messages=first.config.messages, start_from=str(file), model={})
    assert "exported from another cluster" in third.cli("consume").output
    third.start(start_at="earliest")
    third.settle()
    assert third.model().status().counts.repeats == 200


def test_records_sent_again_are_counted_and_can_be_skipped(deploy):
    deployment, records = deploy(), speeches(300)
    deployment.send(records[:100] * 2)
    daemon = deployment.start()
    assert deployment.settle()["model"]["learned"] == 100
    deployment.stop(daemon)
    corrected = records[0] | {"party": {"Harbour": "Upland", "Upland": "Harbour"}[records[0]["party"]]}
    deployment.send([*records[:100], corrected])
    daemon = deployment.start(model={"skip_repeats": True})
    assert deployment.settle()["model"]["learned"] == 101
    assert until(lambda: metric(daemon, 'corrections_total{outcome="learned"}')) == 1  # It was the last record.
    assert metric(daemon, 'repeats_total{outcome="skipped"}') >= 100
    assert metric(daemon, 'repeats_total{outcome="scored"}') == 100
