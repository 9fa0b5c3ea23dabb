"""What does each mechanism of the learner and the monitors buy? Each is switched off in turn.

    uv run python benchmarks/ablation.py FOLDER

A mechanism is switched off by a setting, or by a stand-in for a constant or a function. Those are compiled in, so
each run is a process of its own that compiles the engine anew. A row shows the streams that move most.
"""

import importlib
import math
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest import mock

import click
import numpy as np
from measuring import print_table
from ordinary import ORDINARY
from rough import ROUGH
from shifting import CONGRESS, SHIFTING
from streams import Replay, folder_argument, mean_accuracy, replay, scenario_option, seeds_option

from streamadj.compiled import inlined
from streamadj.monitors.readings import LATEST
from streamadj.monitors.state import RECENT


@inlined
def _note_nothing(by_text: Any, likelihood: Any, prior: Any, classes: int, y: int) -> None:
    pass


SCENARIOS = ORDINARY | SHIFTING | ROUGH
QUICK = ("crisis-prompt", "crisis-late", "few-airline", "shares-move", "lopsided-labels", "reversal-stop")
QUICK += ("rotation-late", "election-late", "unnamed-rotation-late", "typos", "junk", "new-class", "intents-few")
QUICK += ("commits", "spam-late", "corrections", "misaligned", "unsure")
LEARNER: dict[str, dict[str, Any]] = {
    "Prefixes of words": {"prefixes": False},
    "Pairs of words": {"pairs": False},
    "Weighting by rarity": {"model.table.RARITY": 0.0},
    "Multinomial naive Bayes": {"model.table.SMOOTHING": 1e15},
    "Short memories of p(y)": {"model.priors.MEMORIES": (5000.0,) * 4},
    "Detecting batches of labels": {"model.priors.BATCH_START": 0.0, "model.priors.NEW_CLASS_IN_BATCH": 0.0},
    "An even share for a new class": {"model.priors.NEW_CLASS_RUN": math.inf},
    "The restart after a sudden change": {"model.experts.ALARM": math.inf},
    "Doubting corrections and random labels": {"model.doubt.MOST_ODDS": 0.0},
    "Short memories of the association": {"model.association.MEMORIES": (5000.0,) * 3},
    "Following the association in text": {"model.following.ASSOCIATION_THRESHOLD": math.inf},
    "Following p(y) in text": {"model.following.SHARES_THRESHOLD": math.inf},
    "Guarding against a class with no words": {
        "model.following.SHARES_PER_RARITY": 0.0,
        "model.following.note_label": _note_nothing,
    },
    "Thresholds that grow with novelty": {
        "model.following.SHARES_PER_NOVELTY": 0.0,
        "model.following.ASSOCIATION_PER_NOVELTY": 0.0,
    },
}
"""A name with a dot is the package's, and any other is a setting."""
MONITORS: dict[str, dict[str, Any]] = {
    "Nothing": {},
    "Learning the noise of r": {"monitors.detector.BORROWED": 1e12},
    "The noise of lasting bursts": {"monitors.detector.LASTING_SHARE": 0.0},
    "A limit on the noise": {"monitors.detector.LARGEST_NOISE": math.inf},
    "Heavy tails": {"monitors.detector.MOST_FREEDOM": math.inf},
    "Shrinking r": {"monitors.detector.EXCEPTIONS": 0.0},
    "Staleness by unknown words": {"monitors.estimates.LESS_KNOWN": math.inf},
    "Staleness by time": {"monitors.estimates.OLDEST": 2**62, "monitors.readings.OLDEST": 2**62},
    "Staleness by messages": {"monitors.readings.LONGEST_IDLE": 2**62},
    "The newest labels' gap": {"monitors.readings.NEWEST": LATEST},
    "The gap's variance": {"monitors.readings.BLOCK": 2**30},
    "An allowance for selection": {"monitors.estimates.SELECTION_ERROR": 0.0},
}
CHANGING = ("reversal-prompt", "reversal-stop", "rotation-late", "election-late")
LATE = ("crisis-late", "airline-late", "forums-late", "spam-late", "labels-stop", *CHANGING[1:])
LATE += ("unnamed-election-sparse", "unnamed-rotation-late")
FIGURES = ["False alarms", "True alarms", "Messages to the first", "Windows with an accuracy", "Its error", "Coverage"]


