"""The command line. Its modules import the heavy libraries inside their commands, so that --help is quick."""

import atexit
import gc
import os
from typing import Any

import click

from streamadj import __version__
from streamadj.cli.corpus import corpus
from streamadj.cli.demo import demo
from streamadj.cli.experiment import experiment
from streamadj.cli.explain import explain
from streamadj.cli.help import GroupedCommands
from streamadj.cli.kafka import COMMANDS as KAFKA_COMMANDS
from streamadj.cli.model import model
from streamadj.cli.predict import predict
from streamadj.cli.replay import replay
from streamadj.cli.sample import sample
from streamadj.cli.screen import screen
from streamadj.cli.selection import selection
from streamadj.cli.shares import shares
from streamadj.cli.text_experiments import COMMANDS as TEXT_EXPERIMENTS
from streamadj.errors import StreamadjError
from streamadj.replay.terminal import drop_unwritten, printable


class Commands(GroupedCommands):
    """Shows bad input and the operating system's refusals as one line, without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (StreamadjError, OSError, MemoryError) as error:
            drop_unwritten()
            raise click.ClickException("\n".join(map(printable, _cause(error).split("\n")))) from None


def _cause(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "there is not enough memory. Lower --table-mb or --waiting-mb, or read less with --since and --until"
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return str(error)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(__version__, prog_name="streamadj")
def main() -> None:
    """An online text classifier that learns from late labels and stays right when the data shifts.

    replay learns from your files and measures the model, predict scores new messages, and sample and shares say how
    common each class is. COMMAND --help gives a command's flags.
    """
    # Arrow's own allocator holds on to about 100 MB more, and is no quicker here. It is chosen when Arrow loads.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    gc.set_threshold(50_000)  # The imports make many objects and no garbage.
    atexit.register(gc.freeze)  # A last search of the libraries' objects for cycles would take half a second.


for command in (*TEXT_EXPERIMENTS, selection):
    experiment.add_command(command)
for command in (corpus, demo, experiment, explain, model, predict, replay, sample, screen, shares, *KAFKA_COMMANDS):
    main.add_command(command)
