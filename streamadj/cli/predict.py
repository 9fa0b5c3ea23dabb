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
@click.option("--predictions", type=FILE, default="-", help="Write them here, not to standard output.")
@click.option("--by", metavar="COLUMN", help="Average the predictions per author, or per value of another column.")
def predict(model: Path, source: "Source", predictions: Path, by: str | None) -> None:
    """Score messages with a saved MODEL, without learning.

    Writes a line of JSON for each message, in file order. Labels are not needed, and are ignored.
    """
    from streamadj.io.outputs import Output, check_outputs
    from streamadj.replay import predict as scoring
    from streamadj.replay.summary import skipped_rows
    from streamadj.replay.terminal import Interruption, echo

    columns, optional = source.columns, {*(source.optional or ()), "label"}
    if by:
        if columns.keep or by in ("messages", "label", "proba"):
            raise StreamadjError("--by goes with neither --keep nor a column named messages, label or proba")
        columns = msgspec.structs.replace(columns, author=by if by != "author" else columns.author or by)
        optional.discard("author")
    source = dataclasses.replace(source, columns=columns, optional=frozenset(optional), by_time=False)
    check_outputs({"--predictions": predictions}, [*source.files, model], source.paths)
    with Interruption() as interruption:
        from streamadj.engine import Engine

        with Output(predictions) as output:
            scoring.predict(Engine.load(model), source, output, interruption, by)
        if source.skipped:
            echo(list(skipped_rows(source.skipped)), err=True)
