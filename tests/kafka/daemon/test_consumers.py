"""The example programs in consumers/."""

from pathlib import Path

import pytest

from tests.kafka.harness import by_id, payload, speeches, succeeds

pytestmark = [pytest.mark.kafka, pytest.mark.either_client]
CONSUMERS = Path(__file__).parents[3] / "consumers"


def environment(deployment):
    settings = {"BOOTSTRAP": deployment.address, "METRICS_PORT": "0", "MODEL_TABLE_MB": "2"}
    settings["CLIENT"] = deployment.config.client
    return {f"STREAMADJ_{key}": value for key, value in settings.items()}


def test_the_consumer_of_tweets(deploy, tmp_path):
    deployment, file = deploy(partitions=0, name="congress"), tmp_path / "tweets.jsonl"
    texts = {"R": "Repeal Obamacare now", "D": "Raise the minimum wage"}
    tweets = [{"id": n, "time": 1.6e9 + n * 3600, "party": "RD"[n % 2], "author": "a"} for n in range(600)]
    file.write_bytes(b"\n".join(payload(tweet | {"text": texts[tweet["party"]]}) for tweet in tweets))
    late = ["--labels-topic", "tweet-labels", "--label-delay", "7d"]
    succeeds(deployment.cli("feed", file, "--label", "party", "--topic", "tweets", *late))
    deployment.spawn(program=CONSUMERS / "congress_tweets.py", env=environment(deployment))
    assert deployment.settle()["model"]["learned"] == 600
    assert [(each["label"], each["author"]) for each in deployment.read("predictions")[-2:]] == [("R", "a"), ("D", "a")]
    assert deployment.model().status().confounders[0].shares["true"] == pytest.approx(0.5, abs=0.01)


def test_the_consumer_of_speeches(deploy):
    deployment = deploy(partitions=0, name="parliament")
    succeeds(deployment.cli("feed", "--demo", 3000, "--topic", "speeches", "--label-delay", "0"))
    deployment.spawn(program=CONSUMERS / "parliament_speeches.py", env=environment(deployment))
    model = deployment.settle()["model"]
    assert (model["learned"], len(by_id(deployment.read("predictions")))) == (3000, 3000)
    assert model["accuracy"] > 0.7


def test_the_embedded_consumer(deploy):
    deployment = deploy()
    deployment.send(speeches(6000))
    program = deployment.spawn(deployment.file, "1", program=CONSUMERS / "embedded.py")
    assert program.wait(120) == 0
    assert program.log.read_text().startswith("governing shifted: r is now")
