import pytest

from tests.kafka.broker import Broker, require_java


@pytest.fixture(scope="package")
def broker(tmp_path_factory):
    """One for all these modules, as a broker takes seconds to start."""
    require_java()
    with Broker(tmp_path_factory.mktemp("broker")) as running:
        yield running
