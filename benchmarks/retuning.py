"""What does moving v on evidence gain over each fixed v, and over choosing it by Equation 8?

    uv run python benchmarks/retuning.py FOLDER

The scenarios are those of scenarios.py; by default, those with a shift, and two whose confounder is random.
"""

from pathlib import Path
from typing import Any

import click
from measuring import print_table
from ordinary import ORDINARY
from shifting import CONGRESS, SHIFTING
from streams import folder_argument, mean_accuracy, scenario_option, seeds_option

from streamadj.settings import Settings

SCENARIOS = ORDINARY | SHIFTING | CONGRESS
WAYS: dict[str, dict[str, Any]] = {
    "`auto`": {},
    "Equation 8": {"tuning": "f1"},
    **{f"v = {v:g}": {"v": v} for v in Settings().candidates},
}


@click.command(help=__doc__)
@folder_argument
@scenario_option(SCENARIOS, default=[*SHIFTING, "idle-small", "idle-wide"])
@seeds_option
def main(folder: Path, names: tuple[str, ...], seeds: int) -> None:
    def row(name: str, strategy: str) -> list[object]:
        streams = SCENARIOS[name].draws(folder, seeds)
        return [name, *(mean_accuracy(streams, strategy=strategy, **way) for way in WAYS.values())]

    for strategy in ("track", "backdoor"):
        print_table([f"`{strategy}`", *WAYS], (row(name, strategy) for name in names))


if __name__ == "__main__":
    main()