def accuracies(folder: Path, names: tuple[str, ...], seeds: int, **settings: Any) -> np.ndarray:
    return np.array([mean_accuracy(SCENARIOS[name].draws(folder, seeds), **settings) for name in names])


def estimates_of(run: Replay) -> list[float]:
    """The share of windows with an estimated accuracy, its mean error there, and how often its interval holds."""
    windows = [window for window in run.of_kind("window") if window["messages"] >= RECENT]
    true = np.array([run.hits[: window["messages"]][-RECENT:].mean() for window in windows])
    found, low, high = np.array(
        [[w[f"estimated_accuracy{end}"] for w in windows] for end in ("", "_low", "_high")], float
    )
    given = np.isfinite(found)
    return [given.mean(), abs(found - true)[given].mean(), ((low <= true) & (true <= high))[given].mean()]


def watching(folder: Path, seeds: int) -> list[object]:
    """The FIGURES. Alarms are false on `steady` and before a change. Each stream counts alike in the last three."""
    false, after, estimates = len(replay(CONGRESS["steady"].draw(folder, 0)).of_kind("shift")), [], []
    for name in dict.fromkeys(CHANGING + LATE):
        streams = SCENARIOS[name].draws(folder, seeds)
        runs = [replay(stream) for stream in streams]
        estimates += [np.mean([estimates_of(run) for run in runs], axis=0)] if name in LATE else []
        for stream, run in zip(streams, runs, strict=True) if name in CHANGING else ():
            waits = [shift["messages"] - stream.change for shift in run.of_kind("shift")]
            after.append([wait for wait in waits if wait > 0])
            false += len(waits) - len(after[-1])
    first = np.median([min(waits, default=math.inf) for waits in after])
    return [false, sum(map(len, after)), f"{first:,.0f}", *np.mean(estimates, axis=0)]


def switched(measure: Callable[..., Any], switch: dict[str, Any]) -> Any:
    settings = {name: value for name, value in switch.items() if "." not in name}
    for path in switch.keys() - settings.keys():
        name, _, constant = path.rpartition(".")
        module = importlib.import_module(f"streamadj.{name}")
        getattr(module, constant)
        setattr(module, constant, switch[path])
    return measure(**settings)


def in_new_process(cache: Path, stale: tuple[str, ...], measure: Callable[..., Any], switch: dict[str, Any]) -> Any:
    """The `stale` packages, which were compiled with other constants, are taken out of its cache."""
    for compiled in [folder for package in stale for folder in cache.glob(f"{package}_*")]:
        shutil.rmtree(compiled)
    with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=str(cache)), ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(switched, measure, switch).result()


@click.command(help=__doc__)
@folder_argument
@scenario_option(SCENARIOS, default=QUICK)
@click.option("--without", type=click.Choice([*LEARNER, *MONITORS]), multiple=True, help="Only this. Repeatable.")
@click.option("--part", type=click.Choice(["learner", "monitors"]), help="Only this table.")
@seeds_option
def main(folder: Path, names: tuple[str, ...], without: tuple[str, ...], part: str | None, seeds: int) -> None:
    cache = Path(click.get_current_context().with_resource(tempfile.TemporaryDirectory()))
    learner, monitors = ([name for name in own if name in (without or own)] for own in (LEARNER, MONITORS))
    if monitors and part != "learner":
        run = partial(in_new_process, cache, ("monitors",), partial(watching, folder, seeds))
        print_table(["Without", *FIGURES], ([name, *run(MONITORS[name])] for name in monitors))
    if learner and part != "monitors":
        measure = partial(accuracies, folder, names, seeds)
        run, whole = partial(in_new_process, cache, ("model", "runtime"), measure), measure()
        rows = ([name, *described(names, 100 * (run(LEARNER[name]) - whole))] for name in learner)
        print_table(["Without", "Mean change, in points", "Largest losses", "Largest gain"], rows)


def described(names: tuple[str, ...], change: np.ndarray) -> Iterator[str]:
    yield f"{change.mean():+.1f}"
    for places in (change.argsort()[:2], change.argsort()[-1:]):
        yield ", ".join(f"{names[at]} {change[at]:+.1f}" for at in places if abs(change[at]) >= 0.05) or "none"


if __name__ == "__main__":
    main()
