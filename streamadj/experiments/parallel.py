"""Spreads an experiment's runs over cores, and shows how far they are."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from joblib import Parallel, delayed
from rich.console import Console
from rich.progress import track

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_LOG_LINES = 10


def run_all(run: Callable[[Task], Outcome], tasks: Sequence[Task], jobs: int | None, name: str) -> list[Outcome]:
    """`run` on each task, in order, on `jobs` cores or all. Each task must seed itself.

    The workers are threads: the engine and the solvers release the GIL, and the corpus is then held only once.
    """
    console = Console(stderr=True)
    workers = Parallel(n_jobs=jobs or -1, prefer="threads", return_as="generator")
    done, outcomes = workers(map(delayed(run), tasks)), []
    for outcome in track(done, name, len(tasks), console=console, transient=True, disable=not console.is_terminal):
        outcomes.append(outcome)
        if not console.is_terminal and len(outcomes) * _LOG_LINES % len(tasks) < _LOG_LINES:
            console.print(f"{name}: {len(outcomes)} of {len(tasks)} runs", markup=False)
    return outcomes
