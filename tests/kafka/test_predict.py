"""POST /predict, on a real server with a model in memory. daemon/test_requests.py has it in a daemon."""

import json
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest

from streamadj import encoder
from streamadj.engine import Engine
from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.threads import in_background
from streamadj.kafka.config import Config
from streamadj.kafka.daemon import Daemon
from streamadj.kafka.predict import connections
from streamadj.kafka.predict import server as serving
from streamadj.kafka.predict.answers import MAX_BYTES, MAX_RECORDS
from streamadj.kafka.predict.locate import Absent, Local, Remote
from streamadj.kafka.predict.simple import Simple
from streamadj.monitoring.process import Requests
from streamadj.records.columns import Columns
from streamadj.records.parse import parse_dicts
from tests.kafka.harness import post, until
from tests.replay.test_other_models import make_encoder

COLUMNS = {"text": "post.body", "label": "party", "confounders": ["governing"], "keep": ["source"]}
CONFIG = {"predict_port": 0, "columns": COLUMNS, "model": {"table_mb": 1}}
TAXES, SCHOOLS = {"post": {"body": "cut taxes"}}, {"post": {"body": "fund schools"}}


@pytest.fixture
def replica():
    config = Config.load(CONFIG)
    replica = Local(Engine(config.settings()), 7, threading.Lock())
    labelled = [TAXES | {"party": "R", "governing": "a"}, SCHOOLS | {"party": "L", "governing": "a"}] * 50
    replica.engine.process(parse_dicts(labelled, config.columns).batch)
    return replica


@pytest.fixture
def serve(replica, monkeypatch):
    monkeypatch.delenv(serving.TOKEN, raising=False)
    with ExitStack() as servers:

        def start(locate=lambda _: replica, requests=None, **settings):
            config = Config.load(CONFIG, **settings)
            server = serving.PredictServer(config, locate, requests or Requests(), lambda: config.columns)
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


def test_a_request_waits_while_the_journal_has_the_engine(serve, replica):
    port = serve()
    with replica.lock:
        waiting = in_background(lambda: post(port, TAXES))
        assert not wait([waiting], 0.1).done
    assert waiting.result(30)[0] == 200


def test_a_list_gets_an_answer_for_each_record_in_its_place(serve):
    port = serve()
    status, answers = post(port, [SCHOOLS, {"id": 1}, 3, TAXES | {"time": "soon"}, TAXES])
    assert status == 200
    assert [(each.get("id"), each.get("label")) for each in answers[::4]] == [("0", "L"), ("4", "R")]
    assert answers[1] == {"error": "no text: expected in post.body"}
    assert answers[2]["error"].startswith("not an object")
    assert "soon" in answers[3]["error"]
    assert post(port, []) == (200, [])


@pytest.fixture
def serve_model(serve, monkeypatch):
    """Serves a model with other columns and settings, which has learned some records."""

    def start(records, columns, elsewhere=(), encode=lambda batch: batch, **model):
        monkeypatch.setitem(CONFIG, "columns", columns)
        monkeypatch.setitem(CONFIG, "model", {"table_mb": 1} | model)
        config = Config.load(CONFIG)
        here = Local(Engine(config.settings()), 7, threading.Lock())
        here.engine.process(encode(parse_dicts(records, config.columns).batch))
        return serve(lambda name: dict(elsewhere).get(name, here)), here.engine

    return start


def test_a_tenant_is_answered_by_its_own_model_or_sent_to_where_that_is(serve_model):
    sides = {"a": {"cut": "R", "fund": "L"}, "b": {"cut": "no", "fund": "yes"}}
    records = [{"shop": shop, "text": text, "label": y} for shop in sides for text, y in sides[shop].items()] * 20
    elsewhere = {"far": Remote("http://127.0.0.1:1"), "moving": Absent("it is being loaded", lasting=False)}
    port, _ = serve_model(records, {"model_per": "shop"}, elsewhere)
    a, b, far, moving, unknown = ({"shop": shop, "text": "cut"} for shop in ("a", "b", "far", "moving", "c"))
    assert [post(port, each)[0] for each in (a, far, moving, unknown, {"text": "cut"})] == [200, 307, 503, 404, 400]
    status, answers = post(port, [b, far, a, unknown])
    assert (status, answers[1]["location"], list(answers[3])) == (200, "http://127.0.0.1:1/predict", ["error"])
    assert [(each["model"], each["label"], len(each["proba"])) for each in answers[::2]] == [
        ("b", "no", 2),
        ("a", "R", 2),
    ]
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("POST", "/predict", json.dumps([far, {}, far]))
        with connection.getresponse() as response:
            assert (response.status, response.headers["Location"]) == (307, "http://127.0.0.1:1/predict")


def test_vectors_and_suggestions_are_scored_and_a_bad_one_spoils_only_its_record(serve_model):
    records = [{"v": [sign, 0.5], "llm": y, "label": y} for sign, y in ((1, "up"), (-1, "down"))] * 100
    port, _ = serve_model(records, {"vectors": ["v"], "suggestions": ["llm"]})
    asked = [
        {"v": [1, 0.5]},
        {"v": [1, 2, 3]},
        {"v": [-1, 0.5]},
        {"v": [1, "NaN"]},
        {"llm": "down"},
        {"llm": {"up": 1}},
    ]
    answers = post(port, asked)[1]
    assert [each.get("label") for each in answers] == ["up", None, "down", None, "down", "up"]
    assert ["3" in answers[1]["error"], "vector" in answers[3]["error"]] == [True, True]
    assert [post(port, each)[0] for each in asked] == [200, 400, 200, 400, 200, 200]


