"""TLS, SASL and the documented permissions, on a broker that demands them."""

import base64
import logging
import os
import ssl
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from kafka import TopicPartition
from kafka.admin import (
    ACL,
    ACLFilter,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourcePatternFilter,
    ResourceType,
)

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.cluster import connected
from streamadj.kafka.brokers.tokens import Tokens
from streamadj.kafka.config import Config
from streamadj.kafka.intake.registry import Registry, RegistryDown, Undecodable
from tests.kafka import registry as stand_in
from tests.kafka.broker import Broker, require_java
from tests.kafka.harness import CLIENTS, speeches, succeeds, until
from tests.kafka.logins import PASSWORD, role_server, token, token_server

pytestmark = pytest.mark.kafka
LOGIN = "org.apache.kafka.common.security"


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    require_java()
    folder = tmp_path_factory.mktemp("secure")
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -days 2"
    for command in (
        f"{new} -nodes -keyout authority.key -out authority.pem -subj /CN=authority",
        f"{new} -nodes -keyout broker.key -out broker.pem -subj /CN=broker -addext subjectAltName=IP:127.0.0.1 "
        "-CA authority.pem -CAkey authority.key",
        f"{new} -passout pass:{PASSWORD} -keyout client.key -out client.pem -subj /CN=client",
    ):
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    (folder / "keystore.pem").write_text((folder / "broker.key").read_text() + (folder / "broker.pem").read_text())
    users = " ".join(f'user_{user}="{PASSWORD}"' for user in ("root", "daemon", "operator", "feeder", "nobody"))
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "keystore.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "client.pem",
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512,OAUTHBEARER",
        "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": f"{LOGIN}.oauthbearer.OAuthBearerLoginModule required "
        'unsecuredLoginStringClaim_sub="root" unsecuredValidatorRequiredScope="kafka";',
        "listener.name.sasl_ssl.oauthbearer.connections.max.reauth.ms": 3_600_000,  # A login then ends with its token.
        "listener.name.sasl_ssl.plain.sasl.jaas.config": f"{LOGIN}.plain.PlainLoginModule required {users};",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{LOGIN}.scram.ScramLoginModule required;",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:root;User:CN=client",
    }
    scram = ["--add-scram", f"SCRAM-SHA-512=[name=root,password={PASSWORD}]"]
    with Broker(folder, ["SSL", "SASL_SSL"], properties, scram) as running:
        yield running


@pytest.fixture(autouse=True)
def passwords(monkeypatch):
    monkeypatch.setenv("STREAMADJ_SASL_PASSWORD", PASSWORD)
    monkeypatch.setenv("STREAMADJ_TLS_KEY_PASSWORD", PASSWORD)


