"""Vectors, suggestions and encoders, in the commands and in the guide to them."""

import csv
import json
import random
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from model2vec import StaticModel
from tokenizers import Tokenizer, models, pre_tokenizers

GUIDE = Path(__file__).parents[2] / "docs/language-model.md"
MOODS = ["positive", "negative", "neutral"]
WORDS = 300
"""Of each mood: too many to learn from a few labels. Only their ends tell the mood."""


def messages(count, seed=0):
    """The language model is right but for the neutral messages, most of which it calls positive."""
    rng = random.Random(seed)
    for i in range(count):
        mood = rng.choice(MOODS)
        text = " ".join(f"word{rng.randrange(WORDS)}{mood[:3]}" for _ in range(3))
        llm = "positive" if mood == "neutral" and rng.random() < 0.7 else mood
        yield {"id": f"{seed}-{i}", "text": text + " okay" * (mood == "neutral"), "llm": llm, "truth": mood}


def make_encoder(folder, seed=0):
    """A static model that knows each word's mood."""
    words = ["[UNK]", *(f"word{i}{mood[:3]}" for mood in MOODS for i in range(WORDS))]
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    vectors = np.random.default_rng(seed).normal(0, 0.3, (len(words), 8)).astype(np.float32)
    vectors[1:, :3] += np.repeat(np.eye(3), WORDS, axis=0)
    StaticModel(vectors, tokenizer).save_pretrained(folder)


def accuracy(result, rows):
    lines = result.stdout.splitlines()
    return np.mean([json.loads(line)["label"] == row["truth"] for line, row in zip(lines, rows, strict=True)])


def test_a_suggestion_that_spells_the_classes_otherwise_is_pointed_out(cli, write):
    write("in.jsonl", [row | {"other": f"LABEL_{MOODS.index(row['llm'])}"} for row in messages(30)])
    said = cli("replay in.jsonl --label truth --suggestion llm --suggestion other").stdout
    assert re.findall(r"(\w+) has never matched a label", said) == ["other"]


def test_the_guide(cli):
    make_encoder("minishlab/potion-base-8M")  # A folder of that name comes before the hub.
    old, new = pd.DataFrame(messages(2000)), pd.DataFrame(messages(1000, seed=1))
    new["llm"] = new["llm"].sample(frac=1, random_state=0).to_numpy()  # The provider has swapped its model.
    old.drop(columns="truth").to_csv("messages.csv", index=False)
    new.drop(columns="truth").to_csv("new.csv", index=False)
    truth, said = pd.concat([old, new]).set_index("id")["truth"], []
    for line in "".join(re.findall(r"```sh\n(.*?)```", GUIDE.read_text().replace("\\\n", ""), re.DOTALL)).splitlines():
        said.append(cli(line.removeprefix("streamadj ")).stdout)
        if sheet := re.search(r"sample .* --out (\S+)", line):
            rows = pd.read_csv(sheet[1])
            rows.assign(label=rows["id"].map(truth)).to_csv(sheet[1], index=False)
    assert (pd.read_csv("corrected.csv")["label"] == old["truth"]).mean() > (old["llm"] == old["truth"]).mean() + 0.1
    before, after, _ = (float(lately) for lately in re.findall(r"(?m)^  llm +[\d,]+ +\S+ +(\S+)", "".join(said)))
    assert after < before - 0.1
    assert re.search(r"(?m)^  \[suggestion llm\] +[-+]\d", said[3])


def test_before_any_label_the_prediction_is_the_suggestion(cli, write):
    write("a.jsonl", rows := list(messages(30)))
    lines = cli("replay a.jsonl --suggestion llm --predictions -").stdout.splitlines()
    assert [json.loads(line)["label"] for line in lines] == [row["llm"] for row in rows]


def test_a_model_remembers_its_encoder_and_refuses_another(cli, write):
    make_encoder("encoder"), make_encoder("other", seed=1)
    write("few.jsonl", messages(40))
    write("new.jsonl", rows := list(messages(300, seed=1)))
    cli("replay few.jsonl --label truth --save words")
    cli("replay few.jsonl --label truth --encoder encoder --save m")
    assert (
        accuracy(found := cli("predict m new.jsonl"), rows)
        > 0.95
        > 0.8
        > accuracy(cli("predict words new.jsonl"), rows)
    )
    shutil.move("encoder", "moved")
    assert "If its folder has moved" in cli("replay new.jsonl --load m --encoder encoder", 1).stderr
    assert cli("predict m new.jsonl --encoder moved").stdout == found.stdout
    assert "is not the one that the model learned from" in cli("predict m new.jsonl --encoder other", 1).stderr
    assert "did not learn" in cli("predict words new.jsonl --encoder moved", 1).stderr
    assert re.search(r"(?m)^  \[vector\] +\+", cli("explain m 'word1pos word2pos' --encoder moved").stdout)


def test_vectors_serve_without_a_text_and_one_of_another_length_is_a_bad_row(cli):
    rng = np.random.default_rng(0)
    with open("a.csv", "w", newline="") as file:
        rows = [
            (json.dumps((rng.normal(i % 2 * 3, 1, 4) * [1, 1e3, 1e-3, 1]).tolist()), "ab"[i % 2]) for i in range(300)
        ]
        rng.shuffle(rows)
        csv.writer(file).writerows([("v", "label"), ("[1, 2]", "a"), *rows])
    summary = json.loads(cli("replay a.csv --vector v --save m --json").stdout)
    assert summary["status"]["scores"]["model"]["accuracy"] > 0.9
    assert (summary["skipped"]["reasons"], summary["skipped"]["examples"][0]["place"]) == (
        {"bad vector": 1},
        "a.csv, line 2",
    )
    for flags in ("", "--no-follow"):
        result = cli(f"predict m a.csv {flags}")
        assert (len(result.stdout.splitlines()), "a.csv, line 2" in result.stderr) == (300, True)


def test_a_text_under_another_name_is_not_passed_over_for_the_other_inputs(cli):
    frame = pd.DataFrame(messages(50)).rename(columns={"text": "body", "truth": "label"})
    frame.to_csv("a.csv"), frame.drop(columns="body").to_csv("bare.csv")
    assert "Name the right one with --text, or give --text ''" in cli("replay a.csv --suggestion llm", 1).stderr
    alone = cli("replay a.csv --suggestion llm --text '' --predictions - --save m")
    assert alone.stdout == cli("replay bare.csv --suggestion llm --predictions -").stdout
    assert "no column" not in alone.stderr + cli("predict m a.csv").stderr


@pytest.mark.parametrize("flags", ["--suggestion label", "--vector label", "--model-per label"])
def test_the_label_is_never_an_input(cli, flags):
    assert "is the label" in cli(f"replay in.jsonl {flags}", 1).stderr
