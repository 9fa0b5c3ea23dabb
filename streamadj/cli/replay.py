"""streamadj replay"""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamadj.cli.help import command
from streamadj.cli.options import FILE, input_options, labels_option
from streamadj.cli.settings import keyword_files, model_options
from streamadj.cli.start import begin, sole_writer
from streamadj.replay.terminal import Interruption, drop_unwritten, echo, show

if TYPE_CHECKING:
    from streamadj.io import Source
    from streamadj.replay.run import Run


def _address(context: click.Context, option: click.Parameter, typed: str | None) -> tuple[str, int] | None:
    if typed is None:
        return None
    host, _, port = typed.rpartition(":")
    if not (port.isdecimal() and 0 < int(port) < 65_536):
        raise click.BadParameter("give a port from 1 to 65535, as in 9464 or 0.0.0.0:9464")
    return host.strip("[]") or "127.0.0.1", int(port)


@command(first="--text --label --labels --time --confounder --suggestion --save --load --predictions --report")
@click.option("--predictions", type=FILE, help="Write them to .jsonl, .csv or .parquet; - for standard output.")
@click.option("--events", type=FILE, help="Write windows, shifts, re-tunes and drifts, in the same formats.")
@click.option("--save", type=FILE, help="Write the model at the end, or when interrupted.")
@click.option("--load", type=FILE, help="Go on from a saved model, with its settings.")
@click.option("--report", type=FILE, help="Write an HTML page with charts.")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
@click.option("--metrics", metavar="[HOST:]PORT", callback=_address, help="Serve Prometheus metrics during the run.")
@click.option("--shuffle", type=click.IntRange(min=0), metavar="SEED", help="Replay in a random order, without times.")
@labels_option
@input_options
@model_options
def replay(
    source: "Source",
    settings: dict[str, Any],
    load: Path | None,
    labels: tuple[Path, ...],
    as_json: bool,
    shuffle: int | None,
    metrics: tuple[str, int] | None,
    **paths: Path | None,
) -> None:
    """Score and learn from files, in time order.

    FILE is CSV, TSV, JSON Lines, JSON, Parquet, Arrow or .xlsx, compressed or not; a glob, a folder or a .zip of
    those; or - for JSON Lines on standard input. Each message is scored before its label is learned.
    """
    from streamadj.io.outputs import check_outputs
    from streamadj.labels import with_labels
    from streamadj.replay.run import Outputs, run

    flags = {f"--{name}": path for name, path in paths.items()}
    check_outputs(flags, [*source.files, *labels, *keyword_files()], source.paths, replaced=["--save", "--report"])
    outputs = Outputs(**paths, load=load)
    with Interruption() as interruption, sole_writer(outputs.save):
        start = begin(source.changed(shuffle=shuffle), settings, load, flags)
        start = start._replace(source=with_labels(start.source, labels))
        with run(start, outputs, interruption, metrics) as result:
            # Ctrl-C also ends the rest of a pipeline, and that is no reason to lose the model.
            with suppress(*[BrokenPipeError] * result.interrupted):
                _tell(result, outputs.report, as_json, err=outputs.use_stdout)
            source.notes.clear()
        drop_unwritten()


def _tell(result: "Run", report: Path | None, as_json: bool, err: bool) -> None:
    from streamadj.io.encoders import json_document
    from streamadj.replay.summary import summarise

    if as_json:
        show(json_document(result.as_json()), err)
    else:
        files = {"The report, with charts, is": report, "The model is saved in": result.saved}
        written = [f"{words} {path}" for words, path in files.items() if path]
        echo(summarise(result) + (written and ["", *written]), err)
