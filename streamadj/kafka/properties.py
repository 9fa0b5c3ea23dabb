"""Properties that go to the client library as they are, and those that may not."""

import json
from collections.abc import Mapping
from typing import Any

from streamadj.errors import StreamadjError

Value = str | bool | int | float

_EXACTLY_ONCE = (
    "acks",
    "allow.auto.create.topics",
    "api.version",
    "auto.commit",
    "auto.offset.reset",
    "default.topic.config",
    "delivery.report.only.error",
    "enable.auto",
    "enable.idempotence",
    "enable.partition.eof",
    "group",
    "isolation.level",
    "kafka.client",
    "key.deserializer",
    "key.serializer",
    "message.send.max.retries",
    "offset.store",
    "partition.assignment.strategy",
    "queue.buffering.max.messages",
    "queuing.strategy",
    "request.required.acks",
    "retries",
    "transactional.id",
    "value.deserializer",
    "value.serializer",
)
"""Each with all that begin with it and a dot."""
_SETTINGS = {
    "bootstrap.servers": "bootstrap",
    "metadata.broker.list": "bootstrap",
    "client.id": "name",
    "sasl.mechanism": "sasl_mechanism",
    "sasl.mechanisms": "sasl_mechanism",
    "sasl.plain.username": "sasl_username",
    "sasl.username": "sasl_username",
    "security.protocol": "tls and sasl_mechanism",
    "session.timeout.ms": "session_timeout",
    "transaction.timeout.ms": "session_timeout",
}
PASSWORDS = "passwords come from STREAMADJ_SASL_PASSWORD and STREAMADJ_TLS_KEY_PASSWORD"
_SECRETS = ("password", "secret", "passphrase", "jaas", "key.pem")


def flattened(given: Any, prefix: str = "") -> dict[str, Any]:
    """Properties by their dotted names, from a table or from texts of the form ``name=value``.

    Examples
    --------
    >>> flattened({"linger": {"ms": 5}, "client_rack": "a"})  # TOML reads a dotted key as a table in a table.
    {'linger.ms': 5, 'client.rack': 'a'}
    >>> flattened(["linger.ms=5", "debug=broker,topic"])
    {'linger.ms': 5, 'debug': 'broker,topic'}
    """
    if not isinstance(given, Mapping):
        given = dict(map(_pair, given if isinstance(given, list | tuple) else str(given).split()))
    flat: dict[str, Any] = {}
    for key, value in given.items():
        name = prefix + key.lower().replace("_", ".")
        flat |= flattened(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
    return flat


def check_properties(properties: Mapping[str, Value]) -> None:
    for name in properties:
        bare = name.removeprefix("topic.")  # librdkafka takes a topic's properties under both names.
        if any(f"{bare}.".startswith(f"{each}.") for each in _EXACTLY_ONCE):
            raise StreamadjError(f"the property {name} cannot be set: processing each record once depends on it")
        if bare in _SETTINGS:
            raise StreamadjError(f"the property {name} cannot be set: it follows from {_SETTINGS[bare]}")
        if any(word in name for word in _SECRETS):
            raise StreamadjError(f"{name}: {PASSWORDS}")


def _pair(text: Any) -> tuple[str, Any]:
    name, equals, value = str(text).partition("=")
    if not equals:
        raise StreamadjError(f"a property is written NAME=VALUE, not {text!r}")
    try:
        return name.strip(), json.loads(value)
    except ValueError:
        return name.strip(), value.strip()
