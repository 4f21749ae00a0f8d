"""Fixtures that start virtual boards: `lab = start_lab("agx-orin-35.4.1", "xavier-nx-35.4.1:2")`."""

from contextlib import ExitStack, contextmanager

import pytest

from jetprov.lab.errors import LabUnavailable
from jetprov.lab.fleet import Lab
from tests.needs import lacking


@contextmanager
def lab_starter(tmp_path_factory):
    with ExitStack() as labs:

        def start(*specs, directory=None):
            try:
                # Not detached, so a test run that is killed leaves no boards behind.
                lab = Lab.up(directory or tmp_path_factory.mktemp("lab"), specs, detach=False)
            except LabUnavailable as reason:
                lacking(str(reason))
            labs.callback(lab.down)
            return lab

        yield start


@pytest.fixture
def start_lab(tmp_path_factory):
    with lab_starter(tmp_path_factory) as start:
        yield start


@pytest.fixture(scope="module")
def start_module_lab(tmp_path_factory):
    with lab_starter(tmp_path_factory) as start:
        yield start
