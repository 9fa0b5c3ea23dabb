"""TLS and SASL in kafka-python's terms, and finding out why a connection failed."""

import logging
from typing import Any

from kafka import errors
from kafka.net.sasl.oauth import AbstractTokenProvider

from streamadj.errors import StreamadjError, missing_extra
from streamadj.kafka.brokers import login
from streamadj.kafka.brokers.errors import Unreachable
from streamadj.kafka.brokers.tokens import Tokens
from streamadj.kafka.config import Connection


class _Secret(str):
    """kafka-python logs its settings."""

    def __repr__(self) -> str:
        return "'***'"


class _TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens

    def token(self) -> str:
        return self._tokens.current().value

    def extensions(self) -> dict[str, str]:
        return self._tokens.extensions


class Failures(logging.Handler):
    """Keeps the errors that kafka-python logs."""

    def __init__(self) -> None:
        super().__init__()
        self.causes: list[BaseException] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.causes += [argument for argument in record.args or () if isinstance(argument, BaseException)]


def _is_above_debug(record: logging.LogRecord) -> bool:
    return record.levelno > logging.DEBUG


def security(connection: Connection) -> dict[str, Any]:
    context = login.tls_context(connection) if connection.tls else None
    settings: dict[str, Any] = {"security_protocol": login.protocol(connection), "ssl_context": context}
    if not connection.sasl_mechanism:
        return settings
    for name in ("kafka.net.connection", "kafka.protocol.parser"):
        logging.getLogger(name).addFilter(_is_above_debug)  # There they log every request, the login too.
    settings["sasl_mechanism"] = mechanism = login.mechanism(connection)
    if mechanism == "OAUTHBEARER":
        return settings | {"sasl_oauth_token_provider": _TokenProvider(Tokens(connection))}
    if mechanism == "GSSAPI":
        _require_ticket()
        return settings
    return settings | {
        "sasl_plain_username": connection.sasl_username,
        "sasl_plain_password": _Secret(login.password()),
    }


def _require_ticket() -> None:
    try:
        import gssapi
    except ImportError:
        raise missing_extra("the login GSSAPI", "kerberos") from None
    try:
        gssapi.Credentials(usage="initiate").inquire()
    except gssapi.exceptions.GSSError as error:
        raise Unreachable(f"there is no Kerberos ticket: run kinit, or set KRB5_CLIENT_KTNAME ({error})") from None


def why_not(connection: Connection, causes: list[BaseException]) -> StreamadjError:
    """The most telling of the errors of all attempts to connect. The last is often only cut short by the deadline."""
    for cause in causes:
        if type(cause) in (errors.KafkaConfigurationError, ValueError):
            return StreamadjError(f"kafka-python refuses its properties: {cause}")
        if isinstance(cause, errors.SaslAuthenticationFailedError):
            return login.refused(connection)
        if isinstance(cause, errors.UnsupportedSaslMechanismError | errors.IllegalSaslStateError):
            return login.no_such_mechanism(connection)
        if "CERTIFICATE_VERIFY_FAILED" in str(cause):
            return login.untrusted(connection, cause)
    if connection.sasl_mechanism and any("socket disconnected" in str(cause) for cause in causes):
        return login.hung_up(connection)  # kafka-python drops a refusal that arrives with the end of the connection.
    return login.unreachable(connection, causes[0])
