import os
import zlib

import pytest

from tests.kafka.broker import broker  # noqa: F401
from tests.kafka.harness import CLIENTS, Deployment


def pytest_generate_tests(metafunc):
    """A test of a deployment runs with each client library, or, if either will do, with one that its name picks."""
    if "client" in metafunc.fixturenames:
        one = metafunc.definition.get_closest_marker("either_client") and not os.environ.get("STREAMADJ_BOTH_CLIENTS")
        picked = CLIENTS[zlib.crc32(metafunc.function.__name__.encode()) % len(CLIENTS)]
        metafunc.parametrize("client", [picked] if one else CLIENTS)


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
