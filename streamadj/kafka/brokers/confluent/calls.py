"""Making confluent-kafka's calls raise the daemon's errors."""

from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import KafkaError, KafkaException

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.errors import OFFSET_OUT_OF_RANGE, BrokerError, failure

_AS_IN_PROTOCOL = {
    KafkaError._AUTO_OFFSET_RESET: OFFSET_OUT_OF_RANGE,
    KafkaError._UNSUPPORTED_FEATURE: KafkaError.UNSUPPORTED_VERSION,
}
_LASTING = {
    KafkaError.UNKNOWN,
    KafkaError.INVALID_MSG,
    KafkaError.INVALID_REQUIRED_ACKS,
    KafkaError.INVALID_TIMESTAMP,
    KafkaError.INVALID_REQUEST,
    KafkaError.UNSUPPORTED_FOR_MESSAGE_FORMAT,
    KafkaError.UNSUPPORTED_COMPRESSION_TYPE,
    KafkaError.GROUP_MAX_SIZE_REACHED,
    KafkaError._BAD_MSG,
    KafkaError._BAD_COMPRESSION,
    KafkaError._NOT_IMPLEMENTED,
    KafkaError._INVALID_ARG,
}
"""librdkafka says what is retriable only in the calls that manage transactions."""


def exception(error: KafkaError) -> BrokerError | StreamadjError:
    code = error.code()
    return failure(_AS_IN_PROTOCOL.get(code, code), f"{error.name()}: {error.str()}", retriable=code not in _LASTING)


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        raise exception(error.args[0]) from None
    except SystemError as error:
        # A fatal error, such as being fenced, is raised from a callback. If another callback follows, this comes out.
        raise BrokerError(f"librdkafka failed: {error.__cause__ or error}") from None
