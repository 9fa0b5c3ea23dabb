import os
import shutil

import pytest


@pytest.fixture(scope="session")
def tool():
    """Finds a program. Without it a test skips, but in CI it fails."""

    def find(name):
        if path := shutil.which(name):
            return path
        return (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")

    return find
