"""What a driver of the engine tells the outside about itself."""

import threading
import time
from collections.abc import Iterator
from typing import Self

from prometheus_client import CollectorRegistry, Metric, ProcessCollector

from streamadj import __version__
from streamadj.errors import StreamadjError
from streamadj.monitoring.families import Family, Histogram, gauge, merged
from streamadj.monitoring.process import Requests, process_metrics, task_metrics
from streamadj.monitoring.server import Server
from streamadj.monitoring.stats import EngineStats, ProcessStats
from streamadj.monitoring.tenants import engine_metrics


class Monitor:
    """Serves /metrics, /healthz and /readyz while it is entered.

    A scrape reads the stats that were last set, so it never waits for the engine, nor sees half a batch.

    Parameters
    ----------
    host, port
        Where to listen. With port 0 a free one is picked, and ``port`` holds it once entered.
    stall
        The seconds without a ``beat`` after which /healthz fails. It passes until the first beat.

    Examples
    --------
    >>> from urllib.request import urlopen
    >>> with Monitor(port=0) as monitor:
    ...     monitor.ready = True
    ...     urlopen(f"http://127.0.0.1:{monitor.port}/readyz").read()
    b'ok\\n'
    """

    def __init__(self, host: str = "127.0.0.1", port: int = 9464, *, stall: float = 120.0) -> None:
        self.host, self.port = host, port
        self.ready = False
        self.engine: EngineStats | None = None
        """Set by ``replay``."""
        self.process: ProcessStats | None = None
        """Set by the daemon."""
        self.requests: Requests | None = None
        """Set where /predict is served."""
        self._stall = stall
        self._last_beat: float | None = None
        self.latency = Histogram(
            "latency_seconds",
            "The time from a message's Kafka timestamp to the commit of its prediction.",
            (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 10, 30, 60, 300, 3600),
        )

    def __enter__(self) -> Self:
        registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        try:
            self._server = Server(self.host, self.port, registry, {"/healthz": self._stalled, "/readyz": self._unready})
        except (OSError, OverflowError) as error:
            raise StreamadjError(f"cannot serve metrics on {self.host}, port {self.port}: {error}") from None
        self.port = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=[0.1], name="metrics", daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def beat(self) -> None:
        """Say that the main loop still turns."""
        self._last_beat = time.monotonic()

    def collect(self) -> Iterator[Metric]:
        """The metrics as they stand; this makes a monitor a collector for any prometheus-client registry."""
        yield from merged(self._families())
        if self.process:
            yield self.latency.metric()
        if self.requests:
            yield from self.requests.metrics()

    def _families(self) -> Iterator[Family]:
        yield gauge("build_info", "The version that runs.", [({"version": __version__}, 1)])
        yield gauge("ready", "1 while /readyz passes.", not self._unready())
        if self.engine:
            yield from engine_metrics(self.engine)
        if process := self.process:
            yield from process_metrics(process)
            for task in process.tasks:
                labels = {"task": str(task.number)} if process.total_tasks > 1 else {}
                for family in (*task_metrics(task), *(engine_metrics(task.engine) if task.engine else ())):
                    yield family.labelled(labels)

    def _stalled(self) -> str | None:
        silence = 0.0 if self._last_beat is None else time.monotonic() - self._last_beat
        return f"the main loop has not turned for {silence:.0f} s" if silence > self._stall else None

    def _unready(self) -> str | None:
        return self._stalled() or (None if self.ready else "starting, recovering or stopping")
