"""The HTTP server: who may ask, how much, and for how long. It has a thread and an event loop of its own."""

import asyncio
import hmac
import ipaddress
import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from typing import Any, Self

from aiohttp import web

from streamadj.errors import StreamadjError
from streamadj.kafka.config import Config
from streamadj.kafka.predict.answers import MAX_BYTES, Question, Refusal, warm_up
from streamadj.kafka.predict.batcher import Batcher
from streamadj.kafka.state.replica import Replica
from streamadj.monitoring.requests import Requests

MAX_REQUESTS = 128
"""Being read or scored at once. With MAX_BYTES, this bounds the memory that requests take."""
MAX_CONNECTIONS = 512
"""Half of the files that a process may usually have open: the Kafka clients need some too."""
PATIENCE = 30.0
"""The seconds for which a connection may go without an answer, as it is idle or slow, before it is closed."""
TOKEN = "STREAMADJ_PREDICT_TOKEN"

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 405: {"Allow": "POST"}, 429: {"Retry-After": "1"}}
_TOO_LARGE = f"too large: a request takes up to {MAX_BYTES:,} bytes"
_FULL = b"HTTP/1.1 429 Too Many Requests\r\nRetry-After: 1\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"

_clients_log = logging.getLogger("aiohttp.server.streamadj")
_clients_log.addHandler(logging.NullHandler())  # A malformed request is the client's business, and gets its 400.


class PredictServer:
    """Serves while it is entered. ``port`` is then the one that it listens on."""

    def __init__(self, config: Config, live: Callable[[], Replica | None], requests: Requests) -> None:
        self.host, self.port = config.predict_host, config.predict_port or 0
        self._batcher, self._requests = Batcher(live, config.columns), requests
        self._token = os.fsencode(os.environ.get(TOKEN, "").strip())
        self._in_progress = 0
        self._answered: dict[web.RequestHandler, float] = {}
        """When each connection was opened or last answered."""

    def __enter__(self) -> Self:
        listener = self._listen()
        warm_up()
        self.port = listener.getsockname()[1]
        self._loop, self._stopping = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._run, args=[listener], name="predict", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()

    def _listen(self) -> socket.socket:
        try:
            family, *_, address = socket.getaddrinfo(self.host, self.port, type=socket.SOCK_STREAM)[0]
            if not (self._token or ipaddress.ip_address(address[0]).is_loopback):
                raise StreamadjError(f"predict_host {self.host} can be reached from elsewhere: set a token in {TOKEN}")
            return socket.create_server(address[:2], family=family, backlog=MAX_CONNECTIONS)
        except (OSError, UnicodeError) as error:
            raise StreamadjError(f"cannot serve predictions on {self.host}, port {self.port}: {error}") from None

    def _run(self, listener: socket.socket) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve(listener))

    async def _serve(self, listener: socket.socket) -> None:
        self._server = web.Server(self.handle, access_log=None, logger=_clients_log, auto_decompress=False)
        accepting = await self._loop.create_server(self._accept, sock=listener)
        closing_slow = asyncio.create_task(self._close_slow_connections())
        await self._stopping.wait()
        closing_slow.cancel()
        accepting.close()
        self._server.pre_shutdown()
        await self._server.shutdown(0.5)

    def _accept(self) -> asyncio.Protocol:
        if len(self._answered) >= MAX_CONNECTIONS:
            self._forget_closed()
        if len(self._answered) >= MAX_CONNECTIONS:
            self._requests.count(429, 0.0)
            return _TurnAway()
        connection = self._server()
        self._answered[connection] = time.monotonic()
        return connection

    def _forget_closed(self) -> None:
        just_now = time.monotonic() - 0.01  # One that has only been accepted has no transport yet.
        self._answered = {each: at for each, at in self._answered.items() if each.transport or at > just_now}

    async def _close_slow_connections(self) -> None:
        while True:
            await asyncio.sleep(PATIENCE / 10)
            self._forget_closed()
            for connection, answered in self._answered.items():
                if connection.transport and time.monotonic() - answered > PATIENCE:
                    connection.transport.abort()

    async def handle(self, request: web.BaseRequest) -> web.Response:
        began = time.monotonic()
        self._in_progress += 1
        try:
            self._admit(request)
            status, body = await self._batcher.ask(Question.of(await _body(request)))
        except Refusal as refusal:
            status, body = refusal.status, refusal.body
        finally:
            self._in_progress -= 1
        self._answered[request.protocol] = now = time.monotonic()
        self._requests.count(status, now - began)
        return web.Response(status=status, body=body, headers=_HEADERS.get(status), content_type="application/json")

    def _admit(self, request: web.BaseRequest) -> None:
        if self._token:
            scheme, _, token = request.headers.get("Authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(os.fsencode(token.strip()), self._token):
                raise Refusal(401, "unauthorised: send the header Authorization: Bearer TOKEN")
        if request.path != "/predict":
            raise Refusal(404, "not found: there is only POST /predict")
        if request.method != "POST":
            raise Refusal(405, "not allowed: there is only POST /predict")
        if request.headers.get("Content-Encoding", "identity") != "identity":
            raise Refusal(415, "compressed: send the JSON as it is")
        if (request.content_length or 0) > MAX_BYTES:
            raise Refusal(413, _TOO_LARGE)
        if self._in_progress > MAX_REQUESTS:
            raise Refusal(429, f"busy: {MAX_REQUESTS} requests are in progress")


async def _body(request: web.BaseRequest) -> bytes:
    if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    body = bytearray()
    try:
        while not request.content.at_eof():
            body += await request.content.readany()
            if len(body) > MAX_BYTES:
                raise Refusal(413, _TOO_LARGE)
    except (ConnectionError, web.RequestPayloadError):
        raise Refusal(400, "cut short: the body did not arrive whole") from None
    return bytes(body)


class _TurnAway(asyncio.Protocol):
    """A connection too many."""

    def connection_made(self, transport: Any) -> None:
        transport.write(_FULL)
        transport.close()
