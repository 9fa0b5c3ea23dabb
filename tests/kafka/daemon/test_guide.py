"""The commands of docs/deployment.md, as they stand there."""

import json
import random
import re
import shlex
import time
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest
from click.testing import CliRunner

from streamadj.cli import main
from streamadj.engine import Engine
from tests.kafka.broker import free_port
from tests.kafka.harness import by_id, post, succeeds, until

pytestmark = pytest.mark.kafka
GUIDE = (Path(__file__).parents[3] / "docs/deployment.md").read_text()
WORDS = {"refund": "I want my money back", "delivery": "where is the late parcel"}


def tickets():
    chance = random.Random(0)
    for number in range(600):
        topic, shop = chance.choice(list(WORDS)), ["north", "west", "south"][number % 3]
        text = " ".join(chance.sample(WORDS[topic].split(), 3))
        yield {"id": number, "time": 1_700_000_000 + 600 * number, "shop": shop, "text": text, "topic": topic}
    yield {"id": 600, "time": 1_700_400_000, "shop": "north", "text": "money", "topic": "refnud"}


@pytest.mark.either_client("kafka-python")
def test_the_guide(deploy, tmp_path, monkeypatch):
    deployment, port = deploy(partitions=0, name="helpdesk"), free_port()
    settings = {"BOOTSTRAP": deployment.address, "CLIENT": deployment.config.client}
    for name, value in (settings | {"METRICS_PORT": 0, "PREDICT_PORT": port}).items():
        monkeypatch.setenv(f"STREAMADJ_{name}", str(value))
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(tickets()).to_csv("tickets.csv", index=False)
    deployment.file = tmp_path / "daemon.toml"
    deployment.file.write_text(re.search(r"```toml\n(.*?)```", GUIDE, re.DOTALL)[1])

    def all_learn():
        return len({task["learner"] for task in deployment.settle()["tasks"]} - {None}) == len(deployment.processes)

    for line in "".join(re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL)).splitlines():
        program, *words = shlex.split(re.sub(r"-port \d+", "-port 0", line))
        if program == "curl":
            assert post(port, json.loads(words[-1]))[1]["label"] == "refund"
        elif words[-1] == "&":
            deployment.spawn(*words[3:-1])
            until(all_learn)
        else:
            if words[0] == "pause":
                later = Mock(**{"time.return_value": time.time() + 3 * 3600})
                monkeypatch.setattr("streamadj.cli.kafka.time", later)  # So the guide's three hours begin now.
                deployment.send([{"id": "wrong", "shop": "south", "text": "parcel", "topic": "junk"}], "tickets")
                deployment.settle()
            succeeds(CliRunner().invoke(main, words))
    assert len(by_id(deployment.read("predictions"))) == 602
    engine = Engine.load("helpdesk.sadj")
    assert {shop: sorted(engine.status(shop).classes) for shop in engine.models} == dict.fromkeys(
        ["north", "south"], sorted(WORDS)
    )
    scored = pd.read_csv("scored.csv").merge(pd.read_csv("tickets.csv").query("shop != 'west'"), on="id")
    assert (scored["label"] == scored["topic"]).mean() > 0.95
