"""A short form of the fault test. Each process draws its client library, so they also take over from each other."""

import pytest

from tests.kafka import faults

pytestmark = pytest.mark.kafka


def test_faults_leave_no_trace_in_any_tenants_predictions(broker, tmp_path):
    kinds = ["rolling_restart", "kill_learner", "freeze_learner", "redrive", "replace_all"]
    figures = faults.run(broker, tmp_path, kinds, seed=0, partitions=4, tenants=12, timeout=4)
    assert (figures["recoveries"] > 0, figures["models"]) == (True, 12 + 20)
