import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def test_data():
    """Recordings and vectors that are too large, or not ours, to keep in the repository."""
    folder = os.environ.get("ITOK_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("ITOK_TEST_DATA does not name a folder of test data")
    return Path(folder)
