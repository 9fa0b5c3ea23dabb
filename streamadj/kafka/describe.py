"""A deployment's status, for people."""

from datetime import datetime
from typing import Any

from streamadj.status import Event


def describe(status: dict[str, Any], now: datetime) -> str:
    model, snapshots = status["model"], status["snapshots"]
    learner, processes = status["learner"], status["processes"]
    others = [f"{each['process']} ({each['role']})" for each in processes if each["process"] != learner]
    rows = {
        "Deployment": [f"{status['name']}, last run by streamadj {status['version']}"],
        "Learner": [learner or "none is running"],
        "Others": others or ["none"],
        "Learning": [_learning(status)],
        "Lag": [f"{records:,} records in {topic}" for topic, records in status["lag"].items()],
        "Redrive": [_redrive(status["redrive"])] if status["redrive"] else [],
        "Journal": [
            f"position {status['position']}, committed {_ago(status['committed'], now)}",
            f"predictions written up to position {status['predicted_until']}",
        ],
        "Model": [
            f"{model['messages']:,} messages, {model['learned']:,} learned, {model['waiting']:,} waiting for a label",
            *_age(model, now),
            *_accuracy(model),
        ],
        "Snapshots": [f"position {each['position']}, {_ago(each['time'], now)}" for each in _ends(snapshots)],
        "Shifts": [_shift(event) for event in model["shifts"]] or ["none"],
    }
    lines = (f"{'' if row else title:<12}{text}" for title, texts in rows.items() for row, text in enumerate(texts))
    # Categories come from the stream, and must not reach a terminal as control codes.
    return "\n".join("".join(char if char.isprintable() else "?" for char in line) for line in lines)


def _learning(status: dict[str, Any]) -> str:
    if status["holding"]:
        return f"paused, holding {status['model']['held_labels']:,} labels"
    return "paused, dropping labels" if status["paused"] else "on"


def _redrive(progress: dict[str, Any]) -> str:
    counts = f"{progress['applied']:,} applied, {progress['refused']:,} refused again"
    return f"the last had {counts}" if progress["done"] else f"going on, with {counts}"


def _ends(snapshots: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The newest, which bounds a recovery, and the oldest, which bounds a rollback."""
    return [snapshots[-1], snapshots[0]][: len(snapshots)]


def _age(model: dict[str, Any], now: datetime) -> list[str]:
    newest = model["labelled_until"]
    return [f"the newest message learned from is of {newest[:19]}Z, {_ago(newest, now)}"] if newest else []


def _accuracy(model: dict[str, Any]) -> list[str]:
    if model["accuracy"] is None or model["plain_accuracy"] is None:
        return []
    return [f"recent accuracy {model['accuracy']:.3f}, against {model['plain_accuracy']:.3f} unadjusted"]


def _shift(event: Event) -> str:
    before, after = ("?" if r is None else f"{r:+.2f}" for r in (event["r_before"], event["r_after"]))
    when = f"{event['time'][:19]}Z" if event["time"] else f"message {event['messages']:,}"
    return f"{when}  {event['confounder']}: r from {before} to {after}, seen in the {event['source']}"


def _ago(moment: str, now: datetime) -> str:
    seconds = max(0.0, (now - datetime.fromisoformat(moment)).total_seconds())
    unit, size = next(each for each in (("d", 86_400), ("h", 3600), ("m", 60), ("s", 0)) if seconds >= 2 * each[1])
    return f"{seconds / max(size, 1):,.0f}{unit} ago"
