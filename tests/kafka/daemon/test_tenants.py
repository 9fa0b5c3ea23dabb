"""A model for each tenant, with each partition a task."""

import json
from http.client import HTTPConnection

import pytest

from streamadj.engine import Engine
from streamadj.kafka.brokers.kafka_python.producer import java_hash
from tests.kafka.harness import (
    by_id,
    metric,
    of_shops,
    post,
    predictions_of,
    speeches,
    succeeds,
    until,
    with_late_labels,
)

pytestmark = [pytest.mark.kafka, pytest.mark.either_client]
SHOPS = [f"shop-{number}" for number in range(8)]
PER_SHOP = {"table_mb": 1, "model_per": "shop", "horizon": "1000d"}


def partition_of(shop, partitions):
    return java_hash(shop.encode()) % partitions


def learners(deployment):
    return [task["learner"] for task in deployment.status()["tasks"]]


def test_processes_share_the_tasks_and_every_tenant_gets_the_predictions_of_a_run_of_its_own(deploy):
    deployment = deploy(partitions=4, model=PER_SHOP, predict_port=0)
    records = of_shops(with_late_labels(speeches(3000), 100), len(SHOPS))
    first = deployment.start()
    deployment.send(records[:2000])
    deployment.settle()
    alone = learners(deployment)
    second = deployment.spawn()
    until(lambda: sum(new not in (old, None) for old, new in zip(alone, learners(deployment), strict=True)) == 2)
    deployment.send(records[2000:4000])
    status = deployment.settle()
    kept = [task for task, name in enumerate(learners(deployment)) if name == alone[0]]
    until(lambda: sorted(first._replicas) == kept, what="the first process to drop the models that have moved")
    assert metric(first, "recoveries_total") == 0
    assert (status["model"]["models"], len(status["model"]["attention"])) == (8, 8)
    assert "one for each value of shop: 8" in succeeds(deployment.cli("status"))

    for shop in SHOPS:
        connection = HTTPConnection("127.0.0.1", first.predict_port, timeout=60)
        connection.request("POST", "/predict", json.dumps({"text": "ports", "shop": shop}))
        response = connection.getresponse()
        assert response.status == (200 if partition_of(shop, 4) in first._replicas else 307)
        if url := response.getheader("Location"):
            assert post(int(url.split(":")[2].split("/")[0]), {"text": "ports", "shop": shop})[1]["model"] == shop
        connection.close()
    assert post(first.predict_port, {"text": "ports", "shop": "another"})[0] == 404

    second.terminate()
    deployment.send(records[4000:])
    deployment.settle()
    assert second.wait(60) == 0
    written = deployment.records(deployment.config.topic("predictions"))
    assert all(each.partition == partition_of(json.loads(each.value)["model"], 4) for each in written)
    predictions = by_id(deployment.read("predictions"))
    assert predictions == by_id(predictions_of(deployment.undisturbed(records)[1]))
    succeeds(deployment.cli("export", deployment.folder / "one.sadj", "--model", SHOPS[0]))
    alone, _ = deployment.undisturbed([record for record in records if record["shop"] == SHOPS[0]])
    assert Engine.load(deployment.folder / "one.sadj").to_bytes() == alone.model(SHOPS[0]).to_bytes()


def test_a_record_in_another_partition_than_its_tenant_is_a_dead_letter_that_a_redrive_delivers(deploy):
    deployment = deploy(partitions=2, labels=True, model=PER_SHOP | {"max_models": 1})
    deployment.send([{"id": 1, "text": "ports", "shop": "a"}], partition=0)
    deployment.send([{"id": 1, "text": "sheep", "shop": "b"}], partition=1)
    deployment.start()
    deployment.settle()
    deployment.send([{"id": 2, "text": "trams", "shop": "a"}, {"id": 3, "text": "a", "shop": "c"}], partition=1)
    labels = [{"id": 1, "party": "Harbour", "shop": "a"}, {"id": 1, "party": "Upland", "shop": "d"}]
    deployment.send(labels, deployment.config.labels, partition=1)
    assert deployment.settle()["model"].items() >= {"models": 2, "messages": 2, "learned": 0}.items()
    kinds = sorted(letter["kind"] for letter in deployment.read("dead-letters"))
    assert kinds == ["too many models", "unknown model", "wrong partition", "wrong partition"]

    assert "Applied 2 dead letters; 2 became" in succeeds(deployment.cli("redrive"))
    model = deployment.model()
    assert [(model.status(shop).counts.messages, model.status(shop).classes) for shop in "ab"] == [
        (2, ["Harbour"]),
        (1, []),
    ]


