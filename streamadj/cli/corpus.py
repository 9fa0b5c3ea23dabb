"""``streamadj corpus``: publishers' formats to Parquet. Each command calls `load` in the module that has its name."""

import importlib
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from streamadj.cli.options import stacked
from streamadj.replay.terminal import echo

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
DAY = click.DateTime(["%Y-%m-%d"])

_FORMATS = {
    "congress": """Tweets of members of the US Congress.

    PATHS are CSV files, one a member, or the congresstweets archive's JSON files, one a day, or folders of them.
    Parties come from legislators-current.yaml and legislators-social-media.yaml, from the archive's
    historical-users-filtered.json, or from a CSV of twitter and party.
    """,
    "theyworkforyou": """Debates of the British Commons and Lords.

    PATHS are ParlParse's XML files, one a sitting, or folders of them, with people.json or peers-ucl.xml.
    """,
    "parlamint": """Debates of a European parliament.

    PATHS are ParlaMint's TEI files, one a sitting, or folders of them, with the corpus's listPerson and listOrg.
    """,
    "lipad": """Debates of the Canadian House of Commons.

    PATHS are LiPaD's CSV files, one a day, or folders of them.
    """,
}
_options = stacked(
    click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)),
    click.option(
        "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The .parquet to write."
    ),
    click.option("--party", multiple=True, help="Keep only this party. Repeats."),
    click.option("--since", type=DAY, metavar="DATE", help="The first day to keep, as 2010-05-11."),
    click.option("--until", type=DAY, metavar="DATE", help="The last day to keep."),
    click.option("--min-words", type=click.IntRange(1, 10**6), default=1, help="Leave out shorter messages."),
    click.option("--governments", type=FILE, help="Your own dates of government: a CSV of party, from and to."),
    click.option("--encoding", default="utf-8", show_default=True, help="Of the CSV files."),
)
_PEOPLE = "A party list, if it is not among PATHS under its publisher's name. Repeats."


@click.group()
def corpus() -> None:
    """Turn tweets and parliamentary debates, as they are published, into Parquet to replay."""


def _convert(
    out: Path,
    party: tuple[str, ...],
    since: datetime | None,
    until: datetime | None,
    min_words: int,
    governments: Path | None,
    **inputs: Any,
) -> None:
    from rich.console import Console
    from rich.progress import track

    from streamadj.corpus.governments import read_governments
    from streamadj.corpus.spans import fold
    from streamadj.corpus.write import Filter, write_corpus

    if out.suffix.lower() != ".parquet":
        raise click.BadParameter("the name must end in .parquet", param_hint="--out")
    parties = frozenset(map(fold, party))
    wanted = Filter(parties, (since or datetime.min).date(), (until or datetime.max).date(), min_words)
    opened = importlib.import_module(f"streamadj.corpus.{click.get_current_context().command.name}").load(**inputs)
    if governments:
        opened.governments = read_governments(governments, inputs["encoding"])
    console = Console(stderr=True)
    files = track(opened.files, "Reading", console=console, transient=True, disable=not console.is_terminal)
    tally = write_corpus(opened, files, wanted, out)

    details = [", ".join(f"{name} {count:,}" for name, count in tally.parties.most_common()), *tally.omissions()]
    echo([f"Wrote {tally.parties.total():,} messages to {out}", *(f"  {line}" for line in details)])
    named = [*party, *(span.party for span in opened.governments.spans if governments)]
    for name in dict.fromkeys(name for name in named if fold(name) not in map(fold, tally.parties)):
        click.echo(f"Warning: no message is of the party {name!r}; check its spelling", err=True)
    if tally.ungoverned:
        click.echo(
            f"Warning: governing is empty in {tally.ungoverned:,} messages, as no government is known for their day; "
            "give the dates with --governments",
            err=True,
        )


for _name, _about in _FORMATS.items():
    _people = [] if _name == "lipad" else [click.Option(["--people"], type=FILE, multiple=True, help=_PEOPLE)]
    corpus.command(_name, help=_about, params=_people)(_options(_convert))


@corpus.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--server", default="https://github.com", show_default=True, help="GitHub, or a mirror of its paths.")
def download(folder: Path, server: str) -> None:
    """Fetch the congressional tweets and their party lists into FOLDER."""
    from streamadj.corpus.download import download as fetch

    fetch(folder, server, lambda url: click.echo(f"Fetching {url}", err=True))
    click.echo(f"Next: streamadj corpus congress {folder} --party D --party R --out congress.parquet")
