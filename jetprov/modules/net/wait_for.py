"""`wait_for`: until a port answers, or a file is there. Only `apply` waits; a plan looks once."""

import json
import re
import time
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from jetprov.argument_types import AnyPath
from jetprov.errors import UnreadableOutput
from jetprov.modules.contract import Change, MissingPrerequisite, Module, Situation
from jetprov.parsing.arguments import Arguments, Word
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Query
from jetprov.remote.steps import Run, Step

# Runs on the board, under Python 3.6. It prints the regular expression's groups, or null if it gave up.
_WAIT = """
import json, os, re, socket, sys, time
it = json.load(sys.stdin)

def pieces():
    if it["path"]:
        path = os.path.expanduser(it["path"].encode(errors="surrogateescape"))
        os.stat(path)
        yield b""
        with open(path, "rb") as file:
            yield file.read()
    elif it["port"]:
        with socket.create_connection((it["host"], it["port"]), it["connect_timeout"]) as link:
            yield b""
            yield from iter(lambda: link.recv(4096), b"")

def look():
    text, end = b"", time.monotonic() + it["connect_timeout"]
    try:
        for piece in pieces():
            text += piece
            found = re.search(it["search_regex"] or "", text.decode(errors="replace"), re.M)
            if found or time.monotonic() > end:
                return found and [found.groups(), found.groupdict()]
    except OSError as error:
        if isinstance(error, PermissionError):
            sys.exit(str(error))

def met():
    return look() if it["state"] in ("started", "present") else None if look() else [[], {}]

deadline = time.monotonic() + it["timeout"]
time.sleep(it["delay"])
answer = met()
while not answer and time.monotonic() < deadline:
    time.sleep(max(0, min(it["sleep"], deadline - time.monotonic())))
    answer = met()
print(json.dumps(answer))
"""
_ARGV = ("python3", "-Ic", _WAIT)
_DAY = 86400


class WaitForArguments(Arguments):
    port: int | None = Field(None, gt=0, lt=65536, description="A TCP port.")
    host: Word = Field("127.0.0.1", description="The port's host, as the board sees it.")
    path: AnyPath | None = Field(
        None, description="A file. With neither this nor `port`, it waits out `timeout`."
    )
    search_regex: Word | None = Field(None, description="What the file must hold, or the port must say.")
    state: Literal["started", "present", "stopped", "absent"] = Field(
        "started", description="The first two wait for it to be there, the others for it to be gone."
    )
    timeout: float = Field(300, ge=0, le=_DAY, description="Seconds in all.")
    delay: float = Field(0, ge=0, le=_DAY, description="Seconds before the first look.")
    sleep: float = Field(1, gt=0, le=_DAY, description="Seconds between looks.")
    connect_timeout: float = Field(5, gt=0, le=100, description="Seconds for one look at a port.")
    msg: Word | None = Field(None, description="What the task fails with.")

    @field_validator("search_regex")
    @classmethod
    def _compiles(cls, value: str | None) -> str | None:
        try:
            re.compile(value or "")
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from None
        return value

    @model_validator(mode="after")
    def _one_thing(self) -> "WaitForArguments":
        if self.port and self.path:
            raise ValueError("give either 'port' or 'path'")
        return self


class WaitFor(Module[WaitForArguments, Any]):
    """Waits on the board for a port or a file. A plan does not wait, but looks once."""

    name = "wait_for"
    Arguments = WaitForArguments
    reads_ahead = False
    _began: float | None = None

    def preparation(self, situation: Situation) -> Sequence[Step]:
        wanted, self._began = self.arguments, time.monotonic()
        state = {} if wanted.port or wanted.path else {"state": "started"}
        order = json.dumps(wanted.model_dump() | state)
        return [Run(_ARGV, wanted.timeout + wanted.delay + 300, order, label="the wait")]

    def observe(self, board: Reader, situation: Situation) -> Any:
        wanted = self.arguments
        if not (wanted.port or wanted.path):
            return [[], {}]
        order = json.dumps(wanted.model_dump() | {"timeout": 0, "delay": 0})
        text = board.get(Query(_ARGV, stdin=order, live=True)).answer("the wait")
        try:
            return json.loads(text)
        except ValueError:
            raise UnreadableOutput("the result of the wait", text) from None

    def diff(self, state: Any, situation: Situation) -> Change:
        wanted = self.arguments
        elapsed = int(time.monotonic() - self._began) if self._began else 0
        if not state:
            thing = wanted.path or f"{wanted.host}:{wanted.port}"
            thing = f"'{wanted.search_regex}' in {thing}" if wanted.search_regex else thing
            how = "not" if wanted.state in ("started", "present") else "still"
            raise MissingPrerequisite(
                wanted.msg or f"{thing} is {how} there" + f" after {elapsed} s" * bool(self._began)
            )
        return Change(result={"elapsed": elapsed, "match_groups": state[0], "match_groupdict": state[1]})
