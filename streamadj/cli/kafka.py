"""The commands that talk to Kafka."""

import dataclasses
import functools
import gc
import json
import logging
import math
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click
from msgspec import NODEFAULT
from msgspec.structs import asdict, fields, replace

from streamadj.cli import help
from streamadj.cli.options import (
    Command,
    Decorator,
    column_options,
    edited_confounder,
    erased_authors,
    erased_ids,
    erased_tenants,
    input_options,
)
from streamadj.cli.settings import model_options
from streamadj.kafka.config import DURATIONS, LISTS, TABLES, Config, Connection
from streamadj.records.columns import Columns
from streamadj.records.times import format_duration, parse_duration

if TYPE_CHECKING:
    from streamadj.io import Source
    from streamadj.kafka.operate import Answer

_CONNECTION = Connection.__struct_fields__
_POSITION = click.IntRange(0, 1 << 62)
_POSITIVE = click.FloatRange(0, math.inf, min_open=True, max_open=True)


def _config_options(keys: Iterable[str]) -> Decorator:
    """Give the command ``load``, which makes a `Config` from --config, the environment and a flag for each key."""
    chosen = [field for field in fields(Config) if field.name in keys and field.name not in TABLES]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def configured(config: Path | None, **values: Any) -> Any:
            _log_to_stderr()
            typed = {field.name: values.pop(field.name) for field in chosen}
            given = {
                key: ",".join(value) if key in LISTS else value
                for key, value in typed.items()
                if value not in (None, ())
            }
            return command(functools.partial(Config.load, config, **given), **values)

        decorated: Command = configured
        for field in reversed(chosen):
            flag, about = field.name.replace("_", "-"), get_args(field.type)[-1].description
            if field.default not in (None, False, (), NODEFAULT):
                about += f"  [default: {format_duration(field.default) if field.name in DURATIONS else field.default}]"
            name = f"--{flag}/--no-{flag}" if field.default is False else f"--{flag}"
            metavar = "DURATION" if field.name in DURATIONS else "VALUE"
            if field.name == "properties":
                option = click.option("--property", field.name, multiple=True, metavar="NAME=VALUE", help=about)
            else:
                option = click.option(name, default=None, multiple=field.name in LISTS, metavar=metavar, help=about)
            decorated = option(decorated)
        file = click.Path(exists=True, dir_okay=False, path_type=Path)
        about = "A TOML file with any of these settings. The environment overrides it, and flags override both."
        return click.option("--config", type=file, envvar="STREAMADJ_CONFIG", help=about)(decorated)

    return decorate


_deployment = _config_options([*_CONNECTION, "name"])
_wait = click.option("--wait", default="10m", metavar="DURATION", show_default=True, help="For the tasks' answers.")
_model = click.option("--model", metavar="NAME", help="Only this tenant's model.")


@help.command(first="--config --bootstrap --name --messages --labels --text --label --confounder --model-per")
@_config_options(Config.__struct_fields__)
@column_options
@model_options
def consume(load: Command, columns: Columns, settings: dict[str, Any]) -> None:
    """Score and learn from Kafka topics, exactly once, until stopped."""
    typed = click.get_current_context().params
    settings.pop("confounders", None)
    config = load(columns={k: v for k, v in asdict(columns).items() if typed.get(k) not in (None, ())}, model=settings)
    _tune_process()
    from streamadj.kafka.daemon import Daemon

    Daemon(config).run()


def _tune_process() -> None:
    import pyarrow as pa

    gc.set_threshold(200_000)  # More objects than a batch has. They form no cycles, so searching them is wasted.
    pa.set_memory_pool(pa.system_memory_pool())  # Arrow's own allocator would keep a second stock of freed memory.


@click.command()
@_deployment
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def status(load: Command, as_json: bool) -> None:
    """Show a deployment's tasks, its lag, its models and recent shifts."""
    from streamadj.kafka import operate
    from streamadj.kafka.describe import describe

    found = operate.status(load())
    click.echo(json.dumps(found) if as_json else describe(found, datetime.now(UTC)))


@click.command()
@_deployment
@click.option("--hold", is_flag=True, help="Keep the labels, and learn them at `resume`.")
@_wait
def pause(load: Command, hold: bool, wait: str) -> None:
    """Make a deployment drop or hold labels, while scoring goes on."""
    answer = _order(load(), wait, "pause", hold=hold)
    click.echo(f"Learning is paused{_place('at', answer)}. Labels are {'held' if hold else 'dropped'}.")


@click.command()
@_deployment
@_wait
def resume(load: Command, wait: str) -> None:
    """Make a deployment learn from labels again."""
    click.echo(f"Learning goes on{_place('from', _order(load(), wait, 'resume'))}.")


@click.command()
@_deployment
@click.option("--position", type=_POSITION, metavar="N", help="The last journal position before the bad labels.")
@click.option("--ago", metavar="DURATION", help="Or how long ago, by the clock, they began.")
@click.option("--until-position", type=_POSITION, metavar="N", help="The last position with bad labels.")
@click.option("--until-ago", metavar="DURATION", help="Or how long ago they ended.  [default: they have not]")
@_model
@_wait
def rollback(load: Command, ago: str | None, until_ago: str | None, wait: str, **target: Any) -> None:
    """Make a deployment forget a range of labels, and keep all others."""
    if (target["position"] is None) == (ago is None):
        raise click.UsageError("give either --position or --ago")
    after, until = (None if each is None else time.time() - parse_duration(each) for each in (ago, until_ago))
    for first, last in ((after, until), (target["position"], target["until_position"])):
        if first is not None and last is not None and last <= first:
            raise click.UsageError("the range must end after it begins")
    answer = _order(load(), wait, "rollback", time=after, until_time=until, **target)
    every = ", all that came since" if until is None and target["until_position"] is None else ""
    click.echo(f"Dropped {answer.removed:,} labels{every}. The model without them serves{_place('from', answer)}.")


