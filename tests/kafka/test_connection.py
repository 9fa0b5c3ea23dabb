"""The settings of logins and of client properties."""

import sys

import pytest
from kafka import errors

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.brokers.kafka_python.login import why_not
from streamadj.kafka.config import Config

OAUTH = {"sasl_mechanism": "OAUTHBEARER", "sasl_username": "a"}


def test_properties_come_from_the_file_the_environment_and_flags(tmp_path, monkeypatch):
    (file := tmp_path / "daemon.toml").write_text('[properties]\nlinger.ms = 5\n"client.rack" = "a"\nbatch_size = 1\n')
    monkeypatch.setenv("STREAMADJ_PROPERTIES", "client.rack=b debug=broker,topic")
    found = Config.load(file, properties=("batch.size=2",)).properties
    assert found == {"linger.ms": 5, "client.rack": "b", "batch.size": 2, "debug": "broker,topic"}


@pytest.mark.parametrize(
    "name",
    [
        "acks",
        "topic.request.required.acks",
        "enable_idempotence",
        "Isolation.Level",
        "enable.auto.commit",
        "auto.offset.reset",
        "transactional.id",
        "group.instance.id",
        "partition.assignment.strategy",
        "retries",
    ],
)
def test_a_property_that_would_break_exactly_once_is_refused(name):
    with pytest.raises(StreamadjError, match="processing each record once depends on it"):
        Config.load({"properties": {name: 1}})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"properties": {"session.timeout.ms": 1}}, "follows from session_timeout"),
        ({"properties": {"sasl.oauthbearer.client.secret": "a"}}, "passwords come from"),
        ({"properties": ["linger.ms"]}, "is written NAME=VALUE"),
        ({"properties": {"debug": ["a"]}}, "setting properties"),
        (OAUTH, "either oauth_token_url or oauth_token_file"),
        (OAUTH | {"oauth_token_url": "http://localhost.example/token"}, "takes an https:// URL"),
        (OAUTH | {"oauth_token_url": "https://a:b@localhost/token"}, "without a password"),
        (OAUTH | {"oauth_token_file": "a"}, "leave sasl_username out"),
        (OAUTH | {"oauth_token_url": "https://localhost", "oauth_extensions": "a"}, "setting oauth_extensions"),
        ({"oauth_token_file": "a"}, "need sasl_mechanism OAUTHBEARER"),
        ({"sasl_mechanism": "AWS_MSK_IAM"}, "needs tls"),
        ({"predict_host": "0.0.0.0"}, "needs predict_port"),
    ],
)
def test_settings_that_cannot_work_are_named(settings, message):
    with pytest.raises(StreamadjError, match=message):
        Config.load(settings)


@pytest.mark.parametrize(
    ("settings", "module", "extra"),
    [
        ({"client": "confluent"}, "streamadj.kafka.brokers.confluent.client", "confluent"),
        ({"sasl_mechanism": "AWS_MSK_IAM", "tls": True}, "aws_msk_iam_sasl_signer.MSKAuthTokenProvider", "msk"),
        ({"sasl_mechanism": "GSSAPI"}, "gssapi", "kerberos"),
    ],
)
def test_a_missing_extra_is_named(monkeypatch, settings, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(StreamadjError, match=rf"pip install '(streamadj|\.)\[{extra}\]'"):
        Cluster(Config.load(settings, bootstrap="127.0.0.1:1"))


@pytest.mark.parametrize(
    ("telling", "message"),
    [
        (errors.SaslAuthenticationFailedError(), "refused the login of 'a'"),
        (errors.KafkaConnectionError("socket disconnected"), "hung up on the login of 'a'"),
        (errors.KafkaConnectionError("Handshake failed: CERTIFICATE_VERIFY_FAILED"), "is not trusted"),
    ],
)
def test_an_attempt_that_ran_out_of_time_does_not_hide_why_the_others_failed(telling, message):
    config = Config.load({"sasl_mechanism": "PLAIN", "sasl_username": "a", "tls": True})
    out_of_time = errors.KafkaConnectionError("Connection timed out")
    assert message in str(why_not(config, [out_of_time, telling, out_of_time, errors.KafkaTimeoutError()]))
