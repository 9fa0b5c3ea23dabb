"""Groups of flags that several commands share. Each group reaches its command as one argument."""

import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click

from streamadj.errors import StreamadjError
from streamadj.records.columns import NO_TEXT, TIME_FORMATS, Columns, check_time_format, several
from streamadj.records.zones import parse_zone

if TYPE_CHECKING:
    from streamadj.io.blocks import Notes

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

FILE = click.Path(dir_okay=False, readable=False, allow_dash=True, path_type=Path)

labels_option = click.option(
    "--labels", type=FILE, multiple=True, help="A file of ids and labels, such as a coder's sheet. Repeatable."
)

# For the commands that edit a model file, and for those that edit a deployment.
erased_ids = click.option(
    "--id", "ids", multiple=True, metavar="ID", help="The waiting message with this id. Repeatable."
)
erased_authors = click.option(
    "--author", "authors", multiple=True, metavar="NAME", help="This author's waiting messages. Repeatable."
)
erased_tenants = click.option(
    "--tenant", "whole", multiple=True, metavar="NAME", help="This tenant's whole model. Repeatable."
)
edited_confounder = click.option(
    "--confounder", metavar="NAME", help="Change a value of this confounder, and not a class."
)

_PREDICTION_FIELDS = ("id", "time", "label", "proba")
_ASSUMED = ("id", "time", "text", "label", "author", "audited")
"""The parts whose columns a model remembers."""


def input_options_without(*idle: str) -> Decorator:
    """As `input_options`, without the flags that would do nothing, named as the fields of `Columns` are."""
    options = {name: option for name, option in (_FILE_OPTIONS | _COLUMN_OPTIONS).items() if name not in idle}
    return group("source", _source, options)


def group(argument: str, build: Command, options: Mapping[str, Decorator]) -> Decorator:
    """Add the options to a command, which gets what `build` makes of their values as the one `argument`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def grouped(*args: Any, **values: Any) -> Any:
            own = {name: values.pop(name) for name in options}
            return command(*args, **values, **{argument: build(**own)})

        return stacked(*options.values())(grouped)

    return decorate


def stacked(*options: Decorator) -> Decorator:
    """One decorator for several, as if they were written one above the other."""
    return lambda command: functools.reduce(lambda decorated, option: option(decorated), reversed(options), command)


def hiding(*idle: str) -> Callable[[click.Command], click.Command]:
    """Keep flags that do nothing out of --help. They are accepted with a note, so that commands can share flags."""

    def hide(command: click.Command) -> click.Command:
        options = [own for own in command.params if isinstance(own, click.Option) and own.name in idle]
        for option in options:
            option.hidden = True
        run = command.callback

        def noting(**values: Any) -> Any:
            if given := [own.opts[0] for own in options if values[own.name or ""] not in (None, ())]:
                notes().add(f"{command.name} makes no use of {', '.join(given)}.")
            return run and run(**values)

        command.callback = noting
        return command

    return hide


def notes() -> "Notes":
    """The running command's notes. Those that it has not shown and cleared go to standard error at its end."""
    from streamadj.io.blocks import Notes
    from streamadj.replay.terminal import echo

    context = click.get_current_context()
    if "notes" not in context.meta:
        left = context.meta["notes"] = Notes()
        context.call_on_close(lambda: echo([f"Note: {note}" for note in left], err=True))
    return cast("Notes", context.meta["notes"])


def _columns(**values: Any) -> Columns:
    kept: dict[str, str] = {}
    for item in values.get("keep", ()):
        name, column = item.partition("=")[0], item.split("=", 1)[-1]
        if name in _PREDICTION_FIELDS:
            raise StreamadjError(
                f"--keep {item}: predictions have such a field; give another name, as in my_{name}={column}"
            )
        if kept.setdefault(name, column) != column:
            click.echo(f"Note: --keep gives the name {name!r} twice; the last, {column!r}, is used.", err=True)
    if "" in values["text"] and (len(values["text"]) > 1 or not (values.get("vectors") or values.get("suggestions"))):
        raise StreamadjError("--text needs the name of a column; '' is only for --vector or --suggestion alone")
    inputs = [name for part in ("text", "confounders", "vectors", "suggestions") for name in values.get(part, ())]
    label = "label" if values.get("label") is None else values["label"]
    if "label" in values and label and label in (*inputs, values.get("model_per")):
        raise StreamadjError(
            f"the column {label!r} is the label, so the model cannot also be given it as an input. "
            "If it is not the label, name that with --label, or give --label '' if the files have none"
        )
    if len(values["text"]) == 1:
        values["text"] = values["text"][0] or NO_TEXT
    given: dict[str, Any] = {part: name or None for part, name in values.items() if name not in (None, ())}
    return Columns(**given)


def _source(files: Sequence[str], **values: Any) -> Any:
    from streamadj.io import Source
    from streamadj.io.blocks import Dialect

    dialect = Dialect(**{name: values.pop(name) for name in _TABLE_OPTIONS})
    reading = {name: values.pop(name) for name in _FILE_OPTIONS if name in values}
    assumed = frozenset(part for part in _ASSUMED if values.get(part) in (None, ()))
    reading |= {"dialect": dialect, "assumed": assumed, "optional": assumed & {"id", "time", "author"}}
    return Source(files, _columns(**values), notes=notes(), **reading)


