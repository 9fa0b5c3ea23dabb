from typing import NamedTuple

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from streamadj.cli import main


class Outcome(NamedTuple):
    rows: list
    output: str

    def columns(self, *names):
        return [tuple(row[name] for name in names) for row in self.rows]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def convert(tmp_path):
    def run(*arguments):
        out = tmp_path / "out.parquet"
        result = CliRunner().invoke(main, ["corpus", *map(str, arguments), "--out", out], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return Outcome(pq.read_table(out).to_pylist(), result.output)

    return run


@pytest.fixture
def refusal(tmp_path):
    """The one line with which a conversion stops, having left an earlier output as it was."""

    def run(*arguments):
        out = tmp_path / "earlier" / "out.parquet"
        out.parent.mkdir(exist_ok=True)
        out.write_text("earlier")
        result = CliRunner().invoke(main, ["corpus", *map(str, arguments), "--out", out], catch_exceptions=False)
        assert (result.exit_code, result.output.count("\n")) == (1, 1), result.output
        assert [file.read_text() for file in out.parent.iterdir()] == ["earlier"]
        return result.output

    return run
