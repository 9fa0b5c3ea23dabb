"""The metrics of ``POST /predict``."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import Metric
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.utils import floatToGoString

from streamadj.monitoring.families import PREFIX, by, counter

STATUSES = (200, 400, 401, 404, 405, 413, 415, 429, 500, 503)
BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 5, float("inf"))


class Requests:
    """One thread counts; any may collect."""

    def __init__(self) -> None:
        self._statuses = dict.fromkeys(STATUSES, 0)
        self._buckets, self._seconds = [0] * len(BOUNDS), 0.0

    def count(self, status: int, seconds: float) -> None:
        self._statuses[status] += 1
        if status == 200:
            self._buckets[bisect_left(BOUNDS, seconds)] += 1
            self._seconds += seconds

    def metrics(self) -> Iterator[Metric]:
        statuses = {str(status): count for status, count in self._statuses.items()}
        yield counter("predict_requests", "Requests to /predict, by the status of the answer.", by("code", statuses))
        yield HistogramMetricFamily(
            PREFIX + "predict_seconds",
            "The time from the headers of a request to /predict to its predictions.",
            buckets=list(zip(map(floatToGoString, BOUNDS), accumulate(self._buckets), strict=True)),
            sum_value=self._seconds,
        )
