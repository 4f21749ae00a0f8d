"""Programs that run in a throw-away container, with NVIDIA's runtime and no network."""

import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib import resources
from typing import Any, TypeVar

from jetprov.errors import JetprovError, NotInstalled
from jetprov.facts.onboard_calls import PROGRAM
from jetprov.remote.hide_secrets import discreet
from jetprov.remote.reader import Reader, Reply
from jetprov.remote.reads import NOT_FOUND, Outcome, Program, Read
from jetprov.remote.session import Request

T = TypeVar("T")
ProgramT = TypeVar("ProgramT", bound=Program)

# Standard input belongs to the program inside, and a command line is public.
_LOADER = """\
import json, os, sys, types
sources, order = json.loads(os.environ.pop("JETPROV_PROBE"))
for name, source in sources:
    module = sys.modules[name] = types.ModuleType(name)
    exec(compile(source, name, "exec"), vars(module))
sys.exit(module.run(order))
"""
# They begin the last line of standard error when the program could not be started.
_ABSENT, _FAILED = "jetprov: absent: ", "jetprov: no container: "
_PACKAGE = "jetprov.facts.onboard"


@dataclass(frozen=True)
class Place:
    """An image, or a deployed container whose image, mounts, user and environment are taken."""

    image: str | None = None
    container: str | None = None
    # Paths of the board, at the same paths inside. Those that the board lacks are left out.
    readable: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"the image {self.image}" if self.image else f"the container {self.container}"

    def program(self, program: ProgramT) -> ProgramT:
        return replace(program, **self.outer({"verb": "run", **vars(program)}))

    def outer(self, request: Request, scratch: str = "") -> dict[str, Any]:
        """The fields of a request to run a program that differ when it runs here."""
        inner = discreet(request)
        order = {
            **{key: inner[key] for key in ("argv", "cwd", "timeout")},
            "environment": {**inner["environment"], **({"TMPDIR": scratch} if scratch else {})},
            "image": self.image,
            "container": self.container,
            "scratch": scratch,
            "absent": _ABSENT,
            "failed": _FAILED,
            "mounts": dict.fromkeys(self.readable, False) | dict.fromkeys((*self.writable, scratch), True),
        }
        files = resources.files(_PACKAGE)
        sources = [
            (f"{_PACKAGE}.{name}", files.joinpath(f"{name}.py").read_text("utf-8"))
            for name in ("docker_api", "docker_probe")
        ]
        environment: Mapping[str, str] = {"JETPROV_PROBE": json.dumps([sources, order]), "LC_ALL": "C.UTF-8"}
        return {"argv": ["python3", "-ISB", "-c", _LOADER], "cwd": "/", "environment": environment}

    def require_started(self, outcome: Outcome) -> Outcome:
        last = outcome.stderr.rstrip().rpartition("\n")[2]
        if last.startswith(_ABSENT):
            raise NotInstalled(last.removeprefix(_ABSENT))
        if last.startswith(_FAILED):
            remedy = "Set up NVIDIA's runtime with jetson_docker." if "runtime" in last else ""
            raise JetprovError(f"cannot start a container of {self}: {last.removeprefix(_FAILED)}", remedy)
        return outcome


@dataclass(frozen=True)
class _Inside(Read[T]):
    read: Read[T]
    place: Place
    scratch: str

    def request(self) -> Request:
        request = self.read.request()
        # It starts in the container's own folder.
        return {**request, **self.place.outer({**request, "cwd": None}, self.scratch), "live": True}

    def parse(self, value: Any) -> T:
        outcome = self.place.require_started(Outcome.model_validate(value))
        if outcome.code == NOT_FOUND and tuple(self.read.request()["argv"]) == PROGRAM:
            raise JetprovError(f"{self.place} has no python3, which this needs", "Install it in the image.")
        return self.read.parse(value)


class ContainerReader(Reader):
    """Runs each program in a container of its own, with common temporary files. Other reads stay outside."""

    def __init__(self, board: Reader, place: Place) -> None:
        self._board = board
        self._place = place
        self._scratch = f"/var/tmp/jetprov-{secrets.token_hex(12)}"

    def ask(self, read: Read[T]) -> Reply[T]:
        is_program = read.request()["verb"] == "run"
        return self._board.ask(_Inside(read, self._place, self._scratch) if is_program else read)

    def flush(self) -> None:
        self._board.flush()
