"""What can go wrong between a client and its brokers, and which of it trying again can cure."""

from streamadj.errors import StreamadjError

OFFSET_OUT_OF_RANGE, UNKNOWN_TOPIC, INCONSISTENT_GROUP_PROTOCOL, TOPIC_EXISTS, GROUP_NOT_FOUND = 1, 3, 23, 36, 69
MESSAGE_TOO_LARGE, TOPIC_DENIED = 10, 29
"""Error codes of Kafka's protocol, as are the numbers below."""

_DENIED = "the brokers deny this user a permission that it needs"
_TOO_LARGE = "a record is larger than its topic takes (max.message.bytes)"
_REFUSALS = {
    MESSAGE_TOO_LARGE: _TOO_LARGE,
    17: "a topic's name is not valid",
    18: _TOO_LARGE,
    26: "session_timeout is outside the range that the brokers allow",
    TOPIC_DENIED: _DENIED,
    30: _DENIED,
    31: _DENIED,
    35: "the brokers lack a feature that the daemon needs, such as transactions",
    38: "replication is more than the number of brokers",
    40: "the brokers refuse a topic's setting: create the topic yourself",
    44: "the brokers' policy forbids a request",
    50: "session_timeout is longer than the brokers let a transaction last",
    53: _DENIED,
    87: "a topic refuses a record, as a compacted one does those without a key",
}
_CURED_BY_RECOVERY = {22, INCONSISTENT_GROUP_PROTOCOL, 25, 27, 45, 47, 48, 49, 51, 59, 90, 120}
"""A generation, a producer or a transaction was overtaken. That client cannot try again, but a new one can."""


class BrokerError(Exception):
    """A failure that may pass. One that is not ``retriable`` is likely to come again."""

    def __init__(self, message: str, *, retriable: bool = True) -> None:
        super().__init__(message)
        self.retriable = retriable


class OutOfRange(BrokerError):
    """The partition does not hold the offset that was asked for."""


class Unreachable(StreamadjError):
    """No broker answers."""


def failure(code: int | None, message: str, *, retriable: bool) -> BrokerError | StreamadjError:
    """The exception for an error code. It is a StreamadjError where only an operator can help.

    Examples
    --------
    >>> print(failure(50, "INVALID_TRANSACTION_TIMEOUT", retriable=False))
    session_timeout is longer than the brokers let a transaction last: INVALID_TRANSACTION_TIMEOUT
    >>> failure(90, "PRODUCER_FENCED", retriable=False).retriable
    True
    """
    if code in _REFUSALS:
        return StreamadjError(f"{_REFUSALS[code]}: {message}")
    if code == OFFSET_OUT_OF_RANGE:
        return OutOfRange(message)
    return BrokerError(message, retriable=retriable or code in _CURED_BY_RECOVERY)
