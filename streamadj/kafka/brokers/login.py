"""What both clients need to log in, and how they say why they could not."""

import os
import ssl

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.errors import Unreachable
from streamadj.kafka.config import Connection


def protocol(connection: Connection) -> str:
    """Kafka's ``security.protocol``."""
    transport = "SSL" if connection.tls else "PLAINTEXT"
    return f"SASL_{transport}" if connection.sasl_mechanism else transport


def mechanism(connection: Connection) -> str | None:
    """Kafka's ``sasl.mechanism``."""
    return "OAUTHBEARER" if connection.sasl_mechanism == "AWS_MSK_IAM" else connection.sasl_mechanism


def password() -> str:
    if not (found := os.environ.get("STREAMADJ_SASL_PASSWORD")):
        raise StreamadjError("SASL needs a password in the environment variable STREAMADJ_SASL_PASSWORD")
    return found


def key_password() -> str:
    return os.environ.get("STREAMADJ_TLS_KEY_PASSWORD", "")


def trusting(authorities: str | None = None, setting: str = "") -> ssl.SSLContext:
    """A context that trusts a PEM file, or else the system's authorities, which SSL_CERT_FILE and SSL_CERT_DIR set."""
    try:
        context = ssl.create_default_context(cafile=authorities)
    except OSError as error:
        raise StreamadjError(f"cannot read {setting}, {authorities}: {error}") from None
    # Python 3.13 alone refuses an authority without the key usage extension, as `openssl req -x509` makes it.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def tls_context(connection: Connection) -> ssl.SSLContext:
    context = trusting(connection.tls_ca, "tls_ca")
    if connection.tls_cert:
        try:
            context.load_cert_chain(connection.tls_cert, connection.tls_key, key_password())
        except OSError as error:
            raise StreamadjError(
                f"cannot load tls_cert, {connection.tls_cert}, with its key: "
                f"check tls_key and STREAMADJ_TLS_KEY_PASSWORD ({error})"
            ) from None
    return context


def refused(connection: Connection) -> StreamadjError:
    return StreamadjError(f"Kafka at {connection.bootstrap} refused {_login(connection)}")


def hung_up(connection: Connection) -> Unreachable:
    return Unreachable(f"Kafka at {connection.bootstrap} hung up on {_login(connection)}, and that tls suits that port")


def no_such_mechanism(connection: Connection) -> StreamadjError:
    return StreamadjError(f"Kafka at {connection.bootstrap} does not offer the SASL mechanism {mechanism(connection)}")


def untrusted(connection: Connection, cause: object) -> StreamadjError:
    return StreamadjError(
        f"the certificate of Kafka at {connection.bootstrap} is not trusted: check tls_ca and the host's name ({cause})"
    )


def unreachable(connection: Connection, cause: object) -> Unreachable:
    return Unreachable(
        f"cannot reach Kafka at {connection.bootstrap}: check bootstrap, and that tls and SASL suit that port ({cause})"
    )


def _login(connection: Connection) -> str:
    if connection.sasl_mechanism == "AWS_MSK_IAM":
        return "the IAM login: check AWS_REGION, the credentials, and that their policy allows kafka-cluster:Connect"
    if connection.sasl_mechanism == "OAUTHBEARER":
        return "the token: check its issuer, audience, scope and expiry, and oauth_extensions"
    if connection.sasl_mechanism == "GSSAPI":
        return "the Kerberos login: check the ticket and the brokers' service name"
    return f"the login of {connection.sasl_username!r}: check sasl_username, sasl_mechanism and STREAMADJ_SASL_PASSWORD"
