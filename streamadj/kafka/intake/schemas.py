"""Avro, Protobuf and JSON Schema in a schema registry's framing, as plain values. It needs the extra ``registry``."""

import base64
import importlib
import io
import json
import re
import time
from collections.abc import Callable
from functools import cache
from typing import Any
from uuid import UUID

import fastavro
import msgspec
from confluent_kafka.schema_registry.common.serde import SchemaId
from google.protobuf import descriptor_pb2, descriptor_pool, empty_pb2, json_format, message_factory

from streamadj.errors import StreamadjError
from streamadj.kafka.config import Config
from streamadj.kafka.intake.debezium import DATE_TYPES
from streamadj.kafka.intake.registry import Registry, RegistryDown, Schema, Undecodable

UNKNOWN_FOR = 10.0
"""The seconds for which a schema that the registry lacks is not asked for again."""
_BUILT_IN = re.compile(r"(google/protobuf|google/type|confluent|confluent/types?)/\w+\.proto")
"""The Protobuf files that encoders import without a reference, since every decoder is meant to have them."""

Decoder = Callable[[bytes], Any]


class Schemas:
    """Decodes with the writer's schema, and asks the registry for each schema once."""

    def __init__(self, config: Config) -> None:
        self._registry = Registry(config)
        self._decoders: dict[tuple[str, bytes], Decoder] = {}
        self._unknown: dict[tuple[str, bytes], str] = {}
        self._forget_at = 0.0

    def decode(self, data: bytes, subject: str) -> Any:
        """Raises `Undecodable` if the record is at fault, and `RegistryDown` if that cannot be told now."""
        key = subject, data[: 17 if data[0] else 5]
        if key in self._unknown:
            raise Undecodable(self._unknown[key])
        try:
            if key not in self._decoders:
                self._decoders[key] = self._decoder(*key)
            return self._decoders[key](data)
        except (RegistryDown, StreamadjError):
            raise
        except Exception as error:  # The decoders raise whatever the bytes lead them to.
            known = isinstance(error, Undecodable)
            reason = str(error) if known else f"invalid for its schema: {type(error).__name__}: {error}"
            if key not in self._decoders:
                self._unknown[key] = reason
            raise Undecodable(reason) from None

    def end_batch(self) -> None:
        """Unknown schemas are forgotten only here. So a batch that a rate limit interrupts gets further on each try."""
        if not self._unknown or time.monotonic() > self._forget_at:
            self._unknown, self._forget_at = {}, time.monotonic() + UNKNOWN_FOR

    def _decoder(self, subject: str, framing: bytes) -> Decoder:
        named = SchemaId("")
        named.from_bytes(io.BytesIO(framing))
        name: int | UUID = named.guid or named.id
        schema, start = self._registry.schema(name, subject), len(framing)
        if schema.schema_type == "JSON":
            return lambda data: json.loads(data[start:])
        if schema.schema_type == "PROTOBUF":  # The other types refuse this format, so it cannot be asked for at once.
            return _protobuf(self._registry, self._registry.schema(name, subject, format="serialized"))
        parsed = _avro(self._registry, schema, {}, set())
        return lambda data: msgspec.to_builtins(fastavro.schemaless_reader(io.BytesIO(data[start:]), parsed, None))


def _avro(registry: Registry, schema: Schema, types: dict[str, Any], seen: set[tuple[str, int]]) -> Any:
    """Parse a schema after those that it refers to, each of which adds its named types to ``types``."""
    for reference in schema.references or ():
        if (reference.subject, reference.version) not in seen:
            seen.add((reference.subject, reference.version))
            _avro(registry, registry.referenced(reference, schema), types, seen)
    return fastavro.parse_schema(json.loads(schema.schema, object_hook=_with_dates), types)


def _with_dates(declared: dict[str, Any]) -> dict[str, Any]:
    """Debezium marks a date by a name of its own, and not by Avro's logical type."""
    return declared | {"logicalType": "date"} if declared.get("connect.name") in DATE_TYPES else declared


def _protobuf(registry: Registry, schema: Schema) -> Decoder:
    pool = descriptor_pool.DescriptorPool()
    file, types = _add_file(registry, pool, "record.proto", schema), _Types(pool)

    @cache
    def message_class(indexes: tuple[int, ...]) -> Any:
        names, messages = [file.package] if file.package else [], file.message_type
        for index in indexes:
            names.append(messages[index].name)
            messages = messages[index].nested_type
        return message_factory.GetMessageClass(pool.FindMessageTypeByName(".".join(names)))

    def decode(data: bytes) -> Any:
        named = SchemaId("PROTOBUF")
        payload = named.from_bytes(io.BytesIO(data)).read()
        message = message_class(tuple(named.message_indexes or [0])).FromString(payload)
        options = {"preserving_proto_field_name": True, "always_print_fields_with_no_presence": True}
        return _without_blanks(json_format.MessageToDict(message, descriptor_pool=types, **options))

    return decode


def _add_file(registry: Registry, pool: Any, name: str, schema: Schema | None) -> Any:
    """Add a Protobuf file after those that it imports."""
    if schema is None:
        if not _BUILT_IN.fullmatch(name):
            raise Undecodable(f"unknown schema: it imports {name}, to which the registry gives no reference")
        module = name.removesuffix(".proto").replace("/", ".") + "_pb2"
        package = "confluent_kafka.schema_registry." if name.startswith("confluent/") else ""
        serialized = importlib.import_module(package + module).DESCRIPTOR.serialized_pb
    elif ";" in schema.schema:  # Base64 has none.
        raise Undecodable("unknown schema: the registry gives Protobuf only as source, not with format=serialized")
    else:
        serialized = base64.b64decode(schema.schema)
    file = descriptor_pb2.FileDescriptorProto.FromString(serialized)
    file.name = name
    listed = {each.name: each for each in (schema and schema.references) or ()}
    for imported in file.dependency:
        reference = listed.get(imported)
        found = registry.referenced(reference, schema, format="serialized") if schema and reference else None
        _add_file(registry, pool, imported, found)
    pool.Add(file)
    return file


class _Types:
    """Finds the type of an ``Any``. One that the schema does not define has no fields, and the rest is still read."""

    def __init__(self, pool: Any) -> None:
        self._pool = pool

    def FindMessageTypeByName(self, name: str) -> Any:
        try:
            return self._pool.FindMessageTypeByName(name)
        except KeyError:
            return empty_pb2.Empty.DESCRIPTOR


def _without_blanks(value: Any) -> Any:
    """Protobuf gives an empty string, list or map where none was set, which would make a message of a late label."""
    if isinstance(value, dict):
        return {name: _without_blanks(inner) for name, inner in value.items() if inner not in ("", [], {})}
    return value
