from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.lab_fixtures", "tests.workspace_fixtures"]

settings.register_profile("quick", derandomize=True, max_examples=100, deadline=None, database=None)
settings.load_profile("quick")

SAMPLES = Path(__file__).resolve().parents[2] / "shared" / "samples"


@pytest.fixture(scope="session")
def samples():
    """Output captured on real devices. It belongs to others, so it is kept outside the project."""
    if not SAMPLES.is_dir():
        pytest.skip("the device samples are not beside this checkout, in ../shared/samples")
    return SAMPLES
