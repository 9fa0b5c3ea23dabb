"""Turkish İ and ı, in new models and in stored ones."""

import pytest

from streamadj.engine import Engine
from streamadj.features.texts import words
from tests.engine.stored_model import FOLDER
from tests.engine.streams import reloaded, trained

SPELLINGS = ["diyarbakır", "DİYARBAKIR", "Diyarbakır", "DI\u0307YARBAKIR", "DİYARBAKIR".lower(), "D&#304;YARBAKIR"]
LESSON = [{"text": SPELLINGS[0], "label": "y0"}, {"text": "konya", "label": "y1"}] * 3


def chances(engine):
    return engine.score([{"text": text} for text in [*SPELLINGS, "unknown"]]).plain_proba[:, 0].tolist()


def test_a_new_model_reads_every_case_alike():
    *known, unknown = chances(reloaded(trained(LESSON)))
    assert set(known) == {known[0]} != {unknown}
    assert words("İzmir ışık") == ["izmir", "ışık"]


def test_a_model_of_format_1_keeps_its_words_apart():
    engine = Engine.load(FOLDER / "format-1.sadj")
    engine.process([row | {"time": "1971-01-01"} for row in LESSON] + [{"text": "", "time": "1971-01-02"}])
    small, capitals, initial, *_ = chances(reloaded(engine))
    assert small == initial != pytest.approx(capitals)


def test_categories_and_keywords_read_them_alike_too():
    engine = trained([{"text": "İZMİR", "label": name} for name in ("İyi", "iyi")], keywords={"city": ["izmir"]})
    assert (engine.classes, engine.status().confounders[1].shares) == (["İyi"], {"true": 1})
