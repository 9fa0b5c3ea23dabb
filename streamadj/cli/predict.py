"""streamadj predict"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamadj.cli.help import command
from streamadj.cli.options import FILE, input_options_without
from streamadj.cli.settings import some_model_options
from streamadj.cli.start import loaded
from streamadj.errors import StreamadjError
from streamadj.records.columns import is_input
from streamadj.replay.start import remembering
from streamadj.settings import Settings

if TYPE_CHECKING:
    from streamadj.io import Source

_SETTINGS = ("ask", "encoder", "all_classes")


@command(first="--predictions --keep --by --ask --follow")
@click.argument("model", type=FILE)
@input_options_without("label", "confounders", "audited")
@click.option("--label", hidden=True, expose_value=False)  # So that one list of flags serves replay and predict.
@click.option("--predictions", type=FILE, default="-", help="Write them here, as CSV or Parquet if the name says so.")
@click.option("--by", multiple=True, metavar="COLUMN", help="Average per author, or per value of a column. Repeatable.")
@click.option("--follow/--no-follow", default=True, help="Follow a shift in the messages, or score each on its own.")
@some_model_options(*_SETTINGS)
def predict(
    model: Path, source: "Source", settings: dict[str, Any], predictions: Path, by: tuple[str, ...], follow: bool
) -> None:
    """Score messages with a saved MODEL, which is not changed.

    Writes a line of JSON for each message, in file order. The columns are those that the model learned from, unless
    flags name others. Labels are not needed, and are ignored.
    """
    from streamadj.io.outputs import Output, check_outputs
    from streamadj.replay import predict as scoring
    from streamadj.replay.summary import lost_rows
    from streamadj.replay.terminal import Interruption, echo
    from streamadj.replay.writing import PREDICTION_COLUMNS

    if settings.get("ask") and by:
        raise StreamadjError("--ask marks single messages, so it does not go with --by")
    check_outputs({"--predictions": predictions}, [*source.files, model], source.paths)
    columns = [*by, "messages", "label"] if by else PREDICTION_COLUMNS
    with Interruption() as interruption, Output(predictions, source.piped and not by, columns) as output:
        engine = loaded(model, {name: value for name, value in settings.items() if name in _SETTINGS})
        groups = {"model": "model"} if by and engine.settings.model_per else {}
        groups |= {name: "author" if name == "author" else f"z:{name}" for name in by}
        source = _for_scoring(_with_inputs(remembering(source, engine), engine.settings), groups)
        scoring.predict(engine, source, output, interruption, groups, follow)
        echo(lost_rows(source), err=True)


def _with_inputs(source: "Source", settings: Settings) -> "Source":
    """The source with the model's vectors, suggestions and tenants. Flags may give the first and last other names."""
    typed = source.columns
    for flag, given, known in (
        ("--vector", typed.vectors, settings.vectors),
        ("--model-per", typed.model_per, settings.model_per),
        ("--suggestion", typed.suggestions, set(typed.suggestions) <= set(settings.suggestions)),
    ):
        if given and not known:
            raise StreamadjError(f"{flag} names a column that the model did not learn from")
    inputs = {"vectors": typed.vectors or settings.vectors, "model_per": typed.model_per or settings.model_per}
    source = source.changed(suggestions=settings.suggestions, audited=None, **inputs)
    return source.changed(optional=filter(is_input, source.columns.sources.keys() - typed.sources))


def _for_scoring(source: "Source", groups: dict[str, str]) -> "Source":
    """The source in file order, with the columns of --by read as categories. Labels only tell the late ones."""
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
    return source.changed(
        author=author,
        confounders=tuple(name for name, part in groups.items() if part.startswith("z:")),
        required=groups.values(),
        flags={part: "--by" for part in groups.values() if part != "author" or author == "author"},
        assumed=source.assumed - {"label"},
        resumed=False,
        by_time=False,
        tentative=frozenset({"label"}),
    )
