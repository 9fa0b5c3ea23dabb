"""POST /predict in a running deployment."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from streamadj.records.parse import parse_dicts
from tests.kafka.harness import by_id, metric, post, predictions_of, speeches, until

pytestmark = [pytest.mark.kafka, pytest.mark.either_client]


def test_every_process_answers_as_the_model_does_and_a_flood_changes_nothing(deploy):
    deployment, (*records, last) = deploy(predict_port=0), speeches(3000)
    scorer = deployment.start(role="scorer", wait=False)
    assert post(until(lambda: scorer.predict_port), last)[0] == 503  # There is no model yet.
    learner, flooding = deployment.start(role="learner"), threading.Event()

    def flood():
        statuses = set()
        while not statuses or flooding.is_set():
            statuses.add(post(learner.predict_port, records[:200])[0])
        return statuses

    flooding.set()
    with ThreadPoolExecutor() as pool:
        floods = [pool.submit(flood) for _ in range(4)]
        try:
            deployment.send(records)
            position = deployment.settle()["position"]
        finally:
            flooding.clear()
    assert [each.result() for each in floods] == [{200}] * 4
    until(lambda: metric(scorer, "journal_position") == position, what="the scorer to catch up")
    answers = [post(each.predict_port, last)[1] for each in (learner, scorer)]
    deployment.send([last])
    deployment.settle()

    predictions = deployment.read("predictions")
    [scored] = deployment.undisturbed(records)[0].score(parse_dicts([last], deployment.config.columns).batch)
    assert answers == [scored | {"position": position}] * 2
    engine, output = deployment.undisturbed([*records, last])
    assert by_id(predictions) == by_id(predictions_of(output))
    assert deployment.model().to_bytes() == engine.to_bytes()
    assert metric(scorer, "predict_requests_total") == 2


def test_requests_are_answered_while_the_brokers_are_away(deploy, broker):
    deployment, (*records, last) = deploy(predict_port=0, session_timeout="2s"), speeches(300)
    deployment.send(records)
    daemons = deployment.start(), deployment.start()
    deployment.settle()
    expected = post(daemons[0].predict_port, last)[1]["proba"]

    def answers():
        return [post(daemon.predict_port, last)[1].get("proba") for daemon in daemons]

    def all_have(connected):
        assert answers() == [expected] * 2
        return [(metric(daemon, "connected"), metric(daemon, "ready")) for daemon in daemons] == [(connected, 1)] * 2

    until(lambda: answers() == [expected] * 2)
    broker.process.send_signal(signal.SIGSTOP)
    try:
        until(lambda: all_have(connected=0))
    finally:
        broker.process.send_signal(signal.SIGCONT)
    until(lambda: all_have(connected=1))
