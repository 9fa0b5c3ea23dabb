"""Vectors, suggestions and an encoder in a deployment."""

import json
import random
import shutil

import pandas as pd
import pytest
from click.testing import CliRunner

from streamadj import encoder
from streamadj.cli import main
from tests.kafka.harness import by_id, succeeds
from tests.replay.test_other_models import make_encoder, messages

pytestmark = [pytest.mark.kafka, pytest.mark.either_client]


def replayed(tmp_path, rows, *flags):
    pd.DataFrame(rows).to_csv(tmp_path / "rows.csv", index=False)
    command = ["replay", tmp_path / "rows.csv", "--label", "truth", "--predictions", tmp_path / "out.jsonl", *flags]
    succeeds(CliRunner().invoke(main, list(map(str, command))))
    return by_id([json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()])


def test_vectors_and_suggestions_give_the_predictions_of_replay(deploy, tmp_path):
    chance, flags = random.Random(0), ["--vector", "pair", "--vector", "length", "--suggestion", "llm"]
    rows = [
        row | {"pair": [chance.random(), len(row["truth"]) + chance.random()], "length": len(row["text"])}
        for row in messages(400)
    ]
    expected = replayed(tmp_path, rows, *flags)
    deployment = deploy(columns={"label": "truth", "vectors": ["pair", "length"], "suggestions": ["llm"]}, model={})
    succeeds(
        deployment.cli("feed", tmp_path / "rows.csv", "--topic", deployment.config.messages, "--label", "truth", *flags)
    )
    deployment.send([rows[0] | {"id": "longer", "pair": [1, 2, 3]}])
    deployment.start()
    deployment.settle()
    assert by_id(deployment.read("predictions")) == expected
    assert [letter["offset"] for letter in deployment.read("dead-letters")] == [400]


def test_the_journal_holds_the_encoders_vectors_and_another_encoder_is_refused(deploy, tmp_path):
    make_encoder(folder := tmp_path / "encoder")
    rows = list(messages(400))
    expected = replayed(tmp_path, rows, "--encoder", folder, "--save", tmp_path / "replayed.sadj")
    deployment = deploy(columns={"label": "truth"}, model={"encoder": str(folder)})
    deployment.send(rows)
    learner = deployment.spawn()
    deployment.settle()
    assert by_id(deployment.read("predictions")) == expected

    shutil.rmtree(folder)
    encoder._load.cache_clear()
    restored = deployment.model()
    assert deployment.status()["snapshots"][-1]["position"] == 0  # So it came from the journal.
    learner.terminate()
    assert learner.wait(120) == 0
    make_encoder(folder, seed=1)
    assert "is not the one that the model learned from" in deployment.cli("consume").output
    make_encoder(folder)
    encoder._load.cache_clear()
    new = [{"text": row["text"]} for row in messages(20, seed=1)]
    assert list(restored.score(new)) == list(restored.load(tmp_path / "replayed.sadj").score(new))
