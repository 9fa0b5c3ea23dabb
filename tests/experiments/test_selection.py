import csv
import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner
from scipy.special import expit

from streamadj.cli import main
from streamadj.errors import StreamadjError
from streamadj.experiments.selection import presets, trials
from streamadj.experiments.selection.bias import diagnose
from streamadj.experiments.selection.table import Rows, feature, flags
from streamadj.io import read_columns
from streamadj.limits import MAX_LEVELS
from streamadj.mixtures import StreamingMixtureClassifier

FLAGS = ["--label", "repaid", "--selected", "approved", "--feature", "income", "--feature", "region"]


def column(*cells):
    return pa.chunked_array([cells], pa.string())


def loans(n=400, on_income=1.0, on_label=0.0):
    random = np.random.default_rng(0)
    income, region = random.normal(size=n), random.choice(["north", "south", "west"], n)
    repaid = random.random(n) < expit(3 * income + 2 * (region == "west"))
    approved = random.random(n) < expit(on_income * income + on_label * (repaid - 0.5))
    return pd.DataFrame({"income": income, "region": region, "repaid": repaid, "approved": approved})


def rows_of(frame):
    return Rows.of({"income": frame.income}, column(*map(str, frame.repaid)), frame.approved.to_numpy())


def run(folder, frame, *arguments, **saving):
    frame.to_csv(folder / "loans.csv", index=False, **saving)
    command = ["experiment", "selection", str(folder / "loans.csv"), "--out", str(folder / "out"), "--trials", "2"]
    return CliRunner().invoke(main, [*command, "--jobs", "1", *arguments], catch_exceptions=False)


def test_the_command_compares_every_method(tmp_path):
    frame = loans()
    frame["repaid"] = frame.repaid.map({True: "<i>yes", False: "no"}).mask(frame.index % 50 == 0)
    frame.loc[1, "repaid"] = "no."
    frame.loc[::9, "income"] = frame.loc[::11, "region"] = None
    result = run(tmp_path, frame, *FLAGS, "--components", "1", "--inertia", "0.99")
    assert result.exit_code == 0, result.output
    assert "no label at all in 8 of" in " ".join(result.output.split())
    assert "“no.” has only 1 of" in " ".join(result.output.split())

    with (tmp_path / "out/results.csv").open() as file:
        results = {
            (r["population"], r["form"], r["method"], r["trial"]): float(r["value"]) for r in csv.DictReader(file)
        }
    for population, lemma in (("general", "Lemma 1"), ("unlabelled", "Lemma 2")):
        for form in ("batch", "streaming"):
            for method in ("LR", f"LR + {lemma}", "GMM", f"GMM + {lemma}", "SMM"):
                assert 0.65 < results[population, form, method, "1"] < 0.95
            assert results[population, form, "SMM", "2"] == results[population, form, trials.SLOW, "2"]
    assert results["general", "batch", "LR", "1"] != results["general", "batch", "LR", "2"]
    page = (tmp_path / "out/report.html").read_text()
    assert page.count("<svg") >= 2
    assert "&lt;i&gt;yes" in page
    assert "<i>yes" not in page


def test_hidden_labels_reach_no_method():
    """Flipping them must turn each accuracy on the unlabelled into its complement, and change no choice."""
    frame = loans()
    flipped = frame.assign(repaid=frame.repaid == frame.approved)
    first, second = (trials.run_trial(rows_of(each), 0, 0, {}) for each in (frame, flipped))
    assert first.settings == second.settings
    for key, accuracy in first.accuracies.items():
        if key[0] == "unlabelled":
            is_complement = accuracy == pytest.approx(1 - second.accuracies[key])
            assert is_complement != (key[2] in (trials.ALL_LABELS, trials.MAJORITY)), key


def test_the_streaming_form_is_the_river_estimator():
    rows = rows_of(loans(1000).sort_values("repaid", ascending=False).sample(frac=1, random_state=1))
    visible = np.where(rows.selected, rows.labels, -1)
    options = {"shifted": True, "weighted": True, "inertia": 0.5}
    model = StreamingMixtureClassifier(**options)
    for row, label in zip(rows.features, visible.tolist(), strict=True):
        model.learn_one({"income": row[0]}, None if label < 0 else label)
    answers = trials.Streaming(rows.features, visible).mixture(**options)(rows.features)
    # The estimator still holds back its last, unfinished block.
    assert np.mean(answers == [model.predict_one({"income": row[0]}) for row in rows.features]) > 0.98


def test_three_classes_of_which_one_is_never_selected():
    frame = loans(200)
    frame["repaid"] = np.digitize(frame.income, [-1, 0.5])
    frame["approved"] &= frame.repaid > 0
    accuracies = trials.run_trial(rows_of(frame), 0, 0, {"components": 1}).accuracies
    for (population, _, method), accuracy in accuracies.items():
        if population == "general" and method in ("LR", "GMM", "SMM"):
            assert 0.65 < accuracy < 0.9


