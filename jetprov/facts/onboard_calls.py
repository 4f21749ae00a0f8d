"""Calls a function of `onboard` on a board, as a read."""

import base64
import functools
import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import resources
from typing import Any, ClassVar

from jetprov.errors import JetprovError, UnreadableOutput
from jetprov.remote.reader import Reader
from jetprov.remote.reads import QUICK_SECONDS, Outcome, Query, Read
from jetprov.remote.session import Request

_PACKAGE = "jetprov.facts.onboard"
_FILES = ("jetprov.cuda.fatbin", f"{_PACKAGE}.files")
_MODULES = {
    "files": _FILES,
    "census": (*_FILES, f"{_PACKAGE}.services", f"{_PACKAGE}.census"),
    "driver": (*_FILES, f"{_PACKAGE}.driver"),
    "workload": (f"{_PACKAGE}.workload",),
    "docker_census": (f"{_PACKAGE}.docker_api", f"{_PACKAGE}.docker_census"),
    "web": (f"{_PACKAGE}.web",),
}
# The answer is the last line, since a driver may print lines of its own.
_LOADER = """\
import base64, json, sys, types, zlib
call = json.load(sys.stdin)
for name, source in call["sources"]:
    module = sys.modules[name] = types.ModuleType(name)
    exec(compile(source, name, "exec"), vars(module))
try:
    answer = getattr(module, call["function"])(*call["arguments"])
except (OSError, ValueError) as error:
    sys.exit(str(error))
print("\\n" + base64.b64encode(zlib.compress(json.dumps(answer).encode(), 1)).decode())
"""
PROGRAM = ("python3", "-ISB", "-c", _LOADER)
# The agent keeps 4 MiB of a program's output, and an exchange carries 64 MiB.
_BYTES_A_CALL, _CALLS_AN_EXCHANGE = 2 << 20, 12
_LARGEST_ANSWER = 256 << 20


@functools.cache
def _source(module: str) -> str:
    package, _, name = module.rpartition(".")
    return resources.files(package).joinpath(f"{name}.py").read_text("utf-8")


@dataclass(frozen=True)
class Call(Read[Any]):
    """`function` is FILE.NAME, and `doing` completes "cannot ..." for when it fails."""

    function: str
    arguments: Sequence[object] = field(repr=False)
    doing: str
    user: str | None = None
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    timeout: float = QUICK_SECONDS
    # Where a FILE is that is not among the facts' own.
    package: ClassVar[str] = _PACKAGE

    @property
    def stdin(self) -> str:
        file, function = self.function.split(".")
        modules = _MODULES.get(file) or [f"{self.package}.{file}"]
        sources = [(module, _source(module)) for module in modules]
        return json.dumps({"sources": sources, "function": function, "arguments": self.arguments})

    def request(self) -> Request:
        # Python 3.6 takes the encoding of paths from the locale.
        environment = {**self.environment, "LC_ALL": "C.UTF-8"}
        live = self.function.startswith("workload.")
        query = Query(PROGRAM, self.timeout, self.stdin, "/", environment, live=live)
        return {**query.request(), "user": self.user}

    def parse(self, value: Any) -> Any:
        outcome = Outcome.model_validate(value)
        if not outcome.ok:
            said = outcome.stderr.strip().splitlines()
            reason = said[-1] if said and outcome.code == 1 else outcome.summary("python3")
            raise JetprovError(f"cannot {self.doing}: {reason}")
        try:
            packed = base64.b64decode(outcome.stdout.rstrip().rpartition("\n")[2], validate=True)
            return json.loads(zlib.decompressobj().decompress(packed, _LARGEST_ANSWER))
        except (zlib.error, ValueError):
            raise UnreadableOutput(f"the answer of {self.function}", outcome.stdout) from None


def fetch(board: Reader, ranges: Sequence[tuple[str, int, int]], user: str | None = None) -> list[bytes]:
    """Parts of files, each given by path, offset and size."""
    calls: list[list[tuple[int, tuple[str, int, int]]]] = []
    room = 0
    for number, (path, start, size) in enumerate(ranges):
        for at in range(start, start + size, _BYTES_A_CALL):
            piece = min(_BYTES_A_CALL, start + size - at)
            if piece > room:
                calls.append([])
                room = _BYTES_A_CALL
            calls[-1].append((number, (path, at, piece)))
            room -= piece
    contents = [bytearray() for _ in ranges]
    for first in range(0, len(calls), _CALLS_AN_EXCHANGE):
        replies = [
            (call, board.ask(Call("files.ranges", [[piece for _, piece in call]], "read a file", user)))
            for call in calls[first : first + _CALLS_AN_EXCHANGE]
        ]
        for call, reply in replies:
            for (number, _), chunk in zip(call, reply.value, strict=True):
                contents[number] += base64.b64decode(chunk)
    return list(map(bytes, contents))
