import os
import signal

import pytest

from tests.kafka.broker import broker  # noqa: F401
from tests.kafka.harness import CLIENTS, Deployment


def pytest_generate_tests(metafunc):
    """A test of a deployment runs with each client library. If either will do, it names one or gets the cheaper."""
    if "client" in metafunc.fixturenames:
        either = metafunc.definition.get_closest_marker("either_client")
        both = not either or os.environ.get("STREAMADJ_BOTH_CLIENTS")
        metafunc.parametrize("client", CLIENTS if both else either.args or ["confluent"])


@pytest.fixture(autouse=True)
def deadline():
    """Many tests expect `consume` to refuse something. If it did not, it would run for ever."""
    earlier = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test has not ended in 10 minutes"))
    signal.alarm(600)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, earlier)


@pytest.fixture
def deploy(broker, client, tmp_path):  # noqa: F811
    """Makes deployments on the broker, and ends all that they started."""
    made = []

    def make(**options):
        made.append(Deployment(broker.address, tmp_path, **{"client": client} | options))
        return made[-1]

    yield make
    for deployment in made:
        deployment.close()
