"""The list of inputs: simple models whose scores the heads combine with their own word weights.

Each input scores the classes, and also the values of each confounder, which is what lets the heads adjust it. A new
input is a module of this package, and its lines in the states and functions here.
"""

from typing import Annotated

from streamadj.compiled import Floats, Integers, State, inlined, kernel
from streamadj.model.inputs import bayes, suggestions, vector
from streamadj.model.table import Scores, Table
from streamadj.settings import Settings

BAYES_ROWS = len(bayes.FIRST_BETAS)


class Inputs(State):
    """What they learn once for the label and all confounders."""

    has_vector: bool
    whitening: vector.Whitening
    sources: Annotated[list[suggestions.Source], "sources"]


class Scorers(State):
    """What they learn of the label, or of one confounder."""

    bayes: bayes.Bayes
    means: vector.Means
    confusions: Annotated[list[suggestions.Confusion], "sources"]


class Given(State):
    """What a message brings beside its text."""

    vector: vector.Given
    suggested: Annotated[Integers, "?", "sources"]
    suggestions: Annotated[Floats, "f4", "sources", "classes"]


def first_betas(settings: Settings) -> list[float]:
    """Where each input's coefficient starts, in the order of `score`."""
    of_vector = [vector.FIRST_BETA] if settings.vectors or settings.encoder else []
    return [*bayes.FIRST_BETAS, *of_vector, *suggestions.FIRST_BETAS * len(settings.suggestions)]


@inlined
def read(inputs: Inputs, given: Given) -> None:
    """Prepare what all scorers use."""
    if inputs.has_vector and given.vector.is_given:
        vector.read(inputs.whitening, given.vector)


@kernel
def _score_given(
    inputs: Inputs, scorers: Scorers, given: Given, classes: int, outcomes: int, of_label: bool, out: Floats, row: int
) -> None:
    if inputs.has_vector:
        vector.score(inputs.whitening, scorers.means, given.vector, outcomes, out, row)
        row += 1
    for j in range(len(inputs.sources)):
        source, confusion, known = inputs.sources[j], scorers.confusions[j], classes * given.suggested[j]
        suggestions.score(source, confusion, given.suggestions, j, known, outcomes, of_label, out, row + 2 * j)


@inlined
def score(
    inputs: Inputs,
    scorers: Scorers,
    words: Scores,
    given: Given,
    classes: int,
    outcomes: int,
    of_label: bool,
    out: Floats,
    row: int,
) -> None:
    """Write each input's scores into `out`, from `row` on. An input that is missing scores 0."""
    bayes.score(scorers.bayes, words, outcomes, out, row)
    if inputs.has_vector or len(inputs.sources):
        _score_given(inputs, scorers, given, classes, outcomes, of_label, out, row + BAYES_ROWS)


@inlined
def withhold(inputs: Inputs, given: Given) -> None:
    """Keep a label that is no fair sample from the inputs that soon forget the others."""
    for j in range(len(inputs.sources)):
        given.suggested[j] = False


@kernel
def learn(
    inputs: Inputs,
    scorers: Scorers,
    table: Table,
    words: Scores,
    given: Given,
    classes: int,
    outcomes: int,
    outcome: int,
    weight: float,
) -> None:
    bayes.learn(scorers.bayes, table, words, outcomes, outcome, weight)
    if inputs.has_vector:
        vector.learn_mean(inputs.whitening, scorers.means, given.vector, outcome, weight)
    for j in range(len(inputs.sources)):
        if given.suggested[j]:
            suggestions.learn_confusion(scorers.confusions[j], given.suggestions, j, classes, outcome, weight)


@inlined
def learn_shared(inputs: Inputs, of_label: Scorers, given: Given, classes: int, y: int, weight: float) -> bool:
    """Follows `learn` for the label and every confounder. Says whether each of them must now `refresh`."""
    for j in range(len(inputs.sources)):
        if given.suggested[j]:
            suggestions.learn_source(inputs.sources[j], given.suggestions, j, classes, y, weight)
    is_given = inputs.has_vector and given.vector.is_given
    return is_given and vector.learn_covariance(inputs.whitening, of_label.means, given.vector, y)


@inlined
def refresh(inputs: Inputs, scorers: Scorers, outcomes: int) -> None:
    """Work out what is not saved."""
    vector.refresh(inputs.whitening, scorers.means, outcomes)
