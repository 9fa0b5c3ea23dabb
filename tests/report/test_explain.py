import json

import pytest
from click.testing import CliRunner

from streamadj.cli import main
from streamadj.limits import MAX_TEXT_BYTES
from streamadj.replay.parliament import generate


@pytest.fixture
def explain(replay, tmp_path):
    def run(*arguments, learned=1700, strategy="backdoor"):
        replay(generate(3000)[:learned], v=10, strategy=strategy).engine.save(tmp_path / "model.sadj")
        return CliRunner().invoke(main, ["explain", str(tmp_path / "model.sadj"), *arguments], catch_exceptions=False)

    return run


def test_adjustment_takes_from_the_word_of_the_side_and_not_from_that_of_the_party(explain):
    """Upland has been in opposition all along, which demands; Harbour speaks of ferries."""
    found = json.loads(explain("Demand ferries", "--json").stdout)
    words = {word["word"]: word for word in found["words"]}
    assert set(words) == {"demand", "ferries", "demand ferries"}
    side, party = (
        {model: words[word][model][label] for model in ("plain", "adjusted")}
        for word, label in (("demand", "Upland"), ("ferries", "Harbour"))
    )
    assert side["plain"] > max(0, 2 * side["adjusted"])
    assert min(party.values()) > 0
    # All the adjusted weights are smaller, so what counts is the part of its weight that each word keeps.
    assert party["adjusted"] / party["plain"] > 2 * side["adjusted"] / side["plain"]
    assert sum(found["proba"].values()) == pytest.approx(1, abs=1e-5)


def test_the_table_has_the_figures_of_the_json_and_sums_the_rest(explain):
    found = json.loads(explain("Demand ferries", "--json").stdout)
    lines = explain("Demand ferries", "--top", "1").stdout.splitlines()
    assert lines[0].startswith(f"Adjusted model: {found['label']}")
    assert "(2 more)" in lines[5]
    total = sum(word["adjusted"][found["label"]] for word in found["words"])
    assert sum(float(line.split()[-2]) for line in lines[4:6]) == pytest.approx(total, abs=0.002)


def test_track_is_said_to_predict_as_plain_only_until_the_shift(explain):
    def said(learned):
        return " ".join(explain("Demand ferries", learned=learned, strategy="track").stdout.split())

    assert "changes next to nothing" in said(1700)
    assert "changes next to nothing" not in said(1900)


def test_nothing_to_explain(explain):
    assert "no words" in explain(" ").stdout
    assert "not yet seen two classes" in explain("ferries", learned=1).stderr
    assert "cannot be explained" in explain("a" * (MAX_TEXT_BYTES + 1)).stderr
