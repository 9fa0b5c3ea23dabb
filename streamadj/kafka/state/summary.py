"""What each head of the journal says of the model, for ``streamadj status``."""

from typing import Any

import msgspec

from streamadj.status import Status


def summarise(status: Status | None) -> dict[str, Any]:
    if status is None:
        return {}
    summary = {
        "time": status.time,
        "labelled_until": status.labelled_until,
        "messages": status.counts.messages,
        "learned": status.counts.learned,
        "waiting": status.waiting.messages,
        "held_labels": status.waiting.held_labels + status.waiting.labels,
        "accuracy": status.recent_accuracy,
        "plain_accuracy": status.recent_plain_accuracy,
        "shifts": [event for event in status.recent_events if event["kind"] == "shift"][-5:],
    }
    return dict(msgspec.to_builtins(summary))
