"""Fresh boards in memory for each test."""

import functools
from contextlib import ExitStack

import pytest

from tests.needs import lacking


@functools.cache
def _refusal():
    from tests.memory.root import Root

    try:
        Root().close()
    except PermissionError:
        return "boards in memory need root, with the right to mount"
    return None


@pytest.fixture(scope="session")
def memory_lab():
    """The class, for a test that makes its boards itself: `with memory_lab("nano-32.7.4:2") as lab:`."""
    if _refusal():
        lacking(_refusal())
    from tests.memory.lab import MemoryLab

    return MemoryLab


@pytest.fixture
def start_memory(memory_lab, tmp_path):
    """Gives a workspace: `work = start_memory("agx-orin-35.4.1:3", "nano-32.7.4")`. Call it once a test."""
    from tests.memory.lab import MemoryWorkspace

    with ExitStack() as labs:
        yield lambda *specs: MemoryWorkspace(labs.enter_context(memory_lab(*specs)), tmp_path)


@pytest.fixture
def memory(request, start_memory):
    """A workspace on the boards that the module lists in BOARDS, or else on one."""
    return start_memory(*getattr(request.module, "BOARDS", ["agx-orin-35.4.1"]))
