"""From Kafka's records to the engine's columns, without a broker."""

import json
import os
import sys
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.interface import Fetched, Partition, Received
from streamadj.kafka.config import Config
from streamadj.kafka.intake import schemas
from streamadj.kafka.intake.dead_letters import MAX_BYTES, DeadLetter, Opener
from streamadj.kafka.intake.reader import DROPPED, NOTHING, REFUSAL, Reader
from streamadj.kafka.intake.registry import RegistryDown
from tests.kafka.registry import Registry
from tests.kafka.schemas import Encoders, framing, in_avro, protobuf_framing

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


def reader_for(**given):
    config = Config.load(**given)
    return Reader(config, config.columns)


def read(values, keys=None, headers=None, reader=None, **given):
    n = len(values)
    values = [json.dumps(value).encode() if isinstance(value, dict) else value for value in values]
    run = Fetched(Partition("in", 3), [*range(10, 10 + n)], [0] * n, keys or [None] * n, values, headers or [None] * n)
    rows = (reader or reader_for(**given)).read([run]).to_pylist()
    return [row | {"kind": row[REFUSAL] and row[REFUSAL].partition(":")[0]} for row in rows]


def test_only_a_message_without_an_id_gets_one():
    values = [b'{"text": "a"}', b'{"text": "a", "id": 1}', b'{"label": "b"}']
    assert [(row["id"], row["kind"]) for row in read(values)] == [("in:3:10", None), ("1", None), (None, "no text")]
    assert [row["id"] for row in read(values[:2], columns={"id": None})] == ["in:3:10", "in:3:11"]


def test_a_label_past_the_limit_is_lost_alone():
    bad, long, sound = read([b"{", {"text": "a", "label": "x" * 5000}, {"text": "b", "label": "y"}])
    assert (long["text"], long["label"], long[REFUSAL], long[DROPPED].partition(":")[0]) == (
        "a",
        None,
        None,
        "too large",
    )
    assert (bad[DROPPED], sound[DROPPED]) == (None, None)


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


def test_an_unknown_schema_is_asked_for_once_and_later_again(registry, monkeypatch):
    reader, value = reader_for(schema_registry=registry.url), b"\0\0\0\0\1\2a"
    registry.allowance = 75
    for _ in range(2):
        assert {row["kind"] for row in read([value] * 200, reader=reader)} == {"unknown schema"}
    assert registry.reads <= 2
    assert in_avro(registry, "in-value", {"text": "string"}, {"text": "a"}) == value
    later = schemas.time.monotonic() + schemas.UNKNOWN_FOR + 1
    monkeypatch.setattr(schemas.time, "monotonic", lambda: later)
    assert [read([value], reader=reader)[0]["text"] for _ in range(2)][-1] == "a"


def test_a_rate_limit_slows_a_batch_and_does_not_stop_it(registry, monkeypatch):
    monkeypatch.setattr(schemas, "UNKNOWN_FOR", 0)
    reader, rows = reader_for(schema_registry=registry.url), []
    junk = [b"\0" + number.to_bytes(4) + b"a" for number in range(1, 26)]
    for _ in range(3):
        registry.reads, registry.allowance = 0, 10
        with suppress(RegistryDown):
            rows = read(junk, reader=reader)
    assert [row["kind"] for row in rows] == ["unknown schema"] * 25

    registry.reads, registry.allowance, registry.retry_after = 0, 0, 30
    for _ in range(3):
        with pytest.raises(RegistryDown, match="429"):
            read(junk, reader=reader)
    assert registry.reads == 1


def test_an_id_and_its_references_are_looked_up_in_the_context_of_the_topics_subject(registry):
    for context, fields in (("", ["label", "text"]), (":.linked:", ["text", "label"])):
        inner = {"type": "record", "name": "Post", "fields": [{"name": name, "type": "string"} for name in fields]}
        framing(registry, f"{context}post", json.dumps(inner))
    outer = {"type": "record", "name": "Row", "fields": [{"name": name, "type": "Post"} for name in ("a", "b")]}
    references = [{"name": "Post", "subject": "post", "version": 1}] * 2
    wrong = framing(registry, "other-value", '"string"')
    assert framing(registry, ":.linked:in-value", json.dumps(outer), references=references) == wrong
    (row,) = read([wrong + b"\2w\2x\2y\2z"], schema_registry=registry.url, columns={"text": "b.text"})
    assert row["text"] == "y"


