"""Generated streams for the tests of the engine and its parts, and short ways to run them."""

import numpy as np
import pyarrow as pa

from streamadj.engine import Engine
from streamadj.records.batch import CONFOUNDER
from streamadj.settings import Settings

WORDS = 30
"""Of each class, and of each value of a confounder."""


def new_engine(**settings):
    return Engine(Settings.parse({"table_mb": 1, "confounders": ["z"], **settings}))


def biased(bias):
    """p(z|y) for two classes and two values, of which r is 2·bias − 1."""
    return [[bias, 1 - bias], [1 - bias, bias]]


def _words(rng, prefix, truth, outcomes, count, fidelity):
    shape = len(truth), count
    said = np.where(rng.random(shape) < fidelity, truth[:, None], rng.integers(outcomes, size=shape))
    vocabulary = np.array([f"{prefix}{outcome}w{word}" for outcome in range(outcomes) for word in range(WORDS)], object)
    return vocabulary[said * WORDS + rng.integers(WORDS, size=shape)]


def stream(n, bias=0.5, seed=0, *, ties=None, label_fidelity=0.4, value_fidelity=0.7, language=""):
    """Labelled messages whose words tell a little of the class (y0, y1, ...) and more of each value (v0, v1, ...).

    `ties` gives p(z|y) by confounder as [class][value]; without it there is one, z, with the given bias. A fidelity is
    the chance that a word is drawn from the true outcome's words, rather than from anyone's.
    """
    rng = np.random.default_rng(seed)
    ties = {name: np.array(tie) for name, tie in (ties or {"z": biased(bias)}).items()}
    classes = len(next(iter(ties.values())))
    y = rng.integers(classes, size=n)
    columns, words = {"label": [f"y{k}" for k in y]}, [_words(rng, f"{language}y", y, classes, 6, label_fidelity)]
    for name, tie in ties.items():
        z = (rng.random((n, 1)) > tie.cumsum(axis=1)[y, :-1]).sum(axis=1)
        columns[CONFOUNDER + name] = [f"v{k}" for k in z]
        words.append(_words(rng, language + name, z, tie.shape[1], 6, value_fidelity))
    return pa.table({"text": [" ".join(row) for row in np.hstack(words)], **columns})


def unlabelled(table):
    return table.select(["text"])


def replaced(table, name, values):
    return table.drop_columns({name} & set(table.column_names)).append_column(name, pa.array(values))


def shuffled_labels(table):
    """The same texts, of which the labels no longer say anything: concept drift."""
    return replaced(table, "label", np.random.default_rng(0).permutation(strings(table, "label")))


def strings(table, name):
    return np.array(table[name].to_pylist())


def accuracy(predictions, table, *, plain=False, last=None):
    guesses = np.array(predictions.classes)[(predictions.plain_proba if plain else predictions.proba).argmax(axis=1)]
    return np.mean((guesses == strings(table, "label"))[-(last or len(table)) :])


def of_kind(events, kind, **fields):
    return [event for event in events if {"kind": kind, **fields}.items() <= event.items()]


def trained(table, **settings):
    engine = new_engine(**settings)
    engine.process(table)
    return engine


def reloaded(engine):
    return Engine.from_bytes(engine.to_bytes())
