"""A histogram that takes a batch at a time: prometheus-client's own takes a lock for every value."""

import numpy as np
from numpy.typing import ArrayLike
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.utils import floatToGoString

from streamadj.monitoring.families import PREFIX

BOUNDS = np.array([0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 10, 30, 60, 300, 3600, np.inf])


class Latency:
    """One thread observes; any may collect."""

    def __init__(self) -> None:
        # Replaced whole, so that a scrape never sees the counts of one batch with the sum of another.
        self._counts_and_sum = np.zeros(len(BOUNDS), np.int64), 0.0

    def observe(self, seconds: ArrayLike) -> None:
        values = np.asarray(seconds, np.float64).ravel()
        values = np.maximum(values[np.isfinite(values)], 0)  # A producer's clock may run ahead of ours.
        added = np.bincount(np.searchsorted(BOUNDS, values), minlength=len(BOUNDS))
        counts, total = self._counts_and_sum
        self._counts_and_sum = counts + added, total + float(values.sum())

    def metric(self) -> HistogramMetricFamily:
        counts, total = self._counts_and_sum
        return HistogramMetricFamily(
            PREFIX + "latency_seconds",
            "The time from a message's Kafka timestamp to the commit of its prediction.",
            buckets=list(zip(map(floatToGoString, BOUNDS), counts.cumsum().tolist(), strict=True)),
            sum_value=total,
        )
