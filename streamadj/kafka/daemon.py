"""The daemon: sessions, one after another, until it is told to stop."""

import logging
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache

import pyarrow as pa

from streamadj.engine import Engine
from streamadj.errors import missing_extra
from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.brokers.errors import BrokerError, Unreachable
from streamadj.kafka.brokers.group import this_process
from streamadj.kafka.config import Config
from streamadj.kafka.predict.locate import Absent, Local, Place, Remote
from streamadj.kafka.state.replica import Replica
from streamadj.kafka.tasks.context import Context
from streamadj.kafka.tasks.session import Session
from streamadj.kafka.tasks.tally import Recoveries, Tally
from streamadj.kafka.tasks.task import Stopped
from streamadj.monitoring import Monitor
from streamadj.monitoring.process import Requests
from streamadj.records.columns import Columns
from streamadj.settings import Settings
from streamadj.status import Event

logger = logging.getLogger(__name__)


class Daemon:
    """Reads records from Kafka and writes their predictions, exactly once.

    Parameters
    ----------
    config
        From `Config.load`.
    on_event
        Called with each event that this process has committed, on the thread of its task, one call at a time. The task
        waits for it. A crash can come between the commit and the call: the events topic misses nothing.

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
        self._stored_columns: Columns | None = None
        self._tally = Tally(self.monitor, on_event)
        self._recoveries = Recoveries(self._tally)
        self._replicas: dict[int, Replica] = {}
        self._context: Context | None = None
        """That of the latest session."""
        self._stop_wanted = self._winding_up = self._has_connected = False

    def run(self) -> None:
        """Run until `stop` is called or, on the main thread, until SIGTERM or SIGINT.

        Raises
        ------
        StreamadjError
            For what trying again cannot cure, and if no broker answers at the start. Later outages are waited out.
        """
        with self.monitor, self._serving_predictions(), _on_signals(self.stop), suppress(Stopped):
            logger.info("serving metrics on %s, port %d", self.monitor.host, self.monitor.port)
            while not self._stop_wanted:
                try:
                    self._session()
                except (BrokerError, Unreachable) as error:
                    if not self._has_connected and isinstance(error, Unreachable):
                        raise
                    self._tally.publish((), self._context.layout.tasks if self._context else 0, connected=False)
                    self.monitor.ready = self.predict_port is not None and bool(self._replicas)
                    self.monitor.beat()
                    self._wait(self._recoveries.failed(error))
        logger.info("stopped")

    def stop(self) -> None:
        """Ask `run` to hand over its tasks, or else write their snapshots, and return. Safe on any thread."""
        self._stop_wanted = True

    def _session(self) -> None:
        with closing(Cluster(self._config, self._pulse)) as cluster:
            self._has_connected = True
            warm_up()
            member = this_process(self._config, self._url())
            with closing(Session(cluster, self._config, member, self._tally, self._replicas)) as session:
                session.join()
                self._context = session.context
                while not self._stop_wanted:
                    self._wait(session.turn())
                    self._recoveries.succeeded()
                self._winding_up, self.monitor.ready = True, False
                session.wind_up()

    def _url(self) -> str:
        """Where other processes send those who ask for this one's models."""
        if self.predict_port is None:
            return ""
        host = self._config.predict_host
        host = socket.gethostname() if host in ("", "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        return self._config.predict_url or f"http://{host}:{self.predict_port}"

    def _locate(self, model: str | None) -> Place:
        """It asks no broker, so requests are answered while the brokers are away."""
        if not (context := self._context):
            return Absent("the process is starting", lasting=False)
        if (task := 0 if model is None else context.control.owner(model)) is None:
            return Absent(f"there is no model {model!r}", lasting=True)
        if (replica := self._replicas.get(task)) and replica.engine:
            return Local(replica.engine, replica.position, replica.lock)
        plan, urls = context.plan, {each.name: each.url for each in context.members if each != context.member}
        holders = [plan.learners[task], *plan.standbys[task]] if plan.learners else []
        url = next(filter(None, map(urls.get, holders)), None)
        return Remote(url) if url else Absent("the model is being loaded", lasting=False)

    def _columns(self) -> Columns:
        """Those that are stored with the models never change."""
        if not self._stored_columns:
            engines = (replica.engine for replica in list(self._replicas.values()) if replica.engine)
            self._stored_columns = next((self._config.columns_for(each.settings) for each in engines), None)
        return self._stored_columns or self._config.columns

    @contextmanager
    def _serving_predictions(self) -> Iterator[None]:
        if self._config.predict_port is None:
            yield
            return
        try:
            from streamadj.kafka.predict.server import PredictServer
        except ModuleNotFoundError:
            raise missing_extra("predict_port", "http") from None
        self.monitor.requests = Requests()
        with PredictServer(self._config, self._locate, self.monitor.requests, self._columns) as server:
            self.predict_port = server.port
            logger.info("serving POST /predict on %s, port %d", server.host, server.port)
            yield

    def _pulse(self) -> None:
        self.monitor.beat()
        if self._stop_wanted and not self._winding_up:
            raise Stopped

    def _wait(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 and not self._stop_wanted:
            time.sleep(min(left, 0.25))


@cache
def warm_up() -> None:
    """The kernel's first use compiles it, which takes longer than a group or a transaction waits."""
    engine = Engine(Settings(confounders=("z",), table_mb=1))
    batch = pa.record_batch({"text": ["a b", "c d"], "label": ["a", "b"], "z:z": ["a", "b"]})
    engine.process(batch).predictions.json()
    engine.score(batch)
    Engine.from_bytes(engine.to_bytes()).status()


@contextmanager
def _on_signals(stop: Callable[[], None]) -> Iterator[None]:
    with ExitStack() as handlers:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                handlers.callback(signal.signal, number, signal.signal(number, lambda *_: stop()))
        yield
