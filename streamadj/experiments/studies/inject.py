"""Learn under one bias and test under another (the paper's sections 5.2 and 6.3, Figures 4 and 10)."""

from collections import Counter
from collections.abc import Iterator

from streamadj.experiments import views
from streamadj.experiments.names import BASELINE
from streamadj.experiments.output import Outcome
from streamadj.experiments.sampling import HIGH, LOW, Bias, Sampler, grid, require_confounders
from streamadj.experiments.scores import Score, Scores
from streamadj.experiments.study import Study
from streamadj.report import charts
from streamadj.report.page import Page, Section, Table

_TITLE = "What if the correlation of confounder and label changes?"
_SIGNIFICANT = 0.01


def run(study: Study, size: int | None) -> Outcome:
    require_confounders(study, 2)
    sampler, biases = Sampler(study, size), grid(len(study.data.confounders))

    def measure(sample: int, bias: Bias) -> Iterator[Score]:
        return study.compare(sampler.draw(sample, "training", bias), sampler.tests(sample, bias, biases))

    scores = study.run(measure, [(sample, bias) for sample in range(study.samples) for bias in biases])
    by, page = (["delta"], _curves) if len(biases[0]) == 1 else (["delta", "delta2"], _maps)
    return Outcome(scores, by, page(study, scores, sampler.size) if scores.measured() else Page(_TITLE, []))


def _curves(study: Study, scores: Scores, size: int) -> Page:
    accuracy = scores.where(metric="accuracy")
    turned, steady = accuracy.where(train_bias=HIGH, test_bias=LOW), accuracy.where(delta=0)
    label, (confounder,) = study.data.label, study.data.confounders
    findings = [
        *views.verdict(f"When the bias goes from {HIGH} in training to {LOW} in the test", turned, "accuracy"),
        *views.verdict("When it stays as it was", steady, "accuracy"),
        f"The bias is the share of rows where {label.describe(1)}, among those where {confounder.describe(1)}. "
        f"Each sample has {size:,} rows, half of each class and half of each value of the confounder.",
    ]
    settings = {f"{HIGH} → {LOW}": turned, f"{LOW} → {HIGH}": accuracy.where(train_bias=LOW, test_bias=HIGH)}
    sections = [
        Section(
            "Accuracy by the size of the shift",
            "At δ = 0 the test is like the training sample; toward either end the correlation between label and "
            "confounder has reversed. A flat line is a robust method. Bands and ± are 95% intervals.",
            [
                views.curves(accuracy, "delta", "δ = r(y,z) in training − r(y,z) in the test", "Accuracy"),
                views.table("Bias", settings | {"Unchanged": steady, "All pairs": accuracy}),
            ],
        ),
        Section(
            "Accuracy by the bias of the test",
            "Averaged over all training biases: what to expect without knowing the bias of the training data.",
            [views.curves(accuracy, "test_bias", "Bias of the test", "Accuracy")],
        ),
        Section(
            f"Paired tests against {BASELINE}",
            f"For how many values of δ a method's accuracy differs from {BASELINE}'s on the same samples, by a paired "
            f"t-test at p < {_SIGNIFICANT}. summary.csv has each difference and its p.",
            [_paired_tests(accuracy)],
        ),
    ]
    if study.samples == 1:  # A t-test needs two.
        sections.pop()
    return Page(_TITLE, findings, sections, tiles=views.gain_tiles({f"{HIGH} → {LOW}": turned, "no shift": steady}))


def _paired_tests(accuracy: Scores) -> Table:
    rows = []
    for method in (method for method in accuracy.by("method") if method != BASELINE):
        gains = accuracy.gain(method, BASELINE).by("delta").values()
        signs = Counter(gain.mean().value > 0 if gain.p_value() < _SIGNIFICANT else None for gain in gains)
        rows.append([method, *(str(signs[sign]) for sign in (True, None, False))])
    return Table(["Method", "Better", "No clear difference", "Worse"], rows)


def _maps(study: Study, scores: Scores, size: int) -> Page:
    f1 = scores.where(metric="f1")
    first, second = study.settings.confounders
    reach = round(2 * (HIGH - LOW), 1)
    settings = {
        f"{first} reverses": f1.where(delta=lambda delta: abs(delta) == reach),
        f"{second} reverses": f1.where(delta2=lambda delta: abs(delta) == reach),
    }
    steady = f1.where(delta=0, delta2=0)
    findings = [
        *(line for name, runs in settings.items() for line in views.verdict(f"When r with {name}", runs, "F1")),
        *views.verdict("When neither moves", steady, "F1"),
        f"Each sample has {size:,} rows, half of each class and a quarter of each combination of the confounders.",
    ]
    methods = sorted(f1.by("method"), key=lambda method: method not in views.FEATURED)
    ratios = {f"{name} ÷ {BASELINE}": ratio for name in methods if name != BASELINE and (ratio := _ratios(f1, name))}
    sections = [
        Section(
            "F1 as either confounder shifts",
            "δ is a confounder's correlation with the label in training, less that in the test. ± is a 95% interval.",
            [views.table("Shift", settings | {"Neither moves": steady, "All pairs": f1})],
        ),
        Section(
            f"F1 as a ratio to {BASELINE}'s",
            f"Blue is better than {BASELINE}, orange worse. The corners are blank because two independent confounders "
            "cannot both be strongly correlated with the label; any other blank is a gap, explained below.",
            charts.ratio_maps(ratios, f"δ of {first}", f"δ of {second}"),
        ),
    ]
    return Page(_TITLE, findings, sections, tiles=views.gain_tiles(settings))


def _ratios(f1: Scores, method: str) -> dict[tuple[float, float], float]:
    ratios = {}
    for delta, column in f1.measured().by("delta").items():
        for delta2, runs in column.by("delta2").items():
            if measured := runs.where(method=method):
                mean = measured.mean().value
                ratios[delta, delta2] = mean / max(mean - runs.gain(method, BASELINE).mean().value, 1e-9)
    return ratios
