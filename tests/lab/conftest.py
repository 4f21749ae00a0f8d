import pytest

from jetprov.lab.profiles import profile_names
from tests.lab_fixtures import lab_starter


@pytest.fixture(scope="package")
def fleet(tmp_path_factory):
    """One board of every profile. Tests that use it leave the boards as they found them."""
    with lab_starter(tmp_path_factory) as start:
        yield start(*profile_names())
