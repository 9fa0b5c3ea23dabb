"""Which words carry the confounding (the paper's section 5.5.1, Figures 7 and 8)."""

from collections.abc import Iterator

import numpy as np
from sklearn.feature_selection import chi2

from streamadj.errors import StreamadjError
from streamadj.experiments import views
from streamadj.experiments.baselines import Floats, Gap, Integers, balance, logistic
from streamadj.experiments.dataset import Dataset
from streamadj.experiments.methods import Model
from streamadj.experiments.names import BASELINE, STREAMING
from streamadj.experiments.output import Outcome
from streamadj.experiments.sampling import HIGH, LOW, NEUTRAL, TENTHS, Sampler, require_confounders
from streamadj.experiments.scores import Keys, Score, Scores
from streamadj.experiments.study import Study
from streamadj.report.page import Page, Section, Table, Tile, Value, percent, signed

TERMS = 10
_FEWEST = 10
"""The training rows that a word must be in to be checked for Simpson's paradox."""
_DRAWN = ("plain", "backdoor", "LR", "BAZ10")


def run(study: Study, size: int | None) -> Outcome:
    require_confounders(study, 1)
    data, sampler = study.data, Sampler(study, size)
    markers = _most_associated(data, study.rng("terms"))

    def measure(sample: int, bias: float) -> Iterator[Score]:
        keys, train = {"sample": sample, "train_bias": bias}, sampler.draw(sample, "training", (bias,))
        within = train if isinstance(train, Gap) else _signs_within(train, study.penalty)
        for method in study.methods:
            model = within if isinstance(within, Gap) else study.fit(method, train)
            if isinstance(model, Gap) or isinstance(within, Gap):
                yield Score(keys, method, "simpson_share", note=str(model))
                continue
            words, signs = within
            yield Score(keys, method, "simpson_share", float(np.mean(model.weights(data, words) * signs < 0)))
            if bias == HIGH:
                yield from _weights(keys, method, model, data, markers)

    scores = study.run(measure, [(sample, bias) for sample in range(study.samples) for bias in TENTHS])
    return Outcome(scores, ["train_bias", "tied_to", "term"], _page(data, scores.measured()))


def _most_associated(data: Dataset, rng: np.random.Generator) -> dict[str, Integers]:
    """The words with the largest χ², among rows in which y and z are independent, so that neither stands for both."""
    if (counts := np.bincount(data.cell, minlength=4)).min() == 0:
        raise StreamadjError(f"words cannot be told apart without rows where {data.describe(int(counts.argmin()))}")
    even = data.take(balance(data.cell, 4, rng))
    sides = {"label": even.y, "confounder": even.z[:, 0]}
    return {side: np.argsort(-chi2(even.words, target)[0], kind="stable")[:TERMS] for side, target in sides.items()}


def _signs_within(train: Dataset, penalty: float) -> tuple[Integers, Floats] | Gap:
    """The common words, and the sign of each where separate fits to z = 0 and to z = 1 agree on it, else 0."""
    words = np.flatnonzero(train.words.sum(axis=0) >= _FEWEST)
    if not len(words):
        return Gap(f"no word is in {_FEWEST} rows of the training sample")
    try:
        parts = [train.take(train.z[:, 0] == value) for value in (0, 1)]
        zero, one = (np.sign(logistic(part.words, part.y, penalty).weights[words]) for part in parts)
    except Gap as gap:
        return gap
    return words, np.where(zero == one, zero, 0)


def _weights(keys: Keys, method: str, model: Model, data: Dataset, markers: dict[str, Integers]) -> Iterator[Score]:
    sizes = {}
    for side, words in markers.items():
        weights = model.weights(data, words)
        sizes[side] = float(np.abs(weights).mean())
        for term, weight in zip(data.vocabulary[words], weights.tolist(), strict=True):
            yield Score({**keys, "tied_to": side, "term": str(term)}, method, "weight", weight)
    yield Score(keys, method, "weight_ratio", sizes["confounder"] / max(sizes["label"], 1e-9))


def _page(data: Dataset, scores: Scores) -> Page:
    title = "Which words carry the confounding?"
    weights, ratios, simpson = (scores.where(metric=name) for name in ("weight", "weight_ratio", "simpson_share"))
    names = {"confounder": data.confounders[0].name, "label": data.label.name}
    findings, tiles, sections = [], [], []
    if weights:
        terms = list(weights.where(tied_to="confounder").by("term"))[:3]
        ratio = {method: ratios.where(method=method).mean().value for method in (BASELINE, *views.featured(ratios))}
        findings.append(
            f"Words that mark {names['confounder']}, such as {', '.join(f'“{term}”' for term in terms)}, get this much "
            f"of the weight of those that mark {names['label']}, after training with a bias of {HIGH}: "
            + ", ".join(f"{share:.0%} from {method}" for method, share in ratio.items())
            + "."
        )
        tiles = [Tile(method, f"{share:.0%}", "confounder's words ÷ label's words") for method, share in ratio.items()]
        sections = [
            Section(
                f"The words most associated with {name}",
                f"By χ², with their weights toward “{data.label.describe(1)}” after training with a bias of {HIGH}. "
                + ("Adjustment should take these toward 0." if side == "confounder" else "These should stay.")
                + " Streaming and batch weights have different scales; summary.csv has all methods, with intervals.",
                [_table(weights, side)],
            )
            for side, name in names.items()
        ]
        text = "The mean size of the first ten weights over that of the second. Lower is better; ± is a 95% interval."
        row = [views.cell(runs.mean(), 2) for runs in ratios.by("method").values()]
        sections.append(Section("Every method", text, [Table(list(ratios.by("method")), [row], names=0)]))
    if extreme := simpson.where(train_bias=lambda bias: bias in (LOW, HIGH)):
        shares = (
            f"{percent(extreme.where(method=name).mean().value)} for {name}"
            for name in (BASELINE, *views.featured(extreme))
        )
        findings.append(
            f"At biases of {LOW} and {HIGH}, the share of words in Simpson's paradox is {', '.join(shares)}."
        )
    if simpson:
        text = (
            "The share of words whose weight has one sign, though logistic regressions fitted apart to each value of "
            f"the confounder both give it the other. Counted among words in {_FEWEST} training rows or more. What "
            f"remains at a bias of {NEUTRAL} is chance, and the difference between two learners."
        )
        sections.append(
            Section("Simpson's paradox", text, [views.curves(simpson, "train_bias", "Bias", "Share of words")])
        )
    return Page(title, findings, sections, tiles=tiles)


def _table(weights: Scores, side: str) -> Table:
    """Bars are to one scale for both sets of words: one for the streaming methods, one for the batch ones."""
    means = {
        (method, term): group.mean().value
        for method, runs in weights.by("method").items()
        for term, group in runs.by("term").items()
    }
    methods = [method for method in _DRAWN if method in weights.by("method")]

    def bar(method: str, term: str) -> Value:
        kind = (
            abs(mean)
            for (other, _), mean in means.items()
            if other in methods and (other in STREAMING) == (method in STREAMING)
        )
        return Value(signed(means[method, term]), bar=means[method, term] / (max(kind) or 1))

    terms = weights.where(tied_to=side).by("term")
    return Table(["Word", *methods], [[term, *(bar(method, term) for method in methods)] for term in terms])
