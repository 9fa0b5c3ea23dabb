import json
import re
import shlex
import shutil
import subprocess
from itertools import combinations

import kubernetes_validate
import pytest
import yaml

from streamadj.cli import main
from streamadj.kafka.config import Config
from streamadj.monitoring import EngineStats, Monitor
from streamadj.monitoring.process import Requests
from tests.monitoring.deployed import ALERTS, COMPOSE, DASHBOARD, DEPLOY, EVERY_TENANT, PANELS, QUERIES, ROOT, load
from tests.monitoring.samples import PROCESS, Tenants

DOCKERFILE = (DEPLOY / "Dockerfile").read_text()


def passes(*command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr


def every_series():
    monitor = Monitor()
    monitor.requests = Requests()
    monitor.process, monitor.engine = PROCESS, EngineStats.of(Tenants(1))
    return {sample.name for family in monitor.collect() for sample in family.samples}


def test_promtool_passes_the_configuration_and_the_alerts_tests(tool, tmp_path):
    """Each scenario gets only the alerts that it asks about. promtool would evaluate all, for every minute of a day."""
    passes(tool("promtool"), "check", "config", DEPLOY / "prometheus/prometheus.yml")
    suite = yaml.load((DEPLOY / "prometheus/alerts.test.yml").read_text(), yaml.BaseLoader)  # 0x30 is no number here.
    groups = load("prometheus/alerts.yml")["groups"]
    for number, scenario in enumerate(suite["tests"]):
        names = {case["alertname"] for case in scenario["alert_rule_test"]}
        asked = [group | {"rules": [rule for rule in group["rules"] if rule["alert"] in names]} for group in groups]
        (tmp_path / f"{number}.rules").write_text(json.dumps({"groups": asked}))
        alone = suite | {"rule_files": [f"{number}.rules"], "tests": [scenario]}
        (tmp_path / f"{number}.test").write_text(json.dumps(alone))
    passes(tool("promtool"), "test", "rules", *tmp_path.glob("*.test"))


def test_every_alert_is_seen_to_fire():
    cases = [case for test in load("prometheus/alerts.test.yml")["tests"] for case in test["alert_rule_test"]]
    assert {case["alertname"] for case in cases if case["exp_alerts"]} == set(ALERTS)


def test_alerts_and_dashboard_use_only_metrics_that_exist():
    used = set(re.findall(r"streamadj_\w+", " ".join([*ALERTS.values(), *QUERIES.values()]).replace("(tenant_)?", "")))
    assert len(used) > 30
    assert used <= every_series()


@pytest.mark.parametrize(
    ("panel", "labels"),
    [
        (("Recent accuracy", "{{model}}"), '{model="adjusted"}'),
        (("r between label and confounder", "{{confounder}} from labels"), '{confounder="z"}'),
    ],
)
def test_the_dashboard_stops_drawing_measured_figures_when_labels_stop(tool, tmp_path, panel, labels):
    """Labels come for two hours, and messages go on."""
    series = {
        'streamadj_recent_accuracy{job="j", instance="a", model="adjusted"}': "0.8x400",
        'streamadj_r{job="j", instance="a", confounder="z", source="labels"}': "0.8x400",
        'streamadj_learned_total{job="j", instance="a"}': "0+1x120 120x280",
        'streamadj_messages_total{job="j", instance="a"}': "0+9x400",
    }
    drawn = {"170m": [{"labels": labels, "value": 0.8}], "190m": []}
    draws(tool, tmp_path, panel, series, drawn)


def test_a_counter_that_goes_back_draws_a_gap_and_no_spike(tool, tmp_path):
    series = {'streamadj_messages_total{job="j", instance="a"}': "6000+60x19 5000+60x19"}
    steady = [{"labels": "{}", "value": 1}]
    draws(tool, tmp_path, ("Throughput", "messages"), series, {"15m": steady, "22m": [], "30m": steady})


def draws(tool, folder, panel, series, drawn):
    query = QUERIES[panel].replace("$job", "j").replace("$tenant", EVERY_TENANT).replace("$__rate_interval", "5m")
    test = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [{"expr": query, "eval_time": at, "exp_samples": some} for at, some in drawn.items()],
    }
    (folder / "test.yml").write_text(yaml.safe_dump({"tests": [test]}))
    passes(tool("promtool"), "test", "rules", folder / "test.yml")


def test_the_docs_list_exactly_the_metrics_and_alerts():
    page = (ROOT / "docs/metrics.md").read_text("utf-8")
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", page, re.MULTILINE))
    metrics = {re.sub(r"^streamadj_(tenant_)?|_(bucket|count|sum)$", "", name) for name in every_series()}
    assert set(re.findall(r"`([a-z_\d]+)`", first_cells)) == metrics
    assert set(re.findall(r"`(Streamadj\w+)`", first_cells)) == set(ALERTS)


def test_panels_fit_the_grid_without_overlap():
    def cells(panel):
        x, y, w, h = (panel["gridPos"][key] for key in "xywh")
        assert x + w <= 24
        return {(i, j) for i in range(x, x + w) for j in range(y, y + h)}

    assert len({panel["id"] for panel in PANELS}) == len(PANELS)
    assert not any(cells(a) & cells(b) for a, b in combinations(PANELS, 2))


