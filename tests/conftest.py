import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real corpora, which is no part of the project."""
    folder = os.environ.get("STREAMADJ_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("STREAMADJ_DATA does not name the folder of real corpora")
    return Path(folder)
