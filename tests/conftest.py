import tarfile
from pathlib import Path

import pytest
from hypothesis import settings

from jetprov.parsing.vault_passwords import use_vault_ids
from jetprov.redaction import forget_all
from tests.needs import program

pytest_plugins = ["tests.lab_fixtures", "tests.workspace_fixtures", "tests.memory.fixtures"]

settings.register_profile("quick", derandomize=True, max_examples=100, deadline=None, database=None)
settings.load_profile("quick")

SAMPLES = Path(__file__).resolve().parents[2] / "shared" / "samples"
_FIRST = ("test_differential", "test_install", "test_molecule", "test_fault_campaign")
_SLOW = ("test_main_job", "test_field_cases", "test_probes", "test_jit", "test_library", "test_fifteen_kinds")


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="Also run the tests that take minutes.")


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(program): it runs this program; see tests/needs.py")
    config.addinivalue_line("markers", "memory: the `work` fixture has boards in memory")
    config.addinivalue_line("markers", "lab: `work` has lab boards, in a file that is marked `memory`")


def _is_on_lab_boards(item):
    fixtures = set(item.fixturenames)
    return {"start_lab", "start_module_lab"} & fixtures or (
        "work" in fixtures and not item.get_closest_marker("memory")
    )


def pytest_collection_modifyitems(items):
    """Keeps every worker busy: files with no board run while the first build the lab, and short ones last."""
    on_boards = {item.path for item in items if _is_on_lab_boards(item)}
    items.sort(
        key=lambda item: (item.path.stem not in _FIRST, item.path in on_boards, item.path.stem not in _SLOW)
    )


def pytest_runtest_setup(item):
    if item.get_closest_marker("long") and not item.config.getoption("--long"):
        pytest.skip("takes minutes: run it with --long")
    for mark in item.iter_markers("needs"):
        program(*mark.args)


@pytest.fixture(autouse=True)
def _forget_secrets():
    """They belong to the process, and one test's must not mask another's output."""
    yield
    forget_all()
    use_vault_ids([])


@pytest.fixture(scope="session")
def samples():
    """Output captured on real devices. It belongs to others, so it is kept outside the project."""
    if not SAMPLES.is_dir():
        pytest.skip("the device samples are not beside this checkout, in ../shared/samples")
    return SAMPLES


@pytest.fixture(scope="session")
def real(samples, tmp_path_factory):
    """nvcc's builds under elf/, and under caches/ what a real driver wrote for them."""
    folder = tmp_path_factory.mktemp("real")
    for name in ("caches", "elf-fixtures"):
        with tarfile.open(samples / "cuda" / f"{name}.tar.gz") as archive:
            archive.extractall(folder, filter="data")
    return folder
