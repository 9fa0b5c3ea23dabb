"""The HTTP server behind /metrics and the health checks."""

import socket
import sys
from collections.abc import Callable, Mapping
from http import HTTPStatus
from socketserver import ThreadingTCPServer
from typing import Any

from prometheus_client import CollectorRegistry, MetricsHandler

Check = Callable[[], str | None]
"""Says what is wrong, if anything."""


class Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, host: str, port: int, registry: CollectorRegistry, checks: Mapping[str, Check]) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.checks = checks
        super().__init__((host, port), Handler.factory(registry))

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # A scraper that hangs up is nothing to log.
            super().handle_error(request, client_address)


class Handler(MetricsHandler):
    server: Server
    timeout = 10  # Seconds for which a silent client may hold a thread.

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if path == "/metrics":
            super().do_GET()
        elif path not in self.server.checks:
            self._answer(HTTPStatus.NOT_FOUND, f"not found; there are /metrics, {', '.join(self.server.checks)}")
        elif problem := self.server.checks[path]():
            self._answer(HTTPStatus.SERVICE_UNAVAILABLE, problem)
        else:
            self._answer(HTTPStatus.OK, "ok")

    def _answer(self, status: HTTPStatus, text: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.end_headers()
        self.wfile.write(f"{text}\n".encode())
