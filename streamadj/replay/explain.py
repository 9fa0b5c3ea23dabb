"""Why a model labels a text as it does."""

from collections.abc import Iterable, Mapping
from typing import Any

from streamadj.engine import Engine
from streamadj.errors import StreamadjError
from streamadj.records.columns import Columns
from streamadj.records.parse import parse_dicts
from streamadj.replay.summary import paragraph, table

_SAME = 0.02
"""A difference in log-odds that changes no reading."""
_AS_PLAIN = (
    " Adjustment changes next to nothing here. track predicts as the plain model does unless it sees a shift; "
    "a model with --strategy backdoor always adjusts."
)


def explanation(engine: Engine, record: Mapping[str, Any], vector: str | None = None) -> dict[str, Any]:
    """Of a text and its suggestions, with its whole vector as it was typed, by an engine without tenants.

    Its ``words`` have the centred log-odds of each word, pair, ``[vector]`` and ``[suggestion NAME]``, by class.
    """
    columns = Columns(vectors=("vector",) if vector else (), suggestions=engine.settings.suggestions)
    message, _, bad, dropped = parse_dicts([{**record, "vector": vector}], columns)
    for _, reason in (*bad, *dropped):
        raise StreamadjError(f"the message cannot be explained: {reason}")
    if len(classes := (predictions := engine.score(message)).classes) < 2:
        raise StreamadjError("the model has not yet seen two classes, so no word has a weight")

    def by_class(values: Iterable[float]) -> dict[str, float]:
        return {name: round(float(value), 6) for name, value in zip(classes, values, strict=True)}

    return {
        "label": predictions.labels[0].as_py(),
        "proba": by_class(predictions.proba[0]),
        "plain_proba": by_class(predictions.plain_proba[0]),
        "words": [
            {"word": word, "plain": by_class(plain), "adjusted": by_class(own)}
            for word, plain, own in engine.explain(message)
        ],
    }


def tell(found: Mapping[str, Any], top: int, adjusts: bool) -> list[str]:
    """Lines for a person: the weightiest words, from those that speak for the predicted class to those against."""
    label, plain_label = found["label"], max(found["plain_proba"], key=found["plain_proba"].__getitem__)
    lines = [
        f"Adjusted model: {label} ({found['proba'][label]:.1%})",
        f"Plain model:    {plain_label} ({found['plain_proba'][plain_label]:.1%})",
        "",
    ]
    words = [(word["word"], word["plain"][label], word["adjusted"][label]) for word in found["words"]]
    if not words:
        return [*lines, "The text has no words."]
    words.sort(key=lambda word: -max(abs(word[1]), abs(word[2])))
    shown = sorted(words[:top], key=lambda word: -word[2])
    if rest := words[top:]:
        shown.append((f"({len(rest):,} more)", sum(word[1] for word in rest), sum(word[2] for word in rest)))
    rows = [[word, *(f"{number:+z.3f}" for number in (plain, own, own - plain))] for word, plain, own in shown]
    is_plain = adjusts and all(abs(plain - own) < _SAME for _, plain, own in words)
    return [
        *lines,
        *table([[f"Log-odds toward {label}", "plain", "adjusted", "change"], *rows]),
        "",
        *paragraph("Each column sums to the log-odds, less those of an empty message." + _AS_PLAIN * is_plain),
    ]
