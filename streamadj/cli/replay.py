"""streamadj replay"""

import dataclasses
import gc
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from streamadj.atomic import exclusive
from streamadj.cli.options import FILE, input_options
from streamadj.cli.settings import changed_settings, keyword_files, model_options
from streamadj.errors import StreamadjError
from streamadj.replay.terminal import Interruption, drop_unwritten, echo, show
from streamadj.settings import Settings

if TYPE_CHECKING:
    from streamadj.engine import Engine
    from streamadj.io import Source
    from streamadj.replay.run import Outputs, Run


def _address(context: click.Context, option: click.Parameter, typed: str | None) -> tuple[str, int] | None:
    if typed is None:
        return None
    host, _, port = typed.rpartition(":")
    if not (port.isdecimal() and 0 < int(port) < 65_536):
        raise click.BadParameter("give a port from 1 to 65535, as in 9464 or 0.0.0.0:9464")
    return host.strip("[]") or "127.0.0.1", int(port)


@click.command()
@click.option("--predictions", type=FILE, help="Write them as JSON Lines, .csv or .parquet; - for standard output.")
@click.option("--events", type=FILE, help="Write windows, shifts, re-tunes and drifts likewise.")
@click.option("--save", type=FILE, help="Write the model at the end, or when interrupted.")
@click.option("--load", type=FILE, help="Go on from a saved model, with its settings.")
@click.option("--report", type=FILE, help="Write an HTML page with charts.")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
@click.option("--metrics", metavar="[HOST:]PORT", callback=_address, help="Serve Prometheus metrics during the run.")
@click.option("--shuffle", type=click.IntRange(min=0), metavar="SEED", help="Replay in a random order, without times.")
@input_options
@model_options
def replay(
    source: "Source",
    settings: dict[str, Any],
    load: Path | None,
    as_json: bool,
    shuffle: int | None,
    metrics: tuple[str, int] | None,
    **paths: Path | None,
) -> None:
    """Score and learn from files, in time order.

    FILE is CSV, TSV, JSON Lines, JSON, Parquet, Arrow or .xlsx, compressed or not; a glob, a folder or a .zip of
    those; or - for JSON Lines on standard input. Each message is scored before its label is learned.
    """
    gc.set_threshold(50_000)  # The imports make many objects and no garbage.
    from streamadj.io.outputs import check_outputs
    from streamadj.replay.run import Outputs, run

    flags = {f"--{name}": path for name, path in paths.items()}
    check_outputs(flags, [*source.files, *keyword_files()], source.paths, replaced=["--save", "--report"])
    outputs, source = Outputs(**paths), dataclasses.replace(source, shuffle=shuffle)
    with Interruption() as interruption, _sole_writer(outputs.save):
        start: Engine | Settings = Settings.parse(settings) if load is None else _resume(load, settings, flags)
        source = _fitted(source, start if isinstance(start, Settings) else start.settings, resumed=load is not None)
        with run(source, start, outputs, interruption, metrics) as result:
            # Ctrl-C also ends the rest of a pipeline, and that is no reason to lose the model.
            with suppress(*[BrokenPipeError] * result.interrupted):
                _tell(result, outputs, as_json)
            source.notes.clear()
        drop_unwritten()


def _tell(result: "Run", outputs: "Outputs", as_json: bool) -> None:
    from streamadj.io.encoders import json_document
    from streamadj.replay.summary import summarise

    if as_json:
        show(json_document(result.as_json()), err=outputs.use_stdout)
    else:
        files = {"The report, with charts, is": outputs.report, "The model is saved in": outputs.save}
        written = [f"{words} {path}" for words, path in files.items() if path]
        echo(summarise(result) + (written and ["", *written]), err=outputs.use_stdout)


@contextmanager
def _sole_writer(model: Path | None) -> Iterator[None]:
    """Keep other runs from saving to the same model, and say if a closed pipe keeps this one from saving."""
    with ExitStack() as stack:
        try:
            if model:
                stack.enter_context(exclusive(model))
        except BlockingIOError:
            raise StreamadjError(
                f"--save {model}: another run is about to save there, and the learning of one would be lost. "
                "Wait for it to end, or save to another file"
            ) from None
        try:
            yield
        except BrokenPipeError:
            if model:
                raise StreamadjError(f"the output was closed before the end, so {model} was not saved") from None
            raise


def _resume(path: Path, given: dict[str, Any], outputs: dict[str, Path | None]) -> "Engine":
    from streamadj.engine import Engine
    from streamadj.io.outputs import check_outputs

    check_outputs(outputs | {"--save": None}, [path])
    engine = Engine.load(path)
    engine.reconfigure(changed_settings(given, engine.settings, str(path)))
    return engine


def _fitted(source: "Source", settings: Settings, resumed: bool) -> "Source":
    """The source with the model's confounders, and with the columns that its settings cannot do without."""
    columns, optional = source.columns, set(source.optional or ())
    if click.get_current_context().params["label"] is None and (resumed or source.paths == ("-",)):
        optional.add("label")
    if source.shuffle is not None and (source.piped or settings.label_delay):
        raise StreamadjError("--shuffle needs files, and drops the times that --label-delay needs")
    if not columns.confounders:
        optional.update(f"z:{name}" for name in settings.confounders)
    for part, flag, used in (
        ("time", "--label-delay", settings.label_delay),
        ("author", "--holdout-authors", settings.holdout_authors),
    ):
        if used and part not in columns.sources:
            raise StreamadjError(f"{flag} needs the column of --{part}")
        if used:
            optional.discard(part)
    columns = msgspec.structs.replace(columns, confounders=settings.confounders)
    return dataclasses.replace(source, columns=columns, optional=frozenset(optional))
