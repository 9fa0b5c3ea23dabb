"""`streamadj experiment`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamadj.cli.options import stacked
from streamadj.replay.terminal import echo

if TYPE_CHECKING:
    from streamadj.io.files import Paths
    from streamadj.report.page import Page


@click.group()
def experiment() -> None:
    """Find out whether a classifier is confounded, and what adjustment buys."""


_FOLDER = click.Path(file_okay=False, writable=True, path_type=Path)
run_options = stacked(
    click.option("--out", type=_FOLDER, required=True, help="The folder for results.csv and report.html."),
    click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Seeds all sampling."),
    click.option("--jobs", type=click.IntRange(min=1), help="The cores to use.  [default: all]"),
)
"""The flags of every experiment."""


def make_folder(out: Path, inputs: Sequence[Path], named: "Paths" = ()) -> None:
    """Refuse before the long run a folder that cannot be written, or where the results would replace an input."""
    from streamadj.io.outputs import check_outputs

    out.mkdir(parents=True, exist_ok=True)
    for name in ("results.csv", "summary.csv", "report.html"):
        check_outputs({"--out": out / name}, inputs, named)


def announce(page: "Page", out: Path) -> None:
    """Print an experiment's findings, and where the rest is."""
    from streamadj.replay.summary import paragraph, sections

    echo(sections(*map(paragraph, page.findings), [f"Wrote {out / 'results.csv'} and {out / 'report.html'}"]))
