"""Why a model labels a text as it does."""

from collections.abc import Iterable
from typing import TypedDict

from streamadj.engine import Engine
from streamadj.errors import StreamadjError
from streamadj.records.columns import Columns
from streamadj.records.parse import parse_dicts

ByClass = dict[str, float]


class Word(TypedDict):
    """A word's or a pair's centred log-odds."""

    word: str
    plain: ByClass
    adjusted: ByClass


class Explanation(TypedDict):
    label: str
    proba: ByClass
    plain_proba: ByClass
    words: list[Word]


def explanation(engine: Engine, text: str) -> Explanation:
    if len(classes := engine.classes) < 2:
        raise StreamadjError("the model has not yet seen two classes, so no word has a weight")
    parsed = parse_dicts([{"text": text}], Columns())
    if parsed.bad:
        raise StreamadjError(f"the text cannot be explained: {parsed.bad[0][1]}")

    def by_class(values: Iterable[float]) -> ByClass:
        return {name: round(float(value), 6) for name, value in zip(classes, values, strict=True)}

    predictions = engine.score(parsed.batch)
    return Explanation(
        label=predictions.labels[0].as_py(),
        proba=by_class(predictions.proba[0]),
        plain_proba=by_class(predictions.plain_proba[0]),
        words=[
            Word(word=word, plain=by_class(plain), adjusted=by_class(own)) for word, plain, own in engine.explain(text)
        ],
    )
