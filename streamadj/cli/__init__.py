"""The command line. Its modules import the heavy libraries inside their commands, so that --help is quick."""

import atexit
import gc
from typing import Any

import click

from streamadj import __version__
from streamadj.cli.corpus import corpus
from streamadj.cli.demo import demo
from streamadj.cli.experiment import experiment
from streamadj.cli.explain import explain
from streamadj.cli.kafka import COMMANDS as KAFKA_COMMANDS
from streamadj.cli.predict import predict
from streamadj.cli.replay import replay
from streamadj.cli.selection import selection
from streamadj.cli.text_experiments import COMMANDS as TEXT_EXPERIMENTS
from streamadj.errors import StreamadjError


class Commands(click.Group):
    """Shows bad input and the operating system's refusals as one line, without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (StreamadjError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(__version__, prog_name="streamadj")
def main() -> None:
    """An online text classifier that stays right when a confounder's tie to the label shifts."""
    atexit.register(gc.freeze)  # A last search of the libraries' objects for cycles would take half a second.


main.add_command(corpus)
main.add_command(experiment)
for command in TEXT_EXPERIMENTS:
    experiment.add_command(command)
main.add_command(explain)
for command in KAFKA_COMMANDS:
    main.add_command(command)
main.add_command(demo)
main.add_command(predict)
main.add_command(replay)
experiment.add_command(selection)
