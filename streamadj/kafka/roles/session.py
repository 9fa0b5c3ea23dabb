"""A daemon's life from connecting to its first error."""

import logging
import time
from contextlib import ExitStack, closing
from functools import cache

import pyarrow as pa

from streamadj.engine import Engine, Output
from streamadj.kafka.brokers import topics
from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.brokers.commit import Committer, Transaction
from streamadj.kafka.brokers.group import Group, held_by_first_release
from streamadj.kafka.brokers.log import Log
from streamadj.kafka.config import Config
from streamadj.kafka.intake.inputs import LINGER, batch_records
from streamadj.kafka.intake.reader import Reader
from streamadj.kafka.roles.learner import Learner
from streamadj.kafka.roles.outbox import Outbox
from streamadj.kafka.roles.scorer import Scorer
from streamadj.kafka.roles.tally import Tally
from streamadj.kafka.state.cursors import read_cursors
from streamadj.kafka.state.journal import Entry, latest_head
from streamadj.kafka.state.replica import Replica
from streamadj.monitoring import DaemonStats
from streamadj.monitoring.daemon import Role
from streamadj.settings import Settings

LABELS_TO_EXPECT_Z = 1000
STOPPING_TOGETHER = 0.5
"""The seconds that a learner which is stopped gives its standbys to leave, in case they were stopped too."""

logger = logging.getLogger(__name__)


