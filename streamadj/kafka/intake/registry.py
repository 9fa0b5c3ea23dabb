"""Avro, Protobuf and JSON Schema in a schema registry's framing. It needs the extra ``streamadj[registry]``."""

import base64
import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.common.serde import SchemaId
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

from streamadj.errors import StreamadjError
from streamadj.kafka.config import Config
from streamadj.kafka.intake.errors import RegistryDown, Undecodable

MAX_TIMEOUT = 5.0
"""The seconds for which a request may hold up the learner, which also has commands and snapshots to see to."""
_NO_SUCH_SCHEMA = (40401, 40402, 40403)
"""The registry's own codes for a subject, version or schema that it lacks. A bare 404 may be a proxy's."""

Decoder = Callable[[bytes], Any]


class Registry:
    def __init__(self, config: Config) -> None:
        settings = _settings(config)
        try:
            # A client keeps one form of each schema. Protobuf's is needed in binary, which other types refuse.
            self._client, self._binary_client = _Client(settings), _Client(settings)
        except (ValueError, OSError) as error:
            raise StreamadjError(f"cannot use the schema registry's settings: {error}") from None
        self._avro = AvroDeserializer(self._client)
        self._json = JSONDeserializer("{}", conf={"validate": False, "subject.name.strategy": lambda *_: None})
        self._protobuf: dict[bytes, Decoder] = {}
        """By the framing, which names a schema and a message in it."""

    def close(self) -> None:
        self._client.close()
        self._binary_client.close()

    def decode(self, data: bytes) -> Any:
        """A framed key or value as plain JSON values.

        Raises
        ------
        Undecodable
            If the record is at fault.
        RegistryDown
            If that cannot be told now.
        """
        try:
            kind = self._client.named_by(data).schema_type or "AVRO"
            if kind == "PROTOBUF":
                return self._protobuf_decoder(data)(data)
            return msgspec.to_builtins({"AVRO": self._avro, "JSON": self._json}[kind](data))
        except (Undecodable, RegistryDown, StreamadjError):
            raise
        except Exception as error:  # The decoders raise whatever the bytes lead them to.
            raise Undecodable(f"invalid for its schema: {type(error).__name__}: {error}") from None

    def _protobuf_decoder(self, data: bytes) -> Decoder:
        """confluent-kafka's decoder wants a generated class, so one is built from the writer's schema."""
        named = SchemaId("PROTOBUF")
        framing = data[: named.from_bytes(io.BytesIO(data)).tell()]
        if framing not in self._protobuf:
            pool = descriptor_pool.DescriptorPool()
            file = self._add_file(pool, "record.proto", self._binary_client.named_by(data, "serialized"))
            names, messages = [file.package] if file.package else [], file.message_type
            for index in named.message_indexes or [0]:
                names.append(messages[index].name)
                messages = messages[index].nested_type
            decode = ProtobufDeserializer(message_factory.GetMessageClass(pool.FindMessageTypeByName(".".join(names))))
            self._protobuf[framing] = lambda data: _as_dict(decode(data), pool)
        return self._protobuf[framing]

    def _add_file(self, pool: Any, name: str, schema: Schema | None) -> Any:
        """Add a file after those that it imports. One that the registry does not list is one of the standard ones."""
        if schema is None:
            serialized = descriptor_pool.Default().FindFileByName(name).serialized_pb
        elif ";" in (text := schema.schema_str or ""):  # Base64 has none.
            raise Undecodable("unknown schema: the registry gives Protobuf only as source, not with format=serialized")
        else:
            serialized = base64.b64decode(text)
        file = descriptor_pb2.FileDescriptorProto.FromString(serialized)
        file.name = name
        listed = {each.name: each for each in (schema and schema.references) or ()}
        for imported in file.dependency:
            found = None
            if each := listed.get(imported):
                found = self._binary_client.get_version(each.subject, each.version, True, "serialized").schema
            self._add_file(pool, imported, found)
        pool.Add(file)
        return file


class _NoRoute(RegistryDown):
    """The request was not understood, by the registry or by a proxy before it."""


class _Client(SchemaRegistryClient):  # type: ignore[misc]
    """Tells the registry's faults from a record's, in the requests that decoders make as well."""

    def named_by(self, data: bytes, form: str | None = None) -> Schema:
        named = SchemaId("")
        named.from_bytes(io.BytesIO(data))
        try:
            with _blame():
                if named.guid:
                    return self.get_schema_by_guid(str(named.guid), fmt=form)
                return self.get_schema(named.id, fmt=form)
        except _NoRoute:
            if not named.guid and named.id < 1 << 31:
                raise
        with _blame():  # A registry that is up, and has no GUIDs or no such large ids, must not hold up the stream.
            self.get_schema_types()
        raise Undecodable("unknown schema: the registry has no such GUID or id")

    def get_version(self, *arguments: Any, **options: Any) -> Any:
        with _blame():
            return super().get_version(*arguments, **options)


@contextmanager
def _blame() -> Iterator[None]:
    try:
        yield
    except SchemaRegistryError as error:
        if error.error_code in _NO_SUCH_SCHEMA:
            raise Undecodable(f"unknown schema: {error.error_message}") from None
        if error.http_status_code in (401, 403):
            raise StreamadjError(
                f"the schema registry refuses this login (HTTP {error.http_status_code}): check "
                "schema_registry_username and STREAMADJ_SCHEMA_REGISTRY_PASSWORD"
            ) from None
        kind = _NoRoute if error.http_status_code in (400, 404) else RegistryDown
        raise kind(f"it answers HTTP {error.http_status_code}") from None
    except Exception as error:  # The HTTP library's, or an answer that is not a registry's.
        raise RegistryDown(f"{type(error).__name__}: {error}") from None


def _settings(config: Config) -> dict[str, Any]:
    settings = {"url": config.schema_registry, "timeout": min(MAX_TIMEOUT, config.session_timeout), "max.retries": 0}
    if config.schema_registry_username:
        if not (password := os.environ.get("STREAMADJ_SCHEMA_REGISTRY_PASSWORD")):
            raise StreamadjError("schema_registry_username needs a password in STREAMADJ_SCHEMA_REGISTRY_PASSWORD")
        settings["basic.auth.user.info"] = f"{config.schema_registry_username}:{password}"
    if config.schema_registry_ca:
        settings["ssl.ca.location"] = config.schema_registry_ca
    return settings


def _as_dict(message: Any, pool: Any) -> Any:
    options = {"preserving_proto_field_name": True, "always_print_fields_with_no_presence": True}
    return _without_blanks(json_format.MessageToDict(message, descriptor_pool=pool, **options))


def _without_blanks(value: Any) -> Any:
    """Protobuf gives an empty string for one that was not set, which would make a message of every late label."""
    if isinstance(value, dict):
        return {name: _without_blanks(inner) for name, inner in value.items() if inner != ""}
    return value