def test_the_models_encoder_runs_on_requests_and_no_other_does(serve_model, tmp_path):
    for seed, name in enumerate("ab"):
        make_encoder(tmp_path / name, seed)
    right = encoder.load(str(tmp_path / "a"))
    records = [{"text": f"{y}{i}", "label": y} for i in range(100) for y in ("pos", "neg")]
    unseen = [{"text": f"{y}{i}"} for i in range(200, 210) for y in ("pos", "neg")]
    model = {"encode": right.add_vectors, "encoder_digest": right.digest}
    port, _ = serve_model(records, {}, encoder=str(tmp_path / "a"), **model)
    assert [each["label"] for each in post(port, unseen)[1]] == ["pos", "neg"] * 10
    status, said = post(serve_model(records, {}, encoder=str(tmp_path / "b"), **model)[0], unseen)
    assert (status, "not the one that the model learned from" in said["error"]) == (503, True)


@pytest.mark.parametrize("columns", [{}, {"model_per": "shop"}, {"id": None, "missing": "a"}, {"time_zone": "UTC-7"}])
def test_a_record_alone_gets_the_answer_that_it_gets_in_a_list(serve_model, columns):
    """Alone, a record that needs no cleaning is not parsed as a batch."""
    port, _ = serve_model([{"shop": shop, "text": y, "label": y} for shop in ("a", "7") for y in "xyzx"], columns)
    values = {
        "id": [None, "a", " a", "é-1", 7, -7, 2**70, 7.0, "7.0", "1e+18", True, "", "NaN", "x" * 2000, ["a"]],
        "time": [None, "2020-01-02 03:04:05", "2020-01-02T03:04:05.5+05:30", "2020-02-30T00:00:00Z", "2020", 5, ""],
        "text": [None, "", " ", "y", "é\0", "half \ud83d", 7, ["y"]],
        "shop": [None, 7, "7.0", " a", "A", ""],
        "ID": ["b"],
        "Time ": ["2021-01-01"],
        "other": [{"id": 1}],
    }
    records = [{"shop": "a", "text": "x y"} | {field: value} for field in values for value in values[field]]
    assert [post(port, record)[1] for record in records] == [post(port, [record])[1][0] for record in records]
    assert Simple.of(json.dumps(records[1]).encode(), Columns(label=None, author=None)) == ("a", None, "x y", None)


def test_a_failure_is_logged_and_answered_and_the_engine_is_let_go(serve_model, monkeypatch, caplog):
    port, engine = serve_model([{"text": "a", "label": "a"}], {})
    with monkeypatch.context() as patch:
        for method in ("score", "score_text"):
            patch.setattr(engine, method, None)
        assert [post(port, body)[0] for body in ({"text": "a"}, [{"text": "a"}])] == [500, 500]
    assert (caplog.text.count("cannot answer"), post(port, {"text": "a"})[0]) == (2, 200)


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


def head(length):
    return b"POST /predict HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n" % length


def is_open(connection):
    connection.setblocking(False)
    try:
        connection.recv(4096)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def test_a_stalled_request_is_let_go_and_an_idle_connection_is_kept_for_a_proxy(serve, monkeypatch):
    port = serve()
    with closing(HTTPConnection("127.0.0.1", port)) as idle:
        assert post(idle, TAXES)[0] == 200
        with monkeypatch.context() as patch, begun(port) as in_body, begun(port, b"POST /pre") as in_head:
            patch.setattr(connections, "PATIENCE", 0)
            assert [status_of(each) for each in (in_body, in_head)] == [408, 408]
        assert post(idle, TAXES)[0] == 200


def test_stalled_uploads_lock_nobody_out(serve, monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 2 * serving.MAX_REQUESTS)
    monkeypatch.setattr(connections, "STALLED_AFTER", 0)
    port = serve()
    with closing(HTTPConnection("127.0.0.1", port)) as idle, ExitStack() as sockets:
        assert post(idle, TAXES)[0] == 200
        stalled = [sockets.enter_context(begun(port)) for _ in range(2 * serving.MAX_REQUESTS - 2)]
        assert post(port, TAXES)[0] == 200
        stalled += [sockets.enter_context(begun(port)) for _ in range(20)]
        assert (post(port, TAXES)[0], post(idle, TAXES)[0], status_of(stalled[0])) == (200, 200, 408)


def test_stalled_uploads_hold_little_memory(serve, monkeypatch):
    monkeypatch.setattr(connections, "MAX_UNFINISHED_BYTES", 2 * MAX_BYTES)
    monkeypatch.setattr(connections, "PATIENCE", 3600)
    port = serve()
    with ExitStack() as sockets:
        stalled = [sockets.enter_context(begun(port, head(MAX_BYTES) + bytes(MAX_BYTES // 4))) for _ in range(40)]
        until(lambda: sum(map(is_open, stalled)) < 8)
        assert post(port, json.dumps(TAXES).encode().ljust(MAX_BYTES))[0] == 200


def test_a_process_that_is_not_ready_gives_503_and_all_is_counted(serve, replica):
    requests, live = Requests(), [Absent("starting", lasting=False)]
    port = serve(lambda _: live[-1], requests)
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
    with pytest.raises(StreamadjError, match=r"pip install '\.\[http\]'"):
        Daemon(Config.load(CONFIG, metrics_port=0, bootstrap="127.0.0.1:1")).run()
