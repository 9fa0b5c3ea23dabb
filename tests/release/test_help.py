import re

import click
import pytest
from click.testing import CliRunner

from streamadj.cli import main
from streamadj.cli.help import COMMANDS


def walk(command, path=()):
    yield path, command
    for name, own in getattr(command, "commands", {}).items():
        yield from walk(own, (*path, name))


def sections(*path):
    text = CliRunner().invoke(main, [*path, "--help"]).stdout
    return {
        heading: re.findall(r"(?m)^  (\S+)", rows) for heading, rows in re.findall(r"(?m)^(\S.*):\n((?: .*\n)+)", text)
    }


@pytest.mark.parametrize("path", [path for path, _ in walk(main)], ids=" ".join)
def test_every_flag_is_listed_once(path):
    flags = [param.opts[0] for param in dict(walk(main))[path].params if isinstance(param, click.Option)]
    listed = [name for names in sections(*path).values() for name in names if name.startswith("--")]
    assert sorted(listed) == sorted(flags)


def test_commands_and_flags_are_grouped_by_job():
    commands = sections()
    assert commands["Commands"][:3] == ["demo", "screen", "replay"]
    assert "consume" in commands["On Kafka"]
    assert set(main.commands) <= set(" ".join(COMMANDS.values()).split())
    flags = sections("replay")
    assert flags["Columns"][:3] == ["--text", "--label", "--confounder"]
    assert "--label-delay" in flags["Labels"]
    assert "--encoding" in sections("experiment", "gap")["Reading the input"]
