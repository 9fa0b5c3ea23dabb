"""The other online learners, as the benchmarks run them."""

import re
from collections.abc import Iterable
from pathlib import Path

import vowpalwabbit

VW_OPTIONS = ["--quiet", "--loss_function", "logistic", "--bit_precision", "22"]
_WORD = re.compile(r"[#@]?\w+")


def words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def vw_line(tokens: Iterable[str], label: bool | None) -> str:
    """Without a label, Vowpal Wabbit only predicts."""
    return f"{'' if label is None else 1 if label else -1} | {' '.join(tokens)}"


def vw_driver(examples: Path, scores: Path | None = None) -> None:
    """Vowpal Wabbit's own loop over a file, with no Python in it. It parses on one thread and learns on another."""
    output = ["--predictions", str(scores)] if scores else []
    vowpalwabbit.Workspace(arg_list=[*VW_OPTIONS, "--data", str(examples), *output]).finish()
