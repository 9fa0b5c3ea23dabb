"""A short form of the fault test on three brokers. daemon/test_faults.py has that of tenants, where no broker fails."""

from contextlib import closing

import pytest
from kafka import KafkaAdminClient, TopicPartition

from streamadj.kafka.brokers import group
from streamadj.kafka.brokers.cluster import connected
from streamadj.kafka.config import Config
from tests.kafka import faults
from tests.kafka.broker import ThreeBrokers, require_java
from tests.kafka.harness import CLIENTS, Deployment, by_id, speeches, until

pytestmark = pytest.mark.kafka


@pytest.fixture(scope="module")
def brokers(tmp_path_factory):
    require_java()
    with ThreeBrokers(tmp_path_factory.mktemp("brokers")) as running:
        yield running


def test_faults_lose_nothing_of_several_partitions_and_topics(brokers, tmp_path):
    kinds = ["freeze_learner", "redrive", "stop_broker"]  # A redrive also kills the learner.
    figures = faults.run(brokers, tmp_path, kinds, seed=0, partitions=3, tenants=0)
    assert min(figures[name] for name in ("recoveries", "redriven", "aborted input")) > 0


def move_the_coordinators(admin, topic="__consumer_offsets"):
    """As the brokers do by themselves, some minutes after one has come back."""

    def partitions():
        return admin.describe_topics([topic])[0]["partitions"]

    order = {
        each["partition_index"]: sorted(each["replica_nodes"], key=lambda node: node == each["leader_id"])
        for each in partitions()
    }
    admin.alter_partition_reassignments({TopicPartition(topic, number): nodes for number, nodes in order.items()})

    def have_moved():
        admin.elect_leaders(0, {topic: list(order)}, raise_errors=False)
        return all(each["leader_id"] == order[each["partition_index"]][0] for each in partitions())

    until(have_moved, what="the leaders to move")


@pytest.mark.parametrize("library", CLIENTS)
def test_the_group_is_found_again_after_its_coordinator_has_moved(brokers, library):
    config = Config.load({"bootstrap": brokers.address, "client": library, "session_timeout": 5})
    with connected(config) as cluster, closing(KafkaAdminClient(bootstrap_servers=brokers.address)) as admin:
        assert group.members(cluster, config) == []
        move_the_coordinators(admin)
        assert [group.members(cluster, config) for _ in range(3)] == [[]] * 3


def test_an_idle_process_is_not_ready_while_two_brokers_are_dead(brokers, tmp_path, caplog, request):
    deployments = [Deployment(brokers.address, tmp_path, client=client, session_timeout=3) for client in CLIENTS]
    for each in deployments:
        request.addfinalizer(each.close)
    daemons = [each.start() for each in deployments]
    caplog.clear()
    for node in brokers.nodes[1:]:
        node.kill()
    try:
        until(lambda: not any(each.monitor.ready for each in daemons), what="both to notice")
        until(lambda: caplog.text.count("recovering:") >= 2, what="a log of it")
    finally:
        brokers.start(brokers.nodes[1:])
    for each in deployments:
        each.send(speeches(100))
        each.settle()
        assert len(by_id(each.read("predictions"))) == 100
    until(lambda: all(each.monitor.ready for each in daemons))
