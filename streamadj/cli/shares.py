"""streamadj shares"""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamadj.cli.options import FILE, input_options
from streamadj.cli.replay import _fitted, _resume
from streamadj.cli.settings import keyword_files, model_options
from streamadj.errors import StreamadjError
from streamadj.replay.terminal import Interruption, echo, printable, progress
from streamadj.settings import Settings
from streamadj.shares.arguments import COLUMNS, NO_CLASS, with_groups

if TYPE_CHECKING:
    from streamadj.engine import Engine
    from streamadj.io import Source
    from streamadj.shares.ledger import Ledger
    from streamadj.shares.periods import Periods


@click.command()
@click.option("--every", required=True, metavar="PERIOD", help="day, week, month, quarter, year, or a duration: 6h.")
@click.option("--by", multiple=True, metavar="COLUMN", help="Give shares for each of its values. Repeatable.")
@click.option("--out", type=FILE, help="Write the table as .csv, .parquet or JSON Lines; - for standard output.")
@click.option("--report", type=FILE, help="Write an HTML page with charts.")
@click.option("--load", type=FILE, help="Go on from a saved model, with its settings. The file is not changed.")
@input_options
@model_options
def shares(
    source: "Source",
    settings: dict[str, Any],
    every: str,
    by: tuple[str, ...],
    load: Path | None,
    out: Path | None,
    report: Path | None,
) -> None:
    """Say how common each class is in each period, with a 95% interval.

    Replays FILE, and uses what there is: all the labels, labels drawn at random (--audited, --ask), or the text alone.
    The input flags and the settings are those of replay.
    """
    from streamadj.io.outputs import Output, check_outputs, is_stdout
    from streamadj.shares.periods import Periods

    try:
        periods, by = Periods.parse(every), tuple(dict.fromkeys(by))
    except StreamadjError as error:
        raise StreamadjError(f"--every: {error}") from None
    if source.columns.keep:
        raise StreamadjError("--keep is for predictions, and shares writes none; --by names a column to group by")
    outputs = {"--out": out, "--report": report}
    check_outputs(outputs, [*source.files, *keyword_files()], source.paths, replaced=["--report"])
    start: Engine | Settings = Settings.parse(settings) if load is None else _resume(load, settings, outputs)
    source = _grouped(_fitted(source, start if isinstance(start, Settings) else start.settings, bool(load)), by)
    piped = bool(out and is_stdout(out))
    with Output(out, False, COLUMNS) as output:
        ledger = _replay(source, start, periods, by, quiet=piped)
        from streamadj.replay.summary import skipped_rows
        from streamadj.shares.account import Account
        from streamadj.shares.table import tabulate

        account = Account(tabulate(ledger), by, every, ledger.engine.status().warnings)
        output.write_rows(account.table)
        if report:
            from streamadj.shares.page import shares_page

            shares_page(account, ledger.engine.settings).write(report)
    files = {"The table is in": None if piped else out, "The report, with charts, is": report}
    ending = [f"{words} {path}" for words, path in files.items() if path]
    skipped = list(skipped_rows(source.skipped)) if source.skipped else []
    echo([*account.summary(), "", *skipped, *(ending or ["--out writes the whole table."] * (not piped))], err=piped)


def _grouped(source: "Source", by: tuple[str, ...]) -> "Source":
    parts = [f"z:{name}" for name in by]
    return dataclasses.replace(
        source,
        columns=with_groups(source.columns, by),
        optional=frozenset(source.optional or ()) - {"time", *parts},
        flags=dict.fromkeys(parts, "--by"),
    )


def _replay(
    source: "Source", start: "Engine | Settings", periods: "Periods", by: tuple[str, ...], quiet: bool
) -> "Ledger":
    from streamadj.replay.reading import reading

    with Interruption() as interruption, progress(not quiet) as show, reading(source, interruption) as slices:
        show(records := 0, None)
        from streamadj.engine import Engine  # Only now, so that a refusal of the input is quick.
        from streamadj.shares.ledger import Ledger

        ledger = Ledger(Engine(start) if isinstance(start, Settings) else start, periods, by)
        for batch, places, _ in slices(None):
            for row, reason in ledger.process(batch):
                raise StreamadjError(printable(f"{source.place(places, row)}: {reason}"))
            show(records := records + len(batch), source.total)
    if not ledger.keys:
        raise StreamadjError("there are no messages to count")
    if not ledger.classes:
        raise StreamadjError(NO_CLASS)
    return ledger
