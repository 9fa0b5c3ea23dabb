"""No record may stop the daemon: it would be read again at every start."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamadj.engine import Engine
from streamadj.kafka.brokers.interface import Fetched, Partition
from streamadj.kafka.config import Config
from streamadj.kafka.intake.advice import Advice
from streamadj.kafka.intake.merge import Queue
from streamadj.kafka.intake.reader import Reader
from streamadj.kafka.intake.step import Step
from streamadj.kafka.state.journal import Decoder, Entry, encode
from streamadj.kafka.state.summary import summarise
from streamadj.records.clock import NEVER

TIMES = ["2020-01-01", "2020-01-01T09:00Z", "1000-01-01", "9998-12-31", "1969-12-31", "01/02/03", -1, 1e300]
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(codec=None), max_size=3)
NAMES = st.sampled_from(["id", "time", "text", "Text", "label", "z", "k", "", "\ud800", "kafka:key", "a.b"])
VALUES = st.recursive(
    SCALARS | st.sampled_from([*TIMES, "a", "b"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2),
    max_leaves=3,
)
OBJECTS = st.dictionaries(NAMES, VALUES, max_size=5) | st.fixed_dictionaries(
    {}, optional={"id": st.integers(0, 3), "text": st.just("a"), "label": SCALARS, "time": st.sampled_from(TIMES)}
)
BYTES = st.none() | st.binary(max_size=6) | (VALUES | OBJECTS).map(lambda value: json.dumps(value).encode())
HEADERS = st.none() | st.lists(st.tuples(st.sampled_from(["h", "traceparent"]), BYTES), max_size=2)
STAMPS = st.sampled_from([-1, 0, 1_600_000_000_000, (1 << 63) - 1, -(1 << 63)])
RECORDS = st.lists(
    st.tuples(STAMPS, BYTES, BYTES | OBJECTS.map(lambda value: json.dumps(value).encode()), HEADERS),
    min_size=1,
    max_size=6,
)
MAPPINGS = [
    {"confounders": ["z"], "keep": ["k"]},
    {"id": "kafka:key", "time": "kafka:timestamp", "label": "kafka:header:h", "confounders": ["kafka:topic"]},
    {"id": "kafka:key.id", "time": None, "text": ["text", "k.text"], "keep": ["key=kafka:key"]},
]


@pytest.mark.filterwarnings("ignore:a label delay")
@settings(max_examples=80, deadline=None, derandomize=True)
@given(st.lists(RECORDS, min_size=1, max_size=2), st.sampled_from(MAPPINGS))
def test_every_record_is_applied_or_becomes_a_dead_letter(fetches, columns):
    config = Config.load(labels="labels", columns=columns, model={"table_mb": 0.125, "label_delay": "1h"})
    engine, queue = Engine(config.settings()), Queue(leap=10**9)
    reader = Reader(config, config.columns)
    for records in fetches:
        run = Fetched(Partition("messages", 0), [*range(len(records))], *map(list, zip(*records, strict=True)))
        queue.add(run, reader.read([run]), NEVER if engine.time is None else engine.time)
        step = Step(queue.take_all(), config, leap=10**9)
        entry = Decoder(Entry).add(*encode(Entry(1, 0, **step.contents(by_arrival=not step.has_times)))[0])
        output = engine.process(entry.batch)
        step.note(output, NEVER if engine.time is None else engine.time)
        letters = step.dead_letters(reader)
        Advice(config).consider(step, letters)
        written = [json.loads(value)["offset"] for letter in letters for _, value in letter.encode()]
        refused = len(written) - len({*step.noted["unmatched"], *step.noted["dropped"]})
        assert len(entry.arrivals) + refused == len(records)
        assert len([json.loads(each) for each in output.predictions.json().to_pylist()]) <= len(entry.arrivals)
        json.dumps(summarise(engine.status()))
