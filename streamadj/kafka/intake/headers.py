"""The headers that pass from a record to its prediction or its dead letter."""

from collections.abc import Collection

from streamadj.kafka.brokers.interface import Headers

MAX_BYTES = 16 << 10
"""Of one record's passing headers. With more, its prediction could be too large for the brokers."""


def passing(headers: Headers | None, names: Collection[str]) -> list[tuple[str, bytes | None]] | None:
    """Those with one of the names, which are in lower case, as far as they fit.

    Examples
    --------
    >>> headers = [("TraceParent", b"00-1"), ("secret", b"x"), ("tracestate", bytes(MAX_BYTES))]
    >>> passing(headers, ["traceparent", "tracestate"])
    [('TraceParent', b'00-1')]
    """
    kept, room = [], MAX_BYTES
    for name, value in headers or ():
        if name.lower() in names and (size := len(name) + len(value or b"")) <= room:
            kept.append((name, value))
            room -= size
    return kept or None
