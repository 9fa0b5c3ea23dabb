"""--help, with the commands and the flags grouped by job. One that is not listed here goes under the first heading."""

import inspect
from collections.abc import Mapping

import click

COMMANDS = {
    "Commands": "demo screen replay shares",
    "With a saved model": "predict explain",
    "On Kafka": "consume feed status pause resume rollback redrive export",
    "For research": "experiment corpus",
}
FLAGS = {
    "Options": "",
    "Columns": "--text --label --confounder --confounder-keywords --id --time --author --audited --keep",
    "Output": "--out --report --json --predictions --events --dead-letters --asks --save --metrics --metrics-host "
    "--metrics-port",
    "Reading the input": "--since --until --shuffle --strict --time-format --time-zone --missing --encoding "
    "--separator --quotes --escapes --column-names --sheet --records --schema-registry "
    "--schema-registry-username --schema-registry-ca",
    "Labels": "--label-delay --horizon --waiting-mb --holdout-authors --selection --max-weight --skip-repeats --ask",
    "The model": "--strategy --v --candidates --tuning --lambda --hold-shares --pz --pz-memory --pairs --table-mb "
    "--false-alarm-every",
    "Connecting to Kafka": "--bootstrap --client --tls --tls-ca --tls-cert --tls-key --sasl-mechanism --sasl-username "
    "--replication --session-timeout",
}
_FEW = 10
"""A command with no more flags than this has them in one list."""


class GroupedCommands(click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command = super().get_command(ctx, cmd_name)
        return command and _with_grouped_flags(command)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = {name: (name, command.get_short_help_str(200)) for name, command in self.commands.items()}
        _write(formatter, COMMANDS, rows)


class GroupedFlags(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [param for param in self.get_params(ctx) if isinstance(param, click.Option)]
        records = {option.opts[0]: option.get_help_record(ctx) for option in options}
        _write(formatter, FLAGS, {flag: record for flag, record in records.items() if record})


def _with_grouped_flags(command: click.Command) -> click.Command:
    """The same command, or group of commands, with flags that are grouped where they are many."""
    if isinstance(command, click.Group):
        command.commands = {name: _with_grouped_flags(own) for name, own in command.commands.items()}
    if type(command) is not click.Command or len(command.params) <= _FEW:
        return command
    return GroupedFlags(**{name: getattr(command, name) for name in inspect.signature(click.Command).parameters})


def _write(formatter: click.HelpFormatter, groups: Mapping[str, str], rows: Mapping[str, tuple[str, str]]) -> None:
    sections = {heading: [name for name in names.split() if name in rows] for heading, names in groups.items()}
    listed = {name for names in sections.values() for name in names}
    next(iter(sections.values())).extend(name for name in rows if name not in listed)
    # One width for all sections, as click has for one.
    width = min(max(len(term) for term, _ in rows.values()), 30)
    for heading, names in sections.items():
        if names:
            with formatter.section(heading):
                formatter.write_dl([(rows[name][0].ljust(width), rows[name][1]) for name in names])
