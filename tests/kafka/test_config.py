import socket
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from streamadj.cli import main
from streamadj.errors import StreamadjError
from streamadj.kafka.config import Config
from streamadj.settings import Settings


def test_flags_override_the_environment_which_overrides_the_file(tmp_path, monkeypatch):
    file = tmp_path / "daemon.toml"
    file.write_text(
        'name = "file"\nmessages = "file"\nlabels = "labels"\ntls = true\n'
        '[columns]\nlabel = "file"\ntext = "body"\n[model]\nhorizon = "7d"\nwindow = 1\n'
    )
    seen = []
    monkeypatch.setattr("streamadj.kafka.daemon.Daemon.run", lambda daemon: seen.append(daemon._config))
    given = {
        "NAME": "env",
        "MESSAGES": "env",
        "COLUMNS_CONFOUNDERS": "a, b",
        "MODEL_WINDOW": "2",
        "MODEL_CANDIDATES": "1,5",
    }
    flags = ["--config", str(file), "--name", "flag", "--label", "flag", "--strategy", "plain", "--history", "2h"]
    CliRunner().invoke(main, ["consume", *flags], env={f"STREAMADJ_{key}": value for key, value in given.items()})
    (config,) = seen
    assert (config.name, config.inputs, config.tls, config.history) == ("flag", ["env", "labels"], True, 7200)
    assert (config.columns.label, config.columns.text) == ("flag", "body")
    wanted = {"horizon": 7 * 86_400, "window": 2, "strategy": "plain", "candidates": (1, 5)}
    assert config.settings() == Settings(confounders=("a", "b"), **wanted)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mesages = 'a'", "unknown field `mesages`"),
        ("[columns]\nlabl = 'a'", "unknown field `labl`"),
        ("[model]\nstrategi = 'a'", "unknown field `strategi`"),
        ("[model]\nstrategy = 'a'", "setting strategy"),
        ("[model]\nname = 'a'", "[model] has the unknown field `name`, which belongs above the first table"),
        ("[model]\nconfounders = ['a']", "belongs in [columns]"),
        ("[columns]\nkeep = ['position']", "predictions have a field named position"),
        ("sasl_password = 'hunter2'", "passwords come from STREAMADJ_SASL_PASSWORD"),
        ("bootstrap = 'kafka://host:9092'", "HOST:PORT"),
        ("history = 'long'", "setting history"),
        ("role = 'boss'", "setting role"),
        ("name = 'a b'", "setting name"),
        ("predictions = 'messages'", "two jobs"),
        ("tls_ca = 'ca.pem'", "tls is off"),
        ("tls = true\ntls_ca = 'absent.pem'", "cannot read tls_ca"),
        ("messages = []", "messages needs a topic"),
        ("messages = ['a', 'a']", "two jobs"),
        ("start_at = 'noon'", "setting start_at"),
        ("[columns]\nid = 'kafka:keys'", "none of kafka:key"),
        ("schema_registry = 'https://ann:hunter2@host'", "STREAMADJ_SCHEMA_REGISTRY_PASSWORD"),
        ("schema_registry = 'host:8081'", "https:// URL"),
        ("name = ", "not valid TOML"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, closed_port, text, message):
    file = tmp_path / "daemon.toml"
    file.write_text(text)
    environment = {} if "bootstrap" in text else {"STREAMADJ_BOOTSTRAP": closed_port}
    result = CliRunner().invoke(main, ["status", "--config", str(file)], env=environment)
    assert (result.exit_code, len(result.output.splitlines())) == (1, 1)
    assert message in result.output
    assert "hunter2" not in result.output


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def test_an_unreachable_broker_is_named(closed_port):
    flags = ["--bootstrap", closed_port, "--session-timeout", "1s", "--metrics-port", "0"]
    result = CliRunner().invoke(main, ["consume", *flags])
    assert result.exit_code == 1
    assert result.output.splitlines()[-1].startswith(f"Error: cannot reach Kafka at {closed_port}")


def test_given_settings_replace_the_stored_unless_they_shape_the_model():
    stored = Settings(confounders=("a", "b"), window=7)
    assert Config.load().settings(stored) == stored
    assert Config.load(model={"window": "7"}, columns={"confounders": ["b", "a"]}).settings(stored) == stored
    assert Config.load(model={"horizon": "7d"}).settings(stored) == replace(stored, horizon=7 * 86_400)
    with pytest.raises(StreamadjError, match="confounders differs from that stored in the deployment"):
        Config.load(columns={"confounders": ["a"]}).settings(stored)


def test_one_column_needs_no_list():
    columns = Config.load({"columns": {"confounders": "region", "keep": "shop"}}).columns
    assert (columns.confounders, columns.keep) == (("region",), ("shop",))


def test_several_topics_come_as_a_list_with_commas_or_by_repeating_the_flag(tmp_path, monkeypatch):
    file, seen = tmp_path / "daemon.toml", []
    file.write_text('labels = ["c", "d"]\nstart_at = 2025-03-01T12:00:00+01:00\n')
    monkeypatch.setattr("streamadj.kafka.daemon.Daemon.run", lambda daemon: seen.append(daemon._config))
    flags = ["--config", str(file), "--messages", "a", "--messages", "b"]
    CliRunner().invoke(main, ["consume", *flags], env={"STREAMADJ_PASS_HEADERS": "Tenant, b3"})
    (config,) = seen
    assert (config.inputs, config.start) == (["a", "b", "c", "d"], datetime(2025, 3, 1, 11, tzinfo=UTC))
    assert config.passing_headers == {"traceparent", "tracestate", "tenant", "b3"}


def test_a_misspelt_variable_is_pointed_out(monkeypatch, caplog):
    for name in ("MODEL_TABEL_MB", "MODEL_WINDOW", "SASL_PASSWORD", "DATA"):
        monkeypatch.setenv(f"STREAMADJ_{name}", "5")
    Config.load({"messages": "tweets"})
    assert caplog.messages == ["STREAMADJ_MODEL_TABEL_MB is no setting; did you mean STREAMADJ_MODEL_TABLE_MB?"]
