"""A real Prometheus scrapes the demo's daemon and a standby, on a real broker, through a change of government.

It also scrapes a second deployment, which has tenants in two tasks and another model's suggestions.
"""

import json
import math
import os
import random
import re
import subprocess
import time
from contextlib import ExitStack, closing, suppress
from urllib.error import URLError
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
import yaml
from click.testing import CliRunner
from kafka import KafkaProducer

from streamadj.cli import main
from streamadj.replay.parliament import CHANGE, generate
from tests.kafka.broker import broker, free_port  # noqa: F401
from tests.kafka.forking import Forked
from tests.kafka.harness import Deployment, post, succeeds, until
from tests.monitoring.deployed import ALERTS, DEPLOY, EVERY_TENANT, QUERIES, load

pytestmark = pytest.mark.kafka

SPEECHES = 10_000
BEFORE, AFTER = int(CHANGE * SPEECHES) - 500, int(CHANGE * SPEECHES) + 600
"""The stream stops at these two speeches to be looked at. At the second, no label from after the change has come."""
VARIABLES = {"$__rate_interval": "10m", "$__range": "10m", "[1m]": "[10m]"}
SHOPS = {'O\'Neil & "Sons" (UK)': 0, "b": 1, "c": 1}
"""The tenants, and their partitions."""
MODEL = {
    "STREAMADJ_MODEL_SELECTION": "general",
    "STREAMADJ_MODEL_HORIZON": "25d",
    "STREAMADJ_MODEL_TUNING": "f1",
    "STREAMADJ_SNAPSHOT_EVERY": "2s",
}


