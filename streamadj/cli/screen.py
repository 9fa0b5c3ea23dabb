"""streamadj screen"""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from streamadj.cli.options import FILE, input_options
from streamadj.cli.replay import _fitted
from streamadj.cli.settings import keyword_files, model_options
from streamadj.errors import StreamadjError
from streamadj.records.columns import fold
from streamadj.replay.terminal import Interruption, echo, progress, show
from streamadj.settings import Settings

if TYPE_CHECKING:
    from streamadj.io import Source


@click.command()
@click.option("--column", "named", multiple=True, metavar="COLUMN", help="Try just this column. Repeatable.")
@click.option("--report", type=FILE, help="Write an HTML page with charts.")
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
@input_options
@model_options
def screen(
    source: "Source", settings: dict[str, Any], named: tuple[str, ...], report: Path | None, as_json: bool
) -> None:
    """Find the columns that it pays to adjust for.

    Replays FILE once for each column that could be a category, and gives a verdict on each: adjust or ignore. Also
    lists the words whose tie to the label reversed. The input flags and the settings are those of replay, and
    --confounder means the same as --column.
    """
    from streamadj.io.encoders import json_document
    from streamadj.io.outputs import check_outputs

    check_outputs({"--report": report}, [*source.files, *keyword_files()], source.paths, replaced=["--report"])
    named = tuple(dict.fromkeys([*named, *settings.pop("confounders", ())]))
    source = _with_candidates(source, named, settings)
    with Interruption(), progress() as advance:
        advance(0, None)
        from streamadj.screen import account, run

        found = run.screen(source, settings, bool(named), advance)
    if report:
        from streamadj.screen.page import write_screen_report

        write_screen_report(report, found)
    if as_json:
        show(json_document(account.as_json(found)))
    else:
        echo(account.summarise(found) + ([f"The report, with charts, is {report}"] if report else []))


def _with_candidates(source: "Source", named: Sequence[str], settings: Mapping[str, Any]) -> "Source":
    """The source, reading as confounders the named columns, or else all that have no other part."""
    shared = Settings.parse({name: value for name, value in settings.items() if name not in ("keywords", "v")})
    source, keywords = _fitted(source, shared, resumed=False), settings.get("keywords", {})
    columns = source.columns
    if shared.strategy == "plain":
        raise StreamadjError("--strategy plain adjusts for nothing, so screen would have nothing to compare")
    if columns.keep:
        raise StreamadjError("--keep is for predictions, and screen writes none; --column names a column to try")
    if own := [name for name in named if fold(name) in map(fold, (columns.label or "", *columns.texts))]:
        raise StreamadjError(f"--column {own[0]!r} is the label or the text, so it cannot also be a confounder")
    if source.piped and not named:
        raise StreamadjError("standard input can be read only once, so name the columns to try with --column")
    used = {fold(name) for part, name in columns.sources.items() if part != "author"}
    names = tuple(named or (name for name in source.names() if fold(name) not in used))
    if twice := set(names) & set(keywords):
        raise StreamadjError(f"--confounder-keywords {min(twice)}: a column has that name; give another")
    if isinstance(v := settings.get("v"), dict) and (unknown := set(v) - {*names, *keywords}):
        raise StreamadjError(f"--v is given for {min(unknown)!r}, which is not among the columns to try")
    parts = [f"z:{name}" for name in names]
    return dataclasses.replace(
        source,
        columns=msgspec.structs.replace(columns, confounders=names),
        flags=dict.fromkeys(parts, "--column"),
        tentative=frozenset(() if named else parts),
    )
