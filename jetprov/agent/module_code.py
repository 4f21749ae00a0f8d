"""Completes a request that runs one of Ansible's modules, whose code crosses the link only once."""

import shlex
import sys
from typing import Dict

from .common import THE_AGENTS_PYTHON, Refusal, Request, portable

# In memory, so that a plan leaves nothing on the board.
_kept: Dict[str, str] = {}


def complete(request: Request) -> None:
    about = request["ansible"]
    if any(THE_AGENTS_PYTHON in word for word in request["argv"]) and about["python"] > list(
        sys.version_info
    ):
        raise Refusal("this Python is too old", python=sys.version.split()[0])
    python = shlex.quote(portable(sys.executable))
    request["argv"] = [word.replace(THE_AGENTS_PYTHON, python) for word in request["argv"]]
    if "digest" in about:
        if "code" in about:
            _kept[about["digest"]] = about["code"]
        if about["digest"] not in _kept:
            raise Refusal("the module's code has not been sent", lacks_code=True)
        stdin, at = request["stdin"], about["at"]
        request["stdin"] = stdin[:at] + _kept[about["digest"]] + stdin[at:]
