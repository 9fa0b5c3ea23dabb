"""streamadj shares"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamadj.cli.help import command
from streamadj.cli.options import FILE, Decorator, hiding, input_options, labels_option, stacked
from streamadj.cli.settings import keyword_files, model_options
from streamadj.cli.start import begin
from streamadj.errors import StreamadjError
from streamadj.replay.terminal import Interruption, echo, progress

if TYPE_CHECKING:
    from streamadj.io import Source
    from streamadj.shares.corpus import Corpus

_OF_STREAMS = (
    "horizon waiting_mb label_delay holdout_authors false_alarm_every window selection max_weight skip_repeats "
    "max_models models_mb all_classes keep hold_shares"
)


def cut_options(purpose: str) -> Decorator:
    every = click.option("--every", metavar="PERIOD", help=f"{purpose} each day, week, month, quarter, year, or 6h.")
    by = click.option("--by", multiple=True, metavar="COLUMN", help=f"{purpose} each of its values. Repeatable.")
    return stacked(every, by)


@contextmanager
def read_corpus(source: "Source", every: str | None, by: tuple[str, ...]) -> Iterator[tuple["Source", "Corpus"]]:
    """The source as it was read, and its messages."""
    from streamadj.labels.keys import places_of
    from streamadj.shares.corpus import Corpus, with_groups
    from streamadj.shares.periods import Periods

    try:
        periods = None if every is None else Periods.parse(every, *source.columns.zones[:1])
    except StreamadjError as error:
        raise StreamadjError(f"--every: {error}") from None
    parts = [f"z:{name}" for name in by]
    source = source.changed(
        columns=with_groups(source.columns, by, periods),
        optional=source.assumed & {"label"},
        required=[*parts, "time"] if periods else parts,
        flags=dict.fromkeys(parts, "--by"),
        by_time=bool(periods),
    )
    with Corpus(periods, tuple(dict.fromkeys(by)), source.columns.model_per) as corpus:
        corpus.read((batch, places_of(places)) for batch, places in source.placed())
        yield source, corpus


@hiding(*_OF_STREAMS.split())
@command(first="--labels --every --by --out --report --suggestion --width --differences --disagreements --load")
@labels_option
@cut_options("Give shares for")
@click.option("--out", type=FILE, help="Write the table as .csv, .parquet or JSON Lines; - for standard output.")
@click.option("--report", type=FILE, help="Write an HTML page with charts.")
@click.option(
    "--width",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="SHARE",
    help="Say how many more labels would make each interval this wide; 0.1 is 5 points either way.",
)
@click.option("--differences", type=FILE, help="Write those between groups and between periods, with intervals.")
@click.option("--disagreements", type=FILE, help="Write the messages on which coders differ.")
@click.option("--load", type=FILE, help="Go on from a saved model, with its settings. The file is not changed.")
@input_options
@model_options
def shares(
    source: "Source",
    settings: dict[str, Any],
    labels: tuple[Path, ...],
    every: str | None,
    by: tuple[str, ...],
    width: float | None,
    load: Path | None,
    **paths: Path | None,
) -> None:
    """Say how common each class is, by period and group, with 95% intervals.

    Uses what there is: all the labels, labels drawn at random (--labels with a sheet from sample, or --audited), or the
    text alone. FILE is a finished corpus, so every label helps every period.
    """
    from streamadj.io.outputs import Output, check_outputs, is_stdout
    from streamadj.labels.joining import Labels

    outputs, report = {f"--{name}": path for name, path in paths.items()}, paths.pop("report")
    check_outputs(outputs, [*source.files, *labels, *keyword_files()], source.paths, replaced=["--report"])
    used = {name: value for name, value in settings.items() if name not in _OF_STREAMS.split()}
    if labels:  # Then --label may name a column of the sheets alone.
        source = source.changed(optional=["label"])
    start = begin(source, used, load, outputs)
    sheets = Labels.read(labels, start.source.columns) if labels else None
    piped = any(path and is_stdout(path) for path in paths.values())
    with Interruption(), ExitStack() as stack:
        files = {name: stack.enter_context(Output(path)) for name, path in paths.items() if path}
        with progress(not piped) as show, read_corpus(start.source, every, by) as (source, corpus):
            from streamadj.shares.results import analyse

            show(0, None)
            names, model = [*map(str, source.paths)], start.loaded or start.settings
            results = analyse(corpus, names, sheets, model, str(load or ""), len(source.skipped), show)
        for name, file in files.items():
            file.write_rows(results.shares_for(file.path) if name == "out" else getattr(results, name))
        if report:
            from streamadj.shares.page import shares_page

            shares_page(results, width).write(report)
    from streamadj.replay.summary import lost_rows
    from streamadj.shares.summary import summarise

    written = [f"{flag} wrote {path}" for flag, path in outputs.items() if path and not is_stdout(path)]
    ending = [*lost_rows(source), *(written or ["--out writes the whole table."] * (not piped))]
    echo([*summarise(results, width), "", *ending], err=piped)
