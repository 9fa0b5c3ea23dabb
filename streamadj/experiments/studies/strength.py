"""What the strength v of the adjustment does, and how to choose it (the paper's section 5.4, Figure 6)."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from streamadj.engine import Engine
from streamadj.experiments.baselines import Gap
from streamadj.experiments.names import BASELINE
from streamadj.experiments.output import Outcome
from streamadj.experiments.sampling import FIFTHS, HIGH, LOW, Sampler, require_confounders
from streamadj.experiments.scores import Score, Scores
from streamadj.experiments.studies.strength_page import ADJUSTED, REFITS, TUNER, page
from streamadj.experiments.study import Study

STRENGTHS = (0.01, 0.1, 1.0, 3.0, 10.0, 100.0, 1000.0)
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
    return Outcome(scores, ["v", "delta"], page(scores.measured(), study.settings.tradeoff))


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
