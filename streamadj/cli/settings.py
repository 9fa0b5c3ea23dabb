"""The flags of the engine's settings, derived from `Settings`."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click
import msgspec
from msgspec import inspect

from streamadj.cli.options import Command, Decorator, group
from streamadj.errors import StreamadjError
from streamadj.records.columns import INPUTS
from streamadj.records.times import format_duration, parse_duration
from streamadj.settings import DECLARED, DURATIONS, Settings

_DEFAULTS = Settings()
_NUMBERS = {inspect.IntType: int, inspect.FloatType: float}


def model_options(command: Command) -> Command:
    """Give the command ``settings``: a dict of those values of `Settings` that the user gave.

    It has the settings that name columns too, if the command has `column_options` or `input_options`, which own
    their flags.
    """
    flagged = (name for name, declared in DECLARED.items() if declared.extra["has_flag"])
    return some_model_options(*(name for name in flagged if name not in INPUTS))(command)


def some_model_options(*fields: str) -> Decorator:
    """As `model_options`, with the flags of just these settings."""
    return group("settings", _settings, {field: _option(field) for field in fields})


def changed_settings(given: Mapping[str, Any], stored: Settings, name: str) -> Settings:
    """The settings of the stored model called ``name``, with those that the flags change."""
    for field in stored.conflicts(given):
        kept = _typed(field, getattr(stored, field))
        raise StreamadjError(
            f"{_flag(field)} differs from the setting stored in {name}, which is {kept}. "
            "It shapes the model and cannot change: leave the flag out, or start a new model"
        )
    return stored.changed(given)


def keyword_files() -> list[Path]:
    """The files that the running command's --confounder-keywords names."""
    return [
        Path(item.partition("=")[2]).expanduser() for item in click.get_current_context().params.get("keywords", ())
    ]


def _option(field: str) -> Decorator:
    declared, flag, default = DECLARED[field], _flag(field), getattr(_DEFAULTS, field)
    kind, about = declared.type, declared.extra_json_schema["description"]
    about += " Repeatable." * declared.extra["multiple"]
    if isinstance(default, bool):
        about += f"  [default: {flag}]" * default
        return click.option(f"{flag}/--no-{flag[2:]}", field, default=None, help=about)
    shown = _typed(field, default) + ", but none for finished files" * (field == "horizon")
    number = None if field in DURATIONS else _NUMBERS.get(type(kind))
    return click.option(
        flag,
        field,
        type=click.Choice(kind.values) if isinstance(kind, inspect.LiteralType) else number or str,
        metavar=declared.extra.get("metavar", "N" if number else None),
        multiple=declared.extra["multiple"],
        help=about if default in ({}, (), "") else f"{about}  [default: {shown}]",
    )


def _settings(**values: Any) -> dict[str, Any]:
    values |= {field: click.get_current_context().params.get(field) for field in INPUTS}
    given = {field: value for field, value in values.items() if value not in (None, ())}
    readers: dict[str, Command] = {
        "v": _strengths,
        "keywords": _keywords,
        "candidates": _candidates,
        "classes": _classes,
    }
    for field, read in (readers | dict.fromkeys(DURATIONS, parse_duration)).items():
        if field in given:
            try:
                given[field] = read(given[field])
            except ValueError as error:
                raise StreamadjError(f"{_flag(field)}: {error}") from None
    for field, value in given.items():
        try:
            Settings.parse({field: value})
        except StreamadjError as error:
            # A fault of the settings as a whole is found later, with those of a stored model or a file.
            if str(error).startswith(f"setting {field}"):
                raise StreamadjError(f"{_flag(field)}: {str(error).partition(': ')[2]}") from None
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


def _classes(typed: str) -> tuple[str, ...]:
    """As a row of a CSV file, so that a class may have a comma in quotes."""
    return tuple(
        name.strip() for row in csv.reader(typed.splitlines(), skipinitialspace=True) for name in row if name.strip()
    )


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
    return str(DECLARED[field].extra.get("flag", "--" + field.replace("_", "-")))


def _typed(field: str, value: Any) -> str:
    """A setting's value much as a user would type it."""
    if field in DURATIONS:
        return format_duration(value)
    if isinstance(value, tuple):
        return ",".join(_typed(field, item) for item in value) or "none"
    return f"{value:g}" if isinstance(value, float) else msgspec.json.encode(value).decode().strip('"')
