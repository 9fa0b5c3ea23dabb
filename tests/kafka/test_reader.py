"""From Kafka's records to the engine's columns, without a broker."""

import os
import sys
from contextlib import closing
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.interface import Fetched, Partition, Received
from streamadj.kafka.config import Config
from streamadj.kafka.intake.dead_letters import MAX_BYTES, DeadLetter, Opener
from streamadj.kafka.intake.errors import RegistryDown
from streamadj.kafka.intake.reader import REFUSAL, Reader
from tests.kafka.registry import Registry
from tests.kafka.schemas import Encoders

TIME = datetime(2024, 5, 6, 7, 8, 9, tzinfo=UTC)
ID = "123e4567-e89b-12d3-a456-426614174000"


@pytest.fixture
def registry():
    with Registry() as running:
        yield running


@pytest.fixture
def url(registry):
    """That of a real registry, if STREAMADJ_REGISTRY has one. The tests write schemas to it."""
    return os.environ.get("STREAMADJ_REGISTRY") or registry.url


def read(values, keys=None, headers=None, running_ids=False, **given):
    config, n = Config.load(**given), len(values)
    run = Fetched(Partition("in", 3), [*range(10, 10 + n)], [0] * n, keys or [None] * n, values, headers or [None] * n)
    with closing(Reader(config, config.columns, running_ids=running_ids)) as reader:
        rows = reader.read([run]).to_pylist()
    return [row | {"kind": row[REFUSAL] and row[REFUSAL].partition(":")[0]} for row in rows]


def test_only_a_message_without_an_id_gets_one():
    values = [b'{"text": "a"}', b'{"text": "a", "id": 1}', b'{"label": "b"}']
    assert [(row["id"], row["kind"]) for row in read(values)] == [("in:3:10", None), ("1", None), (None, "no text")]
    assert [row["id"] for row in read(values[:2], columns={"id": None})] == ["in:3:10", "in:3:11"]
    assert [row["id"] for row in read(values[:2], running_ids=True)] == [None, "1"]


def test_a_key_is_text_or_a_json_string_and_without_one_the_id_field_serves():
    keys = [b"007", b'"abc"', b'"open', b'{"a":1}', None, b"\xff", (5).to_bytes(8)]
    rows = read([b'{"text": "a", "id": "own", "kafka:key": "forged"}'] * 7, keys, columns={"id": "kafka:key"})
    expected = ["007", "abc", '"open', '{"a":1}', "own", "invalid UTF-8", "invalid UTF-8"]
    assert [row["kind"] or row["id"] for row in rows] == expected


def test_the_timestamp_reads_the_same_under_any_time_format():
    (row,) = read([b'{"text": "a"}'], columns={"time": "kafka:timestamp", "time_format": "spreadsheet"})
    assert row["time"] == datetime.fromtimestamp(0, UTC)


def test_every_format_gives_the_same_record(url):
    encode, speech = Encoders(url), {"id": ID, "time": TIME, "text": "Ports", "party": "Harbour"}
    as_json = encode.json(speech | {"time": TIME.isoformat()})
    values = [encode.avro(speech), encode.protobuf(speech), as_json, as_json[5:]]
    rows = read(values, schema_registry=url, columns={"label": "party"})
    assert [(row["id"], row["time"], row["text"], row["label"]) for row in rows] == [(ID, TIME, "Ports", "Harbour")] * 4


def test_a_header_may_name_the_schema(registry):
    value, headers = Encoders(registry.url).avro_with_header({"id": ID, "time": TIME, "text": "Ports"})
    (row,) = read([value], headers=[headers], schema_registry=registry.url)
    assert (row["id"], row["time"], row["text"]) == (ID, TIME, "Ports")


def test_a_protobuf_label_is_no_empty_message_and_keys_have_schemas_too(url):
    encode, columns = Encoders(url), {"label": "party", "id": "kafka:key"}
    (row,) = read([encode.protobuf({"party": "Upland"})], [encode.avro_key(7)], schema_registry=url, columns=columns)
    assert (row["id"], row["text"], row["label"]) == ("7", None, "Upland")


def test_a_record_is_refused_for_its_own_faults(url):
    good = Encoders(url).avro({"id": ID, "time": TIME, "text": "a"})
    rows = read([good, good[:9], b"\0", b"\0\x7f\0\0\0abc", b"{", None], schema_registry=url)
    kinds = [None, "invalid for its schema", "invalid for its schema", "unknown schema", "invalid JSON", "tombstone"]
    assert [row["kind"] for row in rows] == kinds
    assert "set schema_registry" in read([good])[0][REFUSAL]


def test_a_registry_that_does_not_compile_protobuf_is_named(url):
    (row,) = read([Encoders(url).protobuf_from_source()], schema_registry=url)
    assert row[REFUSAL].startswith("unknown schema: the registry gives Protobuf only as source")


def test_no_record_is_refused_for_the_registrys_faults(registry, monkeypatch):
    good = Encoders(registry.url).avro({"id": ID, "time": TIME, "text": "a"})
    for registry.status in (0, 404, 429, 500, 503):
        with pytest.raises(RegistryDown):
            read([good], schema_registry=registry.url)

    registry.status, registry.login = None, "ann:hunter2"
    monkeypatch.setenv("STREAMADJ_SCHEMA_REGISTRY_PASSWORD", "hunter2")
    assert read([good], schema_registry=registry.url, schema_registry_username="ann")[0]["text"] == "a"
    with pytest.raises(StreamadjError, match="refuses this login"):
        read([good], schema_registry=registry.url, schema_registry_username="bo")


def test_junk_that_looks_like_a_guid_or_a_huge_id_holds_nothing_up(registry):
    registry.has_guids, junk = False, [b"\1" + b"x" * 20, b"\0\xff\0\0\0abc"]
    assert [row["kind"] for row in read(junk, schema_registry=registry.url)] == ["unknown schema"] * 2
    registry.status = 404
    with pytest.raises(RegistryDown):
        read(junk, schema_registry=registry.url)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "streamadj.kafka.intake.registry", None)
    with pytest.raises(StreamadjError, match=r"streamadj\[registry\]"):
        read([b"{}"], schema_registry="http://127.0.0.1:1")


SIZED = st.none() | st.builds(
    lambda byte, size: byte * size, st.binary(max_size=1), st.sampled_from([1, 70_000, 700_000])
)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(SIZED, SIZED, st.lists(st.tuples(st.text(), SIZED), max_size=2))
def test_a_dead_letter_gives_back_its_whole_record(key, value, headers):
    record, opener = Received("in", 1, 2, 3, key, value, headers), Opener()
    written = DeadLetter(record, "kind: why").encode()
    assert max(len(value) for _, value in written) <= MAX_BYTES
    opened = [opener.add(Received("letters", 0, offset, 0, *each)) for offset, each in enumerate(written)]
    assert (opened, opener.unfinished) == ([None] * (len(written) - 1) + [record], None)
