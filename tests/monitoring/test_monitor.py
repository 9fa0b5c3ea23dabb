import socket
import subprocess
import time
from http.client import HTTPConnection

import numpy as np
import pytest
from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families

from streamadj.errors import StreamadjError
from streamadj.limits import MAX_CONFOUNDERS, MAX_SUGGESTIONS, MAX_VALUES
from streamadj.monitoring import EngineStats, Monitor, ProcessStats, TaskStats
from streamadj.monitoring.stats import MAX_IN_FULL, MAX_LISTED
from streamadj.status import Cell, Share
from tests.kafka.broker import free_port
from tests.monitoring.samples import GOVERNING, PROCESS, STATUS, TASK, Tenants


@pytest.fixture
def monitor():
    with Monitor(port=0) as monitor:
        yield monitor


def get(monitor, path):
    connection = HTTPConnection(monitor.host, monitor.port, timeout=10)
    connection.request("GET", path)
    with connection.getresponse() as response:
        return response.status, response.read().decode()


def scrape(monitor):
    """Values by a series' name, less its prefix, and its labels' values in the order of their names."""
    return {
        (sample.name.removeprefix("streamadj_"), *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in text_string_to_metric_families(get(monitor, "/metrics")[1])
        for sample in family.samples
        if sample.name.startswith("streamadj_")
    }


def test_each_figure_reaches_its_series(monitor):
    monitor.process = PROCESS
    expected = {
        ("role", "learner"): 1,
        ("role", "standby"): 0,
        ("tasks", "learner"): 1,
        ("deployment_tasks",): 1,
        ("connected",): 1,
        ("input_messages_total",): 1010,
        ("lost_records_total",): 27,
        ("suspect_records_total", "dropped"): 28,
        ("paused",): 1,
        ("records_total",): 1600,
        ("predictions_total",): 990,
        ("lag_records",): 16,
        ("commits_total",): 17,
        ("recoveries_total",): 18,
        ("journal_position",): 19,
        ("dead_letters_total", "tombstone"): 20,
        ("dead_letters_total", "other"): 0,
        ("suspect_records_total", "unmatched"): 21,
        ("suspect_records_total", "ahead"): 0,
        ("redriven_total",): 22,
        ("schema_registry_down",): 1,
        ("messages_total",): 1000,
        ("learned_total",): 600,
        ("erased_total",): 3,
        ("classes",): 2,
        ("ignored_labels_total", "ambiguous"): 25,
        ("ignored_labels_total", "dropped"): 26,
        ("source_labels_total", "llm"): 300,
        ("source_accuracy", "llm"): 0.72,
        ("source_recent_accuracy", "llm"): 0.55,
        ("source_model_accuracy", "llm"): 0.86,
        ("repeats_total", "scored"): 23,
        ("repeats_total", "skipped"): 7,
        ("corrections_total", "learned"): 24,
        ("corrections_total", "text_gone"): 16,
        ("held_labels",): 13,
        ("expired_messages_total", "horizon"): 4,
        ("expired_messages_total", "memory"): 5,
        ("early_labels_total",): 6,
        ("ignored_labels_total", "repeated"): 7,
        ("ignored_labels_total", "overdue"): 8,
        ("ignored_labels_total", "unmatched"): 9,
        ("ignored_labels_total", "paused"): 10,
        ("retunes_total",): 11,
        ("error_drifts_total",): 12,
        ("waiting_messages",): 391,
        ("waiting_labels",): 14,
        ("waiting_bytes",): 4096,
        ("stream_time_seconds",): 1_577_923_200,
        ("label_age_seconds",): 86_400,
        ("recent_accuracy", "adjusted"): 0.81,
        ("recent_accuracy", "plain"): 0.64,
        ("estimated_accuracy",): 0.79,
        ("estimated_accuracy_low",): 0.71,
        ("estimated_accuracy_high",): 0.87,
        ("label_age_messages",): 250,
        ("share", "Blue"): 0.35,
        ("share_low", "Red"): 0.56,
        ("share_high", "Blue"): 0.44,
        ("share_basis", "audit"): 1,
        ("share_basis", "text"): 0,
        ("warning", "stale_labels"): 1,
        ("warning", "inseparable"): 0,
        ("accuracy", "learned", "adjusted"): 0.85,
        ("accuracy", "held_out", "plain"): 0.73,
        ("f1", "learned", "plain"): 0.82,
        ("log_loss", "held_out", "adjusted"): 0.51,
        ("worst_cell_accuracy", "learned", "plain"): 0.32,
        ("r", "governing", "labels"): 0.7,
        ("r", "governing", "text"): -0.3,
        ("r_pair_info", "Red", "governing", "true"): 1,
        ("shifts_total", "governing", "labels"): 1,
        ("shifts_total", "governing", "text"): 2,
        ("v", "governing"): 10,
        ("trust", "governing"): 0.95,
        ("predictability", "governing"): 0.2,
        ("worth_adjusting", "governing"): 1,
        ("pz", "governing", "true"): 0.55,
        ("confounder_values", "governing"): 2,
        ("cell_accuracy", "Red", "governing", "adjusted", "false"): 0.6,
        ("cell_accuracy", "Red", "governing", "plain", "false"): 0.31,
        ("cell_labels_total", "Red", "governing", "false"): 100,
        ("selection_diagnosis", "depends_on_text"): 1,
        ("selection_diagnosis", "at_random"): 0,
        ("selection_labelled_ratio",): 0.66,
        ("selection_predictability",): 0.15,
        ("selection_effective_sample_size",): 420,
        ("selection_clipped_ratio",): 0.01,
        ("selection_uncovered_ratio",): 0.02,
        ("selection_weighted_accuracy", "adjusted"): 0.78,
        ("selection_weighted_accuracy", "plain"): 0.63,
        ("selection_audited_total",): 15,
        ("selection_audited_accuracy",): 0.77,
        ("selection_depends_on_label",): 0,
    }
    series = scrape(monitor)
    assert {key: series.get(key) for key in expected} == expected
    assert series["snapshot_age_seconds",] == pytest.approx(time.time() - TASK.snapshot_time, abs=60)


def test_what_is_not_known_has_no_series(monitor):
    assert {name for name, *_ in scrape(monitor)} == {"build_info", "ready"}
    young = replace(GOVERNING, r_of=None, r_labels=None, r_text=None, worth_adjusting=None, cells=[])
    status = replace(STATUS, time=None, holdout=None, recent_accuracy=None, confounders=[young], selection=None)
    monitor.engine = EngineStats(status)
    series = scrape(monitor)
    absent = {"r", "r_pair_info", "worth_adjusting", "label_age_seconds", "selection_diagnosis", "lag_records"}
    assert not absent & {name for name, *_ in series}
    assert ("recent_accuracy", "adjusted") not in series
    assert series["shifts_total", "governing", "text"] == 2


def test_series_stay_few_at_the_limits(monitor):
    values, labels = [f"z{j}" for j in range(MAX_VALUES)], [f"y{i}" for i in range(1000)]
    cells = [Cell(label, z, i * j, 0.5, 0.5) for i, label in enumerate(labels) for j, z in enumerate(values[-9:])]
    shares = {value: j / sum(range(MAX_VALUES)) for j, value in enumerate(values)}
    status = replace(
        STATUS,
        confounders=[replace(GOVERNING, name=f"c{k}", shares=shares, cells=cells) for k in range(MAX_CONFOUNDERS)],
        shares=replace(STATUS.shares, classes={label: Share(i / 499_500, 0, 1) for i, label in enumerate(labels)}),
        sources=[replace(STATUS.sources[0], name=f"s{k}") for k in range(MAX_SUGGESTIONS)],
    )
    reasons = {f"kind {i}": 1 for i in range(1000)}
    monitor.process = replace(PROCESS, tasks=(replace(TASK, engine=EngineStats(status)),), dead_letters=reasons)
    series = scrape(monitor)
    assert len(series) < 1200  # As docs/metrics.md promises.
    assert {("pz", "c0", values[-1]), ("share", "y999"), ("cell_labels_total", "y999", "c7", values[-1])} < {*series}
    assert sum(value for (name, *_), value in series.items() if name == "dead_letters_total") == 1000


def test_tenants_have_totals_and_a_bounded_number_of_series(monitor, tool):
    learners = [TaskStats(n, "learner", engine=EngineStats.of(Tenants(1000, name), 2)) for n, name in enumerate("ab")]
    monitor.process = ProcessStats((*learners, TaskStats(2, "standby", lag=5)), total_tasks=4)
    series = scrape(monitor)

    def tenants(metric):
        return {labels[-1] for name, *labels in series if name == metric}

    assert (len(tenants("tenant_messages_total")), len(tenants("tenant_classes"))) == (MAX_LISTED, MAX_IN_FULL)
    assert {"a-0", "a-999", "b-0"} < tenants("tenant_classes")  # Those with a warning, and the busiest.
    expected = {
        ("tasks", "learner"): 2,
        ("tasks", "standby"): 1,
        ("lag_records", "2"): 5,
        ("messages_total", "1"): 1000,
        ("models", "1"): 1000,
        ("models_warned", "1"): 1,
        ("models_bytes", "1"): 100_000,
        ("tenant_r", "governing", "text", "1", "b-0"): -0.3,
        ("tenant_messages_total", "1", "b-900"): 900,
        ("tenant_learned_total", "1", "b-900"): 2,
        ("tenant_waiting_messages", "1", "b-900"): 4,
        ("tenant_recent_accuracy", "adjusted", "1", "b-900"): 0.6,
    }
    assert {key: series.get(key) for key in expected} == expected
    assert linted(monitor, tool) == (0, "")


def linted(monitor, tool):
    text = get(monitor, "/metrics")[1]
    command = [tool("promtool"), "check", "metrics"]
    lint = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", timeout=120)
    return lint.returncode, lint.stderr


def test_values_stay_text_and_promtool_passes(monitor, tool):
    value = 'say "sí" \\ then\nstreamadj_v{confounder="x"} 1 🙂'
    status = replace(STATUS, confounders=[replace(GOVERNING, shares={value: 1.0})])
    monitor.engine = EngineStats.of(Tenants(1, 'a"} or up{b="%', status))
    series = scrape(monitor)
    assert series["tenant_pz", "governing", "a%22} or up{b=%22%25-0", value] == 1
    assert ("v", "x") not in series
    assert linted(monitor, tool) == (0, "")


def test_latency_is_a_cumulative_histogram(monitor):
    monitor.process = ProcessStats()
    for batch in ([-2.0, 0.1, np.nan], [], [0.11, 1.0, 7200]):
        monitor.latency.observe_many(np.array(batch))
    series = scrape(monitor)
    buckets = [series["latency_seconds_bucket", le] for le in ("0.005", "0.1", "0.25", "1.0", "3600.0", "+Inf")]
    assert buckets == [1, 2, 3, 4, 4, 5]
    assert series["latency_seconds_sum",] == pytest.approx(7201.21)


def test_ready_follows_the_flag(monitor):
    assert (get(monitor, "/healthz")[0], get(monitor, "/readyz")[0], scrape(monitor)["ready",]) == (200, 503, 0)
    monitor.ready = True
    assert (get(monitor, "/readyz?verbose")[0], scrape(monitor)["ready",]) == (200, 1)
    assert get(monitor, "/")[0] == 404


@pytest.mark.parametrize(("stall", "status"), [(1e-9, 503), (3600, 200)])
def test_a_loop_that_stops_beating_is_neither_healthy_nor_ready(stall, status):
    with Monitor(port=0, stall=stall) as monitor:
        monitor.ready = True
        assert get(monitor, "/healthz")[0] == 200
        monitor.beat()
        assert get(monitor, "/healthz")[0] == get(monitor, "/readyz")[0] == status


def test_a_silent_client_holds_up_nobody(monitor):
    with socket.create_connection((monitor.host, monitor.port)):
        assert get(monitor, "/healthz")[0] == 200


def test_it_listens_on_loopback_and_frees_its_port():
    with Monitor(port=free_port()) as first:
        assert first._server.server_address[0] == "127.0.0.1"
        get(first, "/metrics")
        with pytest.raises(StreamadjError, match=f"port {first.port}: .*in use"), Monitor(port=first.port):
            pass
    with Monitor(port=first.port) as second:
        assert get(second, "/healthz")[0] == 200


def test_an_impossible_port_is_a_clear_error():
    with pytest.raises(StreamadjError, match="port 70000"), Monitor(port=70_000):
        pass
