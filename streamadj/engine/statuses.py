"""Puts a `Status` together: of one model, or of all an engine's tenants."""

import copy
from collections.abc import Iterator, Sequence

import numpy as np

from streamadj import status
from streamadj.compiled import entry
from streamadj.engine.tenant import Tenant
from streamadj.limits import MAX_SUGGESTIONS
from streamadj.model import setup
from streamadj.model import steps as model_steps
from streamadj.monitors import describe, selection
from streamadj.monitors.outlook import Correlation, Outlook, known, moment
from streamadj.monitors.selection import DEPENDS, ratio
from streamadj.monitors.state import MODEL, PLAIN
from streamadj.monitors.watcher import REMEMBERED, Watcher
from streamadj.runtime import steps
from streamadj.runtime.message import EARLY, HELD, NO_TIME, PAUSED, UNLABELLED
from streamadj.runtime.state import Stream
from streamadj.settings import Settings


@entry
def _gauges(stream: Stream, m: int) -> tuple[float, float]:
    return model_steps.predictability(stream.model, m), steps.trust(stream, m)


def _confounder(tenant: Tenant, m: int, correlation: Correlation) -> status.Confounder:
    """Adjusting is worth it if it has paid, or if the text shows a shift now.

    The labels judge all confounders together, so one that the text says nothing of does not share the credit.
    """
    (predictability, trust), seen = map(known, _gauges(tenant.stream, m)), setup.value_counts(tenant.model, m)
    watched, is_worth_it = tenant.monitor.associations[m], None
    if predictability is not None:
        has_paid = describe.has_paid(tenant.monitor) and (len(tenant.values) == 1 or predictability >= DEPENDS)
        is_worth_it = bool(has_paid or setup.is_shifted(tenant.model, m))
    return status.Confounder(
        name=tenant.settings.names[m],
        shares=dict(zip(tenant.names(m), (seen.astype(float) / (seen.sum(dtype=float) or 1)).tolist(), strict=True)),
        r_of=correlation.r_of,
        r_labels=correlation.r_labels,
        r_text=correlation.r_text,
        v=tenant.v(m),
        predictability=predictability,
        worth_adjusting=is_worth_it,
        trust=trust,
        label_shifts=watched.by_labels.shifts,
        text_shifts=watched.by_text.shifts,
        cells=describe.cells(tenant, m),
    )


def _counts(tenants: Sequence[Tenant]) -> status.Counts:
    counters = [tenant.stream.counts for tenant in tenants]
    return status.Counts(
        **{name: sum(getattr(own, name) for own in counters) for name in status.Counts.__struct_fields__}
    )


def _waiting(tenants: Sequence[Tenant]) -> status.Waiting:
    logs, states = [log for tenant in tenants if (log := tenant.stream.log).count], np.zeros(PAUSED + 1, int)
    for log in logs:
        states += np.bincount(log.messages["state"][log.first : log.end], minlength=PAUSED + 1)
    held = int(states[HELD] + states[PAUSED])
    return status.Waiting(int(states[UNLABELLED]) + held, held, int(states[EARLY]), sum(log.bytes for log in logs))


def _warnings(tenant: Tenant, outlook: Outlook) -> Iterator[status.Caution]:
    yield from describe.warnings(tenant.monitor, outlook, tenant.settings)
    if setup.doubts_labels(tenant.model):
        yield status.Caution(
            "doubted_labels",
            "The latest labels look like corrections of the model's mistakes, or like random ones, and not like a "
            "sample of the messages. The model counts their words, but takes them for no change, and its scores on "
            "them are too low. Check that they belong to their messages, and add some labels that are drawn at random.",
        )


