import pytest

from streamadj import Classifier
from streamadj.replay.parliament import generate


@pytest.fixture(scope="session")
def speeches():
    """(x, y, z). The government changes at the 3,000th."""
    return [(speech["text"], speech["party"], speech["governing"]) for speech in generate(5000, seed=3)]


@pytest.fixture(params=["track", "backdoor", "plain"])
def model(request):
    return Classifier(strategy=request.param, table_mb=1)
