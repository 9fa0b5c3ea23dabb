"""Groups of flags that several commands share. Each group reaches its command as one argument."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

import click

from streamadj.errors import StreamadjError
from streamadj.records.columns import Columns, TimeFormat

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

FILE = click.Path(dir_okay=False, readable=False, allow_dash=True, path_type=Path)

_PREDICTION_FIELDS = ("id", "time", "label", "proba")


def column_options(command: Command) -> Command:
    """Give the command ``columns: Columns``."""
    return group(command, "columns", _columns, _COLUMN_OPTIONS)


def input_options(command: Command) -> Command:
    """Give the command ``source: Source``, from its FILE arguments and the flags of columns and formats."""
    return group(command, "source", _source, _FILE_OPTIONS | _COLUMN_OPTIONS)


def message_options(command: Command) -> Command:
    """As `input_options`, for a command that does not learn."""
    options = {name: option for name, option in _COLUMN_OPTIONS.items() if name not in ("confounders", "audited")}
    return group(command, "source", _source, _FILE_OPTIONS | options)


def group(command: Command, argument: str, build: Command, options: Mapping[str, Decorator]) -> Command:
    """Add the options to the command, which gets what `build` makes of their values as the one `argument`."""

    @functools.wraps(command)
    def grouped(*args: Any, **values: Any) -> Any:
        own = {name: values.pop(name) for name in options}
        return command(*args, **values, **{argument: build(**own)})

    decorated: Command = grouped
    for option in reversed(list(options.values())):
        decorated = option(decorated)
    return decorated


def _columns(**values: Any) -> Columns:
    for kept in values["keep"]:
        if kept.partition("=")[0] in _PREDICTION_FIELDS:
            raise StreamadjError(
                f"--keep {kept}: predictions have such a field; give another name, as in my_{kept}={kept}"
            )
    if values["text"] == "":
        raise StreamadjError("--text needs the name of a column")
    if (label := values["label"] or "label") in (values["text"], *values.get("confounders", ())):
        raise StreamadjError(f"the column {label!r} is the label, so it cannot also be the text or a confounder")
    given: dict[str, Any] = {part: name or None for part, name in values.items() if name not in (None, ())}
    return Columns(**given)


def _source(
    files: Sequence[str], encoding: str, separator: str | None, quotes: bool, strict: bool, **values: Any
) -> Any:
    # Arrow's own allocator holds on to about 100 MB more, and is no quicker here. It is chosen when Arrow loads.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    from streamadj.io import Source

    optional = frozenset(part for part in ("id", "time", "author") if values[part] is None)
    return Source(files, _columns(**values), encoding, separator, quotes, strict, optional)


def _column(part: str, about: str) -> Decorator:
    return click.option(f"--{part}", metavar="COLUMN", help=f"{about}  [default: {part}]")


_FILE_OPTIONS: dict[str, Decorator] = {
    "files": click.argument("files", nargs=-1, required=True, metavar="FILE..."),
    "encoding": click.option("--encoding", default="utf-8", metavar="NAME", help="Such as cp1252.  [default: utf-8]"),
    "separator": click.option("--separator", metavar="CHAR", help="Of a CSV file, if not , ; | or a tab."),
    "quotes": click.option("--quotes/--no-quotes", default=True, help='Whether " encloses fields in a CSV file.'),
    "strict": click.option("--strict", is_flag=True, help="Stop at a bad row instead of skipping it."),
}
_COLUMN_OPTIONS: dict[str, Decorator] = {
    "text": _column("text", "The message's text."),
    "label": _column("label", "Its class."),
    "confounders": click.option("--confounder", "confounders", multiple=True, metavar="COLUMN", help="Repeatable."),
    "id": _column("id", "Joins a late label to its message; '' for running numbers."),
    "time": _column("time", "When the record came; '' for none."),
    "author": _column("author", "Who wrote the message."),
    "audited": click.option("--audited", metavar="COLUMN", help="True where labelling was decided at random."),
    "keep": click.option("--keep", multiple=True, metavar="[NAME=]COLUMN", help="Copy to the predictions. Repeatable."),
    "time_format": click.option(
        "--time-format",
        type=click.Choice(get_args(TimeFormat)),
        metavar="FORMAT",
        help=f"Settles ambiguous times: {', '.join(get_args(TimeFormat)[1:])}.",
    ),
}
