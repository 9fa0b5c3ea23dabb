"""All that a task reads: its partitions of the inputs, and the dead letters during a redrive."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from streamadj import encoder
from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.brokers.interface import Partition
from streamadj.kafka.config import Config
from streamadj.kafka.intake.advice import Advice
from streamadj.kafka.intake.dead_letters import DeadLetter
from streamadj.kafka.intake.inputs import LINGER, Inputs
from streamadj.kafka.intake.merge import Taken
from streamadj.kafka.intake.reader import Reader
from streamadj.kafka.intake.redrive import DeadLetters
from streamadj.kafka.intake.registry import RegistryDown
from streamadj.kafka.intake.starts import starts
from streamadj.kafka.intake.step import Step
from streamadj.kafka.intake.tenants import Tenants
from streamadj.kafka.state.journal import Head, Redrive
from streamadj.kafka.state.layout import Layout
from streamadj.records.clock import leap_for
from streamadj.settings import Settings

RETRY_REGISTRY_AFTER = 1.0

logger = logging.getLogger(__name__)


class Intake:
    """Its methods take ``clock``: the stream's time in microseconds, or NEVER before any record had one."""

    def __init__(
        self, cluster: Cluster, config: Config, settings: Settings, head: Head, task: int, tenants: Tenants
    ) -> None:
        self._cluster, self._config, self._layout, self._task = cluster, config, Layout.of(head), task
        self._tenants = tenants
        self._encoder = encoder.load(settings.encoder, settings.encoder_digest) if settings.encoder else None
        self._leap = leap_for(settings.horizon)
        self._advice = Advice(config)
        self._letters: DeadLetters | None = None
        saved = dict(head.offsets)
        self._redriven = dict(saved.pop(config.topic("dead-letters"), {}))
        self._retry_at = 0.0
        self.registry_down = False
        self._reader = Reader(config, config.columns_for(settings))
        partitions = [each for each in self._layout.partitions(cluster) if self._layout.task_of(each) == task]
        offsets, self.lost = starts(cluster, config, partitions, saved)
        self.inputs = Inputs(cluster, config, self._reader, offsets, self._leap)

    def close(self) -> None:
        self._end_redrive()
        self.inputs.close()

    def offsets(self) -> dict[Partition, int]:
        """The next offset to read, of the inputs and of the dead letters."""
        topic = self._config.topic("dead-letters")
        return self.inputs.offsets() | {Partition(topic, number): at for number, at in self._redriven.items()}

    def take(self, clock: int, *, hurry: bool) -> Step | None:
        if time.monotonic() < self._retry_at:
            time.sleep(LINGER)
            return None
        with self._waiting_for_registry():
            step = self._step(self.inputs.take(clock, hurry=hurry))
            if step is not None and self.registry_down:
                self.registry_down = False
                logger.info("reading goes on")
            return step
        return None

    def read_ahead(self, clock: int) -> None:
        if not self.registry_down:
            with self._waiting_for_registry():
                self.inputs.read_ahead(clock)

    def take_again(self, redrive: Redrive, clock: int) -> tuple[Step | None, Redrive]:
        """Some dead letters, and the redrive's progress but for what the engine will make of them."""
        if time.monotonic() < self._retry_at:
            return None, redrive
        if not self._letters:
            self._letters = DeadLetters(
                self._cluster, self._config, self._reader, self._redriven, redrive.ends, self._layout, self._task
            )
        with self._waiting_for_registry():
            taken, skipped = self._letters.take(clock, self._leap)
            self._redriven |= {each.partition: offset for each, offset in self._letters.offsets.items()}
            redrive = replace(redrive, skipped=redrive.skipped + skipped, done=self._letters.finished)
            self.registry_down &= taken is None
            if redrive.done:
                self._end_redrive()
            return self._step(taken), redrive
        return None, redrive

    def dead_letters(self, step: Step) -> list[DeadLetter]:
        """Those of a step that the engine has seen. What else looks wrong with it goes to the log."""
        letters = step.dead_letters(self._reader)
        self._advice.consider(step, letters)
        return letters

    def _step(self, taken: Taken | None) -> Step | None:
        if not taken:
            return None
        return Step(taken, self._config, self._leap, self._tenants.refusals(taken.batch), self._encoder)

    def _end_redrive(self) -> None:
        if self._letters:
            self._letters.close()
            self._letters = None

    @contextmanager
    def _waiting_for_registry(self) -> Iterator[None]:
        try:
            yield
        except RegistryDown as error:
            self._end_redrive()  # It begins again at the offsets that it had reached.
            if not self.registry_down:
                logger.warning("waiting for the schema registry at %s: %s", self._config.schema_registry, error)
            self.registry_down, self._retry_at = True, time.monotonic() + RETRY_REGISTRY_AFTER
