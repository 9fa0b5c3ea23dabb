"""From the body of a request to its predictions, or to where they can be had."""

import asyncio
import json
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from streamadj import encoder
from streamadj.engine import Predictions
from streamadj.errors import StreamadjError
from streamadj.kafka.predict.locate import Absent, Local, Locate, Place, Remote
from streamadj.kafka.predict.simple import Simple
from streamadj.records.columns import Columns
from streamadj.records.parse import parse_json

MAX_BYTES = 1 << 20
MAX_RECORDS = 1000
_FEW = 64
"""Up to so many, predictions are quicker to encode one by one than as columns."""
_RETRY_AFTER = 0.001


class Answer(NamedTuple):
    status: int
    body: bytes
    location: str | None = None
    """Where to ask instead."""


class Refusal(Exception):
    """An HTTP status, and why."""

    def __init__(self, status: int, reason: str) -> None:
        self.answer = error(status, reason)


class Question(NamedTuple):
    """A request's records, each still in JSON."""

    records: list[bytes]
    is_list: bool

    @classmethod
    def of(cls, body: bytes) -> "Question":
        if not body.removeprefix(BOM_UTF8).lstrip().startswith(b"["):
            return cls([body], False)
        try:
            records = _split(body)
        except (ValueError, RecursionError) as cause:
            raise Refusal(400, f"invalid JSON: {cause}") from None
        if len(records) > MAX_RECORDS:
            raise Refusal(413, f"too many records: a request takes up to {MAX_RECORDS:,}")
        return cls(records, True)


def _split(body: bytes) -> list[bytes]:
    try:
        return list(map(bytes, msgspec.json.decode(body, type=list[msgspec.Raw])))
    except msgspec.DecodeError:  # A NaN, or half an emoji, in one record must not spoil the list.
        return [json.dumps(record).encode() for record in json.loads(body)[: MAX_RECORDS + 1]]


def error(status: int, reason: str, location: str | None = None) -> Answer:
    said = {"error": reason[:1000].encode(errors="replace").decode()} | ({"location": location} if location else {})
    return Answer(status, msgspec.json.encode(said), location)


async def answer(questions: Sequence[Question], locate: Locate, columns: Columns) -> list[Answer]:
    """The answer to each. It waits while a journal's batch has an engine."""
    simples = [None if each.is_list else Simple.of(each.records[0], columns) for each in questions]
    quick = [each and await _answer_simply(each, locate) for each in simples]
    rest = [question for question, found in zip(questions, quick, strict=True) if not found]
    answers = iter(await _answer_records(rest, locate, columns) if rest else ())
    return [
        found or _combined([next(answers) for _ in question.records], question.is_list)
        for question, found in zip(questions, quick, strict=True)
    ]


async def _answer_simply(simple: Simple, locate: Locate) -> Answer | None:
    """None if it needs a batch after all."""
    if isinstance(place := await _acquire(locate, simple.model), Local):
        try:
            if _has(place, simple.model) and not place.engine.settings.encoder:
                return Answer(200, msgspec.json.encode(simple.prediction(place.engine) | {"position": place.position}))
        finally:
            place.lock.release()
    return None


def _has(place: Local, name: str | None) -> bool:
    return name is None or place.engine.has_model(name)


def _combined(answers: list[Answer], is_list: bool) -> Answer:
    """A list is sent elsewhere, or put off, only if that goes for all of its sound records."""
    sound = [each for each in answers if each.status not in (400, 404)]
    outcomes = {(each.status, each.location) for each in sound}
    if not is_list or (len(outcomes) == 1 and sound[0].status != 200):
        return (sound or answers)[0]
    return Answer(200, b"[%b]" % b",".join(each.body for each in answers))