def of_model(tenant: Tenant, watcher: Watcher) -> status.Status:
    settings, monitor, (outlook,) = tenant.settings, tenant.monitor, watcher.look([tenant], [tenant.stream.clock])
    return status.Status(
        time=moment(tenant.stream.clock),
        labelled_until=moment(monitor.labelled_until),
        classes=list(tenant.names()),
        counts=_counts([tenant]),
        waiting=_waiting([tenant]),
        scores=describe.compare(monitor, holdout=False),
        holdout=describe.compare(monitor, holdout=True) if settings.holdout_authors else None,
        recent_accuracy=outlook.accuracy,
        recent_plain_accuracy=outlook.plain_accuracy,
        estimated_accuracy=outlook.estimated_accuracy,
        confounders=[_confounder(tenant, m, own) for m, own in enumerate(outlook.correlations)],
        selection=None if settings.selection == "off" else selection.describe(monitor.selection),
        recent_events=copy.deepcopy(tenant.events),
        estimated_accuracy_interval=outlook.interval,
        label_age=outlook.label_age,
        shares=outlook.shares,
        warnings=list(_warnings(tenant, outlook)),
        sources=list(describe.sources(monitor, settings)),
    )


def _summary(tenant: Tenant, outlook: Outlook) -> status.ModelSummary:
    monitor, counts, tally = tenant.monitor, tenant.stream.counts, tenant.monitor.tallies[0]
    return status.ModelSummary(
        name=tenant.name,
        messages=counts.messages,
        learned=counts.learned,
        classes=tenant.model.classes,
        waiting=_waiting([tenant]).messages,
        accuracy=ratio(tally.hits[MODEL].sum(), tally.labels.sum()),
        recent_accuracy=outlook.accuracy,
        shifts=counts.error_drifts + sum(own.by_labels.shifts + own.by_text.shifts for own in monitor.associations),
        warnings=[warning.kind for warning in _warnings(tenant, outlook)],
        bytes=tenant.size(),
    )


def _need_of_attention(model: status.ModelSummary) -> tuple[int, float, int, str]:
    """First those with warnings, then those whose accuracy has fallen most."""
    change = 0.0 if model.recent_accuracy is None else min(model.recent_accuracy - (model.accuracy or 0.0), 0.0)
    return -len(model.warnings), round(change, 2), -model.shifts, model.name


def _pooled(tenants: Sequence[Tenant], holdout: bool) -> status.Comparison:
    """Classes belong to their tenants, so there is no F1 and no worst cell."""
    tallies = [tenant.monitor.tallies[holdout] for tenant in tenants]
    n, hits = sum(own.labels.sum() for own in tallies), sum((own.hits.sum(axis=1) for own in tallies), np.zeros(2))
    loss = sum((own.loss for own in tallies), np.zeros(2))
    return status.Comparison(
        *(status.Scores(int(n), ratio(hits[i], n), None, ratio(loss[i], n), None) for i in (MODEL, PLAIN))
    )


def of_all(tenants: Sequence[Tenant], settings: Settings, watcher: Watcher) -> status.Status:
    changed = [tenant for tenant in tenants if tenant.summary is None]
    for tenant, outlook in zip(changed, watcher.look(changed, [own.stream.clock for own in changed]), strict=True):
        tenant.summary = _summary(tenant, outlook)
    events = sorted((event for tenant in tenants for event in tenant.events), key=lambda event: event["time"] or "")
    sources = sum((tenant.monitor.sources for tenant in tenants), np.zeros((MAX_SUGGESTIONS, 3), int))
    return status.Status(
        time=moment(max((tenant.stream.clock for tenant in tenants), default=NO_TIME)),
        labelled_until=moment(max((tenant.monitor.labelled_until for tenant in tenants), default=NO_TIME)),
        classes=[],
        counts=_counts(tenants),
        waiting=_waiting(tenants),
        scores=_pooled(tenants, holdout=False),
        holdout=_pooled(tenants, holdout=True) if settings.holdout_authors else None,
        recent_accuracy=None,
        recent_plain_accuracy=None,
        estimated_accuracy=None,
        confounders=[],
        selection=None,
        recent_events=copy.deepcopy(events[-REMEMBERED:]),
        sources=[
            status.Source(name, labels, ratio(hits, labels), None, ratio(model_hits, labels))
            for name, (hits, model_hits, labels) in zip(settings.suggestions, sources.tolist(), strict=False)
        ],
        models=sorted((tenant.summary for tenant in tenants if tenant.summary), key=_need_of_attention),
    )
