"""The daemon's settings. Each is declared once: the key ``a_b`` is also ``--a-b`` and ``STREAMADJ_A_B``."""

import difflib
import logging
import os
import re
import tomllib
from collections.abc import Mapping
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args, get_origin

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import fields, replace

from streamadj.errors import StreamadjError
from streamadj.kafka.properties import PASSWORDS, Value, check_properties, flattened
from streamadj.records.columns import INPUTS, Columns
from streamadj.records.times import parse_duration
from streamadj.settings import DAY, Settings
from streamadj.settings import DURATIONS as MODEL_DURATIONS

DURATIONS = {"session_timeout", "snapshot_every", "history", "max_future", "partition_wait", *MODEL_DURATIONS}
"""The keys that take ``90s``, ``10m`` or ``28d`` as well as a number of seconds."""
LISTS = {"messages", "labels", "pass_headers"}
"""The keys that take several values: as a list, with commas between, or by repeating the flag."""
TABLES: dict[str, type[Struct]] = {"columns": Columns, "model": Settings}
_COLUMN_LISTS = {"confounders", "vectors", "suggestions", "keep"}
_ONLY_VARIABLES = ("config", "predict_token", "sasl_password", "schema_registry_password", "tls_key_password")
OWN_TOPICS = ("predictions", "events", "dead-letters", "state", "control")
PREDICTION_FIELDS = ("id", "time", "label", "proba", "position")
TRACE_HEADERS = ("traceparent", "tracestate")
KEY, TOPIC, HEADER = "kafka:key", "kafka:topic", "kafka:header:"
_KAFKA_COLUMN = r"kafka:(key(\..+)?|timestamp|topic|header:.+)"

Topic = Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]+\Z", max_length=200)]
Topics = Topic | tuple[Topic, ...]
Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM", "GSSAPI"]


def _help(text: str) -> Meta:
    return Meta(description=text)


