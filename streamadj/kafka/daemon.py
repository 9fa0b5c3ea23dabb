"""The daemon: sessions, one after another, until it is told to stop."""

import gc
import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.brokers.errors import BrokerError, Unreachable
from streamadj.kafka.config import Config
from streamadj.kafka.roles.session import Session, Tally
from streamadj.monitoring import Monitor
from streamadj.status import Event

MAX_BACKOFF = 5.0
MAX_ATTEMPTS = 5
"""So many errors that are not retriable, with no commit between them, end the daemon."""

logger = logging.getLogger(__name__)


class _Stopped(Exception):
    """Ends a wait."""


class Daemon:
    """Reads records from Kafka and writes their predictions, exactly once.

    Parameters
    ----------
    config
        From `Config.load`.
    on_event
        Called with each event that this process has committed as the learner. The stream waits for it. A crash can come
        between the commit and the call: the events topic is the record that misses nothing.

    Attributes
    ----------
    monitor
        Serves the metrics while the daemon runs.
    """

    def __init__(self, config: Config, on_event: Callable[[Event], object] = lambda _: None) -> None:
        self.monitor = Monitor(config.metrics_host, config.metrics_port)
        self._config = config
        self._tally = Tally(self.monitor, on_event)
        self._attempts = 0
        self._stop_wanted = self._winding_up = self._has_connected = False

    def run(self) -> None:
        """Run until `stop` is called or, on the main thread, until SIGTERM or SIGINT.

        Raises
        ------
        StreamadjError
            For what trying again cannot cure, and if no broker answers at the start. Later outages are waited out.
        """
        with self.monitor, _on_signals(self.stop), suppress(_Stopped):
            logger.info("serving metrics on %s, port %d", self.monitor.host, self.monitor.port)
            backoff = 0.0
            while not self._stop_wanted:
                commits = self._tally.commits
                if problem := self._session():
                    logger.warning("recovering: %s", problem)
                    self._tally.recover()
                    gc.collect()  # The old model goes before the new one is read.
                    backoff = 0.0 if self._tally.commits > commits else min(MAX_BACKOFF, 2 * backoff + 0.1)
                    self._wait(backoff)
        logger.info("stopped")

    def stop(self) -> None:
        """Ask `run` to write a snapshot, hand over its duties and return. Safe on any thread."""
        self._stop_wanted = True

    def _session(self) -> str | None:
        """Returns what went wrong. A commit that fails may have committed, so nothing of a session outlives it."""
        commits = self._tally.commits
        try:
            with ExitStack() as clients:
                cluster = clients.enter_context(closing(Cluster(self._config, self._pulse)))
                self._has_connected = True
                session = Session(cluster, self._config, self._tally, clients)
                try:
                    while not self._stop_wanted:
                        self.monitor.beat()
                        session.turn()
                    self._winding_up = True
                    session.wind_up()
                finally:
                    self.monitor.ready = False
        except Unreachable as error:
            if not self._has_connected:
                raise
            return str(error)
        except BrokerError as error:
            self._attempts = (0 if self._tally.commits > commits else self._attempts) + (not error.retriable)
            if self._attempts == MAX_ATTEMPTS:
                raise StreamadjError(f"giving up after {MAX_ATTEMPTS} attempts: {error}") from None
            return str(error)
        return None

    def _pulse(self) -> None:
        self.monitor.beat()
        if self._stop_wanted and not self._winding_up:
            raise _Stopped

    def _wait(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not self._stop_wanted:
            self.monitor.beat()
            time.sleep(0.1)


@contextmanager
def _on_signals(stop: Callable[[], None]) -> Iterator[None]:
    with ExitStack() as handlers:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                handlers.callback(signal.signal, number, signal.signal(number, lambda *_: stop()))
        yield
