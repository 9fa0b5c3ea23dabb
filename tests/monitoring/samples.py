"""Statuses in which every figure differs, so that a metric wired to the wrong one shows."""

from datetime import UTC, datetime

from msgspec.structs import replace

from streamadj.monitoring import EngineStats, ProcessStats, TaskStats
from streamadj.status import (
    Age,
    Caution,
    Cell,
    Comparison,
    Confounder,
    Counts,
    ModelSummary,
    Scores,
    Selection,
    Share,
    Shares,
    Source,
    Status,
    Waiting,
)

GOVERNING = Confounder(
    name="governing",
    shares={"false": 0.45, "true": 0.55},
    r_of=("Red", "true"),
    r_labels=0.7,
    r_text=-0.3,
    v=10.0,
    predictability=0.2,
    worth_adjusting=True,
    trust=0.95,
    label_shifts=1,
    text_shifts=2,
    cells=[Cell("Red", "true", 500, 0.9, 0.94), Cell("Red", "false", 100, 0.6, 0.31)],
)
STATUS = Status(
    time=datetime(2020, 1, 2, tzinfo=UTC),
    labelled_until=datetime(2020, 1, 1, tzinfo=UTC),
    classes=["Blue", "Red"],
    counts=Counts(
        messages=1000,
        learned=600,
        erased=3,
        ambiguous_labels=25,
        dropped_labels=26,
        repeats=30,
        skipped_repeats=7,
        corrections=40,
        unlearned_corrections=16,
        expired=4,
        evicted=5,
        early_labels=6,
        repeated_labels=7,
        overdue_labels=8,
        unmatched_labels=9,
        paused_labels=10,
        retunes=11,
        error_drifts=12,
    ),
    waiting=Waiting(messages=391, held_labels=13, labels=14, bytes=4096),
    scores=Comparison(Scores(600, 0.85, 0.84, 0.41, 0.61), Scores(600, 0.83, 0.82, 0.52, 0.32)),
    holdout=Comparison(Scores(60, 0.75, 0.74, 0.51, 0.5), Scores(60, 0.73, 0.72, 0.62, 0.22)),
    recent_accuracy=0.81,
    recent_plain_accuracy=0.64,
    estimated_accuracy=0.79,
    confounders=[GOVERNING],
    selection=Selection(
        diagnosis="depends on text",
        labelled_share=0.66,
        predictability=0.15,
        effective_sample_size=420.0,
        clipped_share=0.01,
        uncovered_share=0.02,
        weighted_accuracy=0.78,
        weighted_plain_accuracy=0.63,
        audited=15,
        audited_accuracy=0.77,
        depends_on_label=False,
    ),
    recent_events=[],
    estimated_accuracy_interval=(0.71, 0.87),
    label_age=Age(messages=250, seconds=86_400),
    shares=Shares(1000, 15, "audit", {"Blue": Share(0.35, 0.27, 0.44), "Red": Share(0.65, 0.56, 0.73)}),
    warnings=[Caution("stale_labels", "Label some recent messages.")],
    sources=[Source("llm", 300, 0.72, 0.55, 0.86)],
)
TASK = TaskStats(
    number=0,
    role="learner",
    paused=True,
    lag=16,
    journal_position=19,
    snapshot_time=1_500_000_000.0,
    registry_down=True,
    engine=EngineStats(STATUS),
)
PROCESS = ProcessStats(
    tasks=(TASK,),
    total_tasks=1,
    connected=True,
    counts={"records": 1600, "input_messages": 1010, "predictions": 990, "commits": 17, "recoveries": 18}
    | {"unmatched": 21, "redriven": 22, "lost_records": 27, "dropped": 28},
    dead_letters={"tombstone": 20},
)


class Tenants:
    """Stands for an engine whose tenant ``NAME-n`` has had n messages. The quietest has a warning."""

    def __init__(self, count, name="shop", status=STATUS):
        self._status = status
        self._models = [
            ModelSummary(f"{name}-{n}", n, 2, 3, 4, 0.5, 0.6, 7, ["stale_labels"] * (n == 0), 100) for n in range(count)
        ]

    def status(self, tenant=None):
        return self._status if tenant else replace(STATUS, confounders=[], shares=None, models=self._models)