def test_protobuf_may_import_built_in_files_and_hold_a_foreign_any(registry):
    source = """
        syntax: "proto3"
        dependency: ["google/type/interval.proto", "google/type/phone_number.proto", "google/protobuf/any.proto"]
        dependency: ["confluent/meta.proto", "confluent/type/decimal.proto"]
        message_type {
            name: "Post"
            field { name: "text" number: 1 type: TYPE_STRING }
            field { name: "extra" number: 2 type_name: ".google.protobuf.Any" }
            field { name: "open" number: 3 type_name: ".google.type.Interval" }
        }"""
    foreign = b"\x12\x0d\x0a\x07a/b.Odd\x12\x02\x08\x01"
    values = [
        protobuf_framing(registry, source) + b"\x0a\x05Ports" + foreign,
        protobuf_framing(registry, source.replace("confluent/meta", "os/path")) + b"\x0a\x05Ports",
    ]
    good, refused = read(values, schema_registry=registry.url)
    assert (good["text"], good["kind"]) == ("Ports", None)
    assert refused[REFUSAL].startswith("unknown schema: it imports os/path.proto")


def test_a_tombstone_erases_only_the_message_that_its_key_names():
    def erased(keys, **columns):
        return [
            row["kind"] or (row["id"], row["erase"], row["text"])
            for row in read([None] * len(keys), keys, columns=columns)
        ]

    assert erased([b"7", None], id="kafka:key") == [("7", True, None), "tombstone"]
    assert erased([b'{"n": 7}', b'{"m": 7}'], id="kafka:key.n") == [("7", True, None), "tombstone"]
    assert erased([b"7", b"\xff", b'{"user": 7}', b'{"id": 7}']) == [*["tombstone"] * 3, ("7", True, None)]
    assert erased([b"7"], id=None) == ["tombstone"]
    assert not read([{"text": "a"}])[0]["erase"]


@pytest.mark.parametrize("with_schema", [False, True])
@pytest.mark.parametrize("id_in_key", [False, True])
def test_debeziums_changes_become_messages_labels_and_erasures(with_schema, id_in_key):
    def converted(payload):
        day = {"field": "day", "type": "int32", "name": "io.debezium.time.Date"}
        schema = {"type": "struct", "fields": [{"field": "after", "type": "struct", "fields": [day]}]}
        return json.dumps({"schema": schema, "payload": payload} if with_schema else payload).encode()

    def change(op, before=None, **after):
        after = {"id": 7, "day": 19_800, "body": "__debezium_unavailable_value", "party": None} | after
        return converted({"op": op, "source": {}, "before": before, "after": None if before else after})

    root = "payload." if with_schema else ""
    columns = {part: f"{root}after.{name}" for part, name in (("time", "day"), ("text", "body"), ("label", "party"))}
    columns["id"] = f"kafka:key.{root}id" if id_in_key else f"{root}after.id"
    values = [
        change("c", body="Ports"),
        change("u", party="Harbour"),
        change("u"),
        change("d", {"id": 7, "body": ""}),
        None,
    ]
    rows = read(values, [converted({"id": 7})] * 5, columns=columns)
    assert rows.pop(2)[REFUSAL] == NOTHING
    assert [(row["id"], row["text"], row["label"], bool(row["erase"]), row["kind"]) for row in rows] == [
        ("7", "Ports", None, False, None),
        ("7", None, "Harbour", False, None),
        *[("7", None, None, True, None)] * 2,
    ]
    assert rows[0]["time"] == datetime(2024, 3, 18, tzinfo=UTC)


def test_debeziums_rows_are_read_without_their_envelope_too(registry):
    fields = {"id": "int", "text": "string", "label": "string", "__deleted": "string"}
    fields["time"] = ["null", {"type": "int", "connect.name": "io.debezium.time.Date"}]
    row = {"id": 7, "text": "__debezium_unavailable_value", "label": "Harbour", "time": 19_800}
    values = [in_avro(registry, "in-value", fields, row | {"__deleted": each}) for each in ("false", "true")]
    label, erasure = read(values, schema_registry=registry.url)
    assert (label["text"], label["label"], label["time"]) == (None, "Harbour", datetime(2024, 3, 18, tzinfo=UTC))
    assert (erasure["id"], erasure["erase"], erasure["label"]) == ("7", True, None)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "streamadj.kafka.intake.schemas", None)
    with pytest.raises(StreamadjError, match=r"pip install '\.\[registry\]'"):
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
