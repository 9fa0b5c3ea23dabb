"""POST /predict, on a real server with a model in memory. daemon/test_requests.py has it in a daemon."""

import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from typing import get_args

import pytest

from streamadj.engine import Engine
from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.threads import in_background
from streamadj.kafka.config import Config
from streamadj.kafka.daemon import Daemon
from streamadj.kafka.predict import server as serving
from streamadj.kafka.predict.answers import MAX_BYTES, MAX_RECORDS, Question, answer
from streamadj.kafka.state.replica import Replica
from streamadj.monitoring.requests import Requests
from streamadj.records.columns import Columns
from streamadj.records.parse import parse_dicts
from streamadj.settings import Settings, Strategy
from tests.kafka.harness import payload, post, speeches, until

COLUMNS = {"text": "post.body", "label": "party", "confounders": ["governing"], "keep": ["source"]}
CONFIG = {"predict_port": 0, "columns": COLUMNS, "model": {"table_mb": 1}}
TAXES, SCHOOLS = {"post": {"body": "cut taxes"}}, {"post": {"body": "fund schools"}}


@pytest.fixture
def replica():
    config, replica = Config.load(CONFIG), Replica(log=None)
    replica.engine, replica.position = Engine(config.settings()), 7
    labelled = [TAXES | {"party": "R", "governing": "a"}, SCHOOLS | {"party": "L", "governing": "a"}] * 50
    replica.engine.process(parse_dicts(labelled, config.columns).batch)
    return replica


@pytest.fixture
def serve(replica, monkeypatch):
    monkeypatch.delenv(serving.TOKEN, raising=False)
    with ExitStack() as servers:

        def start(live=lambda: replica, requests=None, **settings):
            server = serving.PredictServer(Config.load(CONFIG, **settings), live, requests or Requests())
            return servers.enter_context(server).port

        yield start


def begun(port, head=b"POST /predict HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n"):
    """A connection on which a request has been begun."""
    connection = socket.create_connection(("127.0.0.1", port), timeout=30)
    connection.sendall(head)
    return connection


def status_of(connection):
    return int(connection.recv(4096).split()[1])


def test_it_answers_in_the_deployments_names_and_changes_nothing(serve, replica):
    port, before = serve(), replica.engine.to_bytes()
    record = TAXES | {"id": "é", "time": "2020-01-01", "source": {"app": 1}}
    status, said = post(port, record)
    assert (status, said.pop("proba")["R"] > 0.6) == (200, True)
    assert said == {"id": "é", "time": "2020-01-01T00:00:00Z", "label": "R", "source": {"app": 1}, "position": 7}
    assert post(port, record | {"party": "L", "governing": ["b", "c"]}) == post(port, record)
    assert replica.engine.to_bytes() == before


@pytest.mark.parametrize("strategy", get_args(Strategy))
def test_one_plain_message_gets_the_answer_that_a_batch_would(strategy):
    engine, columns = Engine(Settings(confounders=("governing",), table_mb=1, strategy=strategy)), Columns(label=None)
    times = [None, "1970-01-01", "2024-01-08T01:02:03.25-05:30"]
    plain = [
        *speeches(300)[:5],
        *({"id": name, "time": time, "text": "É"} for name in (None, 0, 'a"') for time in times),
    ]
    others = [b"{", b"3", {"id": "a"}, {"text": "\ud83d"}, {"Text": "a"}, {"text": "a", "time": "01/02/2024"}]
    for learned in (0, 1, 300):
        engine.process([each | {"label": each["party"]} for each in speeches(300)[:learned]])
        bodies = list(map(payload, [*others[:3], *plain, *others[3:]]))
        alone, listed = ([Question([body], is_list) for body in bodies] for is_list in (False, True))
        expected = [body[1:-1] for _, body in answer(listed, engine, columns, 7)]
        assert [body for _, body in answer(alone, engine, columns, 7)] == expected


def test_a_plain_message_is_answered_without_a_batch_and_changes_nothing(serve, replica, monkeypatch):
    monkeypatch.setitem(CONFIG, "columns", {"label": "party"})
    port, before, record = serve(), replica.engine.to_bytes(), {"text": "cut taxes"}
    (expected,) = post(port, [record])[1]
    with replica.lock:
        waiting = in_background(lambda: post(port, record))
        assert not wait([waiting], 0.1).done
    assert waiting.result() == (200, expected)
    monkeypatch.setattr(Engine, "score", None)
    assert (post(port, record), replica.engine.to_bytes()) == ((200, expected), before)


def test_a_list_gets_an_answer_for_each_record_in_its_place(serve):
    port = serve()
    status, answers = post(port, [SCHOOLS, {"id": 1}, 3, TAXES | {"time": "soon"}, TAXES])
    assert status == 200
    assert [(each.get("id"), each.get("label")) for each in answers[::4]] == [("0", "L"), ("4", "R")]
    assert answers[1] == {"error": "no text: expected in post.body"}
    assert answers[2]["error"].startswith("not an object")
    assert "soon" in answers[3]["error"]
    assert post(port, []) == (200, [])