def test_more_partitions_stop_the_deployment_and_an_export_goes_on_with_them(deploy, tmp_path):
    old, records = deploy(partitions=2, model=PER_SHOP), of_shops(speeches(3000)[:600], 8)
    old.send(records[:300])
    daemon = old.start(session_timeout=3)  # It looks for new partitions so often.
    old.settle()
    old.admin.create_partitions({old.config.messages: 3})
    assert "has 3 partitions, but the deployment has 2 tasks" in str(old.failure(daemon))
    assert "see Repartitioning" in old.cli("consume").output
    succeeds(old.cli("export", tmp_path / "all.sadj"))

    new = deploy(partitions=0, messages=old.config.messages, start_from=str(tmp_path / "all.sadj"), model={})
    new.send(records[300:])
    new.start()
    assert [task["model"]["models"] for task in new.settle()["tasks"]] == [
        sum(partition_of(shop, 3) == task for shop in SHOPS) for task in range(3)
    ]
    predictions = by_id(old.read("predictions") + new.read("predictions"))
    assert predictions == by_id(predictions_of(old.undisturbed(records)[1]))

    succeeds(new.cli("export", tmp_path / "again.sadj"))  # Every task began with the offsets of all partitions.
    (offsets,) = Engine.load(tmp_path / "again.sadj").notes["kafka"]["offsets"].values()
    assert sum(offsets.values()) == len(records)


def test_inputs_that_are_not_partitioned_alike_are_refused(deploy):
    deployment = deploy(partitions=0, labels=True, model=PER_SHOP)
    deployment.create({topic: {"num_partitions": 2 + n} for n, topic in enumerate(deployment.config.inputs)})
    assert "every input needs the same number of partitions" in deployment.cli("consume").output
    refused = deploy(model={"model_per": "kafka:key"}).cli("consume", "--id", "kafka:key")
    assert "each message would get its own model" in refused.output


@pytest.mark.parametrize("column", ["kafka:key", "kafka:topic"])
def test_the_key_or_the_topic_can_name_the_tenant(deploy, column):
    deployment = deploy(partitions=0, model={"table_mb": 1, "model_per": column})
    topics = [f"{deployment.name}-{name}" for name in "ab"]
    deployment.create({topic: {"num_partitions": 2} for topic in topics})
    for topic in topics:
        deployment.send([{"id": n, "text": "ports", "party": topic, "shop": topic} for n in range(2)], topic)
    deployment.start(messages=topics)
    deployment.settle()
    found = {(each["model"], each["id"]): each["label"] for each in deployment.read("predictions")}
    assert found == {(topic, id): topic if id == "1" else None for topic in topics for id in "01"}


def test_a_tenant_that_is_a_topic_follows_it_to_another_task_of_a_new_deployment(deploy, tmp_path):
    old = deploy(partitions=0, model={"table_mb": 1, "model_per": "kafka:topic"})
    topics = [f"{old.name}-{name}" for name in "ab"]
    old.create({topic: {"num_partitions": 1} for topic in topics})
    old.send([{"id": 1, "text": "ports"}], topics[0])
    old.start(messages=topics)
    old.settle()
    succeeds(old.cli("export", tmp_path / "all.sadj"))
    new = deploy(partitions=0, messages=topics[::-1], start_from=str(tmp_path / "all.sadj"), model={})
    new.send([{"id": 2, "text": "ports"}], topics[0])
    new.start()
    assert [task["model"]["messages"] for task in new.settle()["tasks"]] == [0, 2]


def test_commands_reach_one_tenant_and_leave_the_others_alone(deploy):
    deployment, records = deploy(partitions=2, model=PER_SHOP), of_shops(speeches(3000)[:400], 8)
    daemon = deployment.start()
    deployment.send(records)
    deployment.settle()
    assert "name a --model" in deployment.cli("rollback", "--position", 0).output
    dropped = sum(record["shop"] == "shop-0" for record in records)
    assert f"Dropped {dropped} labels" in succeeds(deployment.cli("rollback", "--position", 0, "--model", "shop-0"))
    succeeds(deployment.cli("rename", "Harbour", "Port", "--model", "shop-1"))
    assert deployment.cli("erase", "--tenant", "shop-3", "--id", 5).exit_code == 2
    succeeds(deployment.cli("erase", "--tenant", "shop-2"))
    assert "there is no model 'shop-2'" in deployment.cli("erase", "--tenant", "shop-2").output
    model, (expected, _) = deployment.model(), deployment.undisturbed(records)
    assert sorted(model.models) == [shop for shop in SHOPS if shop != "shop-2"]
    assert (model.status("shop-0").counts.learned, sorted(model.status("shop-1").classes)) == (0, ["Port", "Upland"])
    assert all(model.model(shop).to_bytes() == expected.model(shop).to_bytes() for shop in SHOPS[3:])
    deployment.stop(daemon)
    deployment.start(history=1)
    until(lambda: not deployment.journalled("shop-2"), what="the erased tenant to leave the journal", pause=0.5)


def test_a_tenant_of_start_from_gets_no_second_model_where_producers_hash_differently(deploy, tmp_path):
    deployment = deploy(partitions=2, model=PER_SHOP, start_from=str(tmp_path / "all.sadj"))
    deployment.undisturbed(of_shops(speeches(3000)[:80], 8))[0].save(tmp_path / "all.sadj")
    for shop in SHOPS:
        deployment.send([{"id": "new", "text": "ports", "shop": shop}], partition=1 - partition_of(shop, 2))
    deployment.start()
    assert deployment.settle()["model"].items() >= {"models": 8, "messages": 80}.items()
    assert [letter["kind"] for letter in deployment.read("dead-letters")] == ["wrong partition"] * 8
