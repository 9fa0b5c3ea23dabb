"""streamadj explain"""

import json
from pathlib import Path
from typing import Any

import click

from streamadj.cli.options import FILE
from streamadj.cli.settings import some_model_options
from streamadj.cli.start import loaded
from streamadj.errors import StreamadjError
from streamadj.replay.terminal import echo


@click.command()
@click.argument("file", metavar="MODEL", type=FILE)
@click.argument("text")
@click.option("--top", type=click.IntRange(min=1), default=30, show_default=True, help="The most words to list.")
@click.option("--json", "as_json", is_flag=True, help="Print every word and every class, for programs.")
@click.option("--model", "tenant", metavar="NAME", help="The tenant, if there is a model for each.")
@click.option("--vector", metavar="NUMBERS", help="The message's vector, as in '[0.5, -1]'.")
@click.option("--suggestion", "answers", multiple=True, metavar="NAME=ANSWER", help="Another model's. Repeatable.")
@some_model_options("encoder")
def explain(
    file: Path,
    text: str,
    top: int,
    as_json: bool,
    tenant: str | None,
    vector: str | None,
    answers: tuple[str, ...],
    settings: dict[str, Any],
) -> None:
    """Show what each word of TEXT, and each other input, does in a saved MODEL.

    Lists each one's share of the log-odds, with and without adjustment.
    """
    from streamadj.replay.explain import explanation, tell

    engine = loaded(file, {"encoder": settings["encoder"]} if "encoder" in settings else {})
    if engine.settings.model_per and not tenant:
        raise StreamadjError(f"{file} has a model for each {engine.settings.model_per!r}; name one with --model")
    engine, message = engine.model(tenant) if tenant else engine, {"text": text}
    for name, _, answer in (item.partition("=") for item in answers):
        if name not in engine.settings.suggestions or not answer:
            raise StreamadjError(f"--suggestion needs NAME=ANSWER, with a name of {list(engine.settings.suggestions)}")
        message[name] = answer
    if vector and not engine.settings.vectors:
        raise StreamadjError("--vector: the model did not learn from a column of vectors")
    found = explanation(engine, message, vector)
    echo([json.dumps(found)] if as_json else tell(found, top, bool(engine.settings.names)))
