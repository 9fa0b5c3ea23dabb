import random

import msgspec
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.group import share_out
from streamadj.kafka.state.cursors import SHARDS
from streamadj.kafka.state.journal import FORMAT, Decoder, Entry, Head, Snapshot, encode
from streamadj.kafka.state.snapshots import MAX_SNAPSHOTS, worth_keeping
from tests.kafka import stored_journal


def test_a_long_entry_goes_in_pieces_that_brokers_take():
    entry = Entry(1, 0.0, random.Random(0).randbytes(3_000_000))
    records, decoder = list(encode(entry)), Decoder(Entry)
    assert max(len(value) for _, value in records) < 600_000
    assert [decoder.add(*record) for record in records] == [None] * 5 + [entry]


def test_a_field_from_a_later_version_is_passed_over_and_a_later_format_refused():
    value = zstandard.compress(msgspec.msgpack.encode({"position": 3, "novelty": 1}))
    assert Decoder(Head).add(b"1:head", value) == Head(position=3)
    with pytest.raises(StreamadjError, match="from a later streamadj"):
        Decoder(Head).add(f"{FORMAT + 1}:head".encode(), value)
    with pytest.raises(StreamadjError, match="did not write"):
        Decoder(Head).add(None, value)


def test_a_changed_byte_is_never_misread():
    entry = Entry(1, 0.0, b"some records")
    ((key, value),) = encode(entry)
    refused = 0
    for at in range(len(value)):
        try:
            assert Decoder(Entry).add(key, value[:at] + bytes([value[at] ^ 1]) + value[at + 1 :]) == entry
        except StreamadjError:
            refused += 1
    assert refused >= len(value) - 1


def test_the_current_format_has_a_stored_journal():
    assert (stored_journal.FOLDER / f"format-{FORMAT}.json.gz").exists()


@given(st.integers(1, 100), st.integers(0, 100), st.integers(0, 100))
def test_kept_snapshots_reach_the_slowest_cursor_and_the_history(n, cursor, since):
    snapshots = [Snapshot(at, at, at, at, 1, "") for at in range(n)]
    kept = worth_keeping(snapshots, cursor, since)
    assert (kept[0].position, kept[-1].position) == (min(cursor, since, n - 1), n - 1)
    assert len(kept) <= MAX_SNAPSHOTS


@given(st.dictionaries(st.text(), st.sampled_from(["both", "learner", "scorer"])))
def test_there_is_one_learner_and_each_shard_has_one_scorer(roles):
    duties = share_out(roles)
    learners = [roles[member] for member, duty in duties.items() if duty.learns]
    assert len(learners) == min(1, sum(role != "scorer" for role in roles.values()))
    assert "scorer" not in learners
    shards = sorted(shard for duty in duties.values() for shard in duty.shards)
    assert shards == (list(range(SHARDS)) if set(roles.values()) - {"learner"} else [])
