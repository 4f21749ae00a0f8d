"""What all verbs share: their errors, and names that survive any locale."""

import os
from typing import Any, Dict

Request = Dict[str, Any]
# Stands where the middle of a very long output was.
OUTPUT_CUT = "\n[output cut]\n"
# Stands for the path of the Python that runs the agent, in a command of Ansible's.
THE_AGENTS_PYTHON = "/jetprov-agent/python"


class Refusal(Exception):
    """A request failed. `details` go back to the controller with the message."""

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.details = details


def native(text: str) -> str:
    """The string that the OS will see as UTF-8. Python 3.6 assumes ASCII in the C locale."""
    return os.fsdecode(text.encode("utf-8", "surrogateescape"))


def portable(name: str) -> str:
    return os.fsencode(name).decode("utf-8", "surrogateescape")
