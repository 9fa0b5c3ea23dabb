"""TLS, SASL and the documented permissions, on a broker that demands them."""

import logging
import subprocess

import pytest
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ACLResourcePatternType, ResourcePattern, ResourceType

from tests.kafka.broker import Broker, require_java
from tests.kafka.harness import speeches

pytestmark = pytest.mark.kafka
PASSWORD = "correct-horse"
LOGIN = "org.apache.kafka.common.security"


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    require_java()
    folder = tmp_path_factory.mktemp("secure")
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -days 2"
    for command in (
        f"{new} -nodes -keyout broker.key -out broker.pem -subj /CN=broker -addext subjectAltName=IP:127.0.0.1",
        f"{new} -passout pass:{PASSWORD} -keyout client.key -out client.pem -subj /CN=client",
    ):
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    (folder / "keystore.pem").write_text((folder / "broker.key").read_text() + (folder / "broker.pem").read_text())
    users = " ".join(f'user_{user}="{PASSWORD}"' for user in ("root", "daemon", "nobody"))
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "keystore.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "client.pem",
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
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


def tls(broker, listener, **more):
    trust = {"tls": True, "tls_ca": str(broker.folder / "broker.pem")}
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
def test_it_logs_in_and_no_log_shows_the_password(broker, deploy, caplog, way):
    caplog.set_level(logging.DEBUG)
    assert serves(deploy(**certificate(broker) if way == "certificate" else sasl(broker, "root", way)))
    assert "security_protocol" in caplog.text  # kafka-python did log its settings.
    assert PASSWORD not in caplog.text


def test_the_documented_permissions_are_enough(broker, deploy):
    deployment = deploy(**sasl(broker, "daemon"), snapshot_every=0.1, history=0)
    name, prefixed, literal = deployment.name, ACLResourcePatternType.PREFIXED, ACLResourcePatternType.LITERAL
    grants = {
        (ResourceType.TOPIC, deployment.config.messages, literal): "READ",
        (ResourceType.TOPIC, f"{name}.", prefixed): "READ WRITE CREATE DESCRIBE_CONFIGS",
        (ResourceType.TOPIC, f"{name}.state", literal): "DELETE",
        (ResourceType.GROUP, name, literal): "READ",
        (ResourceType.TRANSACTIONAL_ID, f"{name}.", prefixed): "WRITE",
    }
    deployment.admin.create_acls(
        [
            ACL("User:daemon", "*", ACLOperation[operation], ACLPermissionType.ALLOW, ResourcePattern(*resource))
            for resource, operations in grants.items()
            for operation in operations.split()
        ]
    )
    assert serves(deployment)
    assert deployment.cli("pause").exit_code == 0
    deployment.send(speeches(100))
    assert deployment.settle()["model"]["messages"] == 200


def test_each_way_of_failing_to_connect_gets_one_line(broker, deploy):
    def refusal(settings, *flags, **env):
        result = deploy(**settings).cli("consume", "--session-timeout", "2s", *flags, env=env)
        errors = [line for line in result.output.splitlines() if " INFO " not in line]
        assert (result.exit_code, len(errors)) == (1, 1), result.output
        assert PASSWORD not in result.output
        assert "wrong-horse" not in result.output
        return errors[0]

    for mechanism in ("PLAIN", "SCRAM-SHA-512"):
        wrong = refusal(sasl(broker, "root", mechanism), STREAMADJ_SASL_PASSWORD="wrong-horse")
        assert "the login of 'root': check sasl_username" in wrong
    assert "mechanism" in refusal(sasl(broker, "root", "SCRAM-SHA-256"))
    assert "needs a password" in refusal(sasl(broker, "root"), STREAMADJ_SASL_PASSWORD="")
    assert "deny this user a permission" in refusal(sasl(broker, "nobody"))
    assert "is not trusted" in refusal(sasl(broker, "root"), "--tls-ca", broker.folder / "client.pem")
    assert "STREAMADJ_TLS_KEY_PASSWORD" in refusal(certificate(broker), STREAMADJ_TLS_KEY_PASSWORD="wrong-horse")
    assert "that tls and SASL suit that port" in refusal({"bootstrap": certificate(broker)["bootstrap"]})
