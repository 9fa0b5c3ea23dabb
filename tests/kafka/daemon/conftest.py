import pytest

from tests.kafka.broker import Broker, require_java


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """One for all these modules, in whatever order a worker of pytest-xdist gets them: it takes seconds to start."""
    require_java()
    with Broker(tmp_path_factory.mktemp("broker")) as running:
        yield running
