"""POST /predict, one message a request, against an empty handler on the same server.

Run as a program, this serves the empty handler on a port.
"""

import asyncio
import itertools
import selectors
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing

import numpy as np
from aiohttp import web

from benchmarks.kafka_parts.bench import Bench, cpu_seconds, sample, tweets
from tests.kafka.broker import free_port

HEAD = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"


async def serve_nothing(port):
    async def handle(request):
        return web.Response(body=b"{}", content_type="application/json")

    server = await asyncio.get_running_loop().create_server(web.Server(handle, access_log=None), "127.0.0.1", port)
    print("serving", flush=True)
    await server.serve_forever()


def load(port, bodies, connections, seconds):
    """Requests a second, when each connection sends the next as soon as it has its answer."""
    requests, answered = itertools.cycle([HEAD % len(body) + body for body in bodies]), 0
    with selectors.DefaultSelector() as selector, ExitStack() as sockets:
        for _ in range(connections):
            connection = sockets.enter_context(socket.create_connection(("127.0.0.1", port)))
            selector.register(connection, selectors.EVENT_READ, bytearray())
            connection.sendall(next(requests))
        began = time.monotonic()
        while time.monotonic() - began < seconds:
            for key, _ in selector.select():
                key.data.extend(key.fileobj.recv(65_536))
                if key.data.endswith(b"}"):
                    assert key.data.startswith(b"HTTP/1.1 200"), key.data
                    key.data.clear()
                    key.fileobj.sendall(next(requests))
                    answered += 1
        return answered / (time.monotonic() - began)


def predict(broker, client, options):
    ours, empty = free_port(), free_port()
    with closing(Bench(broker, client, tweets(options.corpus), predict_port=ours)) as bench:
        bench.processes.append(subprocess.Popen([sys.executable, "-m", __name__, str(empty)], stdout=subprocess.PIPE))
        bench.processes[-1].stdout.readline()
        daemon = bench.watched()
        bench.hold(200_000)()
        bench.settle(300)
        accuracy = sample(daemon, 'accuracy{authors="learned",model="adjusted"}')
        print(f"  the model has learned 200,000 tweets, with an accuracy of {accuracy:.3f}")
        bodies = [value for _, value in itertools.islice(bench.source, 20_000)]

        def measure(port, process, connections):
            before, speed = cpu_seconds(process.pid), load(port, bodies, connections, 3)
            return speed, (cpu_seconds(process.pid) - before) / (3 * speed) * 1e6

        for connections in (64, 8, 1):
            servers = (ours, daemon), (empty, bench.processes[0])
            runs = np.array([[measure(*each, connections) for each in servers] for _ in range(options.runs)])
            said = (f"{speed:,.0f}/s ({cpu:.0f} µs of CPU)" for speed, cpu in np.median(runs, axis=0))
            print(
                f"  {connections} connections: {' against '.join(said)}, {np.median(runs[:, 0, 0] / runs[:, 1, 0]):.0%}"
            )
        flood = []
        p99 = np.quantile(bench.live(10, lambda: flood.append(load(ours, bodies, 64, 10))), 0.99)
        print(f"  under {flood[0]:,.0f} requests a second, the stream's 99th percentile was {p99:.2f} s")


if __name__ == "__main__":
    asyncio.run(serve_nothing(int(sys.argv[1])))
