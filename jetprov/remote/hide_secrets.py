"""Keeps a secret out of a board's process list, where every user of the board could read it."""

import posixpath

from jetprov.redaction import holds_secret
from jetprov.remote.session import Request

_SHELLS = ("sh", "bash", "dash", "ash", "zsh")
_VARIABLE = "JETPROV_SCRIPT"


def discreet(request: Request) -> Request:
    """A shell gets a script that holds a secret from its environment, which only its own user can read."""
    match request:
        case {"verb": "run", "argv": [shell, "-c", script, *rest], "expand": False} if posixpath.basename(
            shell
        ) in _SHELLS and holds_secret(script):
            return {
                **request,
                "argv": [shell, "-c", f'eval "unset {_VARIABLE}; ${_VARIABLE}"', *rest],
                "environment": {**request["environment"], _VARIABLE: script},
            }
    return request
