"""Running the real command, and printing what was measured."""

import json
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

STREAMADJ = Path(sysconfig.get_path("scripts"), "streamadj")

# A child's peak memory starts from its parent's, so a small process stands between the benchmark and the command.
_LAUNCHER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:])
seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps([seconds, used.ru_utime + used.ru_stime, peak / 1e6]), file=sys.stderr)
sys.exit(done.returncode)
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float | None = None


def timed(work: Callable[[], Any]) -> tuple[Cost, Any]:
    start, cpu_start = time.perf_counter(), time.process_time()
    result = work()
    return Cost(time.perf_counter() - start, time.process_time() - cpu_start), result


def command(*arguments: object, on_line: Callable[[bytes], None] = lambda line: None) -> Cost:
    """What a run of streamadj costs, from its start to its end. `on_line` sees its output as it comes."""
    line_up = [sys.executable, "-c", _LAUNCHER, STREAMADJ, *map(str, arguments)]
    with subprocess.Popen(line_up, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        for line in process.stdout:
            on_line(line)
        *said, cost = process.stderr.read().decode().splitlines()
    if process.returncode:
        raise click.ClickException("\n".join(["streamadj failed:", *said]))
    return Cost(*json.loads(cost))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, each row as soon as it is measured."""
    click.echo(f"\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        click.echo(f"| {' | '.join(f'{cell:.3f}' if isinstance(cell, float) else str(cell) for cell in row)} |")
