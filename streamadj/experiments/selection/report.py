"""The comparison's files: every trial, the means, and a page that says what they show."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from streamadj.estimates.intervals import Estimate, clustered
from streamadj.experiments.output import write_files
from streamadj.experiments.selection.bias import Bias, diagnose
from streamadj.experiments.selection.table import Rows
from streamadj.experiments.selection.trials import ALL_LABELS, LEMMAS, MAJORITY, POPULATIONS, Trial
from streamadj.mixtures.gaussians import Floats
from streamadj.mixtures.rows import UNLABELLED
from streamadj.report.charts import boxes
from streamadj.report.page import Page, Section, Table, Value, percent, signed

FEW_ROWS = 5
FORMS = ("batch", "streaming")
ABOUT = {"general": "All held-out rows.", "unlabelled": "The held-out rows that were not selected."}
METHODS = (
    "LR is logistic regression, GMM a Gaussian mixture for each class, and SMM that mixture shifted toward the "
    f"unlabelled rows. A lemma weights the selected rows. “{ALL_LABELS}” and “{MAJORITY}” see the hidden labels, and "
    "are there for scale. In small print are the 95% intervals of the means over splits of this one table."
)

Scores = Mapping[tuple[str, str, str], Floats]


def write_comparison(out: Path, rows: Rows, trials: Sequence[Trial], facts: Mapping[str, str]) -> Page:
    scores = {key: np.array([trial.accuracies[key] for trial in trials]) for key in trials[0].accuracies}
    bias = diagnose(rows)
    page = Page(
        "Selection bias",
        [*(_verdict(scores, population) for population in POPULATIONS), *_warnings(scores, rows), *_kind(bias)],
        [*(_section(scores, population) for population in POPULATIONS), _selection(rows, bias), _choices(trials)],
        subtitle=f"{len(rows.labels):,} rows, of which {percent(rows.selected.mean())} are selected",
        facts={**facts, "Features": ", ".join(rows.names), "Trials": f"{len(trials)}, each on random halves"},
    )
    results = [
        {"population": population, "form": form, "trial": i, "method": method, "metric": "accuracy", "value": value}
        for (population, form, method), values in scores.items()
        for i, value in enumerate(values.tolist(), start=1)
    ]
    means = [
        {"population": population, "form": form, "method": method, "metric": "accuracy", **_mean(values)._asdict()}
        for (population, form, method), values in scores.items()
    ]
    write_files(out, results, means, page)
    return page


def _mean(values: Floats, least: float = 0) -> Estimate:
    """With Student's interval over the trials."""
    return Estimate(*np.clip(clustered(values, np.arange(len(values))), least, 1).tolist())


def _verdict(scores: Scores, population: str) -> str:
    smm, lr, gmm, weighted = (
        scores[population, "batch", method] for method in ("SMM", "LR", "GMM", f"LR + {LEMMAS[population]}")
    )
    _, low, high = _mean(smm - lr, least=-1)
    verb = "beats" if low > 0 else "loses to" if high < 0 else "is level with"
    return (
        f"On the {population} population SMM {verb} LR: {percent(smm.mean())} against {percent(lr.mean())}. "
        f"The shift itself changes the mixture by {_points(smm - gmm)} points, "
        f"and {LEMMAS[population]} changes LR by {_points(weighted - lr)}."
    )


def _warnings(scores: Scores, rows: Rows) -> Iterator[str]:
    gaps = {(p, m): scores[p, "streaming", m] - values for (p, form, m), values in scores.items() if form == "batch"}
    population, method = widest = max(gaps, key=lambda key: abs(gaps[key].mean()))
    yield (
        f"Streaming differs from batch by {_points(gaps[widest])} points at the most, "
        f"for {method} on the {population} population."
    )
    for population in POPULATIONS:
        commonest = scores[population, "batch", MAJORITY].mean()
        if all(commonest >= each.mean() for (p, _, m), each in scores.items() if p == population and m != ALL_LABELS):
            yield (
                f"No method beats always answering the commonest class of the {population} population "
                f"({percent(commonest)}), though it takes the hidden labels to know which that is."
            )
    for name, size in zip(rows.classes, np.bincount(rows.labels[rows.labels != UNLABELLED]), strict=True):
        if size < FEW_ROWS:
            yield f"The class “{name}” has only {size} of the rows. Is it a misspelling of another?"
    if unknown := int((rows.labels == UNLABELLED).sum()):
        yield f"There is no label at all in {unknown:,} of the rows. Those serve as unlabelled, and are not scored."


def _kind(bias: Bias) -> Iterator[str]:
    if bias.depends_on_label:
        yield (
            "Selection depends on the label itself, beyond what logistic regression finds in the features, so weights "
            "cannot be counted on. Only the hidden labels show this; in use, it takes randomly audited ones."
        )
    elif bias.depends_on_features:
        yield "Selection depends on the features, with no sign that it depends on the label too: the lemmas apply."
    else:
        yield "Labels look missing completely at random: there is nothing to correct."
    if bias.uncovered_share >= 0.01:
        yield f"{percent(bias.uncovered_share)} of rows are of a kind that is next to never selected."


def _section(scores: Scores, population: str) -> Section:
    panels = {
        form: {m: values.tolist() for (p, f, m), values in scores.items() if (p, f) == (population, form)}
        for form in FORMS
    }
    table: list[list[str | Value]] = [
        [method, *(_cell(scores[population, form, method]) for form in FORMS)] for method in panels["batch"]
    ]
    return Section(
        f"The {population} population",
        f"{ABOUT[population]} {METHODS if population == 'general' else ''}",
        [boxes(panels, "accuracy"), Table(["Method", "Batch", "Streaming"], table)],
    )


def _selection(rows: Rows, bias: Bias) -> Section:
    sides = [rows.labels[side & (rows.labels != UNLABELLED)] for side in (rows.selected, ~rows.selected)]
    table = [[name, *(percent(np.mean(side == y)) for side in sides)] for y, name in enumerate(rows.classes)]
    return Section(
        "Who is selected",
        f"Weighted by Lemma 1, the {rows.selected.sum():,} selected rows are worth {bias.effective_sample_size:,.0f}.",
        [Table(["Class", "Share of the selected", "Share of the others"], table)],
    )


def _choices(trials: Sequence[Trial]) -> Section:
    counts = Counter(tuple(trial.settings.values()) for trial in trials)
    table = [[f"{number:g}" for number in (*settings, count)] for settings, count in counts.most_common()]
    return Section(
        "The mixtures' settings",
        "Unless a flag gave them, each trial chose these on its training half, without any hidden label.",
        [Table([*map(str.capitalize, trials[0].settings), "Trials"], table, names=0)],
    )


def _cell(values: Floats) -> Value:
    mean, low, high = map(percent, _mean(values))
    return Value(mean, f"{low} to {high}")


def _points(differences: Floats) -> str:
    return signed(100 * differences.mean(), 1)
