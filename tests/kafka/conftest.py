import pytest

from tests.kafka.broker import broker  # noqa: F401
from tests.kafka.harness import CLIENTS, Deployment


@pytest.fixture(params=CLIENTS)
def client(request):
    """Every test of a deployment runs with each client library."""
    return request.param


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
