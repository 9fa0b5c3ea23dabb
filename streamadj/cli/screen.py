"""streamadj screen"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamadj.cli.help import command
from streamadj.cli.options import FILE, hiding, input_options, labels_option
from streamadj.cli.settings import keyword_files, model_options
from streamadj.cli.start import begin
from streamadj.errors import StreamadjError
from streamadj.records.columns import fold
from streamadj.replay.terminal import Interruption, echo, progress, show

if TYPE_CHECKING:
    from streamadj.io import Source


@hiding("keep", "window", "ask", "all_classes", "model_per", "max_models", "models_mb")
@command(first="--text --label --labels --time --label-delay --column --confounder-keywords --report --json")
@click.option("--column", "named", multiple=True, metavar="COLUMN", help="Try just this column. Repeatable.")
@click.option("--report", type=FILE, help="Write an HTML page with charts.")
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
@labels_option
@input_options
@model_options
def screen(
    source: "Source",
    settings: dict[str, Any],
    named: tuple[str, ...],
    labels: tuple[Path, ...],
    report: Path | None,
    as_json: bool,
) -> None:
    """Find the columns that it pays to adjust for.

    Replays FILE once for each column that could be a category, and gives a verdict on each: adjust or ignore. Also
    lists the words whose association with the label reversed.
    --confounder means the same as --column.
    """
    from streamadj.io.encoders import json_document
    from streamadj.io.outputs import check_outputs
    from streamadj.labels import with_labels

    check_outputs({"--report": report}, [*source.files, *labels, *keyword_files()], source.paths, replaced=["--report"])
    named = tuple(dict.fromkeys([*named, *settings.pop("confounders", ())]))
    settings.pop("model_per", None)
    start = begin(source, {name: value for name, value in settings.items() if name not in ("keywords", "v")})
    settings |= {name: getattr(start.settings, name) for name in ("horizon", "encoder", "encoder_digest")}
    source = with_labels(_with_candidates(start.source, named, settings), labels)
    with Interruption(), progress() as advance:
        advance(0, None)
        from streamadj.screen import run, summary

        found = run.screen(source, settings, bool(named), advance)
    if report:
        from streamadj.screen.page import write_screen_report

        write_screen_report(report, found)
    if as_json:
        show(json_document(summary.as_json(found)))
    else:
        echo(summary.summarise(found) + ([f"The report, with charts, is {report}"] if report else []))


def _with_candidates(source: "Source", named: Sequence[str], settings: Mapping[str, Any]) -> "Source":
    """The source, reading as confounders the named columns, or else all that have no other part."""
    columns, keywords = source.changed(keep=()).columns, settings.get("keywords", {})
    if settings.get("strategy") == "plain":
        raise StreamadjError("--strategy plain adjusts for nothing, so screen would have nothing to compare")
    if taken := [name for name in named if fold(name) in map(fold, (columns.label or "", *columns.texts))]:
        raise StreamadjError(f"--column {taken[0]!r} is the label or the text, so it cannot also be a confounder")
    if source.piped and not named:
        raise StreamadjError("standard input can be read only once, so name the columns to try with --column")
    used = {fold(name) for part, name in columns.sources.items() if part != "author"}
    names = tuple(named or (name for name in source.names() if fold(name) not in used))
    if twice := set(names) & set(keywords):
        raise StreamadjError(f"--confounder-keywords {min(twice)}: a column has that name; give another")
    if isinstance(v := settings.get("v"), dict) and (unknown := set(v) - {*names, *keywords}):
        raise StreamadjError(f"--v is given for {min(unknown)!r}, which is not among the columns to try")
    parts = [f"z:{name}" for name in names]
    flags, tentative = dict.fromkeys(parts, "--column"), frozenset(() if named else parts)
    return source.changed(confounders=names, keep=(), flags=flags, tentative=tentative)
