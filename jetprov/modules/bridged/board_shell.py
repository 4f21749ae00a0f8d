"""Runs the commands that an action plugin of Ansible's has for a board."""

import hashlib
import re
import time
from collections.abc import Mapping, Sequence

from jetprov.errors import JetprovError, UnreadableOutput
from jetprov.remote.reader import Reader, refusal
from jetprov.remote.reads import Outcome, Query, Read
from jetprov.remote.session import Answer, Request

# A module's archive, in base64. It is the same in every task, unlike the wrapper around it.
_ARCHIVE = re.compile(r"UEsDB[A-Za-z0-9+/=]{4000,}")
_OTHER_ANSIBLE = (
    "Name another Ansible for this board in jetson_ansible: ansible-core 2.16 works with Python 3.6."
)


def python_too_old(module: str, needed: Sequence[int], found: str) -> tuple[str, str]:
    """The message and its remedy."""
    oldest = ".".join(map(str, needed))
    return f"with this Ansible, {module} needs Python {oldest}, and the board has {found}", _OTHER_ANSIBLE


class _Command(Read[Outcome]):
    def __init__(self, request: Request) -> None:
        self._request = request

    def request(self) -> Request:
        return self._request


class BoardShell:
    def __init__(
        self,
        board: Reader,
        module: str,
        python: Sequence[int],
        environment: Mapping[str, str],
        seconds: float,
    ) -> None:
        self._board = board
        self._module = module
        self._python = python
        self._environment = environment
        self._deadline = time.monotonic() + seconds

    def __call__(self, command: str, stdin: str) -> dict[str, object]:
        if archive := _ARCHIVE.search(stdin):
            stdin = stdin[: archive.start()] + stdin[archive.end() :]
            place = {"digest": hashlib.sha256(archive[0].encode()).hexdigest(), "at": archive.start()}
            answer = self._send(command, stdin, place)
            if answer.get("lacks_code"):
                answer = self._send(command, stdin, {**place, "code": archive[0]})
        else:
            answer = self._send(command, stdin, {})
        if "python" in answer:
            raise JetprovError(*python_too_old(self._module, self._python, str(answer["python"])))
        if "error" in answer:
            raise refusal(answer)
        try:
            outcome = Outcome.model_validate(answer.get("value"))
        except ValueError:
            raise UnreadableOutput(f"the board's answer to {self._module}", str(answer)) from None
        if outcome.timed_out:
            raise JetprovError(f"{self._module} {outcome.ending}")
        return {"code": outcome.code, "stdout": outcome.stdout, "stderr": outcome.stderr}

    def _send(self, command: str, stdin: str, more: Mapping[str, object]) -> Answer:
        seconds = max(self._deadline - time.monotonic(), 1)
        query = Query(["/bin/sh", "-c", command], seconds, stdin, environment=self._environment, live=True)
        about = {"python": self._python, **more}
        reply = self._board.ask(_Command({**query.request(), "timed": True, "ansible": about}))
        self._board.flush()
        assert reply.answer is not None
        return reply.answer
