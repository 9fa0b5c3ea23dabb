"""streamadj predict"""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from streamadj.cli.options import FILE, message_options
from streamadj.errors import StreamadjError

if TYPE_CHECKING:
    from streamadj.io import Source


@click.command()
@click.argument("model", type=FILE)
@message_options
@click.option("--predictions", type=FILE, default="-", help="Write them here, as CSV or Parquet if the name says so.")
@click.option("--by", multiple=True, metavar="COLUMN", help="Average per author, or per value of a column. Repeatable.")
@click.option("--ask", type=float, metavar="RATE", help="Ask for labels of this share of messages, drawn at random.")
def predict(model: Path, source: "Source", predictions: Path, by: tuple[str, ...], ask: float | None) -> None:
    """Score messages with a saved MODEL, without learning.

    Writes a line of JSON for each message, in file order. Labels are not needed, and are ignored.
    """
    from streamadj.io.outputs import Output, check_outputs
    from streamadj.replay import predict as scoring
    from streamadj.replay.driver import PREDICTION_COLUMNS
    from streamadj.replay.summary import skipped_rows
    from streamadj.replay.terminal import Interruption, echo

    if ask is not None and (by or not 0 <= ask <= 1):
        raise StreamadjError("--ask takes a share from 0 to 1, and marks single messages, so it does not go with --by")
    groups = {name: "author" if name == "author" else f"z:{name}" for name in by}
    source = _for_scoring(source, groups)
    check_outputs({"--predictions": predictions}, [*source.files, model], source.paths)
    columns = [*groups, "messages", "label"] if by else PREDICTION_COLUMNS
    with Interruption() as interruption, Output(predictions, source.piped and not by, columns) as output:
        from streamadj.engine import Engine

        engine = Engine.load(model)
        if ask is not None:
            engine.reconfigure(engine.settings.changed({"ask": ask}))
        scoring.predict(engine, source, output, interruption, groups)
        if source.skipped:
            echo(list(skipped_rows(source.skipped)), err=True)


def _for_scoring(source: "Source", groups: dict[str, str]) -> "Source":
    """The source in file order, with no need of labels, and with the columns of --by read as categories."""
    columns = source.columns
    for name in groups:
        if name in ("", "messages", "label", "proba"):
            raise StreamadjError(f"--by {name!r}: give a column that is not named messages, label or proba")
    for name in ("messages", *groups) if groups else ():
        if (kept := columns.sources.get(f"keep:{name}")) and (kept != name or name == "messages"):
            raise StreamadjError(
                f"--by writes a field {name!r} itself; give another name, as in --keep my_{name}={kept}"
            )
    author = columns.author or ("author" if "author" in groups else None)
    others = tuple(name for name in groups if name != "author")
    return dataclasses.replace(
        source,
        columns=msgspec.structs.replace(columns, author=author, confounders=others),
        optional=frozenset({*(source.optional or ()), "label"}.difference(groups.values())),
        flags={part: "--by" for part in groups.values() if part != "author" or author == "author"},
        by_time=False,
        tentative=frozenset({"label"}),
    )
