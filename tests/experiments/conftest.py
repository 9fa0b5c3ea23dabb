import csv
from types import SimpleNamespace

import pandas as pd
import pytest
from click.testing import CliRunner

from streamadj.cli import main
from streamadj.replay.parliament import generate


@pytest.fixture(scope="session")
def speeches():
    """100 days, with a change of government on 1 March 2020."""
    return generate(4000, seed=1)


@pytest.fixture
def undrawn(monkeypatch):
    """For a test that repeats a study, whose charts its own test has drawn. They take a third of the time."""
    monkeypatch.setattr("streamadj.report.canvas.Canvas._svg", lambda canvas: "<svg></svg>")


@pytest.fixture
def experiment(tmp_path, speeches):
    """Runs the command on rows, by default the speeches, and reads what it wrote."""

    def run(name, *flags, rows=speeches, confounder="governing", fails=False):
        path, out = tmp_path / "speeches.csv", tmp_path / "out"
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        common = ["--label", "party", "--out", out, "--table-mb", 1, "--samples", 2, "--jobs", 1]
        common += ["--confounder", confounder] if confounder else []
        result = CliRunner().invoke(main, map(str, ["experiment", name, path, *common, *flags]), catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        if fails:
            return result.output
        return SimpleNamespace(
            results=pd.read_csv(out / "results.csv"),
            summary=pd.read_csv(out / "summary.csv"),
            report=(out / "report.html").read_text(encoding="utf-8"),
            output=" ".join(result.stdout.split()),
        )

    return run