async def _answer_records(questions: Sequence[Question], locate: Locate, columns: Columns) -> list[Answer]:
    """An answer for each record. They are parsed as one batch, which costs little more than one record does."""
    records = [record for question in questions for record in question.records]
    parsed = parse_json(records, columns)
    batch = _with_ids(parsed.batch, questions, parsed.rows)
    answers = [error(400, f"no text: expected in {', '.join(columns.texts)}")] * len(records)
    for row, reason in parsed.bad:
        if not reason.startswith("no text"):  # That reason offers to take a label instead.
            answers[row] = error(400, reason)
    names = batch["model"].to_pylist() if columns.model_per else [None] * len(batch)
    models = defaultdict(list)
    for row, (name, is_message) in enumerate(zip(names, batch["text"].is_valid().to_pylist(), strict=True)):
        if is_message:
            models[name].append(row)
    for name, rows in models.items():
        if columns.model_per and name is None:
            found = [error(400, f"no model: expected in {columns.model_per}")] * len(rows)
        else:
            found = await _ask_model(locate, name, batch if len(rows) == len(batch) else batch.take(rows))
        for row, each in zip(rows, found, strict=True):
            answers[parsed.rows[row]] = each
    return answers


async def _ask_model(locate: Locate, name: str | None, batch: pa.RecordBatch) -> list[Answer]:
    """An encoder may have to be downloaded first, so it runs on another thread and before the engine is held."""
    if isinstance(place := locate(name), Local):
        if (settings := place.engine.settings).encoder:
            try:
                loaded = await asyncio.to_thread(encoder.load, settings.encoder, settings.encoder_digest)
            except StreamadjError as cause:
                return [error(503, str(cause))] * len(batch)
            batch = await asyncio.to_thread(loaded.add_vectors, batch)
        if isinstance(place := await _acquire(locate, name), Local):
            try:
                if _has(place, name):
                    return _scored(place, batch)
            finally:
                place.lock.release()
            place = Absent(f"there is no model {name!r}", lasting=True)  # Its task is here, but it has been erased.
    return [_elsewhere(place)] * len(batch)


async def _acquire(locate: Locate, name: str | None) -> Place:
    """Where a model is. If that is here, the caller must release its lock. Blocking would hold up refusals too."""
    while isinstance(place := locate(name), Local):
        if place.lock.acquire(blocking=False):
            if locate(name) == place:  # Otherwise its position has moved meanwhile.
                break
            place.lock.release()
        await asyncio.sleep(_RETRY_AFTER)
    return place


def _elsewhere(place: Remote | Absent) -> Answer:
    if isinstance(place, Remote):
        return error(307, "elsewhere: another process has this model", f"{place.url.rstrip('/')}/predict")
    return error(404 if place.lasting else 503, place.reason)


def _scored(place: Local, batch: pa.RecordBatch) -> list[Answer]:
    rejected: list[tuple[int, str]] = []
    predictions = replace(place.engine.score(batch, rejected), ask_probability=None)  # Only the stream asks for labels.
    bodies = zip(predictions.rows.tolist(), _written(predictions, place.position), strict=True)
    answers = {row: Answer(200, body) for row, body in bodies} | {row: error(400, reason) for row, reason in rejected}
    return [answers[row] for row in range(len(batch))]


def _written(predictions: Predictions, position: int) -> list[bytes]:
    if len(predictions) <= _FEW:
        return [msgspec.json.encode(each | {"position": position}) for each in predictions]
    return list(predictions.json({"position": position}).cast(pa.large_binary()).to_pylist())


def _with_ids(batch: pa.RecordBatch, questions: Sequence[Question], rows: list[int]) -> pa.RecordBatch:
    """A record without an id gets its place in its request, so that no answer depends on other requests."""
    has_ids = "id" in batch.schema.names
    if has_ids and not batch["id"].null_count:
        return batch
    places = [str(place) for question in questions for place in range(len(question.records))]
    ids = pa.array([places[row] for row in rows], pa.string())
    if not has_ids:
        return batch.append_column("id", ids)
    return batch.set_column(batch.schema.get_field_index("id"), "id", pc.coalesce(batch["id"], ids))
