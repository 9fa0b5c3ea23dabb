"""What a process has done over all its sessions, and what it shows of that to the outside."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from streamadj.kafka.state.replica import Replica
from streamadj.monitoring import DaemonStats, Monitor
from streamadj.monitoring.daemon import Role
from streamadj.status import Event


@dataclass
class Tally:
    monitor: Monitor
    on_event: Callable[[Event], object]
    records: int = 0
    predictions: int = 0
    commits: int = 0
    recoveries: int = 0
    dead_letters: Counter[str] = field(default_factory=Counter)
    intake: Counter[str] = field(default_factory=Counter)
    """As `Learner.counts`."""
    stats: DaemonStats | None = None
    """As last published."""
    live: Replica | None = None
    """What /predict answers from."""

    def serve(self, replica: Replica | None) -> None:
        """The process is ready with this replica, or else not ready."""
        self.live, self.monitor.ready = replica, replica is not None

    def recover(self) -> None:
        self.recoveries += 1
        if self.stats:
            role: Role = "scorer" if self.stats.role == "scorer" else "standby"
            self.monitor.publish(None, replace(self.stats, role=role, recoveries=self.recoveries))
