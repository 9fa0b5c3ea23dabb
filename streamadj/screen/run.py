"""A screening: the files are read once, set aside, and replayed once for each column."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from streamadj.errors import StreamadjError
from streamadj.io import Source
from streamadj.io.spool import Spool
from streamadj.limits import MAX_CLASSES, MAX_CONFOUNDERS, MAX_VALUES
from streamadj.records.batch import CONFOUNDER
from streamadj.report.ledger import Labelled, Ledger
from streamadj.report.shifts import Outcome
from streamadj.screen.bags import Bags, predictability, sample_bags
from streamadj.screen.leads import Lead, find_leads
from streamadj.screen.replays import Progress, Replay, replays, settings_for
from streamadj.screen.tie import measure_tie
from streamadj.screen.verdict import Gains, Trial
from streamadj.settings import Settings
from streamadj.status import Caution


@dataclass
class Screening:
    """`trials` has the best first. `not_tried` has the reason for each of the other columns."""

    source: Source
    settings: Settings
    labelled: Labelled
    messages: int
    trials: list[Trial]
    not_tried: dict[str, str]
    leads: list[Lead]
    warnings: list[Caution]


def screen(source: Source, given: Mapping[str, Any], named: bool, show: Progress) -> Screening:
    """Try the source's confounders, and those of the keywords among the `given` settings.

    If the user `named` the columns, one that cannot be a category is an error.
    """
    ledger = Ledger(source.columns.confounders, given.get("keywords", {}))
    with closing(Spool()) as spool:
        messages = size = 0
        for batch in source.batches():
            ledger.add(batch)
            _require_categories(ledger, source, named)
            spool.add(batch.drop_columns([CONFOUNDER + name for name in ledger.too_many]))
            messages, size = messages + len(batch) - batch["text"].null_count, size + batch["text"].nbytes
        labelled = ledger.labelled()
        if len(np.unique(labelled.y)) < 2:
            raise StreamadjError(f"fewer than two classes have messages in {source.columns.label!r}; check --label")
        unfit = {name: reason for name in ledger.values if (reason := _unfit(name, ledger, labelled))}
        bags = sample_bags(labelled, (batch["text"].drop_null() for batch in spool), size * len(labelled) // messages)
        names = [name for name in ledger.values if name not in unfit]
        run = partial(replays, given=given, spool=spool, ledger=ledger, show=show)
        alone = dict(zip(names, run([[name] for name in names]), strict=True))
        trials = [_trial(name, replay, labelled, bags) for name, replay in alone.items()]
        _mark_covered(trials, alone, run)
    trials.sort(key=lambda trial: trial.rank)
    # The other warnings are about one model, and the verdicts cover them.
    warnings = [own for replay in alone.values() for own in replay.status.warnings if own.kind == "sorted_by_label"][:1]
    leads = find_leads(labelled, bags)
    return Screening(source, settings_for([], given), labelled, messages, trials, unfit, leads, warnings)


def _require_categories(ledger: Ledger, source: Source, named: bool) -> None:
    if ledger.too_many_classes:
        raise StreamadjError(f"the label {source.columns.label!r} has more than {MAX_CLASSES} classes, the limit")
    if named and ledger.too_many:
        raise StreamadjError(
            f"--column {min(ledger.too_many)!r} has more than {MAX_VALUES} values, the limit; bin it, or leave it out"
        )


def _unfit(name: str, ledger: Ledger, labelled: Labelled) -> str | None:
    if name in ledger.too_many:
        return f"more than {MAX_VALUES} values"
    z = labelled.z[name]
    values = len(np.unique(z[z >= 0]))
    if values < 2:
        return "one value throughout" if values else "no value that could be a category"
    return "hardly a value comes twice" if values > 0.9 * np.count_nonzero(z >= 0) else None


def _trial(name: str, replay: Replay, labelled: Labelled, bags: Bags) -> Trial:
    outcome, shown = (
        Outcome(labelled, replay.guesses, replay.events),
        predictability(bags, labelled.y, labelled.z[name]),
    )
    values = len(labelled.values[name].spellings)
    return Trial(name, values, measure_tie(labelled, name), shown, outcome, Gains.of(outcome))


def _mark_covered(trials: list[Trial], alone: Mapping[str, Replay], run: Callable[..., Iterator[Replay]]) -> None:
    """Forward selection: after the best column, each must pay beside those chosen so far, as a near copy does not."""
    chosen: list[str] = []
    for trial in sorted((trial for trial in trials if trial.advised), key=lambda trial: trial.rank):
        if not chosen:
            chosen, best = [trial.name], alone[trial.name].guesses
            continue
        if len(chosen) < MAX_CONFOUNDERS:
            (joint,) = run([[*chosen, trial.name]])
            both = np.stack([joint.guesses[:, 0], best[:, 0]], axis=1)
            if Gains.of(Outcome(trial.outcome.labelled, both, alone[trial.name].events)).pay:
                chosen, best = [*chosen, trial.name], joint.guesses
                continue
        trial.covered_by = tuple(chosen)
