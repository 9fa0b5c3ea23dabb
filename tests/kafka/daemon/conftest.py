import pytest

from streamadj.kafka.tasks import snapshotting
from tests.kafka.broker import Broker, require_java


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """One for all these modules, in whatever order a worker of pytest-xdist gets them: it takes seconds to start."""
    require_java()
    with Broker(tmp_path_factory.mktemp("broker")) as running:
        yield running


@pytest.fixture(autouse=True)
def soon_idle(monkeypatch):
    """It matters only where `history` is a few seconds."""
    monkeypatch.setattr(snapshotting, "IDLE_SECONDS", 0.5)
