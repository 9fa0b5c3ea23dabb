"""TLS and SASL, and saying why a connection failed."""

import logging
import os
import ssl
from typing import Any

from kafka import errors

from streamadj.errors import StreamadjError
from streamadj.kafka.config import Connection

_OUT_OF_TIME = (errors.KafkaTimeoutError, errors.RequestTimedOutError)


class Unreachable(StreamadjError):
    """No broker answers."""


class _Secret(str):
    """kafka-python logs its settings."""

    def __repr__(self) -> str:
        return "'***'"


class Failures(logging.Handler):
    """Keeps the most telling of the errors that kafka-python logs."""

    cause: BaseException | None = None

    def emit(self, record: logging.LogRecord) -> None:
        for argument in record.args or ():
            if isinstance(self.cause, errors.BrokerResponseError):
                return
            if isinstance(argument, BaseException) and not isinstance(argument, _OUT_OF_TIME):
                self.cause = argument


def _is_above_debug(record: logging.LogRecord) -> bool:
    return record.levelno > logging.DEBUG


def security(connection: Connection) -> dict[str, Any]:
    transport = "SSL" if connection.tls else "PLAINTEXT"
    settings = {"security_protocol": transport, "ssl_context": _tls(connection) if connection.tls else None}
    if not connection.sasl_mechanism:
        return settings
    if not (password := os.environ.get("STREAMADJ_SASL_PASSWORD")):
        raise StreamadjError("SASL needs a password in the environment variable STREAMADJ_SASL_PASSWORD")
    for name in ("kafka.net.connection", "kafka.protocol.parser"):
        logging.getLogger(name).addFilter(_is_above_debug)  # There they log every request, the login too.
    return settings | {
        "security_protocol": f"SASL_{transport}",
        "sasl_mechanism": connection.sasl_mechanism,
        "sasl_plain_username": connection.sasl_username,
        "sasl_plain_password": _Secret(password),
    }


def _tls(connection: Connection) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=connection.tls_ca)
    except OSError as error:
        raise StreamadjError(f"cannot read tls_ca, {connection.tls_ca}: {error}") from None
    if connection.tls_cert:
        try:
            password = os.environ.get("STREAMADJ_TLS_KEY_PASSWORD", "")
            context.load_cert_chain(connection.tls_cert, connection.tls_key, password)
        except OSError as error:
            raise StreamadjError(
                f"cannot load tls_cert, {connection.tls_cert}, with its key: "
                f"check tls_key and STREAMADJ_TLS_KEY_PASSWORD ({error})"
            ) from None
    return context


def why_not(connection: Connection, cause: BaseException) -> StreamadjError:
    place = f"Kafka at {connection.bootstrap}"
    user = connection.sasl_username
    login = f"the login of {user!r}: check sasl_username, sasl_mechanism and STREAMADJ_SASL_PASSWORD"
    if isinstance(cause, errors.SaslAuthenticationFailedError):
        return StreamadjError(f"{place} refused {login}")
    if connection.sasl_mechanism and "socket disconnected" in str(cause):
        # kafka-python drops a refusal that arrives together with the end of the connection.
        return Unreachable(f"{place} hung up on {login}, and that tls suits that port")
    if isinstance(cause, errors.UnsupportedSaslMechanismError | errors.IllegalSaslStateError):
        return StreamadjError(f"{place} does not offer the SASL mechanism {connection.sasl_mechanism}")
    if "CERTIFICATE_VERIFY_FAILED" in str(cause):
        return StreamadjError(f"the certificate of {place} is not trusted: check tls_ca and the host's name ({cause})")
    return Unreachable(f"cannot reach {place}: check bootstrap, and that tls and SASL suit that port ({cause})")
