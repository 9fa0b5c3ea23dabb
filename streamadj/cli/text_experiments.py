"""The experiments on text. Each command hands its own flags to the `run` of the module that has its name."""

import importlib
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamadj.cli.experiment import announce, make_folder, run_options
from streamadj.cli.options import Decorator, input_options_without, stacked
from streamadj.cli.settings import keyword_files, some_model_options
from streamadj.experiments.names import BASELINE, METHODS
from streamadj.records.times import parse_duration
from streamadj.replay.terminal import echo

if TYPE_CHECKING:
    from streamadj.io import Source


def _moment(flag: str, about: str, *, end: bool = False) -> Decorator:
    """A flag for an ISO date or time, as UTC without a zone. A date that ends a period includes its whole day."""

    def parse(typed: str) -> datetime:
        try:
            moment = datetime.fromisoformat(typed.strip())
            if moment.tzinfo:
                return moment.astimezone(UTC).replace(tzinfo=None)
            return moment + timedelta(days=end and len(typed.strip()) <= len("2013-12-29"))
        except (ValueError, OverflowError):
            raise ValueError(
                f"{typed!r} is not a date such as 2013-12-29, or a time such as 2013-12-29T18:30"
            ) from None

    return click.option(flag, type=parse, metavar="DATE", help=about)


def _duration(typed: str) -> timedelta:
    return timedelta(seconds=min(parse_duration(typed), timedelta.max.days * 86_400))


def _contrast(typed: str) -> tuple[str, str]:
    name, equals, value = typed.partition("=")
    if not equals:
        raise ValueError(f"{typed!r} is not COLUMN=VALUE")
    return name, value


def _size(about: str) -> Decorator:
    return click.option("--size", type=click.IntRange(40, 10**9), metavar="N", help=about)


def _number(flag: str, kind: Any, default: float, about: str, metavar: str = "N") -> Decorator:
    return click.option(flag, type=kind, default=default, metavar=metavar, show_default=True, help=about)


def _command(name: str, about: str, *extra_options: Decorator, samples: int = 5) -> click.Command:
    def command(
        source: "Source",
        settings: dict[str, Any],
        contrasts: tuple[tuple[str, str], ...],
        per_author: str | None,
        methods: tuple[str, ...],
        samples: int,
        penalty: float,
        table_mb: float,
        out: Path,
        seed: int,
        jobs: int | None,
        **flags: Any,
    ) -> None:
        from streamadj.experiments import output
        from streamadj.experiments.loading import prepare
        from streamadj.experiments.study import Study
        from streamadj.replay.summary import lost_rows

        make_folder(out, [*source.files, *keyword_files()], source.paths)
        data, engine_settings, facts = prepare(source, settings | {"table_mb": table_mb}, dict(contrasts), per_author)
        echo(lost_rows(source), err=True)
        chosen = [method for method in METHODS if not methods or method in (*methods, BASELINE)]
        study = Study(name, data, engine_settings, chosen, samples, seed, jobs, penalty)
        outcome = importlib.import_module(f"streamadj.experiments.studies.{name}").run(study, **flags)
        announce(output.write(study, outcome, out, facts), out)

    options = stacked(
        input_options_without("vectors", "suggestions", "model_per"),
        run_options,
        *extra_options,
        _number("--samples", click.IntRange(1, 1000), samples, "Repetitions, each with its own split of the authors."),
        click.option(
            "--method",
            "methods",
            type=click.Choice(list(METHODS), case_sensitive=False),
            multiple=True,
            metavar="NAME",
            help=f"Run only this, beside {BASELINE}: {', '.join(METHODS)}. Repeatable.",
        ),
        click.option(
            "--contrast",
            "contrasts",
            type=_contrast,
            multiple=True,
            metavar="COLUMN=VALUE",
            help="Set this value of the label or a confounder against the others. Repeatable.",
        ),
        click.option(
            "--per-author",
            type=click.Choice(["day", "month", "year", "all"]),
            help="Join an author's messages into one document for each such period.",
        ),
        _number("--penalty", click.FloatRange(1e-4, 1e4), 1, "The batch methods' L2 penalty."),
        some_model_options("keywords", "v", "candidates", "tradeoff", "pz", "pairs"),
        # Less than a replay's: samples are small, and the table is copied for every test.
        _number("--table-mb", click.FLOAT, 32, "Memory for word weights.", metavar="MB"),
    )
    return click.command(name, help=about)(options(command))


_BIASED_SIZE = _size("The rows of a sample.  [default: as many as the rarest cell allows, from 200 to 3,000]")

COMMANDS = [
    _command(
        "gap",
        "Learn from one window, stop the labels, and score later ones.",
        _moment("--train-from", "Where the training windows begin.  [default: the first day]"),
        _moment("--train-to", "Where they end, and the test windows begin.  [default: three windows later]", end=True),
        _moment("--test-to", "Where the test windows end.  [default: the last message]", end=True),
        click.option(
            "--window", type=_duration, default="28d", metavar="DURATION", show_default=True, help="Of each window."
        ),
        samples=18,
    ),
    _command(
        "flip",
        "Draw the learning curve after an abrupt shift.",
        _moment("--change", "When the shift happened.  [default: found from the labels]"),
        _size("The most rows to learn from on each side of the change, and to test on.  [default: 4,000]"),
    ),
    _command("inject", "Learn under one bias and test under another, for one or two confounders.", _BIASED_SIZE),
    _command("strength", "Vary the adjustment's strength v, and choose it.", _BIASED_SIZE),
    _command("noise", "Corrupt the confounder in training.", _BIASED_SIZE),
    _command("terms", "Find the words that carry the confounding.", _BIASED_SIZE),
]
