"""Groups of flags that several commands share. Each group reaches its command as one argument."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

import click
import msgspec

from streamadj.errors import StreamadjError
from streamadj.records.columns import Columns, TimeFormat
from streamadj.records.times import format_duration, parse_duration
from streamadj.settings import Estimator, Population, Settings, Strategy

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

FILE = click.Path(dir_okay=False, readable=False, allow_dash=True, path_type=Path)

_DEFAULTS = Settings()
_DURATIONS = ("horizon", "label_delay")
_FLAGS = {"confounders": "--confounder", "keywords": "--confounder-keywords", "tradeoff": "--lambda"}
_PREDICTION_FIELDS = ("id", "time", "label", "proba")


def column_options(command: Command) -> Command:
    """Give the command ``columns: Columns``."""
    return _group(command, "columns", _columns, _COLUMN_OPTIONS)


def input_options(command: Command) -> Command:
    """Give the command ``source: Source``, from its FILE arguments and the flags of columns and formats."""
    return _group(command, "source", _source, _FILE_OPTIONS | _COLUMN_OPTIONS)


def message_options(command: Command) -> Command:
    """As `input_options`, for a command that does not learn."""
    options = {name: option for name, option in _COLUMN_OPTIONS.items() if name not in ("confounders", "audited")}
    return _group(command, "source", _source, _FILE_OPTIONS | options)


def model_options(command: Command) -> Command:
    """Give the command ``settings``: a dict of those values of `Settings` that the user gave.

    It has ``confounders`` too if the command has `column_options` or `input_options`, which own that flag.
    """
    return some_model_options(*_MODEL_OPTIONS)(command)


def some_model_options(*fields: str) -> Decorator:
    """As `model_options`, with the flags of just these settings."""
    return lambda command: _group(command, "settings", _settings, {field: _MODEL_OPTIONS[field] for field in fields})


def check_settings(given: Mapping[str, Any], stored: Settings, name: str) -> None:
    """Refuse flags that contradict the settings of the stored model called ``name``."""
    for field, value in given.items():
        kept = getattr(stored, field)
        if sorted(value) != sorted(kept) if field == "confounders" else value != kept:
            raise StreamadjError(
                f"{_flag(field)} differs from the setting stored in {name}, which is {_typed(field, kept)}. "
                "A model's settings cannot change: leave the flag out, or start a new model"
            )


def keyword_files() -> list[Path]:
    """The files that the running command's --confounder-keywords names."""
    return [Path(item.partition("=")[2]).expanduser() for item in click.get_current_context().params["keywords"]]


def _group(command: Command, argument: str, build: Command, options: Mapping[str, Decorator]) -> Command:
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


def _settings(**values: Any) -> dict[str, Any]:
    values["confounders"] = click.get_current_context().params.get("confounders")
    given = {field: value for field, value in values.items() if value not in (None, ())}
    readers: dict[str, Command] = {"v": _strengths, "keywords": _keywords, "candidates": _candidates}
    for field, read in (readers | dict.fromkeys(_DURATIONS, parse_duration)).items():
        if field in given:
            try:
                given[field] = read(given[field])
            except ValueError as error:
                raise StreamadjError(f"{_flag(field)}: {error}") from None
    return given


def _strengths(typed: Sequence[str]) -> str | float | dict[str, float]:
    named = [item.rpartition("=") for item in typed]
    if all(name for name, _, _ in named):
        return {name: float(value) for name, _, value in named if value != "auto"} or "auto"
    if len(typed) > 1:
        raise ValueError("give it once for all confounders, or as NAME=NUMBER for each")
    return "auto" if typed[0] == "auto" else float(typed[0])


def _candidates(typed: str) -> tuple[float, ...]:
    return tuple(map(float, typed.replace(",", " ").split()))


def _keywords(typed: Sequence[str]) -> dict[str, tuple[str, ...]]:
    keywords = {}
    for name, _, path in (item.partition("=") for item in typed):
        if not name or not path or name in keywords:
            raise ValueError("give NAME=FILE, with another NAME each time")
        try:
            text = Path(path).expanduser().read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise ValueError(f"{path} is not UTF-8; save it as that") from None
        keywords[name] = tuple(filter(None, map(str.strip, text.replace(",", "\n").splitlines())))
        if not keywords[name]:
            raise ValueError(f"{path} has no keywords; write one word or phrase on each line")
    return keywords


def _flag(field: str) -> str:
    return _FLAGS.get(field, "--" + field.replace("_", "-"))


def _typed(field: str, value: Any) -> str:
    """A setting's value much as a user would type it."""
    if field in _DURATIONS:
        return format_duration(value)
    if isinstance(value, tuple):
        return ",".join(_typed(field, item) for item in value) or "none"
    return f"{value:g}" if isinstance(value, float) else msgspec.json.encode(value).decode().strip('"')


def _column(part: str, about: str) -> Decorator:
    return click.option(f"--{part}", metavar="COLUMN", help=f"{about}  [default: {part}]")


def _setting(field: str, about: str, kind: Any = str, metavar: str | None = None, **more: Any) -> Decorator:
    default = _typed(field, getattr(_DEFAULTS, field))
    return click.option(_flag(field), field, type=kind, metavar=metavar, help=f"{about}  [default: {default}]", **more)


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
_MODEL_OPTIONS: dict[str, Decorator] = {
    "keywords": click.option(
        _flag("keywords"),
        "keywords",
        multiple=True,
        metavar="NAME=FILE",
        help="A confounder that is true where the text has a word or phrase from FILE. Repeatable.",
    ),
    "strategy": _setting("strategy", "How to adjust.", click.Choice(get_args(Strategy))),
    "v": _setting("v", "The adjustment's strength. NAME=N is repeatable.", str, "auto|N|NAME=N", multiple=True),
    "candidates": _setting("candidates", "The values among which auto chooses v.", str, "N,N,..."),
    "tradeoff": _setting("tradeoff", "A smaller value makes auto favour robustness.", float, "N"),
    "pz": _setting("pz", "How p(z) is estimated for several confounders.", click.Choice(get_args(Estimator))),
    "pz_memory": _setting("pz_memory", "Labels over which p(z) fades; 0 for never.", int, "N"),
    "pairs": click.option("--pairs/--no-pairs", default=None, help="Use pairs of words as features.  [default: pairs]"),
    "table_mb": _setting("table_mb", "Memory for word weights.", float, "MB"),
    "horizon": _setting("horizon", "How long a message waits for its label.", str, "DURATION"),
    "waiting_mb": _setting("waiting_mb", "Memory for waiting messages.", float, "MB"),
    "label_delay": _setting("label_delay", "Hold back labels that come with their message.", str, "DURATION"),
    "holdout_authors": _setting("holdout_authors", "Never learn from this share of authors.", float, "SHARE"),
    "false_alarm_every": _setting("false_alarm_every", "Messages between false alarms, at the least.", int, "N"),
    "window": _setting("window", "Messages between window events.", int, "N"),
    "selection": _setting("selection", "Weight labels for this population.", click.Choice(get_args(Population))),
    "max_weight": _setting("max_weight", "Clip those weights here.", float, "N"),
}
