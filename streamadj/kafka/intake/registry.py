"""Fetching schemas from a registry with Confluent's REST interface, and telling its faults from a record's."""

import base64
import os
import time
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen
from uuid import UUID

import msgspec

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.login import trusting
from streamadj.kafka.config import Config

MAX_TIMEOUT = 5.0
"""The seconds for which a request may hold up the learner, which also has commands and snapshots to see to."""
MAX_RETRY_AFTER = 60
_NO_SUCH_SCHEMA = (40401, 40402, 40403)
"""The registry's own codes for a subject, version or schema that it lacks. A bare 404 may be a proxy's."""


class Undecodable(Exception):
    """The record is at fault, and becomes a dead letter. The message reads ``kind: detail``."""


class RegistryDown(Exception):
    """The schema registry is at fault, so the record waits."""


class Reference(msgspec.Struct):
    name: str
    subject: str
    version: int


class Schema(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str | None = None
    """None stands for Avro."""
    subject: str | None = None
    references: list[Reference] | None = None


class _Error(msgspec.Struct):
    error_code: int = 0
    message: str = ""


class _NoRoute(RegistryDown):
    """The request was not understood, by the registry or by a proxy before it."""


class Registry:
    """Its methods raise `Undecodable` for a schema that the registry lacks, and `RegistryDown` if it cannot tell."""

    def __init__(self, config: Config) -> None:
        self._urls = [url.strip().rstrip("/") for url in (config.schema_registry or "").split(",")]
        self._timeout = min(MAX_TIMEOUT, config.session_timeout)
        self._context = trusting(config.schema_registry_ca, "schema_registry_ca")
        self._login, self._quiet_until = "", 0.0
        if config.schema_registry_username:
            if not (password := os.environ.get("STREAMADJ_SCHEMA_REGISTRY_PASSWORD")):
                raise StreamadjError("schema_registry_username needs a password in STREAMADJ_SCHEMA_REGISTRY_PASSWORD")
            self._login = base64.b64encode(f"{config.schema_registry_username}:{password}".encode()).decode()

    def schema(self, name: int | UUID, subject: str, **query: str) -> Schema:
        """By GUID or by id. An id is unique only within a context, which the registry finds from the subject."""
        try:
            if isinstance(name, UUID):
                return self._get(f"schemas/guids/{name}", query)
            return self._get(f"schemas/ids/{name}", {"subject": subject, **query})
        except _NoRoute:
            if isinstance(name, int) and name < 1 << 31:
                raise
        self._get("schemas/types", {}, list[str])  # One that is up, but has no GUIDs or such ids, must hold nothing up.
        raise Undecodable("unknown schema: the registry has no such GUID or id")

    def referenced(self, reference: Reference, parent: Schema, **query: str) -> Schema:
        """A reference that names no context, as ``:.context:subject`` does, is in its parent's."""
        subject = reference.subject
        if (parent.subject or "").startswith(":.") and not subject.startswith(":."):
            subject = f":{(parent.subject or '').split(':')[1]}:{subject}"
        return self._get(
            f"subjects/{quote(subject, safe='')}/versions/{reference.version}", {"deleted": "true", **query}
        )

    def _get(self, path: str, query: dict[str, str], kind: Any = Schema) -> Schema:
        if time.monotonic() < self._quiet_until:
            raise RegistryDown("it answers HTTP 429")
        for url in self._urls:
            request = Request(f"{url}/{path}?{urlencode(query)}")
            if self._login:
                request.add_unredirected_header("Authorization", f"Basic {self._login}")
            try:
                with urlopen(request, timeout=self._timeout, context=self._context) as response:
                    return msgspec.json.decode(response.read(), type=kind)  # type: ignore[no-any-return]
            except HTTPError as error:
                with error:
                    fault = self._blame(error)
            except (OSError, HTTPException, ValueError, msgspec.DecodeError) as error:
                fault = RegistryDown(f"{type(error).__name__}: {error}")
            if not isinstance(fault, RegistryDown):
                break
        raise fault

    def _blame(self, error: HTTPError) -> Exception:
        try:
            said = msgspec.json.decode(error.read(), type=_Error)
        except (OSError, HTTPException, msgspec.DecodeError):
            said = _Error()
        if said.error_code in _NO_SUCH_SCHEMA:
            return Undecodable(f"unknown schema: {said.message}")
        if error.code in (401, 403):
            return StreamadjError(
                f"the schema registry refuses this login (HTTP {error.code}): check "
                "schema_registry_username and STREAMADJ_SCHEMA_REGISTRY_PASSWORD"
            )
        if error.code == 429 and (seconds := error.headers.get("Retry-After", "")).isdecimal():
            self._quiet_until = time.monotonic() + min(int(seconds), MAX_RETRY_AFTER)
        return (_NoRoute if error.code in (400, 404) else RegistryDown)(f"it answers HTTP {error.code}")