class Connection(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How to reach the brokers. Passwords are no part of it: they come from the environment alone."""

    bootstrap: Annotated[str, _help("Brokers, as HOST:PORT with commas between.")] = "localhost:9092"
    client: Annotated[
        Literal["kafka-python", "confluent"], _help("The client library: kafka-python, or the faster confluent.")
    ] = "kafka-python"
    tls: Annotated[bool, _help("Connect with TLS.")] = False
    tls_ca: Annotated[str | None, _help("PEM file of the authorities to trust, in place of the system's.")] = None
    tls_cert: Annotated[str | None, _help("PEM file of this client's certificate.")] = None
    tls_key: Annotated[str | None, _help("PEM file of its key; any password is STREAMADJ_TLS_KEY_PASSWORD.")] = None
    sasl_mechanism: Annotated[Mechanism | None, _help(f"Log in with SASL: {', '.join(get_args(Mechanism))}.")] = None
    sasl_username: Annotated[str | None, _help("The user or OAuth client id, with STREAMADJ_SASL_PASSWORD.")] = None
    oauth_token_url: Annotated[str | None, _help("Where OAUTHBEARER gets tokens, by client credentials.")] = None
    oauth_scope: Annotated[str | None, _help("The scope to ask for there.")] = None
    oauth_token_file: Annotated[str | None, _help("Or a file with the token, which something else renews.")] = None
    oauth_extensions: Annotated[
        Annotated[str, Meta(pattern=r"^[A-Za-z]+=[!-+\--~]+(, *[A-Za-z]+=[!-+\--~]+)*\Z")] | None,
        _help("SASL extensions to send with the token, as NAME=VALUE with commas between."),
    ] = None
    properties: Annotated[
        dict[str, Value], _help("A property of the client library, as NAME=VALUE. May be repeated.")
    ] = {}
    replication: Annotated[
        Annotated[int, Meta(ge=1, le=99)] | None, _help("Replicas of new topics; by default the broker decides.")
    ] = None
    session_timeout: Annotated[
        float, Meta(ge=1, le=900), _help("How long a broker or a process may be silent before it counts as gone.")
    ] = 10.0

    def __post_init__(self) -> None:
        for server in self.servers:
            host, _, port = server.rpartition(":")
            if not host or "/" in host or not port.isdecimal() or not 0 < int(port) < 1 << 16:
                raise StreamadjError(f"bootstrap takes HOST:PORT, not {server!r}")
        if not self.tls and (self.tls_ca or self.tls_cert or self.tls_key):
            raise StreamadjError("a TLS file is given, but tls is off")
        if self.tls_key and not self.tls_cert:
            raise StreamadjError("tls_key needs tls_cert")
        self._check_login()
        check_properties(self.properties)

    def _check_login(self) -> None:
        mechanism, url = self.sasl_mechanism, self.oauth_token_url
        if mechanism != "OAUTHBEARER" and (url or self.oauth_token_file or self.oauth_extensions):
            raise StreamadjError("the oauth settings need sasl_mechanism OAUTHBEARER")
        if mechanism == "OAUTHBEARER" and bool(url) == bool(self.oauth_token_file):
            raise StreamadjError("OAUTHBEARER needs either oauth_token_url or oauth_token_file")
        if self.oauth_scope and not url:
            raise StreamadjError("oauth_scope needs oauth_token_url")
        if url and not re.fullmatch(r"(https://[^/@\s]+|http://(localhost|127\.0\.0\.1)(:\d+)?)(/\S*)?", url):
            raise StreamadjError("oauth_token_url takes an https:// URL without a password, or http:// on localhost")
        if mechanism == "AWS_MSK_IAM" and not self.tls:
            raise StreamadjError("AWS_MSK_IAM needs tls")
        if mechanism in ("AWS_MSK_IAM", "GSSAPI") or self.oauth_token_file:
            if self.sasl_username:
                raise StreamadjError("this login takes its user from its credentials: leave sasl_username out")
        elif bool(mechanism) != bool(self.sasl_username):
            raise StreamadjError("sasl_mechanism and sasl_username go together")

    @property
    def servers(self) -> list[str]:
        return [server.strip() for server in self.bootstrap.split(",")]

    @property
    def extensions(self) -> dict[str, str]:
        pairs = (pair.strip().partition("=") for pair in (self.oauth_extensions or "").split(",") if pair)
        return {name: value for name, _, value in pairs}

    @property
    def group(self) -> str:
        """The consumer group, which only a deployment joins."""
        return "streamadj"

    @property
    def patience(self) -> float:
        """The seconds to wait for others: brokers look for a dead process's transaction only every 10 s."""
        return 2 * self.session_timeout + 15

    @property
    def request_timeout(self) -> float:
        """The seconds that one request may take. Both libraries fail with much more than a minute."""
        return min(self.session_timeout, 60.0)

    @classmethod
    def load(cls, source: str | os.PathLike[str] | Mapping[str, Any] | None = None, /, **overrides: Any) -> Self:
        """Settings from a TOML file or a mapping, overridden by the environment, overridden by the keywords.

        Examples
        --------
        >>> Config.load({"messages": "tweets", "history": "2d"}, columns={"label": "party"}).history
        172800.0
        >>> Config.load({"mesages": "tweets"})
        Traceback (most recent call last):
        streamadj.errors.StreamadjError: configuration: object contains unknown field `mesages`
        """
        _warn_of_misspelt_variables()
        values: dict[str, Any] = {}
        for layer in (source if isinstance(source, Mapping) else _read(source), _environment(cls, ""), overrides):
            for key, value in _as_declared(layer).items():
                both_tables = isinstance(value, dict) and isinstance(values.get(key), dict)
                values[key] = values[key] | value if both_tables else value
        if secret := next((key for key in values if "password" in key), None):
            raise StreamadjError(f"{secret}: {PASSWORDS}")
        for table, struct in TABLES.items():
            for key in values[table] if isinstance(values.get(table), dict) else ():
                if key not in struct.__struct_fields__:
                    hint = ", which belongs above the first table" if key in cls.__struct_fields__ else ""
                    raise StreamadjError(f"[{table}] has the unknown field `{key}`{hint}")
        try:
            return msgspec.convert(values, cls, strict=False)
        except msgspec.ValidationError as error:
            cause, _, place = str(error).partition(" - at `$.")
            subject = f"setting {place.rstrip('`')}" if place else "configuration"
            raise StreamadjError(f"{subject}: {cause[0].lower()}{cause[1:]}") from None


class Config(Connection, frozen=True, kw_only=True):
    """Everything that a daemon needs to know. Make one with `load`."""

    name: Annotated[Topic, _help("Names the deployment: its group, transactions and topics.")] = "streamadj"
    role: Annotated[
        Literal["both", "learner", "scorer"],
        _help("A scorer only stands by, to answer /predict. The others run tasks."),
    ] = "both"
    standbys: Annotated[int, Meta(ge=0, le=9), _help("Further processes that keep a copy of each task.")] = 0
    messages: Annotated[Topics, _help("A topic of messages. Repeatable.")] = "messages"
    labels: Annotated[Topics | None, _help("A topic of late labels. Repeatable.")] = None
    change_inputs: Annotated[bool, _help("Go on although these topics differ from the deployment's.")] = False
    predictions: Annotated[Topic | None, _help("The topic for predictions, in place of NAME.predictions.")] = None
    events: Annotated[Topic | None, _help("The topic for events, in place of NAME.events.")] = None
    dead_letters: Annotated[Topic | None, _help("The topic for bad records, in place of NAME.dead-letters.")] = None
    asks: Annotated[Topic | None, _help("The topic for messages that --ask draws, in place of NAME.asks.")] = None
    start_from: Annotated[str | None, _help("A model file to begin with, if there is no stored state yet.")] = None
    start_at: Annotated[
        str | None,
        _help("Where a new deployment begins: earliest, latest or a time. By default, where an export left off."),
    ] = None
    partitioner: Annotated[
        Literal["murmur2", "crc32"],
        _help("How producers hash a tenant's name, to place start_from's models: murmur2 in Java, crc32 in C."),
    ] = "murmur2"
    pass_headers: Annotated[
        str | tuple[str, ...],
        _help("A header to pass to predictions and dead letters, as trace headers are. Repeatable."),
    ] = ()
    schema_registry: Annotated[str | None, _help("The URL of a registry, for Avro, Protobuf and JSON Schema.")] = None
    schema_registry_username: Annotated[
        str | None, _help("The user to log in to it as, with STREAMADJ_SCHEMA_REGISTRY_PASSWORD.")
    ] = None
    schema_registry_ca: Annotated[str | None, _help("PEM file of the authorities to trust for it.")] = None
    partition_wait: Annotated[
        float, Meta(ge=0), _help("How long the merge waits for a partition that has records and gives none.")
    ] = 2.0
    skip_lost: Annotated[bool, _help("Go on even though retention has removed unread records.")] = False
    snapshot_every: Annotated[float, Meta(ge=0.1), _help("The time between snapshots of the model.")] = 3600.0
    history: Annotated[float, Meta(ge=0), _help("How long the journal keeps records, for a rollback.")] = DAY
    max_future: Annotated[float, Meta(ge=0), _help("How far ahead of the clock a record's time may be.")] = DAY
    metrics_host: Annotated[str, _help("The address of /metrics, /healthz and /readyz.")] = "127.0.0.1"
    metrics_port: Annotated[int, Meta(ge=0, le=65_535), _help("Their port; 0 picks a free one.")] = 9464
    predict_port: Annotated[
        Annotated[int, Meta(ge=0, le=65_535)] | None, _help("Answer POST /predict on this port; 0 picks a free one.")
    ] = None
    predict_host: Annotated[str, _help("Its address. Any but loopback needs STREAMADJ_PREDICT_TOKEN.")] = "127.0.0.1"
    predict_url: Annotated[
        Annotated[str, Meta(pattern=r"^https?://[^/@\s]+\Z", max_length=200)] | None,
        _help("Where other processes send callers for this one's models. By default, its address and port."),
    ] = None
    columns: Columns = Columns()
    model: dict[str, Any] = {}
    """Those of the engine's settings that were given. The others are the stored ones, or else the defaults."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if "confounders" in self.model:
            raise StreamadjError("confounders belongs in [columns], not in [model]")
        # v and the label delay depend on other settings, which may be stored ones.
        Settings.parse({key: value for key, value in self.model.items() if key not in ("v", "label_delay")})
        if taken := [name for name in PREDICTION_FIELDS if f"keep:{name}" in self.columns.sources]:
            raise StreamadjError(f"predictions have a field named {taken[0]}: keep the column as NAME={taken[0]}")
        for name in (*self.columns.sources.values(), str(self.model.get("model_per"))):
            if name.startswith("kafka:") and not re.fullmatch(_KAFKA_COLUMN, name):
                raise StreamadjError(f"{name!r} is none of {KEY}, kafka:timestamp, kafka:topic and {HEADER}NAME")
        if not self.message_topics:
            raise StreamadjError("messages needs a topic")
        self.start  # noqa: B018  (raises for what is not a time)
        self._check_registry()
        if self.predict_port is None and self.predict_host != "127.0.0.1":
            raise StreamadjError("predict_host needs predict_port")
        topics = [*self.inputs, *map(self.topic, (*OWN_TOPICS, "asks", "cursors"))]
        if twice := next((topic for topic in topics if topics.count(topic) > 1), None):
            raise StreamadjError(f"the topic {twice!r} is given two jobs")

    def _check_registry(self) -> None:
        if not self.schema_registry:
            if self.schema_registry_username or self.schema_registry_ca:
                raise StreamadjError("schema_registry_username and schema_registry_ca need schema_registry")
        elif "@" in self.schema_registry:
            raise StreamadjError("schema_registry: its password comes from STREAMADJ_SCHEMA_REGISTRY_PASSWORD")
        elif not re.match(r"https?://\S", self.schema_registry):
            raise StreamadjError(f"schema_registry takes an http:// or https:// URL, not {self.schema_registry!r}")

    @property
    def group(self) -> str:
        return self.name

    @property
    def message_topics(self) -> list[str]:
        return _listed(self.messages)

    @property
    def inputs(self) -> list[str]:
        """The topics of messages, then those of labels."""
        return self.message_topics + _listed(self.labels)

    @property
    def passing_headers(self) -> frozenset[str]:
        """In lower case."""
        return frozenset(name.lower() for name in (*TRACE_HEADERS, *_listed(self.pass_headers)))

    @property
    def start(self) -> datetime | None:
        """``start_at``, if it is a time. One without a zone is UTC."""
        if self.start_at in (None, "earliest", "latest"):
            return None
        try:
            moment = datetime.fromisoformat(self.start_at or "")
        except ValueError:
            raise StreamadjError(
                f"setting start_at: {self.start_at!r} is not earliest, latest or a time such as 2025-03-01T12:00Z"
            ) from None
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

    def topic(self, job: str) -> str:
        """The name of one of the topics that the daemon writes. Some have a setting that is named after their job."""
        return getattr(self, job.replace("-", "_"), None) or f"{self.name}.{job}"

    def settings(self, stored: Settings | None = None, name: str = "the deployment") -> Settings:
        """The engine's settings: the given ones, over any that are stored in what errors call ``name``."""
        given = self.model | {key: value for key in INPUTS if (value := getattr(self.columns, key))}
        return stored.changed(given, name) if stored else Settings.parse(given)

    def columns_for(self, settings: Settings) -> Columns:
        """The columns, with those that the model remembers."""
        return replace(self.columns, **{key: value for key in INPUTS if (value := getattr(settings, key))})


def _listed(names: str | tuple[str, ...] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _read(path: str | os.PathLike[str] | None) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text("utf-8-sig")) if path else {}
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise StreamadjError(f"{path} is not valid TOML in UTF-8: {error}") from None


def _warn_of_misspelt_variables() -> None:
    """It is no error, since Kubernetes sets variables that are named after its services."""
    known = [*Config.__struct_fields__, *_ONLY_VARIABLES]
    known += [f"{table}_{key}" for table, struct in TABLES.items() for key in struct.__struct_fields__]
    known = [name.upper() for name in known]
    given = {name.removeprefix("STREAMADJ_") for name in os.environ if name.startswith("STREAMADJ_")}
    for name in sorted(given - set(known)):
        for meant in difflib.get_close_matches(name.upper(), known, 1, cutoff=0.8):
            logging.getLogger(__name__).warning("STREAMADJ_%s is no setting; did you mean STREAMADJ_%s?", name, meant)


def _environment(struct: type[Struct], prefix: str) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for field in fields(struct):
        if field.name in TABLES:
            values[field.name] = _environment(TABLES[field.name], f"{field.name}_")
        elif text := os.environ.get(f"STREAMADJ_{prefix}{field.name}".upper(), "").strip():
            is_list = get_origin(getattr(field.type, "__origin__", None)) is tuple or get_origin(field.type) is tuple
            values[field.name] = [item.strip() for item in text.split(",")] if is_list else text
    return values


def _as_declared(values: Mapping[str, Any]) -> dict[str, Any]:
    """Durations, lists and times as they are typed, in the types that the settings declare."""
    converted = dict(values)
    for key, value in values.items():
        if key == "model" and isinstance(value, Mapping):
            converted[key] = _as_declared(value)
        elif key == "columns" and isinstance(value, Mapping):
            converted[key] = {k: [v] if k in _COLUMN_LISTS and isinstance(v, str) else v for k, v in value.items()}
        elif key == "properties":
            converted[key] = flattened(value)
        elif key in LISTS and isinstance(value, str) and "," in value:
            converted[key] = [item.strip() for item in value.split(",")]
        elif key == "start_at" and isinstance(value, date):  # TOML has times of its own.
            converted[key] = value.isoformat()
        elif key in DURATIONS and isinstance(value, str):
            try:
                converted[key] = parse_duration(value)
            except StreamadjError as error:
                raise StreamadjError(f"setting {key}: {error}") from None
    return converted
