"""The login GSSAPI, with a Kerberos server on loopback. It needs MIT Kerberos's programs and the extra `kerberos`."""

import shutil
import subprocess

import pytest

from tests.kafka.broker import Broker, free_port, require_java
from tests.kafka.harness import speeches

pytest.importorskip("gssapi", reason="the extra `kerberos` is not installed")
pytestmark = [pytest.mark.kafka, pytest.mark.skipif(not shutil.which("krb5kdc"), reason="there is no krb5kdc on PATH")]

REALM = """
[libdefaults]
default_realm = TEST
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
rdns = false
qualify_shortname = ""
[realms]
TEST = {{
  kdc = 127.0.0.1:{port}
  kdc_listen = 127.0.0.1:{port}
  kdc_tcp_listen = 127.0.0.1:{port}
  database_name = {folder}/principals
  key_stash_file = {folder}/stash
}}
"""


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    require_java()
    folder = tmp_path_factory.mktemp("kerberos")
    (realm := folder / "krb5.conf").write_text(REALM.format(port=free_port(), folder=folder))
    with pytest.MonkeyPatch.context() as patch:
        for name in ("KRB5_CONFIG", "KRB5_KDC_PROFILE"):
            patch.setenv(name, str(realm))
        patch.setenv("KRB5CCNAME", f"FILE:{folder}/tickets")
        subprocess.run(["kdb5_util", "create", "-s", "-P", "master"], check=True)
        for principal, keytab in (("kafka/127.0.0.1", "broker.keytab"), ("daemon", "daemon.keytab")):
            for query in (f"addprinc -randkey {principal}", f"ktadd -k {folder / keytab} {principal}"):
                subprocess.run(["kadmin.local", "-q", query], check=True)
        login = f'useKeyTab=true storeKey=true keyTab="{folder}/broker.keytab" principal="kafka/127.0.0.1@TEST"'
        module = "com.sun.security.auth.module.Krb5LoginModule"
        properties = {
            "sasl.enabled.mechanisms": "GSSAPI",
            "sasl.kerberos.service.name": "kafka",
            "listener.name.sasl_plaintext.gssapi.sasl.jaas.config": f"{module} required {login};",
        }
        node = Broker(folder, ["SASL_PLAINTEXT"], properties)
        node.java.insert(1, f"-Djava.security.krb5.conf={realm}")
        with subprocess.Popen(["krb5kdc", "-n"]) as server:
            try:
                with node:
                    yield node
            finally:
                server.kill()


@pytest.mark.either_client
def test_it_logs_in_with_a_keytab_and_names_what_is_missing(broker, deploy, monkeypatch):
    address = f"127.0.0.1:{broker.ports['SASL_PLAINTEXT']}"
    deployment = deploy(bootstrap=address, sasl_mechanism="GSSAPI", client="kafka-python")
    assert "there is no Kerberos ticket" in deployment.cli("consume").output
    monkeypatch.setenv("KRB5_CLIENT_KTNAME", str(broker.folder / "daemon.keytab"))
    misnamed = deployment.cli("consume", "--property", "sasl.kerberos.service.name=other", "--session-timeout", "2s")
    assert "other/127.0.0.1" in misnamed.output
    assert "confluent-kafka has no Kerberos" in deployment.cli("consume", "--client", "confluent").output
    deployment.send(speeches(100))
    deployment.start()
    assert deployment.settle()["model"]["learned"] == len(deployment.read("predictions")) == 100
