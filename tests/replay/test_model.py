"""A model for each tenant, and the command that changes a model file."""

import json
import random
from pathlib import Path

import pytest

SHOPS = {"north": ["farms", "ports"], "south": ["rain", "sun", "snow"]}


@pytest.fixture(autouse=True)
def records(write):
    """Both shops number their messages from 0, and the last ten of each have no label."""
    rng = random.Random(0)
    rows = [
        {"id": i, "shop": shop, "text": f"{(word := rng.choice(words))} w{rng.randrange(9)}", "author": f"a{i % 5}"}
        | {"label": word if i < 90 else None, "side": rng.choice("lr")}
        for i in range(100)
        for shop, words in SHOPS.items()
    ]
    write("all.jsonl", rows)
    write("north.jsonl", [row for row in rows if row["shop"] == "north"])
    return rows


@pytest.fixture
def status(cli):
    return lambda flags="": json.loads(cli(f"model list m --json {flags}").stdout)


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_a_tenant_gets_what_a_run_on_its_records_alone_gives(cli):
    together = lines(cli("replay all.jsonl --model-per shop --predictions - --save m"))
    alone = lines(cli("replay north.jsonl --predictions - --save alone"))
    assert [p for p in together if p["model"] == "north"] == [p | {"model": "north"} for p in alone]
    cli("model export m north exported")
    expected = [p["proba"] for p in lines(cli("predict alone north.jsonl"))]
    for model in ("m", "exported"):
        assert [p["proba"] for p in lines(cli(f"predict {model} north.jsonl"))] == expected
    assert b"south" not in Path("exported").read_bytes()
    assert cli("explain m farms --model north").stdout == cli("explain alone farms").stdout
    assert "--model" in cli("explain m farms", 1).stderr


@pytest.mark.parametrize("flags", ["", "--no-follow"])
def test_means_and_unknown_tenants(cli, write, flags):
    cli("replay all.jsonl --model-per shop --save m")
    means = lines(cli(f"predict m all.jsonl --by author {flags}"))
    assert {(mean["model"], *sorted(mean["proba"])) for mean in means} == {(k, *sorted(v)) for k, v in SHOPS.items()}
    write("new.jsonl", [{"shop": "east", "text": "farms"}, {"shop": "north", "text": "farms"}])
    result = cli(f"predict m new.jsonl {flags}")
    assert [p["label"] for p in lines(result) if p["label"]] == ["farms"]
    assert result.stderr


def test_past_the_limit_a_tenant_is_refused_by_name_and_the_others_go_on(cli):
    summary = json.loads(cli("replay all.jsonl --model-per shop --max-models 1 --json").stdout)
    assert [model["name"] for model in summary["status"]["models"]] == ["north"]
    assert "'south'" in json.dumps(summary["skipped"]) + json.dumps(summary["dropped"])


def test_the_models_that_need_attention_come_first(cli, write, records):
    stale = [
        {"shop": "west", "text": f"w{i % 2}", "label": "ab"[i % 2] if i < 50 else None, "time": 86_400 * 30 * i}
        for i in range(3000)
    ]
    write(
        "more.jsonl", [*(row | {"time": 0} for row in records), *(row | {"id": f"w{i}"} for i, row in enumerate(stale))]
    )
    text = cli("replay more.jsonl --model-per shop --time-format seconds --save m").stdout
    assert text.index("  west ") < min(text.index(f"  {shop} ") for shop in SHOPS)
    assert "  west " in cli("model list m").stdout


def test_a_label_that_is_not_among_the_classes_is_lost_and_its_message_is_scored(cli, records):
    summary = json.loads(cli("replay all.jsonl --id= --classes farms,Ports --json").stdout)
    assert (sorted(summary["status"]["classes"]), summary["status"]["counts"]["messages"]) == (["Ports", "farms"], 200)
    assert (summary["dropped"]["rows"], summary["dropped"]["examples"][0]["place"]) == (90, "all.jsonl, line 2")
    assert "all.jsonl, line 2" in cli("replay all.jsonl --classes farms,ports --strict", 1).stderr


def test_rename_fold_and_retire(cli, status):
    cli("replay all.jsonl --id= --confounder side --save m")
    assert "there is a 'Sun' already; fold merges" in cli("model rename m rain Sun", 1).stderr
    assert "no other 'hail' to fold 'rain' into; rename" in cli("model fold m rain hail", 1).stderr
    assert "hail" in cli("model retire m hail", 1).stderr
    for line in ("rename m farms fields", "fold m snow rain", "retire m sun", "rename m l left --confounder side"):
        cli(f"model {line}")
    assert (sorted(status()["classes"]), sorted(status()["confounders"][0]["shares"])) == (
        ["fields", "ports", "rain"],
        ["left", "r"],
    )
    Path("new.csv").write_text("text\nfarms\nsnow\nsun\n")
    farms, snow, sun = lines(cli("predict m new.csv --no-follow"))
    assert (farms["label"], snow["label"], "sun" in sun["proba"]) == ("fields", "rain", False)


def test_a_change_may_be_for_one_tenant(cli, status):
    cli("replay all.jsonl --model-per shop --save m")
    cli("model rename m rain farms --model south")
    cli("model retire m farms --model north")
    assert [sorted(status(f"--model {shop}")["classes"]) for shop in SHOPS] == [["ports"], ["farms", "snow", "sun"]]


def test_erasure(cli, status):
    cli("replay all.jsonl --model-per shop --save m")
    assert "erased: 1" in cli("model erase m --id 99 --model north").stdout
    assert "erased: 4" in cli("model erase m --author a0").stdout
    assert status()["waiting"]["messages"] == 15
    cli("model erase m --id 98 --tenant south", 2)
    cli("model erase m --tenant south")
    assert [model["name"] for model in status()["models"]] == ["north"]
    assert not any(word in Path("m").read_bytes() for word in (b"south", b"snow"))
    assert "east" in cli("model erase m --tenant east", 1).stderr