def test_grafana_is_given_the_dashboard_and_its_source():
    mounts = dict(volume.split(":")[:2] for volume in COMPOSE["grafana"]["volumes"])
    [provider], [source] = load("grafana/provider.yml")["providers"], load("grafana/datasource.yml")["datasources"]
    assert mounts["./grafana/dashboard.json"].rpartition("/")[0] == provider["options"]["path"]
    assert source["url"].removeprefix("http://").split(":")[0] in COMPOSE
    assert source["jsonData"]["timeInterval"] == load("prometheus/prometheus.yml")["global"]["scrape_interval"]
    assert source["type"] == DASHBOARD["templating"]["list"][0]["query"]


def test_compose_accepts_its_file(tool):
    compose = (
        ["docker-compose"] if shutil.which("docker-compose") or not has_compose_plugin() else ["docker", "compose"]
    )
    passes(tool(compose[0]), *compose[1:], "--file", DEPLOY / "compose.yaml", "config", "--quiet")


def has_compose_plugin():
    docker = shutil.which("docker")
    return docker and subprocess.run([docker, "compose"], capture_output=True, timeout=120).returncode == 0


def test_compose_mounts_what_exists_and_listens_on_loopback():
    sources = [volume.split(":")[0] for service in COMPOSE.values() for volume in service.get("volumes", ())]
    assert [source for source in sources if not (DEPLOY / source).exists()] == ["kafka"]  # A named volume.
    assert {port.split(":")[0] for service in COMPOSE.values() for port in service.get("ports", ())} == {"127.0.0.1"}


def test_the_demos_feed_daemon_and_prometheus_agree():
    name, *arguments = shlex.split(COMPOSE["feed"]["command"])
    main.commands[name].make_context(name, list(arguments), **main.context_settings)  # Click keeps its --help.
    config = Config.load(DEPLOY / "demo.toml")
    flags = [arguments[arguments.index(flag) + 1] for flag in ("--bootstrap", "--topic", "--labels-topic")]
    assert flags == [config.bootstrap, config.messages, config.labels]
    assert f"://{config.bootstrap}," in COMPOSE["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    [found] = load("prometheus/prometheus.yml")["scrape_configs"][0]["dns_sd_configs"]
    assert (found["names"], found["port"]) == (["daemon"], config.metrics_port)


@pytest.mark.parametrize("name", [*load("kubernetes/kustomization.yaml")["resources"], "autoscale/autoscaler.yaml"])
def test_manifests_follow_the_schemas(name):
    kubernetes_validate.validate(load(f"kubernetes/{name}"), "1.31", strict=True)


def test_the_manifests_for_predictions_follow_the_schemas_and_agree(monkeypatch):
    service, patch = (load(f"kubernetes/predict/{name}.yaml") for name in ("service", "deployment"))
    for manifest in (service, patch):
        kubernetes_validate.validate(manifest, "1.31", strict=True)
    [daemon] = patch["spec"]["template"]["spec"]["containers"]
    for variable in daemon["env"]:
        monkeypatch.setenv(variable["name"], variable.get("value", "a token"))
    [port], config = daemon["ports"], Config.load(DEPLOY / "kubernetes/streamadj.toml")
    assert (port["name"], port["containerPort"]) == (service["spec"]["ports"][0]["targetPort"], config.predict_port)
    names = [variable["name"] for variable in daemon["env"]]  # Kubernetes fills in only those that come earlier.
    assert config.predict_url == f"http://$(POD_IP):{config.predict_port}"
    assert names.index("POD_IP") < names.index("STREAMADJ_PREDICT_URL")
    assert "http" in re.findall(r"^ARG EXTRAS=(.*)", DOCKERFILE, re.MULTILINE)[0].split(",")


def test_the_autoscaler_scales_the_deployment_by_what_its_pods_request():
    autoscaler, deployment = load("kubernetes/autoscale/autoscaler.yaml")["spec"], load("kubernetes/deployment.yaml")
    target, [metric] = autoscaler["scaleTargetRef"], autoscaler["metrics"]
    assert (target["kind"], target["name"]) == (deployment["kind"], deployment["metadata"]["name"])
    assert (
        metric["resource"]["name"] in deployment["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]
    )


def test_the_image_is_not_root_and_finds_its_mounts():
    pod = load("kubernetes/deployment.yaml")["spec"]["template"]["spec"]
    [daemon] = pod["containers"]
    mounts = {mount["name"]: mount["mountPath"] for mount in daemon["volumeMounts"]}
    config = json.loads(re.findall(r"^CMD (.*)", DOCKERFILE, re.MULTILINE)[-1])[-1]
    assert int(re.findall(r"^USER (\S+)", DOCKERFILE, re.MULTILINE)[-1]) == pod["securityContext"]["fsGroup"] != 0
    assert f"NUMBA_CACHE_DIR={mounts['kernels']} " in DOCKERFILE
    assert config == f"{mounts['config']}/streamadj.toml" == COMPOSE["daemon"]["volumes"][0].split(":")[1]
    assert Config.load(DEPLOY / "kubernetes/streamadj.toml").metrics_port == daemon["ports"][0]["containerPort"]
