"""From the columns of a batch to the arrays that the loop takes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamadj.compiled import Floats, Integers, zeros
from streamadj.engine.tenant import Tenant
from streamadj.engine.tenants import Groups
from streamadj.features.keywords import Keywords
from streamadj.features.texts import Texts, hashes_of
from streamadj.limits import MAX_CLASSES, MAX_SUGGESTIONS, MAX_VALUES, MAX_VECTOR
from streamadj.model import setup
from streamadj.records.batch import CONFOUNDER, SUGGESTED, SUGGESTION, TIME, VECTOR
from streamadj.runtime.ids import keys_of
from streamadj.runtime.message import FIRST_TIME, LAST_TIME, NO_TIME, NO_VALUE, NONE, REFUSED, Message, digests_of
from streamadj.runtime.state import DROPPING, SCORING
from streamadj.settings import Settings

Flags = NDArray[np.bool_]
Reasons = dict[int, str]
"""By row."""
Fields = dict[str, NDArray[Any]]
"""Some fields of the records' `Message`, each as an array."""

MOST_SUGGESTED = MAX_CLASSES // 2
"""A suggestion names a new class only while there are fewer, so that another model's chatter leaves room for labels."""
LONGEST_SUGGESTED = 64
"""Characters of such a name. A longer answer may quote its message, which a model file must not hold."""

BLANK = zeros(Message, 1)[:]
BLANK["label"] = BLANK["guess"] = BLANK["plain_guess"] = BLANK["suggested"] = NONE
BLANK["time"], BLANK["z"], BLANK["weight"] = NO_TIME, NO_VALUE, 1
PACKED_AT_ONCE = 4096
"""Records, which stay in the processor's cache while one field after another is written."""


def column(batch: pa.RecordBatch, name: str, kind: pa.DataType) -> pa.Array:
    if (index := batch.schema.get_field_index(name)) < 0:
        return pa.nulls(len(batch), kind)
    values = batch.column(index)
    return values if values.type == kind else values.cast(kind, safe=kind != TIME)  # Nanoseconds are dropped.


def valid(values: pa.Array) -> Flags:
    if values.null_count in (0, len(values)):  # Asking Arrow would take longer than scoring a message.
        return np.full(len(values), not values.null_count)
    return np.asarray(values.is_valid())


def flags(batch: pa.RecordBatch, name: str) -> Flags:
    is_given = name in batch.schema.names
    return np.asarray(column(batch, name, pa.bool_()).fill_null(False)) if is_given else np.zeros(len(batch), bool)


def text_column(batch: pa.RecordBatch) -> pa.Array:
    is_string = "text" in batch.schema.names and batch.schema.field("text").type == pa.string()
    return column(batch, "text", pa.string() if is_string else pa.large_string())


def hashes(strings: pa.Array) -> Integers:
    return hashes_of(Texts.of(strings))


def _spelled_ids(text_hashes: Integers, numbers: Integers) -> pa.Array:
    digits = text_hashes.astype(">u8").tobytes().hex().encode()
    buffers = [None, pa.py_buffer(np.arange(0, len(digits) + 1, 16, dtype=np.int32)), pa.py_buffer(digits)]
    spelled = pa.Array.from_buffers(pa.string(), len(numbers), buffers)
    return pc.binary_join_element_wise("auto", spelled, pa.array(numbers).cast(pa.string()), "-")


def invented_ids(texts: pa.Array, first: int) -> pa.Array:
    """Ids for messages that have none, numbered from `first`. The text's hash sets them apart from other files'."""
    return _spelled_ids(hashes(texts), np.arange(first, first + len(texts)))


def pack(fields: Fields, records: NDArray[Any]) -> None:
    """Write the fields into records. The others are those of BLANK."""
    for first in range(0, len(records), PACKED_AT_ONCE):
        some = records[first : first + PACKED_AT_ONCE]
        some.view(np.uint8).reshape(len(some), -1)[:] = BLANK.view(np.uint8)
        for name, values in fields.items():
            some[name] = values[first : first + PACKED_AT_ONCE]