@pytest.mark.parametrize("body", [b"", b"{", b"[{", b"\xff", b'["\xff"', b"3", b"{}", b"[" * 100_000])
def test_what_is_no_message_gets_400(serve, body):
    status, said = post(serve(), body)
    assert (status, list(said)) == (400, ["error"])


def test_requests_that_are_scored_together_get_their_own_answers(serve):
    port = serve()
    bodies = [[TAXES, {}, SCHOOLS], SCHOOLS | {"id": "x"}, {"id": "y"}, TAXES, []] * 40
    alone = [post(port, body) for body in bodies[:5]]
    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(lambda body: post(port, body), bodies)) == alone * 40


def test_size_has_limits(serve):
    port = serve()
    assert post(port, [TAXES] * MAX_RECORDS)[0] == 200
    assert post(port, [TAXES] * (MAX_RECORDS + 1))[0] == 413
    assert post(port, json.dumps(TAXES).encode().ljust(MAX_BYTES))[0] == 200
    with begun(port, b"POST /predict HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n" % (MAX_BYTES + 1)) as told:
        assert status_of(told) == 413  # Before any of the body is sent.
    assert post(port, iter([b" " * 65_536] * 17))[0] == 413  # In chunks, so with no length told.


def test_other_requests_are_named(serve):
    port = serve()
    assert post(port, TAXES, path="/")[0] == 404
    assert post(port, TAXES, method="PUT")[0] == 405
    assert post(port, TAXES, headers={"Content-Encoding": "gzip"})[0] == 415
    with begun(port, b"POST /predict HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n") as curl:
        assert status_of(curl) == 100


def test_too_many_requests_get_429_at_once_while_the_journal_has_the_engine(serve, replica, monkeypatch):
    monkeypatch.setattr(serving, "MAX_REQUESTS", 3)
    port = serve()
    with ThreadPoolExecutor(4) as pool:
        with replica.lock:
            asked = [pool.submit(post, port, TAXES) for _ in range(4)]
            until(lambda: any(each.done() for each in asked))
            assert [each.result()[0] for each in asked if each.done()] == [429]
        assert sorted(each.result()[0] for each in asked) == [200, 200, 200, 429]


def test_slow_clients_hold_nobody_up_and_are_let_go(serve, replica, monkeypatch):
    monkeypatch.setattr(serving, "PATIENCE", 1.0)
    port = serve()
    with begun(port) as in_body, begun(port, b"POST /pre") as in_head, begun(port, b"") as silent:
        assert post(port, TAXES)[0] == 200
        assert replica.lock.acquire(timeout=0.5)
        assert [each.recv(1) for each in (in_body, in_head, silent)] == [b""] * 3


def test_too_many_connections_get_429(serve, monkeypatch):
    monkeypatch.setattr(serving, "MAX_CONNECTIONS", 2)
    port = serve()
    with begun(port), begun(port), begun(port, b"") as third:
        assert status_of(third) == 429

    def served():
        with begun(port, b"GET / HTTP/1.1\r\nHost: a\r\n\r\n") as later:
            return status_of(later) == 404

    until(served)


def test_a_process_that_is_not_ready_gives_503_and_all_is_counted(serve, replica):
    requests, live = Requests(), [None]
    port = serve(lambda: live[-1], requests)
    with closing(HTTPConnection("127.0.0.1", port)) as kept:
        assert post(kept, TAXES)[0] == 503
        live.append(replica)
        assert [post(kept, TAXES)[0] for _ in range(2)] == [200, 200]
    statuses, seconds = requests.metrics()
    assert {each.labels["code"]: each.value for each in statuses.samples if each.value} == {"200": 2, "503": 1}
    assert [each.value for each in seconds.samples if each.name.endswith("_count")] == [2]


def test_a_token_is_demanded_where_one_is_set(serve, monkeypatch):
    monkeypatch.setenv(serving.TOKEN, "sesame\n")
    port = serve()
    tried = ["", "Bearer", "Bearer sesam", "Bearer sésame", "Basic sesame", "Bearer sesame", "bearer sesame"]
    assert [post(port, TAXES, headers={"Authorization": each})[0] for each in tried] == [401] * 5 + [200] * 2


def test_it_does_not_listen_beyond_loopback_without_a_token(serve):
    for host in ("0.0.0.0", "::"):
        with pytest.raises(StreamadjError, match="set a token in STREAMADJ_PREDICT_TOKEN"):
            serve(predict_host=host)
    with pytest.raises(StreamadjError, match=r"cannot serve predictions on 127\.0\.0\.1"):
        serve(predict_port=serve())


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "aiohttp", None)
    monkeypatch.delitem(sys.modules, serving.__name__)
    with pytest.raises(StreamadjError, match=r"pip install 'streamadj\[http\]'"):
        Daemon(Config.load(CONFIG, metrics_port=0, bootstrap="127.0.0.1:1")).run()
