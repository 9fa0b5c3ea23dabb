"""Corrupt the confounder in training (the paper's section 5.5.2, Figure 9)."""

import dataclasses
from collections.abc import Iterator

from streamadj.experiments import views
from streamadj.experiments.baselines import Gap
from streamadj.experiments.output import Outcome
from streamadj.experiments.sampling import HIGH, LOW, NEUTRAL, Sampler, require_confounders
from streamadj.experiments.scores import Score, Scores
from streamadj.experiments.study import Study
from streamadj.report.page import Page, Section

RATES = (0.0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5)
_FEATURED_RATE = 0.2
_TESTS = {LOW: "The correlation reverses", NEUTRAL: "The correlation vanishes"}


def run(study: Study, size: int | None) -> Outcome:
    require_confounders(study, 1)
    sampler = Sampler(study, size)

    def measure(sample: int, rate: float) -> Iterator[Score]:
        train = sampler.draw(sample, "training", (HIGH,))
        if not isinstance(train, Gap):
            # One draw serves all rates, so that a higher one corrupts the same rows and more.
            wrong = study.rng("noise", sample).random(train.z.shape) < rate
            train = dataclasses.replace(train, z=train.z ^ wrong)
        return study.compare(train, sampler.tests(sample, (HIGH,), [(bias,) for bias in _TESTS], noise=rate))

    scores = study.run(measure, [(sample, rate) for sample in range(study.samples) for rate in RATES])
    return Outcome(scores, ["test_bias", "noise"], _page(scores.where(metric="f1").measured(), sampler.size))


def _page(f1: Scores, size: int) -> Page:
    turned = f1.where(test_bias=LOW)
    clean, noisy = turned.where(noise=0), turned.where(noise=_FEATURED_RATE)
    findings = [
        *views.verdict(
            f"With {_FEATURED_RATE:.0%} of the confounder's values wrong, and the correlation reversed", noisy, "F1"
        ),
        *views.verdict("With none wrong", clean, "F1"),
    ]
    sections = [
        Section(
            f"{_TESTS[bias]}: bias {HIGH} in training, {bias} in the test",
            f"In a training sample of {size:,} rows, each value of the confounder is flipped with the given "
            "probability. At 0.5 it says nothing. Bands and ± are 95% intervals.",
            [
                views.curves(runs, "noise", "Share of the confounder's values that is wrong", "F1"),
                views.table("Wrong", views.grouped(runs, "noise", "{:.0%}".format)),
            ],
        )
        for bias, runs in f1.by("test_bias").items()
    ]
    tiles = views.gain_tiles({f"{_FEATURED_RATE:.0%} wrong": noisy, "none wrong": clean})
    return Page("How well must the confounder be known?", findings, sections, tiles=tiles)
