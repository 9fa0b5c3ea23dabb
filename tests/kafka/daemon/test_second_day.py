"""Mending classes and erasing messages, through the journal."""

import pytest

from tests.kafka.harness import by_id, speeches, succeeds, until
from tests.kafka.producing import produce

pytestmark = [pytest.mark.kafka, pytest.mark.either_client]


def test_classes_are_renamed_folded_and_retired_in_every_process(deploy):
    deployment, records = deploy(), speeches(300)
    mistakes = [{"id": label, "text": "ports", "party": label} for label in ("Harbor", "junk")]
    learner, _ = deployment.start(), deployment.start()
    deployment.send([*records, *mistakes])
    deployment.settle()
    assert "already" in deployment.cli("rename", "Harbor", "Harbour").output
    assert "there is no" in deployment.cli("fold", "Harbor", "Haven").output
    assert "there is no class 'nobody'" in deployment.cli("retire", "nobody").output
    for command in (["fold", "Harbor", "Harbour"], ["retire", "junk"], ["rename", "Upland", "Hills"]):
        succeeds(deployment.cli(*command))
    deployment.stop(learner)
    deployment.send([{"id": "after", "text": "sheep"}])
    deployment.settle()
    assert by_id(deployment.read("predictions"))["after"]["proba"].keys() == {"Harbour", "Hills"}
    events = [(each["kind"], each.get("label") or each.get("name")) for each in deployment.read("events")]
    assert events[-5:] == [
        ("new_class", "Harbor"),
        ("new_class", "junk"),
        ("fold", "Harbor"),
        ("retire", "junk"),
        ("rename", "Upland"),
    ]


def test_a_label_outside_the_classes_is_a_dead_letter_and_its_message_is_scored(deploy):
    deployment = deploy(model={"table_mb": 1, "classes": ["Harbour", "Upland"]})
    labels = ["Harbour", "Harbor", "x" * 5000, "upland"]
    deployment.send([{"id": n, "text": "ports", "party": label} for n, label in enumerate(labels)])
    deployment.start()
    assert deployment.settle()["model"].items() >= {"messages": 4, "learned": 2}.items()
    assert len(deployment.read("predictions")) == 4
    assert [letter["offset"] for letter in deployment.read("dead-letters")] == [1, 2]


@pytest.mark.parametrize("model_per", ["", "kafka:header:shop"])
def test_erased_messages_stop_waiting_at_once_and_leave_the_journal_within_its_history(deploy, model_per):
    columns, shop = {"id": "kafka:key", "label": "party"}, [("shop", b"a")]
    deployment = deploy(columns=columns, model={"table_mb": 1, "model_per": model_per}, history=1)
    values = [{"text": f"a secret of {name}", "author": name} for name in ("ann", "bob", "bob", "cy", "di")]
    produce(deployment, [{"key": str(n), "value": value, "headers": shop} for n, value in enumerate(values)])
    deployment.start()
    assert deployment.settle()["model"]["waiting"] == 5
    assert "Waiting messages erased: 3" in succeeds(deployment.cli("erase", "--id", "0", "--author", "bob"))
    produce(deployment, [{"key": "3", "value": None}])
    assert deployment.settle()["model"]["waiting"] == 1
    produce(deployment, [{"key": str(n), "value": {"party": "Upland"}, "headers": shop} for n in range(5)])
    assert deployment.settle()["model"]["learned"] == 1
    assert deployment.read("dead-letters") == []
    (event,) = (event for event in deployment.read("events") if event["kind"] == "erase")
    assert (event["messages"], "bob" in str(event)) == (3, False)
    until(lambda: not deployment.journalled("a secret of"), what="the text to leave the journal", pause=0.5)


def test_a_tombstone_never_erases_a_tenant(deploy):
    deployment = deploy(model={"table_mb": 1, "model_per": "kafka:key"})
    produce(deployment, [{"key": "a", "value": {"id": "a", "text": "ports"}}, {"key": "a", "value": None}])
    deployment.start()
    assert deployment.settle()["model"].items() >= {"models": 1, "waiting": 1}.items()
    assert [letter["kind"] for letter in deployment.read("dead-letters")] == ["tombstone"]
