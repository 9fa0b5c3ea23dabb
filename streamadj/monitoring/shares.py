"""The metrics of the classes' shares among recent messages, and of the warnings."""

from collections.abc import Iterator, Sequence
from typing import get_args, get_type_hints

from prometheus_client import Metric

from streamadj.monitoring.families import by, gauge
from streamadj.status import Basis, Caution, Shares

BASES = get_args(Basis)
KINDS = get_args(get_type_hints(Caution)["kind"])


def share_metrics(shares: Shares | None) -> Iterator[Metric]:
    """Every class has its series, since an alert on a rare one must see it rise."""
    classes = shares.classes if shares else {}
    for name, field, meaning in (
        ("share", "share", "The class's share of the recent messages."),
        ("share_low", "low", "The lower end of its 95% interval."),
        ("share_high", "high", "The upper end of its 95% interval."),
    ):
        yield gauge(name, meaning, by("class", {label: getattr(own, field) for label, own in classes.items()}))
    basis = {name: name == shares.basis for name in BASES} if shares else {}
    yield gauge("share_basis", "1 for what the shares rest on.", by("basis", basis))


def warning_metric(warnings: Sequence[Caution]) -> Metric:
    raised = {warning.kind for warning in warnings}
    return gauge("warning", "1 while the model warns of this.", by("kind", {kind: kind in raised for kind in KINDS}))
