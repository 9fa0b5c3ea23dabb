from pathlib import Path

import pytest

from streamadj.replay.demo import run_demo
from streamadj.replay.parliament import generate


def test_the_parliament_is_seeded_and_changes_its_government():
    speeches = generate(2000, seed=3)
    assert speeches == generate(2000, seed=3) != generate(2000, seed=4)
    harbour_rules = [(s["party"] == "Harbour") == (s["governing"] == "government") for s in speeches]
    assert 0.9 < sum(harbour_rules[:1200]) / 1200 < 1
    assert 0 < sum(harbour_rules[1200:]) / 800 < 0.1


@pytest.mark.parametrize("seed", [1, 2])
def test_the_plain_model_fails_and_the_adjusted_one_recovers(seed):
    demo = run_demo(seed, Path("demo.html"))
    before, after, _, rest = demo.periods
    assert before.plain > 0.9
    assert before.adjusted > before.plain - 0.02
    assert after.plain < before.plain - 0.3
    assert after.adjusted > 0.85
    assert rest.adjusted > 0.9
    assert any(event["kind"] == "shift" and event["time"] >= demo.change for event in demo.events)


def test_the_demo_says_that_its_data_is_generated(cli):
    assert "The data is generated" in cli("demo").stdout
    assert "The data is generated" in Path("streamadj-demo.html").read_text()
