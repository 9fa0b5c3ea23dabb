"""What the strength v of the adjustment does, and how to choose it (the paper's section 5.4, Figure 6)."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from streamadj.engine import Engine
from streamadj.experiments import views
from streamadj.experiments.baselines import Gap
from streamadj.experiments.names import BASELINE
from streamadj.experiments.output import Outcome
from streamadj.experiments.sampling import FIFTHS, HIGH, LOW, Sampler, require_confounders
from streamadj.experiments.scores import Score, Scores
from streamadj.experiments.study import Study
from streamadj.report import charts
from streamadj.report.page import Page, Section, Table, Tile, Value

STRENGTHS = (0.01, 0.1, 1.0, 3.0, 10.0, 100.0, 1000.0)
ADJUSTED = ("track", "backdoor", "BA")
"""The methods that have a v."""
REFITS, TUNER = "refits", "tuner"
_CHOOSERS = {REFITS: "Equation 8 by refits", TUNER: "The streaming tuner"}
_BIASES = [(bias,) for bias in FIFTHS]


def run(study: Study, size: int | None) -> Outcome:
    require_confounders(study, 1)
    outer = Sampler(study, size)
    # Choosing v may use only the training half, so it is halved again.
    pools = [outer.rows[sample, "training"] for sample in range(study.samples)]
    inner = Sampler(study, size and size // 2, pools)
    strengths = sorted({*STRENGTHS, *study.settings.candidates})
    variants = [(BASELINE, None)] + [(method, v) for method in study.methods if method in ADJUSTED for v in strengths]

    def measure(sample: int, variant: tuple[str, float | None] | None) -> Iterator[Score]:
        if variant:
            yield from _sweep(study, outer, sample, *variant)
        else:
            yield from _by_refits(study, inner, sample)
            yield from _by_tuner(study, inner, sample)

    scores = study.run(measure, [(sample, each) for sample in range(study.samples) for each in (*variants, None)])
    return Outcome(scores, ["v", "delta"], _page(scores.measured(), study.settings.tradeoff))


def objective(f1: Sequence[float], tradeoff: float) -> float:
    """Equation 8: μ(F1) − σ(F1) / λ.

    >>> round(objective([0.6, 0.8], tradeoff=2), 2)
    0.65
    """
    return float(np.mean(f1) - np.std(f1) / tradeoff)


def _sweep(study: Study, sampler: Sampler, sample: int, method: str, v: float | None) -> Iterator[Score]:
    """One method's scores for every pair of biases, and what follows from them all."""
    keys, scores = {"sample": sample, "v": v}, Scores()
    for bias in _BIASES:
        model = study.fit(method, sampler.draw(sample, "training", bias), v)
        scores.extend(study.score(method, model, sampler.tests(sample, bias, _BIASES, v=v)))
        if v and bias == (HIGH,) and not isinstance(model, Gap):
            yield Score(keys, method, "confounder_weight", model.confounder_weight())
    yield from scores
    if reason := next((score.note for score in scores if score.note), None):
        yield Score(keys, method, "equation_8", note=reason)
    else:
        f1 = scores.where(metric="f1").values()
        yield Score(keys, method, "f1_deviation", float(np.std(f1)))
        yield Score(keys, method, "equation_8", objective(f1, study.settings.tradeoff))


def _by_refits(study: Study, sampler: Sampler, sample: int) -> Iterator[Score]:
    sweeps = Scores.join(_sweep(study, sampler, sample, "BA", v) for v in study.settings.candidates)
    scores = sweeps.where(metric="equation_8")
    yield from (score._replace(method=REFITS) for score in scores)
    best = max(scores, key=lambda score: score.value)
    yield Score({"sample": sample}, REFITS, "chosen_v", np.nan if best.note else best.keys["v"], best.note)


def _by_tuner(study: Study, sampler: Sampler, sample: int) -> Iterator[Score]:
    """The engine re-tunes when it meets a shift, so it gets the same rows as one labelled stream that has one."""
    engine, events = Engine(replace(study.settings, v="auto", tuning="f1")), []
    for side, bias in (("training", HIGH), ("test", LOW)):
        if isinstance(part := sampler.draw(sample, side, (bias,)), Gap):
            yield Score({"sample": sample}, TUNER, "chosen_v", note=str(part))
            return
        events += engine.process(part.records(labelled=True)).events
    retunes = [event["scores"] for event in events if event["kind"] == "retune"]
    for v, score in retunes[-1].items() if retunes else ():
        if score is not None:
            yield Score({"sample": sample, "v": float(v)}, TUNER, "equation_8", float(score))
    yield Score({"sample": sample}, TUNER, "chosen_v", engine.status().confounders[0].v or np.nan)


