import os

import pytest

from tests.kafka.broker import broker  # noqa: F401
from tests.kafka.harness import CLIENTS, Deployment


def pytest_generate_tests(metafunc):
    """A test of a deployment runs with each client library. If either will do, it names one or gets the cheaper."""
    if "client" in metafunc.fixturenames:
        either = metafunc.definition.get_closest_marker("either_client")
        both = not either or os.environ.get("STREAMADJ_BOTH_CLIENTS")
        metafunc.parametrize("client", CLIENTS if both else either.args or ["confluent"])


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
