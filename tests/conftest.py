import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    """The folder of public recordings, with the acceptance experiments in `../acceptance`."""
    if not (folder := os.environ.get("ECHOLENS_REFERENCE_DATA")):
        pytest.skip("ECHOLENS_REFERENCE_DATA is not set")
    return Path(folder).resolve()
