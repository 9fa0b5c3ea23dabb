"""A short way to write a metric family."""

from collections.abc import Iterable, Mapping
from typing import Literal

from prometheus_client import Metric

PREFIX = "streamadj_"

Samples = Iterable[tuple[Mapping[str, str], float | None]]
"""Labels and a value for each series. A value of None is not known yet, and its series is left out."""


def gauge(name: str, meaning: str, samples: Samples | float | None) -> Metric:
    return _family("gauge", name, meaning, samples)


def counter(name: str, meaning: str, samples: Samples | float | None) -> Metric:
    return _family("counter", name, meaning, samples)


def by(label: str, values: Mapping[str, float | None], /, **fixed: str) -> Samples:
    """One series for each value of a label.

    Examples
    --------
    >>> by("source", {"labels": 2, "text": 3}, confounder="z")
    [({'confounder': 'z', 'source': 'labels'}, 2), ({'confounder': 'z', 'source': 'text'}, 3)]
    """
    return [({**fixed, label: key}, value) for key, value in values.items()]


def _family(kind: Literal["gauge", "counter"], name: str, meaning: str, samples: Samples | float | None) -> Metric:
    family = Metric(PREFIX + name, meaning, kind)
    series = f"{family.name}_total" if kind == "counter" else family.name
    for labels, value in samples if isinstance(samples, Iterable) else [({}, samples)]:
        if value is not None:
            family.add_sample(series, dict(labels), float(value))
    return family
