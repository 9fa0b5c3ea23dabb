"""What does re-tuning v on shifts gain over each fixed v, and over re-tuning on a timer?

    uv run python benchmarks/retuning.py FOLDER

The scenarios are those of scenarios.py; by default, the five in which r(y,z) changes sign.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
import pyarrow as pa
from measuring import print_table
from streams import LONG, SCENARIOS, draws, folder_argument, mean_accuracy, scenario_option, seeds_option

from streamadj.engine import Engine
from streamadj.engine.engine import Output
from streamadj.engine.readout.events import Reporter
from streamadj.settings import Settings
from streamadj.status import Event

TIMER = 1000
"""Records between two re-tunes."""


class TimerReporter(Reporter):
    """Re-tunes when told to, and never on a shift."""

    def retune(self) -> list[Event]:
        return []

    def tick(self) -> list[Event]:
        return super().retune()


class TimerEngine(Engine):
    """Re-tunes after each batch."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._reporter = TimerReporter(self._model, self.settings, self._confounders)

    def process(self, records: pa.RecordBatch) -> Output:
        output = super().process(records)
        return output._replace(events=output.events + self._reporter.tick())


WAYS: dict[str, dict[str, Any]] = {
    "On shifts": {},
    "On a timer": {"engine": TimerEngine, "batch_size": TIMER},
    **{f"v = {v:g}": {"v": v} for v in Settings().candidates},
}


def rows(folder: Path, names: tuple[str, ...], seeds: int, strategy: str) -> Iterator[list[object]]:
    table = []
    for name in names:
        streams = list(draws(folder, name, seeds))
        table.append([mean_accuracy(streams, strategy=strategy, **way) for way in WAYS.values()])
        yield [name, *table[-1]]
    means = np.mean(table, axis=0)
    yield ["Mean gain of re-tuning on shifts", "", *(f"{means[0] - mean:+.3f}" for mean in means[1:])]


@click.command(help=__doc__)
@folder_argument
@scenario_option(name for name in SCENARIOS if name not in LONG)
@seeds_option
def main(folder: Path, names: tuple[str, ...], seeds: int) -> None:
    for strategy in ("track", "backdoor"):
        print_table([f"`{strategy}`", *WAYS], rows(folder, names, seeds, strategy))


if __name__ == "__main__":
    main()
