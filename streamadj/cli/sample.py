"""streamadj sample"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamadj.cli.help import command
from streamadj.cli.options import FILE, hiding, input_options
from streamadj.cli.settings import model_options
from streamadj.cli.shares import cut_options, read_corpus
from streamadj.replay.terminal import Interruption, echo
from streamadj.settings import DECLARED

if TYPE_CHECKING:
    from streamadj.io import Source


@hiding("label", "author", "audited", "keep", *DECLARED.keys() - {"model_per"})
@command(first="--n --out --every --by --seed --labels --text --id")
@click.option("--n", type=click.IntRange(min=1), required=True, metavar="N", help="How many messages to draw.")
@click.option("--out", type=FILE, required=True, help="The sheet to write: .xlsx, .csv or .jsonl. It must be new.")
@cut_options("Spread the sample evenly over")
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="Of the draw.  [default: 0]")
@click.option("--labels", type=FILE, multiple=True, help="An earlier sheet, whose messages are left out. Repeatable.")
@input_options
@model_options
def sample(
    source: "Source",
    settings: Any,
    n: int,
    out: Path,
    every: str | None,
    by: tuple[str, ...],
    seed: int,
    labels: tuple[Path, ...],
) -> None:
    """Draw messages at random, as a sheet for coders to label.

    Fill in the sheet's column label, keep its column draw, and give it to shares with --labels.
    """
    from streamadj.io.outputs import check_outputs
    from streamadj.labels.joining import Labels
    from streamadj.labels.writing import check_sheet_path, write_sheet
    from streamadj.replay.summary import lost_rows, paragraph
    from streamadj.shares.sampling import draw, told

    check_sheet_path(out)
    check_outputs({"--out": out}, source.files, source.paths, replaced=["--out"])
    earlier = Labels.read(labels, source.columns) if labels else None
    source = source.changed(confounders=(), vectors=(), suggestions=(), keep=())
    with Interruption(), read_corpus(source, every, by) as (source, corpus):
        drawn = draw(corpus, n, seed, earlier)
    sentences = [*told(drawn, corpus), *write_sheet(drawn.sheet, out)]
    others = " and the earlier sheets" * bool(labels)
    sentences.append(f"Fill in the column 'label' of {out}. Then run shares or replay with --labels {out}{others}.")
    echo([*lost_rows(source), *paragraph(" ".join(sentences))])
