"""streamadj model"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamadj.cli.help import GroupedCommands
from streamadj.cli.options import FILE, edited_confounder, erased_authors, erased_ids, erased_tenants
from streamadj.cli.start import loaded, sole_writer
from streamadj.replay.terminal import echo, show

if TYPE_CHECKING:
    from streamadj.engine import Engine

_file = click.argument("file", type=FILE)
_tenant = click.option("--model", "tenant", metavar="NAME", help="Only this tenant's model.  [default: all]")


@click.group(cls=GroupedCommands)
def model() -> None:
    """List, export, rename, fold, retire or erase what a model file holds.

    The commands that change FILE replace it whole or not at all.
    """


@model.command("list")
@_file
@click.option("--model", "tenant", metavar="NAME", help="Show this tenant's model in full.")
@click.option("--json", "as_json", is_flag=True, help="Print the status as JSON.")
def list_(file: Path, tenant: str | None, as_json: bool) -> None:
    """Show the classes and scores, or the tenants' models, those that need attention first."""
    from streamadj.io.encoders import json_document
    from streamadj.replay.summary import model_summary

    engine = loaded(file)
    status = engine.status(tenant)
    if as_json:
        show(json_document(status))
    else:
        echo(model_summary(status, engine.settings))


@model.command()
@_file
@click.argument("name")
@click.argument("out", type=FILE)
def export(file: Path, name: str, out: Path) -> None:
    """Write the model of the tenant NAME alone to OUT."""
    from streamadj.io.outputs import check_outputs

    check_outputs({"OUT": out}, [file], replaced=["OUT"])
    with sole_writer(out):
        loaded(file).model(name).save(out)
    echo([f"The model of {name} is saved in {out}"])


def _add_renaming(name: str, target: str, done: str, about: str) -> None:
    @model.command(name, help=about)
    @_file
    @click.argument("old")
    @click.argument("new", metavar=target)
    @edited_confounder
    @_tenant
    def rename(file: Path, old: str, new: str, confounder: str | None, tenant: str | None) -> None:
        with _changing(file) as engine:
            engine.rename(old, new, confounder, tenant, fold=name == "fold")
        echo([f"{old} is {done} {new} in {file}"])


_add_renaming("rename", "NEW", "now called", "Give a class, or a confounder's value, a name that is not in use.")
_add_renaming(
    "fold",
    "INTO",
    "folded into",
    "Merge a class, or a confounder's value, into another, such as a typo into the right spelling.",
)


@model.command()
@_file
@click.argument("name")
@edited_confounder
@_tenant
def retire(file: Path, name: str, confounder: str | None, tenant: str | None) -> None:
    """Stop predicting a class, or forget a confounder's value."""
    with _changing(file) as engine:
        engine.retire(name, confounder, tenant)
    echo([f"{name} is retired in {file}"])


@model.command()
@_file
@erased_ids
@erased_authors
@_tenant
@erased_tenants
def erase(
    file: Path, ids: tuple[str, ...], authors: tuple[str, ...], tenant: str | None, whole: tuple[str, ...]
) -> None:
    """Remove waiting messages, or a tenant's whole model.

    What a message has already taught stays in the weights of its model, summed with all the others.
    """
    if bool(ids or authors) == bool(whole):
        raise click.UsageError("give --id or --author, perhaps with --model; or else --tenant, to erase a whole model")
    with _changing(file) as engine:
        erased = engine.erase(ids, authors, tenant)
        for name in dict.fromkeys(whole):
            engine.erase_model(name)
    echo([f"The model of {name} is erased." for name in whole] or [f"Waiting messages erased: {erased:,}"])


@contextmanager
def _changing(file: Path) -> Iterator["Engine"]:
    with sole_writer(file):
        yield (engine := loaded(file))
        engine.save(file)