def _page(scores: Scores, tradeoff: float) -> Page:
    title = "How strongly should one adjust?"
    held_out = scores.where(metric="equation_8", method=lambda method: method in ADJUSTED)
    if not held_out:
        return Page(title, [])
    accuracy = scores.where(metric="accuracy")
    turned, steady = accuracy.where(delta=lambda delta: abs(delta) > 1.2), accuracy.where(delta=0)
    best = {method: _best(runs) for method, runs in held_out.by("method").items()}
    choices = {name: Counter(runs.values()) for name, runs in scores.where(metric="chosen_v").by("method").items()}
    findings = [
        "On held-out data, the best balance of F1 and robustness is at "
        + ", ".join(f"v = {v:g} for {method}" for method, v in best.items())
        + ".",
        *(f"{_CHOOSERS[name]}, from the training half alone, chose {_count(vs)}." for name, vs in choices.items()),
    ]
    tiles = [Tile(f"Best v for {method}", f"{v:g}", "on held-out data") for method, v in best.items()]
    tiles += [Tile(_CHOOSERS[name], f"{vs.most_common(1)[0][0]:g}", "its usual choice") for name, vs in choices.items()]
    panels = {"The correlation reverses": _against_v(turned), "The correlation holds": _against_v(steady)}
    weights = {"": _against_v(scores.where(metric="confounder_weight"))}
    sections = [
        Section(
            "Accuracy against v",
            "A larger v lets the confounder take more of the credit in training, and leaves less to the words that "
            "go with it. That pays when the correlation reverses, and costs while it holds. Bands are 95% intervals.",
            [charts.lines(panels, "v", "Accuracy", log=True)],
        ),
        Section(
            "The confounder's weight against v",
            f"What the confounder adds to the label's log-odds, after training with a bias of {HIGH}.",
            [charts.lines(weights, "v", "Log-odds", log=True)],
        ),
        Section(
            "F1 and robustness",
            "Over all pairs of biases. Each point is a value of v, and the best are toward the top right.",
            [charts.scatter(_robustness(scores), "Mean F1", "Robustness, 1 / deviation of F1")],
        ),
        Section(
            "Choosing v",
            f"Equation 8 scores v by mean F1 − deviation / λ, here with λ = {tradeoff:g}. Refits train a batch model "
            "for every bias and candidate. The tuner reweights counts that it has from one pass over a stream whose "
            "correlation reverses. Compare within a column, where the best is in bold.",
            [_choices(scores.where(metric="equation_8"))],
        ),
    ]
    return Page(title, findings, sections, tiles=tiles)


def _best(scores: Scores) -> float:
    means = {v: runs.mean().value for v, runs in scores.by("v").items()}
    return float(max(means, key=means.__getitem__))


def _count(choices: Counter[float]) -> str:
    return (
        " and ".join(f"v = {v:g} in {count}" for v, count in choices.most_common()) + f" of {choices.total()} samples"
    )


def _against_v(scores: Scores) -> list[charts.Series]:
    """A line for each method, and the baseline, which has no v, as a level."""
    lines = [views.series(method, runs, "v") for method, runs in scores.by("method").items() if method != BASELINE]
    if lines and (baseline := scores.where(method=BASELINE)):
        ends = [lines[0].x[0], lines[0].x[-1]]
        lines.append(charts.Series(BASELINE, ends, [baseline.mean().value] * 2))
    return lines


def _robustness(scores: Scores) -> dict[str, dict[str, tuple[float, float]]]:
    points: dict[str, dict[str, tuple[float, float]]] = {}
    for method, runs in scores.where(metric="f1_deviation").by("method").items():
        for v, deviations in (runs.by("v") or {None: runs}).items():
            f1 = scores.where(metric="f1", method=method, v=v).mean().value
            robustness = 1 / max(deviations.mean().value, 1e-3)
            points.setdefault(method, {})[f"{v:g}" if v else ""] = f1, robustness
    return points


def _choices(scores: Scores) -> Table:
    columns = {method: runs for method, runs in scores.by("method").items() if method != BASELINE}
    rows: list[list[str | Value]] = [
        [f"{v:g}", *(views.cell(runs.where(v=v).mean(), strong=v == _best(runs)) for runs in columns.values())]
        for v in sorted(scores.by("v"))
    ]
    return Table(["v", *(_CHOOSERS.get(method, f"{method}, held out") for method in columns)], rows)
