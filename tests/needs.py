"""What a test does when this machine lacks something that it needs."""

import os
import shutil

import pytest


def lacking(reason):
    """Skips the test. Under CI it fails, so that CI hides nothing."""
    if os.environ.get("CI"):
        pytest.fail(f"{reason}; CI must run this test", pytrace=False)
    pytest.skip(reason)


def program(*names):
    """The path of the first of these programs that is installed."""
    return next(filter(None, map(shutil.which, names)), None) or lacking(f"{names[0]} is not installed")
