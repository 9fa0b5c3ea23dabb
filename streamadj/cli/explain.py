"""streamadj explain"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamadj.cli.options import FILE

if TYPE_CHECKING:
    from streamadj.report.explanation import Explanation

_SAME = 0.02
"""A difference in log-odds that changes no reading."""
_AS_PLAIN = (
    " Adjustment changes next to nothing here. track predicts as the plain model does unless it sees a shift; "
    "a model with --strategy backdoor always adjusts."
)


@click.command()
@click.argument("model", type=FILE)
@click.argument("text")
@click.option("--top", type=click.IntRange(min=1), default=30, show_default=True, help="The most words to list.")
@click.option("--json", "as_json", is_flag=True, help="Print every word and every class, for programs.")
def explain(model: Path, text: str, top: int, as_json: bool) -> None:
    """Show what each word of TEXT does in a saved MODEL.

    Lists each word's share of the log-odds, with and without adjustment.
    """
    import json

    from streamadj.engine import Engine
    from streamadj.replay.terminal import echo
    from streamadj.report.explanation import explanation

    found = explanation(Engine.load(model), text)
    echo([json.dumps(found)] if as_json else _tell(found, top))


def _tell(found: "Explanation", top: int) -> list[str]:
    """Lines for a person: the weightiest words, from those that speak for the predicted class to those against."""
    from streamadj.replay.summary import paragraph, table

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
    is_plain = all(abs(plain - own) < _SAME for _, plain, own in words)
    return [
        *lines,
        *table([[f"Log-odds toward {label}", "plain", "adjusted", "change"], *rows]),
        "",
        *paragraph("Each column sums to the text's log-odds, less those of an empty text." + _AS_PLAIN * is_plain),
    ]