@pytest.fixture
def aws(monkeypatch, tmp_path):
    """Made-up keys, and nowhere else for AWS's libraries to look: no file, and no metadata service."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        (tmp_path / "empty").touch()
        monkeypatch.setenv(name, str(tmp_path / "empty"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "MADEUP")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", PASSWORD)


def tls(broker, listener, **more):
    trust = {"tls": True, "tls_ca": str(broker.folder / "authority.pem")}
    return {"bootstrap": f"127.0.0.1:{broker.ports[listener]}", **trust, **more}


def sasl(broker, user, mechanism="PLAIN"):
    return tls(broker, "SASL_SSL", sasl_mechanism=mechanism, sasl_username=user)


def certificate(broker):
    return tls(broker, "SSL", tls_cert=str(broker.folder / "client.pem"), tls_key=str(broker.folder / "client.key"))


def serves(deployment):
    deployment.send(speeches(100))
    deployment.start()
    return deployment.settle()["model"]["learned"] == len(deployment.read("predictions")) == 100


@pytest.mark.parametrize("way", ["PLAIN", "SCRAM-SHA-512", "certificate"])
def test_it_logs_in_and_no_log_shows_the_password(broker, deploy, client, caplog, way):
    caplog.set_level(logging.DEBUG)
    assert serves(deploy(**certificate(broker) if way == "certificate" else sasl(broker, "root", way)))
    assert "security_protocol" in caplog.text or client == "confluent"  # kafka-python did log its settings.
    assert PASSWORD not in caplog.text


@pytest.mark.either_client  # Both wait at once.
def test_it_logs_in_with_tokens_and_renews_them(broker, deploy, caplog):
    caplog.set_level(logging.DEBUG)
    # librdkafka looks at its token once a second, which is too seldom for one this short unless there is a grace.
    with token_server(seconds=4, grace=6) as server:
        oauth = {"oauth_token_url": server.url, "oauth_scope": "kafka", "oauth_extensions": "cluster=a, pool=b"}
        deployments = [deploy(**sasl(broker, "root", "OAUTHBEARER"), **oauth, client=each) for each in CLIENTS]
        daemons = [each.start() for each in deployments]
        time.sleep(10)  # Every token so far has then expired.
        for deployment, daemon in zip(deployments, daemons, strict=True):
            deployment.send(speeches(100))
            assert deployment.settle()["model"]["learned"] == 100
            deployment.stop(daemon)
    assert "recovering" not in caplog.text
    assert not any(secret in caplog.text for secret in (PASSWORD, *server.granted))


def test_it_logs_in_with_a_token_from_a_file(broker, deploy, tmp_path):
    (file := tmp_path / "token").write_text(f"{token('root')}\n")
    deployment = deploy(**sasl(broker, None, "OAUTHBEARER"), oauth_token_file=str(file))
    assert "Sent 5 records" in succeeds(deployment.cli("feed", "--demo", 5, "--topic", deployment.config.messages))


def test_the_token_for_msk_is_a_signed_request_to_connect(aws):
    signed = Tokens(Config.load({"tls": True, "sasl_mechanism": "AWS_MSK_IAM"})).current().value
    query = parse_qs(urlsplit(base64.urlsafe_b64decode(signed + "==").decode()).query)
    key, _, region, service, _ = query["X-Amz-Credential"][0].split("/")
    assert (key, region, service) == ("MADEUP", "eu-west-1", "kafka-cluster")
    assert query["Action"] == ["kafka-cluster:Connect"]


def test_an_assumed_role_keeps_its_principal_and_fixed_keys_are_read_again(aws, monkeypatch, tmp_path):
    connection, now = Config.load({"tls": True, "sasl_mechanism": "AWS_MSK_IAM"}), time.time()
    tokens = Tokens(connection)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "ROTATED")
    monkeypatch.setattr(time, "time", lambda: now + 600)
    assert b"ROTATED" in base64.urlsafe_b64decode(tokens.current().value + "==")

    (tmp_path / "identity").write_text("made up")
    with role_server() as server:
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.delenv(name)
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        monkeypatch.setenv("AWS_ROLE_ARN", "arn:aws:iam::000000000000:role/made-up")
        monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(tmp_path / "identity"))
        monkeypatch.setattr(time, "time", lambda: now)
        tokens = Tokens(connection)
        asked = len(server.names)
        now += 500
        tokens.current()
    assert len(server.names) > asked > 0
    assert len(set(server.names)) == 1


@pytest.mark.parametrize("way", ["setting", "SSL_CERT_FILE", "SSL_CERT_DIR"])
def test_every_client_trusts_the_same_authorities(broker, client, monkeypatch, tmp_path, way):
    """The authority comes from a plain ``openssl req -x509``, and contexts are strict as in Python 3.13."""

    def strict(*arguments, create=ssl.create_default_context, **options):
        context = create(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)
    (server := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(broker.folder / "keystore.pem")
    registry = stand_in.Registry()
    registry.socket = server.wrap_socket(registry.socket, server_side=True)
    settings = sasl(broker, "root") | {"tls_ca": None, "client": client}
    settings["schema_registry"] = registry.url.replace("http", "https")
    (authority := tmp_path / "authority.pem").write_text((broker.folder / "authority.pem").read_text())
    subprocess.run(["openssl", "rehash", tmp_path], check=True)
    with registry:
        with pytest.raises(RegistryDown, match="CERTIFICATE_VERIFY_FAILED"):
            Registry(Config.load(settings)).schema(1, "in-value")
        if way == "setting":
            settings |= dict.fromkeys(("tls_ca", "schema_registry_ca"), str(authority))
        else:
            monkeypatch.setenv(way, str(authority if way == "SSL_CERT_FILE" else tmp_path))
        with connected(Config.load(settings)), pytest.raises(Undecodable, match="unknown schema"):
            Registry(Config.load(settings)).schema(1, "in-value")


def permissions(name, user):
    """The table of docs/kafka-logins.md."""
    table = {
        "daemon": [
            ("TOPIC", f"{name}.*", "CREATE DESCRIBE_CONFIGS READ WRITE"),
            ("GROUP", name, "READ"),
            ("TRANSACTIONAL_ID", f"{name}.*", "WRITE"),
            ("TOPIC", f"{name}-messages", "READ"),
            ("TOPIC", f"{name}.state", "DELETE"),
        ],
        "operator": [
            ("TOPIC", f"{name}.state", "READ"),
            ("TOPIC", f"{name}.cursors", "READ"),
            ("TOPIC", f"{name}.control", "WRITE"),
            ("TOPIC", f"{name}-messages", "DESCRIBE"),
            ("GROUP", name, "DESCRIBE"),
        ],
        "feeder": [("TOPIC", f"{name}-messages", "WRITE")],
    }
    for kind, resource, operations in table[user]:
        pattern = ACLResourcePatternType["PREFIXED" if resource.endswith("*") else "LITERAL"]
        for operation in operations.split():
            allowed = f"User:{user}", "*", ACLOperation[operation], ACLPermissionType.ALLOW
            yield allowed, (ResourceType[kind], resource.rstrip("*"), pattern)


def grant(deployment, permission):
    allowed, resource = permission
    deployment.admin.create_acls([ACL(*allowed, ResourcePattern(*resource))])
    until(lambda: deployment.admin.describe_acls(ACLFilter(*allowed, ResourcePatternFilter(*resource)))[0])


def test_each_documented_permission_is_needed_and_together_they_are_enough(broker, deploy, tmp_path, caplog):
    deployment = deploy(**sasl(broker, "root"), snapshot_every=0.1, history=0)
    for permission in (*permissions(deployment.name, "operator"), *permissions(deployment.name, "feeder")):
        grant(deployment, permission)
    *needed, to_trim = permissions(deployment.name, "daemon")
    for permission in needed:
        grant(deployment, permission)
    for allowed, resource in needed:
        deployment.admin.delete_acls([found := ACLFilter(*allowed, ResourcePatternFilter(*resource))])
        until(lambda: not deployment.admin.describe_acls(found)[0])
        refused = deployment.cli("consume", "--sasl-username", "daemon")
        assert "deny this user a permission" in refused.output, (allowed, resource)
        grant(deployment, (allowed, resource))

    def feed():
        topic = deployment.config.messages
        succeeds(deployment.cli("feed", "--demo", 50, "--topic", topic, "--sasl-username", "feeder"))
        return deployment.settle()["model"]["messages"]

    deployment.start(sasl_username="daemon")
    assert feed() == 50
    until(lambda: "cannot trim" in caplog.text)
    grant(deployment, to_trim)
    state = TopicPartition(deployment.config.topic("state"), 0)
    until(lambda: feed() and deployment.admin.list_partition_offsets({state: -2})[state].offset)
    for command in (["status"], ["redrive"], ["pause"], ["export", tmp_path / "model"]):
        succeeds(deployment.cli(*command, "--sasl-username", "operator"))


def librdkafka_clients():
    """The ids of their main threads."""
    found = set()
    for thread in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # It has just ended.
            if (thread / "comm").read_text() == "rdk:main\n":
                found.add(thread.name)
    return found


@pytest.mark.skipif(not Path("/proc/self/task").is_dir(), reason="only Linux lists a process's threads in /proc")
@pytest.mark.parametrize(
    ("user", "work", "message"),
    [
        ("stranger", lambda cluster: None, "the login of 'stranger'"),
        ("nobody", lambda cluster: cluster.admin.group("group"), "deny this user a permission"),
        ("nobody", lambda cluster: cluster.producer("transactions"), "deny this user a permission"),
    ],
    ids=["login", "admin", "producer"],
)
def test_an_error_that_is_kept_keeps_no_client_of_librdkafka_running(broker, user, work, message):
    before = librdkafka_clients()
    with connected(Config.load(sasl(broker, "root"), client="confluent")):
        assert librdkafka_clients() - before
    with (
        pytest.raises(StreamadjError) as kept,
        connected(Config.load(sasl(broker, user), client="confluent")) as cluster,
    ):
        work(cluster)
    until(lambda: librdkafka_clients() <= before, what="the clients to end")
    assert message in str(kept.value)


def test_each_way_of_failing_to_connect_gets_one_line(broker, deploy, client, aws):
    def refusal(settings, *flags, **env):
        result = deploy(**settings).cli("consume", *flags, env=env)
        errors = [line for line in result.output.splitlines() if " INFO " not in line]
        assert (result.exit_code, len(errors)) == (1, 1), result.output
        assert PASSWORD not in result.output
        assert "wrong-horse" not in result.output
        return errors[0]

    brief = ["--session-timeout", "2s"]  # Only where a client tries until its time is up.
    denied = brief if client == "kafka-python" else []
    for mechanism in ("PLAIN", "SCRAM-SHA-512"):
        wrong = refusal(sasl(broker, "root", mechanism), *denied, STREAMADJ_SASL_PASSWORD="wrong-horse")
        assert "the login of 'root': check sasl_username" in wrong
    assert "mechanism" in refusal(sasl(broker, "root", "SCRAM-SHA-256"), *denied)
    assert "needs a password" in refusal(sasl(broker, "root"), STREAMADJ_SASL_PASSWORD="")
    assert "deny this user a permission" in refusal(sasl(broker, "nobody"))
    assert "is not trusted" in refusal(sasl(broker, "root"), "--tls-ca", broker.folder / "client.pem", *denied)
    assert "STREAMADJ_TLS_KEY_PASSWORD" in refusal(certificate(broker), STREAMADJ_TLS_KEY_PASSWORD="wrong-horse")
    assert "that tls and SASL suit that port" in refusal({"bootstrap": certificate(broker)["bootstrap"]}, *brief)
    with token_server() as server:
        oauth = sasl(broker, "root", "OAUTHBEARER") | {"oauth_token_url": server.url}
        assert "refused a token" in refusal(oauth, STREAMADJ_SASL_PASSWORD="wrong-horse")
        assert "the token: check its issuer" in refusal(oauth | {"oauth_scope": "another"}, *denied)
    assert "cannot get a token from" in refusal(oauth)
    iam = sasl(broker, None, "AWS_MSK_IAM")
    assert "the IAM login: check AWS_REGION" in refusal(iam, *denied)  # This broker is not Amazon's.
    assert "needs the cluster's region" in refusal(iam, AWS_REGION=None)
    assert "finds no AWS credentials" in refusal(iam, AWS_ACCESS_KEY_ID=None, AWS_SECRET_ACCESS_KEY=None)
