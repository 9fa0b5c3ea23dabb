"""How a deployment's input partitions are divided into tasks."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers import topics
from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.brokers.interface import Partition
from streamadj.kafka.config import KEY, TOPIC, Config
from streamadj.kafka.state.journal import Head


class Layout(NamedTuple):
    """Without tenants, one task reads everything. With them, task n reads partition n of every input.

    If each topic is a tenant, the tasks take whole topics in turn.

    Examples
    --------
    >>> second = Partition("labels", 1)
    >>> Layout("", 1, ["messages", "labels"]).task_of(second), Layout("shop", 4, ["messages", "labels"]).task_of(second)
    (0, 1)
    """

    model_per: str
    tasks: int
    inputs: list[str]

    @classmethod
    def of(cls, head: Head) -> Self:
        return cls(head.model_per, head.tasks, head.inputs)

    @classmethod
    def new(cls, cluster: Cluster, config: Config, model_per: str) -> Self:
        """That of a deployment which has stored nothing yet."""
        if model_per == TOPIC or not model_per:
            return cls(model_per, len(config.inputs) if model_per else 1, config.inputs)
        return cls(model_per, len(topics.input_partitions(cluster, config.inputs[:1])), config.inputs)

    def task_of(self, partition: Partition) -> int | None:
        """None if it is no input."""
        if partition.topic not in self.inputs:
            return None
        if self.model_per == TOPIC:
            return self.inputs.index(partition.topic) % self.tasks
        return partition.partition if self.model_per else 0

    def partitions(self, cluster: Cluster) -> list[Partition]:
        """Those of all inputs, which must exist and must fit the tasks."""
        found = topics.input_partitions(cluster, self.inputs)
        for topic in self.inputs if self.model_per not in ("", TOPIC) else ():
            if (count := sum(each.topic == topic for each in found)) != self.tasks:
                raise StreamadjError(
                    f"the topic {topic!r} has {count} partitions, but the deployment has {self.tasks} tasks, so a "
                    "tenant's records could reach two tasks. With model_per, every input needs the same number of "
                    "partitions, and it cannot change: see Repartitioning in docs/kafka-operating.md"
                )
        return found

    def check(self, config: Config, stored: Head) -> None:
        """Refuse settings that contradict this layout, and a journal that was written under another."""
        if self.model_per == TOPIC and config.labels:
            raise StreamadjError(f"with model_per {TOPIC}, a late label goes to its message's topic: leave labels out")
        if self.model_per == KEY == config.columns.id:
            raise StreamadjError(f"{KEY} cannot be both the id and model_per: each message would get its own model")
        if not stored.snapshots or config.role == "scorer":
            return
        if (stored.model_per, stored.tasks) != (self.model_per, self.tasks):
            raise StreamadjError(f"another deployment has the name {config.name!r}, with another model_per")
        if set(stored.inputs) != set(self.inputs) and not config.change_inputs:
            raise StreamadjError(
                f"the deployment {config.name!r} reads {_listed(stored.inputs)}, and this process would read "
                f"{_listed(self.inputs)}. For a deployment of its own, give it another --name. To change the inputs "
                "of this one, start with --change-inputs"
            )
        if self.model_per == TOPIC and len(self.inputs) < self.tasks:
            raise StreamadjError(f"the deployment has {self.tasks} tasks, and each needs a topic to read")
        for topic in set(stored.inputs) & set(self.inputs):
            if self.task_of(Partition(topic, 0)) != Layout.of(stored).task_of(Partition(topic, 0)):
                raise StreamadjError(
                    f"{topic!r} would move to a task that lacks its model. Keep the order of {_listed(stored.inputs)}, "
                    "and add new topics at the end"
                )


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names))