def fields_of(batch: pa.RecordBatch, settings: Settings) -> tuple[Fields, Reasons]:
    """Those that do not depend on a record's model, and the reason for each row that cannot be used."""
    has_text, has_id, names = valid(text_column(batch)), valid(column(batch, "id", pa.string())), batch.schema.names
    times = column(batch, "clock" if "clock" in names else "time", TIME).view(pa.int64())
    time, erases = np.asarray(times.fill_null(NO_TIME) if times.null_count else times), flags(batch, "erase")
    fields: Fields = {
        "time": time,
        "has_text": has_text & ~erases,
        "erases": erases,
        "audited": flags(batch, "audited"),
    }
    if "author" in names:
        authors = column(batch, "author", pa.string())
        fields["author"] = found = hashes(authors) * valid(authors)
        fields["holdout"] = (found != 0) & (found < settings.holdout_authors * 2.0**63)
    faults = {
        "the record has neither a text nor an id": ~has_id & (~has_text | erases),
        "the time is not in the calendar": (time != NO_TIME) & ((time < FIRST_TIME) | (time > LAST_TIME)),
    }
    if settings.model_per:
        is_nameless = pc.equal(column(batch, "model", pa.string()).fill_null(""), "").to_numpy(False)
        faults[f"no tenant: {settings.model_per!r} is missing"] = is_nameless & ~erases
    return fields, {row: reason for reason, rows in faults.items() for row in np.flatnonzero(rows).tolist()}


def vectors_of(batch: pa.RecordBatch, groups: Groups, mode: int, rejected: Reasons) -> tuple[Floats, Integers]:
    """The numbers, and where each row's start. A model's first vector sets their length. A bad row loses its owner."""
    vectors = column(batch, "vector", VECTOR)
    lengths = np.asarray(pc.list_value_length(vectors).fill_null(0), np.int64)
    numbers, starts = vectors.flatten().to_numpy(False, writable=True), np.append(0, np.cumsum(lengths))
    unusable = np.union1d(
        starts.searchsorted(np.flatnonzero(~np.isfinite(numbers)), "right") - 1, np.flatnonzero(lengths > MAX_VECTOR)
    )
    rejected |= dict.fromkeys(unusable.tolist(), f"bad vector: it must be at most {MAX_VECTOR:,} finite numbers")
    groups.owners[unusable] = NONE
    rows = np.flatnonzero((groups.owners >= 0) & (lengths > 0))
    owners, firsts = np.unique(groups.owners[rows], return_index=True)
    for tenant, length in zip(map(groups.tenants.__getitem__, owners), lengths[rows[firsts]].tolist(), strict=True):
        if not tenant.vector_length and mode < SCORING:
            tenant.vector_length = length
            setup.set_vector_length(tenant.model, length)
    expected = np.array([*(tenant.vector_length for tenant in groups.tenants), 0])[groups.owners]
    for row in rows[(lengths != expected)[rows] & (expected[rows] > 0)].tolist():
        rejected[row] = f"bad vector: it has {lengths[row]:,} numbers, and the model's have {expected[row]:,}"
        groups.owners[row] = NONE
    if (is_unread := (lengths > 0) & (lengths != expected)).any():
        numbers, starts = numbers[np.repeat(~is_unread, lengths)], np.append(0, np.cumsum(lengths * ~is_unread))
    return numbers, starts