class Session:
    """Every process keeps a replica. The group decides who also writes the journal, and who writes which shards."""

    def __init__(self, cluster: Cluster, config: Config, tally: Tally, clients: ExitStack) -> None:
        self._cluster, self._config, self._tally = cluster, config, tally
        topics.prepare(cluster, config)
        warm_up()
        self._scorer = Scorer()
        self._outbox: Outbox | None = None
        self._learner: Learner | None = None
        self._journal_end = self._journal_records = 0
        self._counted = 1 << 62
        """Replaying what this process has already seen, or what came before it, is not throughput."""
        self._checked = time.monotonic()
        self._warned = False

        if config.role != "scorer":  # A standby must not find out that it cannot decode only when it takes over.
            Reader(config, config.columns, running_ids=False).close()

        # Catching up comes before joining, so that nobody waits for it.
        log = clients.enter_context(closing(Log(cluster, config.topic("state"))))
        self._replica = Replica(log, self._observe, lambda engine: config.settings(engine.settings))
        self._catch_up()
        if held_by_first_release(cluster, config):
            self._wait_for_first_release()
            self._catch_up()
        self._counted = self._replica.position
        if config.start_from and self._replica.engine:
            logger.info("%s holds a model already, so start_from is not read", log.topic)
        self._first = self._first_engine() if config.role != "scorer" and not self._replica.engine else None
        self._group = clients.enter_context(closing(Group(cluster, config, self._before_rejoining)))
        self._term = clients.enter_context(ExitStack())
        """The clients that serve one generation of the group."""

    def turn(self) -> None:
        if self._group.rebalanced() or self._check():
            self._take_duties()
        self._work()

    def wind_up(self) -> None:
        """Leave at once if another process can learn: it has the model. Otherwise leave a snapshot of everything."""
        ask_at = time.monotonic()
        if self._learner and self._group.has_successor():
            ask_at += STOPPING_TOGETHER
            while time.monotonic() < ask_at:
                self._work()
        while self._learner:
            if time.monotonic() >= ask_at:  # One may also come while the snapshot is written.
                if self._group.has_successor():
                    logger.info("handing over to a standby")
                    break
                ask_at = time.monotonic() + STOPPING_TOGETHER
            if self._learner.wind_up():
                break
            self._cluster.pulse()
            self._work()
        if self._outbox:
            self._outbox.finish()

    def _catch_up(self) -> None:
        self._replica.restore()
        while not self._replica.catch_up(self._replica.log.end(), seconds=1):
            pass

    def _wait_for_first_release(self) -> None:
        """This process counts as ready meanwhile, or a rolling upgrade would never stop the others."""
        logger.info("waiting until the processes of streamadj 0.1 have stopped")
        self._tally.monitor.ready = True
        while held_by_first_release(self._cluster, self._config):
            self._cluster.pulse()
            time.sleep(0.2)
        self._scorer = Scorer()

    def _work(self) -> None:
        replica, outbox, transaction = self._replica, self._outbox, Transaction()
        assert outbox is not None
        if self._learner:
            if self._learner.reads_journal:
                outbox.finish()
            self._learner.turn(transaction)
        elif self._scorer.behind:
            pass
        elif self._group.duties.learns and replica.offset >= self._journal_end:
            self._lead()
        else:
            replica.follow(LINGER)
        arrivals = self._scorer.write(transaction, batch_records(self._cluster))
        # An idle process commits nothing now and then. Only that shows whether enough brokers are left to take a batch.
        if transaction.records or time.monotonic() - outbox.last_used > self._cluster.timeout:
            transaction.offsets[self._group.control] = replica.head.control
            outbox.send(transaction, arrivals, self._learner)
            if not self._tally.live:  # It must not become ready with a first model that is not stored yet.
                outbox.finish()
        else:
            outbox.finish()
        self._publish()

    def _before_rejoining(self) -> None:
        if self._outbox:
            self._outbox.wait()

    def _take_duties(self) -> None:
        if self._outbox:
            self._outbox.finish()
        self._term.close()
        self._outbox = self._learner = None
        (learns, shards, title), replica = self._group.duties, self._replica
        cursors: list[int] = []
        committer = Committer(self._cluster, self._config, title, self._group.generation)
        self._outbox = self._term.enter_context(closing(Outbox(committer, replica, self._tally)))
        if learns:  # Only now, with the last learner fenced, does the journal stand still.
            self._journal_end = replica.log.end(settled=False)
        if shards:
            cursors = read_cursors(self._cluster, self._config, shards, settled=False)
        if not self._scorer.assign(shards, cursors, replica.position):
            logger.info("going back to write the predictions after position %d", min(cursors))
            self._tally.live = None
            replica.restore(min(cursors))
        logger.info("%s, with %d shards, at position %d", self._role, len(shards), replica.position)

    def _lead(self) -> None:
        learner = Learner(self._cluster, self._config, self._replica, self._group.member, self._first)
        self._learner = self._term.enter_context(closing(learner))

    def _first_engine(self) -> Engine:
        config = self._config
        if not config.start_from:
            return Engine(config.settings())
        engine = Engine.load(config.start_from)
        engine.reconfigure(config.settings(engine.settings, config.start_from))
        return engine

    def _observe(self, entry: Entry, output: Output | None) -> None:
        if entry.position > self._counted:
            self._counted = entry.position
            self._tally.records += len(entry.arrivals)
        if self._config.role != "learner":
            self._scorer.observe(entry, output)
        self._first = None

    def _check(self) -> bool:
        """Now and then ask the brokers, as a poll hides their silence. True if the inputs have new partitions."""
        if time.monotonic() - self._checked < self._cluster.timeout:
            return False
        self._checked = time.monotonic()
        if self._learner:
            return self._learner.inputs.repartitioned()
        if self._replica.log.end() > self._replica.offset + 1:
            self._journal_records = latest_head(self._replica.log).records
        return False

    @property
    def _role(self) -> Role:
        return "learner" if self._group.duties.learns else "scorer" if self._config.role == "scorer" else "standby"

    def _publish(self) -> None:
        replica, tally = self._replica, self._tally
        head = replica.head
        tally.stats = DaemonStats(
            role=self._role,
            paused=head.paused,
            records=tally.records,
            predictions=tally.predictions,
            lag=self._learner.inputs.lag() if self._learner else max(0, self._journal_records - head.records),
            commits=tally.commits,
            recoveries=tally.recoveries,
            journal_position=max(0, replica.position),
            snapshot_time=head.snapshots[-1].time if head.snapshots else None,
            dead_letters=dict(tally.dead_letters),
            intake=dict(tally.intake),
            registry_down=bool(self._learner and self._learner.registry_down),
        )
        self._warn_of_absent_confounders()
        current = replica.position >= self._counted
        tally.monitor.publish(replica.status() if current else None, tally.stats)
        tally.serve(replica if replica.engine and current else None)

    def _warn_of_absent_confounders(self) -> None:
        if not self._warned and (status := self._replica.status()) and status.counts.learned >= LABELS_TO_EXPECT_Z:
            self._warned = True
            for name in (confounder.name for confounder in status.confounders if not confounder.shares):
                logger.warning("no labelled message has had the field %r, so nothing is adjusted for it", name)


@cache
def warm_up() -> None:
    """The kernel's first use compiles it, which takes longer than a group or a transaction waits."""
    engine = Engine(Settings(confounders=("z",), table_mb=1))
    batch = pa.record_batch({"text": ["a b", "c d"], "label": ["a", "b"], "z:z": ["a", "b"]})
    engine.process(batch).predictions.json()
    Engine.from_bytes(engine.to_bytes()).status()
