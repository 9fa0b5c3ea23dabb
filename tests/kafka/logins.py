"""Local stand-ins for login services. Their tokens are unsigned, which a test broker can be told to accept."""

import base64
import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

from tests.kafka.broker import free_port

PASSWORD = "correct-horse"


def token(user, seconds=600, scope="kafka"):
    claims = {"sub": user, "scope": scope, "iat": time.time() - 1, "exp": time.time() + seconds}
    parts = (base64.urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=") for part in ({"alg": "none"}, claims))
    return b".".join([*parts, b""]).decode()


@contextmanager
def token_server(seconds=600, grace=0):
    """Has its ``url``, and the tokens that it has ``granted``, for that many seconds and an unstated ``grace``."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            user, _, password = base64.b64decode(self.headers["Authorization"].split()[1]).decode().partition(":")
            if password != PASSWORD or form["grant_type"] != ["client_credentials"]:
                return self.send_error(401)
            server.granted.append(token(user, seconds + grace, *form.get("scope", ["none"])))
            self.send_response(200)
            self.end_headers()
            return self.wfile.write(json.dumps({"access_token": server.granted[-1], "expires_in": seconds}).encode())

    with _serving(Handler) as server:
        server.url, server.granted = f"{server.url}/token", []
        yield server


@contextmanager
def role_server():
    """A stand-in for AWS's STS. It has the session ``names`` that were asked for. Its keys soon need renewal."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            server.names += form["RoleSessionName"]
            expires = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 300))
            keys = {"AccessKeyId": "MADEUP", "SecretAccessKey": "a", "SessionToken": "b", "Expiration": expires}
            inner, action = "".join(f"<{name}>{value}</{name}>" for name, value in keys.items()), form["Action"][0]
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f"<R><{action}Result><Credentials>{inner}</Credentials></{action}Result></R>".encode())

    with _serving(Handler) as server:
        server.names = []
        yield server


@contextmanager
def _serving(handler):
    handler.log_message = lambda *_: None
    with ThreadingHTTPServer(("127.0.0.1", free_port()), handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
