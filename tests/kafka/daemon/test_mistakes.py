"""Ordinary mistakes of producers and operators, none of which may do damage in silence."""

import pytest

from tests.kafka.harness import speeches
from tests.kafka.producing import produce

pytestmark = pytest.mark.kafka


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
    untimed = [{"id": "first", "text": "a", "party": "D", "when": 5}, {"id": "later", "text": "a", "party": "D"}]
    deployment.send([untimed[0], *speeches(300)[:50], untimed[1]])
    deployment.start()
    assert deployment.settle()["model"]["messages"] == 51
    ((kind, fields),) = ((each["kind"], each["fields"]) for each in deployment.read("dead-letters"))
    assert (kind, fields) == ("no time", ["id", "party", "text", "when"])
