"""A deployment's status, for people."""

from datetime import datetime
from typing import Any

from streamadj.status import Event


def describe(status: dict[str, Any], now: datetime) -> str:
    model, tasks = status["model"], status["tasks"]
    learners = {task["learner"] for task in tasks}
    others = [f"{each['process']} ({each['role']})" for each in status["processes"] if each["process"] not in learners]
    rows = {
        "Deployment": [f"{status['name']}, last run by streamadj {status['version']}"],
        **(
            _one_task(tasks[0], now) if len(tasks) == 1 else {"Tasks": [_task(*each, now) for each in enumerate(tasks)]}
        ),
        "Others": others or ["none"],
        "Learning": [_learning(status)],
        "Lag": [f"{records:,} records in {topic}" for topic, records in status["lag"].items()],
        "Redrive": _redrive([task["redrive"] for task in tasks if task["redrive"]]),
        "Model": [
            *([f"one for each value of {status['model_per']}: {model['models']:,}"] if status["model_per"] else []),
            f"{model['messages']:,} messages, {model['learned']:,} learned, {model['waiting']:,} waiting for a label",
            *_age(model, now),
            *_accuracy(model),
        ],
        "Tenants": [_tenant(each) for each in model.get("attention", ())],
        "Shifts": [_shift(event) for event in model["shifts"]] or ["none"],
    }
    lines = (f"{'' if row else title:<12}{text}" for title, texts in rows.items() for row, text in enumerate(texts))
    # Categories come from the stream, and must not reach a terminal as control codes.
    return "\n".join("".join(char if char.isprintable() else "?" for char in line) for line in lines)


def _learning(status: dict[str, Any]) -> str:
    if status["holding"]:
        return f"paused, holding {status['model']['held_labels']:,} labels"
    return "paused, dropping labels" if status["paused"] else "on"


def _one_task(task: dict[str, Any], now: datetime) -> dict[str, list[str]]:
    unwritten = [f"predictions written up to position {task['predicted_until']}"]
    return {
        "Learner": [task["learner"] or "none is running"],
        "Journal": [
            f"position {task['position']}, committed {_ago(task['committed'], now)}",
            *(unwritten if task["predicted_until"] < task["position"] else []),
        ],
        "Snapshots": [f"position {each['position']}, {_ago(each['time'], now)}" for each in _ends(task["snapshots"])],
    }


def _task(number: int, task: dict[str, Any], now: datetime) -> str:
    return (
        f"{number}: {task['learner'] or 'no process runs it'}; models {task['model']['models']:,}, "
        f"lag {sum(task['lag'].values()):,}, position {task['position']}, committed {_ago(task['committed'], now)}"
    )


def _tenant(model: dict[str, Any]) -> str:
    accuracy = [] if model["recent_accuracy"] is None else [f"recent accuracy {model['recent_accuracy']:.3f}"]
    facts = ", ".join([f"{model['messages']:,} messages", f"{model['learned']:,} learned", *accuracy])
    return f"{model['name']}: {facts}" + (
        f"; needs attention: {', '.join(model['warnings'])}" * bool(model["warnings"])
    )


def _redrive(tasks: list[dict[str, Any]]) -> list[str]:
    applied, refused = (sum(task[key] for task in tasks) for key in ("applied", "refused"))
    begins = "the last had" if all(task["done"] for task in tasks) else "going on, with"
    return [f"{begins} {applied:,} applied, {refused:,} refused again"] if tasks else []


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
    when += f"  {event['model']}" if event.get("model") else ""
    return f"{when}  {event['confounder']}: r from {before} to {after}, seen in the {event['source']}"


def _ago(moment: str, now: datetime) -> str:
    seconds = max(0.0, (now - datetime.fromisoformat(moment)).total_seconds())
    unit, size = next(each for each in (("d", 86_400), ("h", 3600), ("m", 60), ("s", 0)) if seconds >= 2 * each[1])
    return f"{seconds / max(size, 1):,.0f}{unit} ago"