def name_records(
    batch: pa.RecordBatch, fields: Fields, contents: Integers, groups: Groups, settings: Settings, mode: int
) -> pa.Array:
    """The ids, with those that are invented. `contents` has the hashes of the texts. Labels are asked for by id."""
    ids, is_message = column(batch, "id", pa.string()), fields["has_text"]
    if ids.null_count:
        rows, numbers = np.flatnonzero(is_message), np.zeros(len(ids), np.int64)
        rows = rows[np.argsort(groups.owners[rows], kind="stable")]
        owners = groups.owners[rows]
        before = np.array([*(tenant.stream.arrived * (mode < SCORING) for tenant in groups.tenants), 0])
        numbers[rows] = (before[owners] + np.arange(len(rows)) - owners.searchsorted(owners) + 1) * (owners >= 0)
        invented = _spelled_ids(contents, numbers)
        ids = invented if ids.null_count == len(ids) else pc.coalesce(ids, invented)
    keys = hashes(ids)
    fields["id"] = fields["key"] = keys_of(keys)
    fields["text"] = digests_of(contents) * is_message
    if settings.ask:  # The multiplier makes the draw independent of whatever else the hash decides.
        draws = keys.view(np.uint64) * np.uint64(0x2545F4914F6CDD1D) >> np.uint64(11)
        fields["asked"] = settings.ask * (is_message & (draws < settings.ask * 2**53))
    return ids


def _codes(spellings: pa.Array, owners: Integers, code: Callable[[int, str], int]) -> Integers:
    """`code` is called for each owner and spelling, in the order in which they first come. No owner gives NONE."""
    if spellings.null_count == len(spellings):
        return np.full(len(spellings), NONE)
    encoded = spellings.dictionary_encode(null_encoding="encode")
    names = encoded.dictionary.to_pylist()
    found: Iterable[tuple[int, str | None]] = ((0, name) for name in names)
    if owners.any():
        encoded = pa.array(np.maximum(owners * len(names) + encoded.indices.to_numpy(), NONE)).dictionary_encode()
        each, places = np.divmod(encoded.dictionary.to_numpy(), len(names))
        found = zip(each.tolist(), map(names.__getitem__, places.tolist()), strict=True)
    codes = [NONE if owner < 0 or name is None else code(owner, name) for owner, name in found]
    return np.asarray(np.array(codes)[encoded.indices.to_numpy()])


def _suggested(batch: pa.RecordBatch, sources: Sequence[str]) -> tuple[Integers, Integers, pa.Array, Floats]:
    """The row, the source, the class and the probability of each entry."""
    rows, places, names, chances = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)], list[pa.Array](), [np.zeros(0)]
    for source, name in enumerate(sources):
        lists = column(batch, SUGGESTION + name, SUGGESTED).cast(pa.list_(SUGGESTED.field(0).type))
        classes, given = lists.flatten().flatten()
        rows.append(np.repeat(np.arange(len(batch)), pc.list_value_length(lists).fill_null(0)))
        places, names = [*places, np.full(len(classes), source)], [*names, classes]
        chances.append(np.clip(np.nan_to_num(given.to_numpy(False)), 0, 1))
    return np.concatenate(rows), np.concatenate(places), pa.concat_arrays(names), np.concatenate(chances)


