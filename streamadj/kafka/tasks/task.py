"""One task in one process: a thread that restores its models, and then follows the journal or writes it."""

import enum
import logging
import time
from contextlib import ExitStack, closing, suppress

from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.brokers.errors import BrokerError, Unreachable
from streamadj.kafka.brokers.group import settled_members
from streamadj.kafka.brokers.log import Log
from streamadj.kafka.brokers.threads import idle_wait, in_background
from streamadj.kafka.state.journal import latest_head
from streamadj.kafka.state.replica import Replica
from streamadj.kafka.tasks.context import Context
from streamadj.kafka.tasks.learner import Learner
from streamadj.kafka.tasks.outbox import Outbox
from streamadj.kafka.tasks.takeover import write_missing_predictions
from streamadj.kafka.tasks.tally import Recoveries
from streamadj.monitoring.stats import TaskStats

logger = logging.getLogger(__name__)


class Duty(enum.Enum):
    LEARN = enum.auto()
    STAND_BY = enum.auto()
    SAVE = enum.auto()
    """Stop once a snapshot holds everything."""
    STOP = enum.auto()


class Stopped(Exception):
    """Ends a wait."""


class Task:
    """It recovers from errors by itself, so the process's other tasks go on. Any other error ends `running`."""

    def __init__(self, cluster: Cluster, context: Context, number: int, duty: Duty) -> None:
        self.number, self.duty = number, duty
        self.stats = TaskStats(number, "standby")
        self.caught_up = self.working = False
        """It is working if it has a model and, as the learner, has committed since its last error."""
        self.pulsed = time.monotonic()
        self._cluster, self._context, self._config = cluster.with_pulse(self._pulse), context, context.config
        self._learner: Learner | None = None
        self._recoveries = Recoveries(context.tally, context.prefix(number))
        self.running = in_background(self._run)

    def _run(self) -> None:
        with suppress(Stopped):
            while True:
                try:
                    with closing(Log(self._cluster, self._config.topic("state"), self.number)) as log:
                        replica = self._restore(log)
                        while True:
                            self._stand_by(replica)
                            self._learn(replica)
                except (BrokerError, Unreachable) as error:
                    self._pulse()
                    self.working, self.stats = False, TaskStats(self.number, "standby")
                    retry_at = time.monotonic() + self._recoveries.failed(error)
                while time.monotonic() < retry_at:
                    self._pulse()
                    time.sleep(0.05)

    def _pulse(self) -> None:
        self.pulsed = time.monotonic()
        if self.duty is Duty.STOP or (self.duty is Duty.SAVE and not self._learner):
            raise Stopped

    def _restore(self, log: Log) -> Replica:
        """A commit that fails may have committed or not, so only the journal says where the task stands."""
        replica = self._context.replicas.get(self.number)
        if not replica or not replica.resume(log):
            with self._context.loading:
                self._pulse()
                snapshots = latest_head(log).snapshots
                replica = Replica(log, snapshots[-1] if snapshots else None)
        while not replica.catch_up(log.end(), seconds=1):
            pass
        self._check(replica)
        self.caught_up = True
        return replica

    def _check(self, replica: Replica) -> None:
        self._context.layout.check(self._config, replica.head)
        if replica.engine:
            self._config.settings(replica.engine.settings)

    def _stand_by(self, replica: Replica) -> None:
        """Follow the journal until this process should write it."""
        active = checked = asked = time.monotonic()
        journal_records = 0
        while not (self.duty is Duty.LEARN and self._may_begin(replica, time.monotonic() - asked)):
            self._pulse()
            if self.duty is Duty.STAND_BY:
                asked = time.monotonic()
                self._recoveries.succeeded()
            self._publish(replica, max(0, journal_records - replica.head.records))
            before, had_model = replica.head, bool(replica.head.snapshots)
            replica.follow(min(0.25, idle_wait(active)))
            if replica.head is not before:
                active = time.monotonic()
                if not had_model:  # Two deployments of one name may have started together.
                    self._check(replica)
                elif replica.head.records > before.records:
                    self._context.tally.add(records=replica.head.records - before.records)
            if time.monotonic() - checked > self._cluster.timeout:  # A poll hides the brokers' silence.
                checked = time.monotonic()
                if replica.log.end() > replica.offset + 1:
                    journal_records = latest_head(replica.log).records

    def _may_begin(self, replica: Replica, waited: float) -> bool:
        """Beginning fences the last learner. That is always safe, but it would cost a rightful one a recovery."""
        context, last = self._context, replica.head.learner
        if last != context.member.name and last in context.plan.members and waited < self._cluster.timeout:
            return False  # It is about to resign.
        return [member.name for member in settled_members(self._cluster, self._config)] == context.plan.members

    def _learn(self, replica: Replica) -> None:
        context = self._context
        with ExitStack() as term:
            outbox = term.enter_context(closing(Outbox(self._cluster, context, self.number, replica)))
            replica.catch_up(replica.log.end(settled=False))  # With the last learner fenced, the journal stands still.
            self._check(replica)
            if replica.head.scorers:
                write_missing_predictions(replica, outbox, self._config)
            replica.log.close()
            self._learner = learner = term.enter_context(closing(Learner(self._cluster, context, self.number, replica)))
            term.callback(setattr, self, "_learner", None)
            logger.info("%slearning from position %d", context.prefix(self.number), replica.position)
            while self.duty is Duty.LEARN or (self.duty is Duty.SAVE and not learner.wind_up()):
                self.pulsed = time.monotonic()
                if learner.reads_journal or not outbox.commits:
                    outbox.finish()
                if outbox.commits:
                    self._recoveries.succeeded()
                    self._publish(replica, learner.intake.inputs.lag())
                outbox.send(learner.turn())
            outbox.send(learner.resign())
            outbox.finish()

    def _publish(self, replica: Replica, lag: int) -> None:
        head, learner = replica.head, self._learner
        if head.snapshots:  # A first model must not answer requests before it is stored.
            self._context.replicas[self.number] = replica
        self.working = bool(head.snapshots) and (self.duty is not Duty.LEARN or bool(learner))
        self.stats = TaskStats(
            self.number,
            "learner" if learner else "standby",
            paused=head.paused,
            lag=lag,
            journal_position=max(0, replica.position),
            snapshot_time=head.snapshots[-1].time if head.snapshots else None,
            registry_down=bool(learner and learner.intake.registry_down),
            engine=learner.stats if learner else None,
        )