@pytest.mark.parametrize(
    ("on_income", "on_label", "expected"), [(0, 0, (False, False)), (1, 0, (True, False)), (1, 2, (True, True))]
)
def test_the_kind_of_bias(on_income, on_label, expected):
    assert diagnose(rows_of(loans(3000, on_income, on_label)))[:2] == expected


def test_rows_that_are_never_selected_are_counted():
    frame = loans(3000)
    assert diagnose(rows_of(frame)).uncovered_share < 0.01
    assert 0.4 < diagnose(rows_of(frame.assign(approved=frame.income > 0))).uncovered_share < 0.52


def test_numbers_and_their_gaps():
    values = feature(column("1", "+2.5", "-.5", "1E3", None, "NA", "?", "n/a"), "x", categorical=False)
    assert values == pytest.approx([1, 2.5, -0.5, 1000, *4 * [math.nan]], nan_ok=True)


@pytest.mark.parametrize("cell", ["1,5", "1,234.5", "$12", "12%", "1 234", "−3", "twelve", "inf"])
def test_what_is_no_plain_number_is_named(cell):
    with pytest.raises(StreamadjError, match=r"row 3 has .* 'x'.*--categorical x"):
        feature(column("1", "2", cell), "x", categorical=False)


def test_decimal_commas_are_not_taken_for_categories():
    with pytest.raises(StreamadjError, match="'1,5'"):
        feature(column("1,5", "2,25", "3,0"), "x", categorical=False)


def test_categories():
    assert feature(column("7", "7", "9", None), "x", categorical=True).tolist() == [[0, 0], [0, 0], [1, 0], [0, 1]]
    many = feature(column(*(f"name {i}" for i in range(100))), "x", categorical=False)
    assert many.sum(axis=0).tolist() == [1] * (MAX_LEVELS - 2) + [100 - MAX_LEVELS + 1]


def test_flags():
    assert flags(column("TRUE", "1.0", "Yes", "no", "0", None), "s", None).tolist() == 3 * [True] + 3 * [False]
    assert flags(column("Approved", "denied", None), "s", "approved").tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        ({}, ["--label", "repaid"], "or a --preset"),
        ({}, ["--preset", "adult", *FLAGS], "leave those out"),
        ({}, [*FLAGS, "--feature", "repaid"], "cannot be a feature"),
        ({}, [*FLAGS, "--feature", "age"], "income"),
        ({}, [*FLAGS, "--selected", "approved=maybe"], "no row has 'maybe'"),
        ({}, [*FLAGS, "--inertia", "nan"], "inertia"),
        ({"approved": "granted"}, FLAGS, "--selected approved=VALUE"),
        ({"approved": True}, FLAGS, "0 rows have a label without being selected"),
        ({"approved": False}, FLAGS, "0 rows are selected"),
        ({"repaid": "yes"}, FLAGS, "it has 1"),
        ({"repaid": range(400)}, FLAGS, "it has 400"),
        ({"income": None}, FLAGS, "'income' has no values"),
        ({"income": "1e999"}, FLAGS, "limit of its size"),
        ({"age": 30}, ["--preset", "adult"], "education-num or education_num"),
    ],
)
def test_bad_input_gets_a_message(tmp_path, change, arguments, message):
    result = run(tmp_path, loans().assign(**change), *arguments)
    assert result.exit_code != 0
    assert message in result.output
    assert not (tmp_path / "out/results.csv").exists()


def reader(path):
    return lambda names, **options: read_columns([path], names, **options)


def test_adult_as_its_copies_spell_it(tmp_path):
    people = {
        "age": 30,
        "educational-num": 9,
        "capital.gain": 0,
        "capital_loss": 0,
        "hours-per-week": 20 * [39, 40, 39, 40],
        "gender": " Male",
        "native-country": " ?",
        "race": " White",
        "marital-status": 20 * [" Married-civ-spouse", " Married-spouse-absent", " Married-AF-spouse", " Divorced"],
        "class": 20 * [" >50K", " <=50K", " <=50K.", " >50K."],
    }
    pd.DataFrame(people).to_csv(tmp_path / "adult.csv", index=False)
    rows = presets.adult(reader(tmp_path / "adult.csv"))
    assert rows.classes == ["<=50K", ">50K"]
    assert (rows.labels[:4].tolist(), rows.selected[:4].tolist()) == ([1, 0, 0, 1], [True, False, True, False])
    assert rows.features[:2, -1].tolist() == [-1, 1]


def test_a_blank_label_is_no_class():
    rows = Rows.of({"x": np.arange(120.0)}, column(*40 * ["a", "b", ""]), np.arange(120) < 60)
    assert (rows.classes, rows.labels[:3].tolist()) == (["a", "b"], [0, 1, -1])


@pytest.mark.parametrize(
    ("preset", "file", "shares"), [("adult", "adult", [0.456, 0.069]), ("housing", "ca_housing", [0.751, 0.443])]
)
def test_the_presets_give_the_published_shares(data, preset, file, shares):
    rows = presets.PRESETS[preset](reader(data / f"{file}.parquet"))
    assert [rows.labels[side].mean() for side in (rows.selected, ~rows.selected)] == pytest.approx(shares, abs=0.02)
    assert diagnose(rows).depends_on_label
