"""However a text is typed, it gives the same features."""

import html
import unicodedata

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamadj.errors import StreamadjError
from streamadj.features.keywords import Keywords
from streamadj.features.texts import Texts, words
from tests.engine.streams import trained


def likeness(learned, scored, **settings):
    """The cosine of two texts' bags, read off a model that has learned only the first."""
    engine = trained([{"text": "", "label": "other"}, {"text": learned, "label": "it"}], confounders=[], **settings)
    odds = np.log(engine.score([{"text": text} for text in ("", learned, scored)]).proba) @ [-1, 1]
    return (odds[2] - odds[0]) / (odds[1] - odds[0])


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("vote now", "VOTE Now"),
        ("strasse ΟΔΟΣ привет", "STRAßE οδος ПРИВЕТ"),
        ('don\'t say "no" - ever', "don’t say “no” — ever"),
        ("vote now or never", " vote\u00a0now\r\n\tor\u2009never\u200b"),
        ("r&d <b> café it's a b", "r&amp;d &lt;b&gt; caf&eacute; it&#39;s a&nbsp;b"),
        ("é 😀 it's", "&#233; &#x1F600; it&rsquo;s"),
        ("it's", "it&#146;s"),
        ("café việt 한국", unicodedata.normalize("NFD", "café việt 한국")),
        ("finance vote カタカナ", "ﬁnance ｖｏｔｅ ｶﾀｶﾅ"),
        ("ガス", "ｶﾞｽ"),
        ("government", "\ufeffgovern\u00adment"),
        ("❤ you", "❤\ufe0f you"),
        ("a b", "a\0b"),
    ],
)
def test_a_text_as_typed_is_the_clean_text(clean, typed):
    assert likeness(clean, typed) == pytest.approx(1)
    assert likeness(typed, clean) == pytest.approx(1)


@given(st.text("abzÉéßñü'\"<>&; -中😀", max_size=30))
def test_case_entities_and_decomposition_change_no_word(text):
    text = text.replace("&", "& ")
    assert words(html.escape(unicodedata.normalize("NFD", text.upper()))) == words(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#Vote @Some_One, 2016!", "#vote @some_one , 2016 !"),
        ("yes👍👍no", "yes 👍 👍 no"),
        ("我爱NLP", "我 爱 nlp"),
        ("ที่นี่", "ที่ นี่"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("AT&T &bogus; &#; #", "at & t & bogus ; & # ; #"),
        ("lone\ud83dsurrogate", "lone surrogate"),
        (" \n", ""),
    ],
)
def test_tokens(text, expected):
    assert words(text) == expected.split()


@pytest.mark.parametrize(
    ("one", "other"), [("vote", "#vote"), ("#vote", "@vote"), ("ab", "ba"), ("👍", "👎"), ("e", "é")]
)
def test_different_tokens_are_different_features(one, other):
    assert likeness(one, other) == 0


def test_order_counts_with_pairs_and_always_in_unspaced_scripts():
    assert likeness("not good", "good not", pairs=False) == pytest.approx(1)
    assert 0.5 < likeness("not good", "good not") < 0.95
    assert 0.5 < likeness("上海", "海上", pairs=False) < 0.95


def test_an_ellipsis_is_three_dots():
    assert likeness("wait... what", "wait… what", pairs=False) == pytest.approx(1)


def test_a_word_counts_once():
    assert likeness("vote now", "vote now now vote", pairs=False) == pytest.approx(1)


def test_keywords_match_whole_words_however_typed():
    expected = {"HEALTH\u00a0Care": True, "#ACA": True, "cafe\u0301": True, "#tag": True, "医疗保险": True}
    expected |= {"health": False, "care health": False, "academy": False, "tag": False, "疗医": False, "": False}
    found = Keywords(["health care", "aca", "Café", "#tag", "医疗"]).find(Texts.of(pa.array(list(expected))))
    assert dict(zip(expected, found.tolist(), strict=True)) == expected


def test_a_blank_keyword_is_refused():
    with pytest.raises(StreamadjError, match="no word"):
        Keywords(["aca", " "])
