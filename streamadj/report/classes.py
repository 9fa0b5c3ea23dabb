"""The sections of a replay's report on its classes: precision and recall, and the confusion matrix."""

from collections.abc import Iterator

import numpy as np

from streamadj.report.outcomes import Outcomes
from streamadj.report.page import Section, Table, Value, percent

MOST_CLASSES = 12
"""That the confusion matrix shows. The smaller ones are put together."""


def class_sections(outcomes: Outcomes) -> Iterator[Section]:
    names, scored = outcomes.classes, outcomes.guess >= 0
    matrix = np.zeros((len(names), len(names)), np.int64)
    np.add.at(matrix, (outcomes.y[scored], outcomes.guess[scored]), 1)
    labels, guesses, hits = matrix.sum(axis=1).tolist(), matrix.sum(axis=0).tolist(), matrix.diagonal().tolist()
    order = sorted((y for y in range(len(names)) if labels[y] or guesses[y]), key=lambda y: -labels[y])
    if not order:
        return
    data = [
        {
            "class": names[y],
            "labels": labels[y],
            "precision": hits[y] / guesses[y] if guesses[y] else None,
            "recall": hits[y] / labels[y] if labels[y] else None,
            "f1": 2 * hits[y] / (labels[y] + guesses[y]),
        }
        for y in order
    ]
    rows = [[name, f"{count:,}", *map(percent, figures)] for name, count, *figures in map(dict.values, data)]
    text = "Precision is how often a prediction of the class was right, and recall how much of the class was found."
    yield Section("Each class", text, [Table(["Class", "Labels", "Precision", "Recall", "F1"], rows, data=data)])

    sets = np.split(np.array(order), range(1, min(len(order), MOST_CLASSES)))
    headings = [names[classes[0]] if len(classes) == 1 else f"{len(classes):,} others" for classes in sets]
    counts = [[int(matrix[np.ix_(true, guessed)].sum()) for guessed in sets] for true in sets]
    cells: list[list[str | Value]] = [
        [heading, *(Value(f"{count:,}", shade=count / max(sum(row), 1)) for count in row)]
        for heading, row in zip(headings, counts, strict=True)
    ]
    pairs = [
        {"label": names[y], "predicted": names[guess], "messages": int(matrix[y, guess])}
        for y, guess in np.argwhere(matrix)
    ]
    text = "A row for each label and a column for each prediction. A cell is shaded by its share of the row."
    yield Section("Confusion matrix", text, [Table(["Label", *headings], cells, data=pairs, matrix=True)])