class Stack:
    """The processes of compose.yaml, but for Grafana."""

    def __init__(self, folder, bootstrap, processes):
        self.folder, self.bootstrap, self.processes = folder, bootstrap, processes
        self.port, self.predict_port, self.shops_port, *self.daemons = (free_port() for _ in range(5))

    def end_later(self, process):
        self.processes.callback(process.wait)
        self.processes.callback(process.kill)

    def start_daemons(self):
        for port in self.daemons:
            flags = ["--config", DEPLOY / "demo.toml", "--bootstrap", self.bootstrap, "--metrics-port", port]
            predicts = ["--predict-port", self.predict_port] if port == self.daemons[0] else []
            log = self.folder / f"{port}.log"
            self.end_later(Forked(["consume", *flags, *predicts], self.folder, log, os.environ | MODEL))

    def start_prometheus(self, program):
        config = load("prometheus/prometheus.yml")
        config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "1s"}
        config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
        [job] = config["scrape_configs"]
        del job["dns_sd_configs"]
        job["static_configs"] = [{"targets": [f"127.0.0.1:{port}" for port in self.daemons]}]
        shops = [{"targets": [f"127.0.0.1:{self.shops_port}"]}]
        config["scrape_configs"].append({"job_name": "streamadj-shops", "static_configs": shops})
        (self.folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        flags = [f"--config.file={self.folder}/prometheus.yml", f"--storage.tsdb.path={self.folder}/tsdb"]
        flags.append(f"--web.listen-address=127.0.0.1:{self.port}")
        with (self.folder / "prometheus.log").open("w") as log:
            self.end_later(subprocess.Popen([program, *flags], stdout=log, stderr=log))

    def feed(self, records):
        path = self.folder / "feed.jsonl"
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        flags = ["--bootstrap", self.bootstrap, "--topic", "speeches", "--labels-topic", "speech-labels"]
        columns = ["--label", "party", "--confounder", "governing"]
        succeeds(CliRunner().invoke(main, ["feed", str(path), "--client", "confluent", *columns, *flags]))

    def api(self, path, **parameters):
        with urlopen(f"http://127.0.0.1:{self.port}/api/v1/{path}?{urlencode(parameters)}", timeout=30) as response:
            return json.load(response)["data"]

    def once(self, query, look):
        """What ``look`` sees at a moment at which the query is true.

        On a busy machine a scrape can time out. That blanks its series from the moment at which it began.
        """
        deadline = time.monotonic() + 300  # The first start compiles the kernels.
        while time.monotonic() < deadline:
            with suppress(URLError):
                if self.api("query", query=query, time=(moment := time.time()))["result"]:
                    seen = look(moment)
                    if self.api("query", query=query, time=moment)["result"]:
                        return seen
            time.sleep(0.25)
        pytest.fail(
            "\n".join([f"never true: {query}", *(log.read_text()[-1500:] for log in self.folder.glob("*.log"))])
        )

    def dashboard(self, moment, job="streamadj", tenant=EVERY_TENANT):
        """What each query draws: values by the panel's title and the legend as Grafana fills it in."""
        drawn = {}
        for (title, template), query in QUERIES.items():
            for variable, value in (VARIABLES | {"$job": job, "$tenant": tenant}).items():
                query = query.replace(variable, value)
            series = drawn[title, template] = {}
            for result in self.api("query", query=query, time=moment)["result"]:
                legend = template.replace("{{", "{").replace("}}", "}").format_map(result["metric"])
                assert legend not in series, f"{title} has two lines called {legend}"
                series[legend] = float(result["value"][1])
        return drawn

    def every_tenant(self, moment):
        menu = self.api("label/tenant/values", **{"match[]": "streamadj_tenant_messages_total"})
        # Grafana escapes what is special in a regular expression, and leaves quotes as they are.
        chosen = {name: re.sub(r"[$^*{}\[\]+?.()|]", r"\\\\\g<0>", name) for name in menu} | {None: EVERY_TENANT}
        return {name: self.dashboard(moment, "streamadj-shops", value) for name, value in chosen.items()}


def panel(drawn, title):
    return {legend: value for (name, _), series in drawn.items() if name == title for legend, value in series.items()}


def stages():
    """The speeches, three in four of which get their label 20 days late, in the three parts that are sent."""
    speeches, chance, lag = generate(SPEECHES, seed=0), random.Random(0), 800
    parts = [[], [], []]
    for i, speech in enumerate(speeches):
        part = parts[(i >= BEFORE) + (i >= AFTER)]
        part.append({key: value for key, value in speech.items() if key != "party"})
        if i >= lag and chance.random() < 0.75:
            earlier = speeches[i - lag]
            part.append({"id": earlier["id"], "party": earlier["party"], "time": speech["time"]})
    return parts


@pytest.fixture(scope="module")
def run(tool, broker, tmp_path_factory):  # noqa: F811
    """The running stack, and the dashboard before the change, just after it, and at the end."""
    with ExitStack() as processes:
        stack, looks = Stack(tmp_path_factory.mktemp("live"), broker.address, processes), []
        stack.start_prometheus(tool("prometheus"))
        for part, messages in zip(stages(), (BEFORE, AFTER, SPEECHES), strict=True):
            stack.feed(part)
            if not looks:
                stack.start_daemons()
            else:
                with closing(KafkaProducer(bootstrap_servers=broker.address)) as producer:
                    producer.send("speeches", b"not JSON").get(30)
                assert post(stack.predict_port, {"text": "Ports and ferries."})[0] == 200
            caught_up = (
                f"sum(streamadj_messages_total) == {messages} and sum(streamadj_connected) == 2"
                f" and sum(streamadj_predictions_total) == {messages} and sum(streamadj_lag_records) == 0"
                f" and sum(streamadj_dead_letters_total) == {len(looks)} and count(streamadj_snapshot_age_seconds)"
                f" and sum(streamadj_predict_requests_total) == {len(looks)}"
            )
            looks.append(stack.once(caught_up, stack.dashboard))
        yield stack, *looks


@pytest.fixture(scope="module")
def shops(run):
    """The second deployment's dashboard: by None for all its tenants, and by each name in the menu."""
    stack, columns = run[0], {"label": "party", "confounders": ["governing"], "suggestions": ["llm"]}
    settings = {"columns": columns | {"model_per": "shop"}, "metrics_port": stack.shops_port, "client": "confluent"}
    with closing(Deployment(stack.bootstrap, stack.folder, partitions=2, **settings)) as deployment:
        deployment.start()
        for number, (shop, partition) in enumerate(SHOPS.items(), start=1):
            records = [row | {"shop": shop, "llm": row["party"]} for row in generate(300 * number, seed=number)]
            for row in records[:: number + 1]:
                row["llm"] = {"Harbour": "Upland", "Upland": "Harbour"}[row["party"]]
            deployment.send(records, partition=partition)
        return stack.once(
            'sum(streamadj_tenant_learned_total{job="streamadj-shops"}) == 1800'
            f" and count(rate(streamadj_tenant_messages_total[10m])) == {len(SHOPS)}",  # A rate needs two scrapes.
            stack.every_tenant,
        )


def test_every_query_returns_data(run, shops):
    def drawn(look):
        return {key for key, series in look.items() if series and not any(map(math.isnan, series.values()))}

    assert drawn(run[-1]) | drawn(shops[None]) | drawn(shops["c"]) == QUERIES.keys()


def test_the_dashboard_shows_totals_or_the_chosen_tenant(shops):
    quoted = "O%27Neil & %22Sons%22 (UK)"
    assert shops.keys() == {None, quoted, "b", "c"}
    accuracies = [panel(shops[name], "Accuracy on the same messages")["llm"] for name in (quoted, "b", "c")]
    assert accuracies == pytest.approx([1 / 2, 2 / 3, 3 / 4], abs=0.01)
    assert panel(shops["c"], "r between label and confounder").keys() >= {"governing from labels"}
    assert panel(shops[None], "Models")["models"] == len(SHOPS)
    assert panel(shops[None], "Is it healthy?")["health"] > 0


def test_the_dashboard_sees_the_shift_in_the_text_before_the_labels(run):
    _, before, after, end = run
    r_before, r_after, r_end = (panel(look, "r between label and confounder") for look in (before, after, end))
    sign = math.copysign(1, r_before["governing from labels"])
    assert [sign * r["governing from labels"] > 0.5 for r in (r_before, r_after, r_end)] == [True, True, False]
    assert sign * r_after["governing from text"] < sign * r_before["governing from text"] - 0.2
    assert panel(before, "Has the confounder shifted?") == {"governing": 0}
    assert set(panel(after, "Shifts")) == {"governing shifted, going by the text"}
    assert panel(end, "Has the confounder shifted?")["governing"] >= 1
    assert "governing shifted, going by the labels" in panel(end, "Shifts")


def test_the_dashboard_tells_health_and_counts_each_message_once(run):
    *_, end = run
    assert panel(end, "Is it healthy?")["health"] > 0
    assert sorted(name.split()[-1] for name in panel(end, "Tasks")) == ["learner", "standby"]
    throughput = panel(end, "Throughput")
    assert 0 < throughput["messages"] < 1.5 * throughput["predictions written, of all models"]


def test_the_dashboard_shows_shares_within_their_intervals(run):
    *_, end = run
    shares = panel(end, "Class shares")
    classes = [name for name in shares if ", " not in name]
    assert sum(shares[name] for name in classes) == pytest.approx(1)
    assert all(shares[f"{name}, low"] < shares[name] < shares[f"{name}, high"] for name in classes)
    assert (panel(end, "Shares rest on"), panel(end, "Warnings")) == ({"text": 1}, {"none": 0})


def test_promtool_passes_what_each_process_serves(run, tool):
    for port in run[0].daemons:
        with urlopen(f"http://127.0.0.1:{port}/metrics", timeout=60) as response:
            command = [tool("promtool"), "check", "metrics"]
            lint = subprocess.run(command, input=response.read(), capture_output=True, timeout=120)
        assert (lint.returncode, lint.stderr) == (0, b"")


def test_every_alert_evaluates_on_real_series(run):
    def rules():
        return [rule for group in run[0].api("rules")["groups"] for rule in group["rules"]]

    assert {rule["name"]: rule["health"] for rule in rules()} == dict.fromkeys(ALERTS, "ok")
    until(  # One is pending for a moment when a deployment stops or a scrape times out.
        lambda: not any(rule["alerts"] for rule in rules() if rule["labels"]["severity"] == "critical"),
        what="no critical alert to be pending",
    )