@click.command()
@_deployment
@_wait
def redrive(load: Command, wait: str) -> None:
    """Send a deployment's dead letters through again, each once, after its settings were mended."""
    from streamadj.kafka import operate

    done = operate.redrive(load(), parse_duration(wait))
    click.echo(f"Applied {done['applied']:,} dead letters; {done['refused']:,} became dead letters again.")
    if done["skipped"]:
        click.echo(f"Passed over {done['skipped']:,} that hold no whole record of the input topics.", err=True)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@_deployment
@_model
def export(load: Command, file: Path, model: str | None) -> None:
    """Write a deployment's live models to FILE, with the offsets up to which they have read."""
    from streamadj.kafka import operate

    operate.export(load(), file, model)
    click.echo(f"Wrote {file}.")


def _edit_command(kind: str, about: str, *arguments: str) -> click.Command:
    @_deployment
    @edited_confounder
    @_model
    @_wait
    def edit(load: Command, wait: str, model: str | None, confounder: str | None, old: str, new: str = "") -> None:
        change = {"name": old, "new_name": new, "confounder": confounder}
        click.echo(f"The change holds{_place('from', _order(load(), wait, kind, change, model=model))}.")

    return click.command(kind, help=about, params=[click.Argument([name]) for name in arguments])(edit)


rename = _edit_command("rename", "Give a deployment's class OLD a name that is not in use.", "old", "new")
fold = _edit_command("fold", "Merge a deployment's class OLD into NEW, as for a typo.", "old", "new")
retire = _edit_command("retire", "Make a deployment stop predicting the class OLD.", "old")


@click.command()
@_deployment
@erased_ids
@erased_authors
@_model
@erased_tenants
@_wait
def erase(load: Command, model: str | None, whole: tuple[str, ...], wait: str, **messages: tuple[str, ...]) -> None:
    """Remove waiting messages, or a tenant's whole model, from a deployment."""
    if any(messages.values()) == bool(whole):
        raise click.UsageError("give --id or --author for messages, which --model can narrow, or else --tenant")
    if not whole:
        click.echo(f"Waiting messages erased: {_order(load(), wait, 'erase', messages, model=model).removed:,}")
    for name in dict.fromkeys(whole):
        _order(load(), wait, "erase_model", {}, model=name)
        click.echo(f"The model of {name} is erased.")


@click.command()
@click.option("--topic", required=True, metavar="TOPIC", help="For the messages; created if it is missing.")
@click.option("--labels-topic", metavar="TOPIC", help="Send the labels apart from their messages, here.")
@click.option("--partitions", type=click.IntRange(1, 10_000), default=1, metavar="N", help="Of topics that it creates.")
@click.option("--label-delay", metavar="DURATION", help="Send each label this much stream time after its message.")
@click.option("--rate", type=_POSITIVE, metavar="N", help="Messages a second.  [default: flat out]")
@click.option("--speed", type=_POSITIVE, metavar="N", help="Follow the records' times, N times as fast.")
@click.option("--demo", type=click.IntRange(1), metavar="N", help="Send N generated speeches in place of files.")
@click.option("--loop", is_flag=True, help="Repeat the demo for ever.")
@_config_options(_CONNECTION)
@input_options
def feed(load: Command, source: "Source", demo: int | None, loop: bool, label_delay: str | None, **plan: Any) -> None:
    """Send files to a Kafka topic in time order."""
    if bool(source.paths) == bool(demo):
        raise click.UsageError("give either FILE or --demo")
    if plan["speed"] and (plan["rate"] or demo):
        raise click.UsageError("--speed goes with neither --rate nor --demo")
    if loop and not demo:
        raise click.UsageError("--loop needs --demo")
    from streamadj.kafka import feed as feeding

    columns = feeding.DEMO_COLUMNS if demo else source.columns
    columns = replace(columns, keep=(*columns.keep, *columns.vectors))  # So that each travels as it is, not joined.
    source = dataclasses.replace(source, columns=columns)
    records = feeding.demo(demo, loop=loop) if demo else feeding.corpus(source.batches(), columns)
    delay = None if label_delay is None else parse_duration(label_delay)
    sent = feeding.feed(load(), records, columns, feeding.Plan(label_delay=delay, **plan))
    click.echo(f"Sent {sent:,} records.")
    if source.skipped:
        click.echo(source.skipped, err=True)


_files = next(parameter for parameter in feed.params if parameter.name == "files")
_files.required, _files.metavar = False, "[FILE]..."

COMMANDS = (consume, status, pause, resume, rollback, redrive, rename, fold, retire, erase, export, feed)


def _order(config: Config, wait: str, kind: str, edit: dict[str, Any] | None = None, **target: Any) -> "Answer":
    from streamadj.kafka import operate
    from streamadj.kafka.state import journal

    command = journal.Command(kind, edit=None if edit is None else journal.Edit(kind, **edit), **target)
    return operate.order(config, command, parse_duration(wait))


def _place(preposition: str, answer: "Answer") -> str:
    """Each task has positions of its own, so they are given only where one task answered."""
    return f" {preposition} position {answer.heads[0].position}" if len(answer.heads) == 1 else ""


def _log_to_stderr() -> None:
    """kafka-python's own log, a line for every retry, would bury the one message that matters."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
    logger = logging.getLogger("streamadj")
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