def code_classes(
    batch: pa.RecordBatch, fields: Fields, groups: Groups, settings: Settings, mode: int, dropped: Reasons
) -> tuple[Floats, Integers]:
    """Write the codes of the labels and of each source's answer. Returns the suggestions, and each row's start.

    A pause that drops labels is for a bad feed of them, which must not use up the classes.
    """
    labels, tenants = column(batch, "label", pa.string()), groups.tenants

    def code(owner: int, name: str) -> int:
        tenant, is_suggested = tenants[owner >> 1], owner & 1 == 1
        if not is_suggested and mode == DROPPING:
            return 0 if name.strip() else NONE
        is_frozen = mode >= SCORING and (tenant.stream.arrived or not is_suggested)
        is_frozen = is_frozen or (is_suggested and len(name) > LONGEST_SUGGESTED and not settings.classes)
        return tenant.classes.code(name, 0 if is_frozen else MOST_SUGGESTED if is_suggested else None, is_suggested)

    entries, starts = np.zeros((0, 2), np.float32), np.zeros(len(batch) + 1, np.int64)
    if not settings.suggestions:
        fields["label"] = _codes(labels, 2 * groups.owners, code)
    else:
        rows, sources, names, chances = _suggested(batch, settings.suggestions)
        order = np.argsort(every := np.append(rows, np.arange(len(batch))), kind="stable")
        codes, owners = np.empty_like(order), 2 * groups.owners[every] + (np.arange(len(every)) < len(rows))
        codes[order] = _codes(pa.concat_arrays([names, labels]).take(order), owners[order], code)
        fields["label"], codes = codes[len(rows) :], codes[: len(rows)]
        likeliest_last = np.argsort(chances[::-1], kind="stable")
        fields["suggested"] = BLANK["suggested"].repeat(len(batch), axis=0)
        fields["suggested"][rows[::-1][likeliest_last], sources[::-1][likeliest_last]] = codes[::-1][likeliest_last]
        kept = order[order < len(rows)]
        kept = kept[codes[kept] >= 0]
        entries = np.column_stack([codes[kept] * MAX_SUGGESTIONS + sources[kept], chances[kept]]).astype(np.float32)
        starts[1:] = 2 * np.cumsum(np.bincount(rows[kept], minlength=len(batch)))
    for row in np.flatnonzero(fields["label"] == REFUSED).tolist() if mode < SCORING else ():
        dropped[row] = class_refusal(tenants[groups.owners[row]], labels[row].as_py())
    return entries.ravel(), starts


def respellings(batch: pa.RecordBatch, fields: Fields, groups: Groups) -> dict[int, tuple[Tenant, str]]:
    """By row, the first labels of classes that a suggestion had spelled in another way."""
    is_open = np.array([*(bool(tenant.classes.stored.provisional) for tenant in groups.tenants), False])
    rows, found = np.flatnonzero((fields["label"] >= 0) & is_open[groups.owners]), {}
    firsts = np.unique(groups.owners[rows] * MAX_CLASSES + fields["label"][rows], return_index=True)[1]
    for row in np.sort(rows[firsts]).tolist():
        tenant, code = groups.tenants[groups.owners[row]], fields["label"][row]
        if tenant.classes.settle(code) and (label := str(batch["label"][row]).strip()) != tenant.spellings()[code]:
            found[row] = tenant, label
    return found


def class_refusal(tenant: Tenant, name: str) -> str:
    if not tenant.classes.is_allowed(name):
        return f"unknown class: {name[:40]!r} is not among the setting classes"
    return (
        f"too many classes: the label has more than {MAX_CLASSES:,}, the limit, with {name[:40]!r}; "
        "is it a column of ids?"
    )


def value_refusal(confounder: str, name: str) -> str:
    return (
        f"too many values: the confounder {confounder!r} has more than {MAX_VALUES}, the limit, with {name[:40]!r}; "
        "is it a column of ids?"
    )


def code_values(
    batch: pa.RecordBatch,
    fields: Fields,
    groups: Groups,
    keywords: Mapping[str, Keywords | None],
    mode: int,
    dropped: Reasons,
) -> None:
    """`keywords` has every confounder, with its words if it is found by them."""
    of_messages, limit = np.where(fields["has_text"], groups.owners, NONE), 0 if mode >= SCORING else None
    fields["z"] = BLANK["z"].repeat(len(batch), axis=0)
    for m, (name, words) in enumerate(keywords.items()):
        if words:
            found = pa.array(words.find(Texts.of(text_column(batch)))).cast(pa.string())
        else:
            found = column(batch, CONFOUNDER + name, pa.string())
        owners = of_messages if words or mode == DROPPING else groups.owners
        codes = _codes(found, owners, lambda owner, value, m=m: groups.tenants[owner].values[m].code(value, limit))  # type: ignore[misc]
        fields["z"][:, m] = np.where(codes < 0, NO_VALUE, codes)
        for row in np.flatnonzero(codes == REFUSED).tolist():
            dropped.setdefault(row, value_refusal(name, found[row].as_py()))
