"""Folds a class or a confounder's value into another, or retires it. Later indices move down by one."""

from collections.abc import Iterable
from typing import Any

from numpy.typing import NDArray

from streamadj.compiled import along
from streamadj.model import pz, setup, sizing
from streamadj.model.heads import Head
from streamadj.model.inputs.bayes import Bayes
from streamadj.model.state import BACKDOOR, Model

COUNTS = {"counts", "labels", "cells", "seen", "mass", "exact_mass", "answers", "hits", "mistakes"}
COUNTS |= {"pending", "deviations", "batched"}
"""The fields that add up. Any other becomes the mean of the two, weighted by their labels."""


def _fold(arrays: Iterable[tuple[str, NDArray[Any]]], labels: NDArray[Any], old: int, into: int | None) -> None:
    share = 0.0 if into is None else float(labels[old] / (labels[old] + labels[into] + 1e-9))
    for name, array in arrays:
        if into is not None:
            array[into] += array[old] if name in COUNTS else share * (array[old] - array[into])
        array[old:-1], array[-1] = array[old + 1 :], 0


def _columns(model: Model, parts: list[Head | Bayes]) -> Iterable[tuple[str, NDArray[Any]]]:
    for table, owners in sizing.layouts(model):
        for part, columns in owners:
            if part in parts:
                own = slice(part.column, part.column + columns)
                yield "counts" if isinstance(part, Bayes) else "weights", table.rows[: table.used, own].T


def _settle(model: Model) -> None:
    for confounder in model.confounders:
        confounder.of_class[:], confounder.of_value[:] = confounder.cells.sum(axis=0), confounder.cells.sum(axis=1)
        confounder.labels = float(confounder.cells.sum())
    model.prior.in_batch, model.inputs.whitening.next_inversion = 0.0, 0
    setup.refresh(model)
    setup.refresh_inputs(model)


def fold_class(model: Model, old: int, into: int | None) -> None:
    parts: list[Head | Bayes] = [model.plain, *model.adjusted, model.scorers.bayes, model.young.head, model.young.bayes]
    _fold([*along(model, "classes"), *_columns(model, parts)], model.prior.labels, old, into)
    model.classes -= 1
    _settle(model)


def fold_value(model: Model, m: int, old: int, into: int | None) -> None:
    own = model.confounders[m]
    _fold([*along(own, "values"), *_columns(model, [own.head, own.scorers.bayes])], own.of_value, old, into)
    own.values -= 1
    if model.strategy == BACKDOOR:
        pz.restart(model.combinations, [setup.value_counts(model, each) for each in range(len(model.confounders))])
    _settle(model)
