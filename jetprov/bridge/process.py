"""Starts the helper under one installation of Ansible, and talks to it."""

import json
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from jetprov.errors import InputError, excerpt

# The releases of ansible-core whose private parts the helper is known to fit.
OLDEST, NEWEST = (2, 16), (2, 22)
_PATIENCE_SECONDS = 120.0
_HELPER = Path(__file__).with_name("helper.py")
_FITTING = "Install ansible-core {}.{} to {}.{}, and put it on the PATH or name it in jetson_ansible.".format(
    *OLDEST, *NEWEST
)

# Given a shell command and its input, runs it on the board and gives its `code`, `stdout` and `stderr`.
RunOnBoard = Callable[[str, str], Mapping[str, object]]


class AnsibleFailed(InputError):
    """Ansible, or one of its plugins, raised an error."""


class Helper:
    """Any number of threads may ask at once."""

    def __init__(self, program: str) -> None:
        self.version, python = _version_and_python(program)
        self._door, theirs = socket.socketpair()
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        with theirs:
            # Its own session keeps Ctrl-C from ending it during a change. It ends when the door closes.
            self._process = subprocess.Popen(
                [python, "-c", _START, str(_HELPER)],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=self._errors,
                start_new_session=True,
            )
        # One whose imports do not fit fails here.
        self.ask({"verb": "find_collection", "name": "no.such", "folders": []})

    def ask(
        self,
        request: Mapping[str, object],
        on_board: RunOnBoard | None = None,
        seconds: float = _PATIENCE_SECONDS,
    ) -> Any:
        deadline = time.monotonic() + seconds
        ours, theirs = socket.socketpair()
        try:
            with ours, ours.makefile("rb") as lines:
                with theirs:
                    socket.send_fds(self._door, [b"."], [theirs.fileno()])
                message = request
                while True:
                    ours.settimeout(max(deadline - time.monotonic(), 1))
                    ours.sendall(json.dumps(message, default=str).encode() + b"\n")
                    if not (line := lines.readline()):
                        raise ConnectionResetError
                    answer = json.loads(line)
                    if "error" in answer:
                        raise AnsibleFailed(f"ansible-core {self.version} says: {excerpt(answer['error'])}")
                    if on_board is None or "value" in answer:
                        return answer["value"]
                    message = on_board(answer["run"], answer["stdin"])
        except TimeoutError:
            raise AnsibleFailed(f"Ansible did not answer within {seconds:g} s") from None
        except ConnectionError:
            self._errors.seek(0)
            said = excerpt("".join(self._errors.read().decode(errors="replace").splitlines()[-1:]))
            raise InputError(
                f"the helper under ansible-core {self.version} ended: {said}", None, _FITTING
            ) from None

    def close(self) -> None:
        self._door.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        self._process.kill()
        self._errors.close()


# Neither the working folder nor the helper's own may be searched for Python's modules.
_START = """import sys
sys.path[:] = filter(None, sys.path)
import runpy
runpy.run_path(sys.argv[1], run_name="__main__")
"""


def _version_and_python(program: str) -> tuple[str, str]:
    """Its first line would not tell, since the program may be a wrapper."""
    try:
        done = subprocess.run(
            [program, "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PATIENCE_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(
            f"jetprov cannot run {program}: {getattr(error, 'strerror', error)}", None, _FITTING
        ) from None
    version = re.search(r"\[core ((\d+)\.(\d+)\S*)\]", done.stdout)
    python = re.search(r"python version = .*\((/.*)\)$", done.stdout, re.MULTILINE)
    if version and not OLDEST <= (int(version[2]), int(version[3])) <= NEWEST:
        raise InputError(f"jetprov cannot use {program}, which is ansible-core {version[1]}", None, _FITTING)
    if not (version and python):
        said = excerpt(done.stdout + done.stderr)
        raise InputError(f"jetprov cannot understand what {program} --version says: {said!r}", None, _FITTING)
    return version[1], python[1]
