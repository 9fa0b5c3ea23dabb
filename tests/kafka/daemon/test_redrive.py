"""Dead letters go through again, once."""

import base64
import random
import uuid
from datetime import UTC, datetime

import pytest

from tests.kafka.harness import by_id, speeches, succeeds, until
from tests.kafka.producing import produce
from tests.kafka.registry import Registry
from tests.kafka.schemas import Encoders

pytestmark = [pytest.mark.kafka, pytest.mark.either_client]


def test_a_mended_mapping_applies_every_dead_letter_once(deploy):
    deployment = deploy(partitions=0)
    topic, letters = deployment.config.messages, deployment.config.topic("dead-letters")
    deployment.create({topic: {"num_partitions": 1, "configs": {"max.message.bytes": str(8 << 20)}}})
    deployment.create({letters: {"num_partitions": 3}})
    long = base64.b64encode(random.Random(0).randbytes(1_500_000)).decode()
    texts = [each["text"] for each in speeches(300)] + [long[:200_000], long]
    records = [{"value": {"post": {"body": text}}, "key": str(n)} for n, text in enumerate(texts)]
    produce(deployment, [*records, {"value": b"{"}])
    daemon = deployment.start()
    assert deployment.settle()["model"]["messages"] == 0
    written = sorted(deployment.read("dead-letters"), key=lambda each: each["offset"])
    assert [each["kind"] for each in written[-6:]] == ["piece"] * 4 + ["no text", "invalid JSON"]
    assert written[0]["fields"] == ["post.body"]
    assert "Applied 0 dead letters; 303 became dead letters again." in succeeds(deployment.cli("redrive"))
    deployment.stop(daemon)

    cut = written[300] | {"value": written[300]["value"][:1000]}  # As release 0.1 wrote a long one.
    deployment.send([cut, written[0] | {"topic": "another"}, b"\xff"], letters)
    deployment.start(columns={"text": "post.body", "id": "kafka:key"})
    said = succeeds(deployment.cli("redrive"))
    assert "Applied 302 dead letters; 1 became dead letters again." in said
    assert "Passed over 3 that hold no whole record of the input topics." in said
    assert "Applied 0 dead letters; 1 became dead letters again." in succeeds(deployment.cli("redrive"))
    deployment.settle()
    assert by_id(deployment.read("predictions")).keys() == {str(n) for n in range(302)}
    mended = [{"id": n, "text": text} for n, text in enumerate(texts)]
    assert deployment.model().status().waiting == deployment.undisturbed(mended)[0].status().waiting
    assert [each["applied"] for each in deployment.read("events") if each["kind"] == "redrive"] == [0, 302, 0]
    assert "the last had 0 applied, 1 refused again" in succeeds(deployment.cli("status"))

    succeeds(deployment.cli("pause"))
    assert "their labels would be dropped: resume first" in deployment.cli("redrive").output


@pytest.mark.parametrize(("model_per", "start_at"), [("kafka:key", "latest"), ("kafka:topic", None)])
def test_an_export_in_the_middle_of_a_redrive_keeps_each_tasks_place(deploy, tmp_path, model_per, start_at):
    """One task has applied its letter, and the other waits for the registry. Tenants that are topics change tasks."""
    old, file = deploy(partitions=0, model={"table_mb": 1, "model_per": model_per}), tmp_path / "all.sadj"
    topics = [f"{old.name}-{name}" for name in ("ab" if model_per == "kafka:topic" else "a")]
    old.create({topic: {"num_partitions": 2} for topic in topics})
    with Registry() as registry:
        framed = Encoders(registry.url).avro({"id": str(uuid.uuid4()), "time": datetime.now(UTC), "text": "ports"})
        produce(old, [{"value": {"post": "sheep"}, "key": "a", "partition": 0}], topics[0])
        produce(old, [{"value": framed, "key": "b", "partition": 1}], topics[-1])
        daemon = old.start(messages=topics)
        old.settle()
        old.stop(daemon)
        registry.status, mended = 503, {"columns": {"text": ["text", "post"]}, "schema_registry": registry.url}
        daemon = old.start(messages=topics, **mended)
        old.send([{"kind": "redrive"}], old.config.topic("control"))
        until(lambda: [each["redrive"] and each["redrive"]["done"] for each in old.status()["tasks"]] == [True, False])
        succeeds(old.cli("export", file))
        old.stop(daemon)
        registry.status = None
        shared = {"messages": topics[::-1], "dead_letters": old.config.topic("dead-letters")}
        new = deploy(partitions=0, start_from=str(file), start_at=start_at, model={}, **shared, **mended)
        new.start()
        assert "Applied 1 dead letters; 0 became" in succeeds(new.cli("redrive"))
    new.settle()
    assert [[each["id"][:5] == "test-" for each in one.read("predictions")] for one in (old, new)] == [[True], [False]]
