import pytest

from tests.kafka.broker import broker  # noqa: F401
from tests.kafka.harness import Deployment


@pytest.fixture
def deploy(broker, tmp_path):  # noqa: F811
    """Makes deployments on the broker, and ends all that they started."""
    made = []

    def make(**options):
        made.append(Deployment(broker.address, tmp_path, **options))
        return made[-1]

    yield make
    for deployment in made:
        deployment.close()
