"""The report's words, on real corpora."""

import pytest

from streamadj.engine import Engine
from streamadj.io import Source
from streamadj.records.columns import Columns
from streamadj.report.recorder import Recorder
from streamadj.settings import Settings

HEALTH = {"obamacare", "aca", "health", "care", "healthcare", "medicare", "medicaid", "getcovered"}
BENCHES = {"minister", "government", "opposition", "benches", "?"}


@pytest.mark.parametrize(
    ("corpus", "confounder", "expected"), [("congress", "healthcare", HEALTH), ("lords", "governing", BENCHES)]
)
def test_the_confounder_s_words_lead(data, corpus, confounder, expected):
    recorder = Recorder(Engine(Settings(confounders=(confounder,), label_delay=28 * 86_400)))
    for batch in (
        Source([data / f"{corpus}.parquet"], Columns(label="party", confounders=(confounder,))).table().to_batches()
    ):
        recorder.replay(batch)
    leading = [change.word for change in recorder.words().changes[:5]]
    assert sum(bool(expected & set(word.replace("#", "").split())) for word in leading) >= 3, leading