def _column(part: str, about: str) -> Decorator:
    return click.option(f"--{part}", metavar="COLUMN", help=about, multiple=True, callback=_last)


def _last(context: click.Context, option: click.Parameter, typed: tuple[str, ...]) -> str | None:
    if len(set(typed)) > 1:
        click.echo(f"Note: {option.opts[0]} is given more than once; the last, {typed[-1]!r}, is used.", err=True)
    return typed[-1] if typed else None


def _items(context: click.Context, option: click.Parameter, typed: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(item.strip() for items in typed for item in items.split(","))


def _checked_by(check: Callable[[str], object]) -> Callable[..., Any]:
    def callback(context: click.Context, option: click.Parameter, typed: Any) -> Any:
        try:
            for value in several(typed or ()):
                check(value)
        except StreamadjError as error:
            raise click.BadParameter(str(error)) from None
        return typed

    return callback


_TABLE_OPTIONS: dict[str, Decorator] = {
    "encoding": click.option("--encoding", default="utf-8", metavar="NAME", help="Such as cp1252.  [default: utf-8]"),
    "separator": click.option("--separator", metavar="CHAR", help="Of a CSV file, if not , ; | or a tab."),
    "quotes": click.option("--quotes/--no-quotes", default=None, help='Whether " encloses fields in a CSV file.'),
    "escapes": click.option("--escapes", is_flag=True, help='A CSV file has backslash escapes, such as \\".'),
    "column_names": click.option(
        "--column-names", multiple=True, callback=_items, metavar="A,B,...", help="For a file that has no header."
    ),
    "sheet": click.option("--sheet", multiple=True, metavar="NAME", help="Of a workbook that has several. Repeatable."),
    "records": click.option("--records", metavar="PATH", help="The list in each JSON object that holds the records."),
}
_FILE_OPTIONS: dict[str, Decorator] = {
    "files": click.argument("files", nargs=-1, required=True, metavar="FILE..."),
    **_TABLE_OPTIONS,
    "strict": click.option("--strict", is_flag=True, help="Stop at a bad row instead of skipping it."),
    "since": click.option("--since", metavar="TIME", help="The first year, month, day or time to read."),
    "until": click.option("--until", metavar="TIME", help="The last year, month, day or time to read."),
}
_COLUMN_OPTIONS: dict[str, Decorator] = {
    "text": click.option(
        "--text",
        multiple=True,
        metavar="COLUMN",
        help="The message's text; repeat to join several. Any COLUMN may be a path, as in post.body.  [default: text]",
    ),
    "label": _column("label", "Its class.  [default: label]"),
    "confounders": click.option(
        "--confounder", "confounders", multiple=True, metavar="COLUMN", help="A column to adjust for. Repeatable."
    ),
    "vectors": click.option(
        "--vector",
        "vectors",
        multiple=True,
        metavar="COLUMN",
        help="A list of numbers, such as an embedding, or a numeric column. Repeatable.",
    ),
    "suggestions": click.option(
        "--suggestion",
        "suggestions",
        multiple=True,
        metavar="COLUMN",
        help="Another model's label, or its probabilities by class. Repeatable.",
    ),
    "model_per": _column("model-per", "Keep a separate model for each of its values."),
    "id": _column("id", "Joins a late label to its message; '' for none.  [default: id]"),
    "time": _column("time", "When the record came; '' for file order.  [default: time, or a lone column of dates]"),
    "author": _column("author", "Who wrote the message.  [default: author]"),
    "audited": _column("audited", "True where labelling was decided at random."),
    "keep": click.option("--keep", multiple=True, metavar="[NAME=]COLUMN", help="Copy to the predictions. Repeatable."),
    "time_format": click.option(
        "--time-format",
        callback=_checked_by(check_time_format),
        metavar="FORMAT",
        help=f"A pattern such as '%d.%m.%Y %H:%M', or one of {', '.join(TIME_FORMATS)}.",
    ),
    "time_zone": click.option(
        "--time-zone",
        multiple=True,
        callback=_checked_by(parse_zone),
        metavar="ZONE",
        help="Of times that have none or name it by letters, such as Europe/Paris or UTC-7.  [default: UTC]",
    ),
    "missing": click.option(
        "--missing",
        multiple=True,
        callback=_items,
        metavar="WORD,...",
        help="What stands for no value; '' for nothing.  "
        "[default: a bare NA, N/A, NULL, \\N, #N/A or NaN in a CSV file or a workbook]",
    ),
}

column_options = group("columns", _columns, _COLUMN_OPTIONS)
input_options = input_options_without()
"""Gives the command ``source: Source``, from its FILE arguments and the flags of columns and formats."""
table_options = group("dialect", dict, _TABLE_OPTIONS)
"""Gives it the flags of formats, as arguments for `read_columns`."""
