"""streamadj demo"""

from pathlib import Path

import click

from streamadj.cli.options import FILE
from streamadj.replay.terminal import echo, progress


@click.command()
@click.option("--report", type=FILE, default="streamadj-demo.html", show_default=True, help="Where the charts go.")
@click.option("--seed", type=int, default=0, show_default=True, help="Of the generated parliament.")
def demo(report: Path, seed: int) -> None:
    """Watch a generated parliament change its government."""
    from streamadj.io.outputs import check_outputs

    check_outputs({"--report": report}, [], replaced=["--report"])
    with progress() as show:
        show(0, None)
        from streamadj.replay.demo import run_demo, tell

        result = run_demo(seed, report)
    echo(tell(result, report))
