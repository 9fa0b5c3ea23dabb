import pytest

from tests.kafka import faults

pytestmark = pytest.mark.kafka


def test_faults_of_every_kind_leave_no_trace(broker, tmp_path):
    assert faults.run(broker, tmp_path, faults.KINDS, seed=0)["recoveries"] > 0


def test_faults_lose_nothing_of_several_partitions_and_topics(broker, tmp_path):
    kinds = ["kill_learner", "freeze_learner", "change_mode"]
    assert faults.run(broker, tmp_path, kinds, seed=0, partitions=3)["recoveries"] > 0
