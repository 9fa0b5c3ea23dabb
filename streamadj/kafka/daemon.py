"""The daemon: sessions, one after another, until it is told to stop."""

import gc
import logging
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.brokers.errors import BrokerError, Unreachable
from streamadj.kafka.config import Config
from streamadj.kafka.roles.session import Session
from streamadj.kafka.roles.tally import Tally
from streamadj.monitoring import Monitor
from streamadj.monitoring.requests import Requests
from streamadj.status import Event

MAX_BACKOFF = 5.0
MAX_ATTEMPTS, ATTEMPTS_WITHIN = 5, 600.0
"""So many errors that are not retriable, within so many seconds, end the daemon."""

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
    predict_port
        The port of ``POST /predict`` while the daemon runs, if it serves that.
    """

    def __init__(self, config: Config, on_event: Callable[[Event], object] = lambda _: None) -> None:
        self.monitor = Monitor(config.metrics_host, config.metrics_port)
        self.predict_port: int | None = None
        self._config = config
        self._tally = Tally(self.monitor, on_event)
        self._attempts: deque[float] = deque(maxlen=MAX_ATTEMPTS)
        self._stop_wanted = self._winding_up = self._has_connected = False

    def run(self) -> None:
        """Run until `stop` is called or, on the main thread, until SIGTERM or SIGINT.

        Raises
        ------
        StreamadjError
            For what trying again cannot cure, and if no broker answers at the start. Later outages are waited out.
        """
        with self.monitor, self._serving_predictions(), _on_signals(self.stop), suppress(_Stopped):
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
        """Ask `run` to hand over its duties, or else write a snapshot, and return. Safe on any thread."""
        self._stop_wanted = True

    def _session(self) -> str | None:
        """Returns what went wrong. A commit that fails may have committed, so nothing of a session outlives it."""
        try:
            with ExitStack() as clients:
                cluster = clients.enter_context(closing(Cluster(self._config, self._pulse)))
                self._has_connected = True
                try:
                    session = Session(cluster, self._config, self._tally, clients)
                    while not self._stop_wanted:
                        self.monitor.beat()
                        session.turn()
                    self._winding_up = True
                    session.wind_up()
                finally:
                    self._tally.serve(None)
        except Unreachable as error:
            if not self._has_connected:
                raise
            return str(error)
        except BrokerError as error:
            self._note(error)
            return str(error)
        return None

    def _note(self, error: BrokerError) -> None:
        """New clients cure some errors that the old ones could not retry, so each gets a few sessions."""
        if not error.retriable:
            self._attempts.append(now := time.monotonic())
            if len(self._attempts) == MAX_ATTEMPTS and now - self._attempts[0] < ATTEMPTS_WITHIN:
                raise StreamadjError(f"giving up after {MAX_ATTEMPTS} attempts: {error}") from None

    @contextmanager
    def _serving_predictions(self) -> Iterator[None]:
        if self._config.predict_port is None:
            yield
            return
        try:
            from streamadj.kafka.predict.server import PredictServer
        except ModuleNotFoundError:
            raise StreamadjError("predict_port needs an extra: pip install 'streamadj[http]'") from None
        self.monitor.requests = Requests()
        with PredictServer(self._config, lambda: self._tally.live, self.monitor.requests) as server:
            self.predict_port = server.port
            logger.info("serving POST /predict on %s, port %d", server.host, server.port)
            yield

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
