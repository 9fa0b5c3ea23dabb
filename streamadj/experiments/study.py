"""What all experiments share: the data, the methods, the seed, and the way a run is scored."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from streamadj.experiments.baselines import Floats, Gap
from streamadj.experiments.dataset import Dataset
from streamadj.experiments.methods import Model, Streaming, fit_batch
from streamadj.experiments.names import STREAMING
from streamadj.experiments.parallel import run_all
from streamadj.experiments.scores import METRICS, Bootstrap, Keys, Score, Scores
from streamadj.settings import Settings

Test = tuple[Keys, Dataset | Gap]


@dataclass(frozen=True)
class Study:
    name: str
    data: Dataset
    settings: Settings
    methods: Sequence[str]
    samples: int
    seed: int = 0
    jobs: int | None = None
    penalty: float = 1

    def rng(self, *purpose: object) -> np.random.Generator:
        """The same numbers for the same purpose, whatever else runs, and in whichever order."""
        return np.random.default_rng([self.seed, zlib.crc32(" ".join(map(str, purpose)).encode())])

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap(self.rng("bootstrap"))

    def run(self, measure: Callable[..., Iterable[Score]], tasks: Iterable[tuple[object, ...]]) -> Scores:
        """The scores of `measure`, which gets each task as its arguments."""
        return Scores.join(run_all(lambda task: list(measure(*task)), list(tasks), self.jobs, self.name))

    def fit(self, method: str, train: Dataset | Gap, v: float | None = None) -> Model | Gap:
        """A method's model, or the reason why there is none. `v` overrides the strength of the adjustment."""
        if isinstance(train, Gap):
            return train
        if len(np.unique(train.y)) < 2:
            return Gap("the training sample lacks one of the classes")
        if method in STREAMING:
            return Streaming(replace(self.settings, strategy=method, v=v or self.settings.v), train)
        return fit_batch(method, train, v, self.penalty, self.rng(method))

    def compare(self, train: Dataset | Gap, tests: Sequence[Test], *, by_author: bool = False) -> Iterator[Score]:
        """Every method's scores on each test, after learning from `train`."""
        for method in self.methods:
            yield from self.score(method, self.fit(method, train), tests, by_author=by_author)

    def score(
        self, method: str, model: Model | Gap, tests: Iterable[Test], *, by_author: bool = False
    ) -> Iterator[Score]:
        for keys, test in tests:
            if isinstance(model, Gap) or isinstance(test, Gap):
                reason = str(model if isinstance(model, Gap) else test)
                yield from (Score(keys, method, metric, note=reason) for metric in METRICS)
            else:
                metrics = self._metrics(test, model.proba(test), by_author)
                yield from (Score(keys, method, metric, draws) for metric, draws in metrics.items())

    def _metrics(self, test: Dataset, proba: Floats, by_author: bool) -> dict[str, Floats]:
        if not by_author:
            return self.bootstrap.metrics(test.y, proba, test.author)
        # An author who wrote under both labels, such as one who changed party, is judged once under each.
        units, unit = np.unique(2 * test.author + test.y, return_inverse=True)
        return self.bootstrap.metrics(units % 2, np.bincount(unit, proba) / np.bincount(unit), units // 2)
