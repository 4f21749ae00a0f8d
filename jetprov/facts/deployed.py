"""The engines and libraries that jetprov has deployed. The board lists them for every controller."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from jetprov.errors import Unreadable, UnreadableOutput
from jetprov.facts.drift_state import NEEDS_ROOT, Reading
from jetprov.remote.reader import Reader
from jetprov.remote.reads import SLOW_SECONDS, Read
from jetprov.remote.session import Request

KINDS = ("engine:", "library:")
_LIBRARY = re.compile(r"/.*\.so(\.\d+)*|/opt/jetprov/[^/]+/current")
_ENGINE = re.compile(r"/.*\.(engine|plan|trt)")


class Deployed(BaseModel):
    listed: list[str]
    # Empty if the list is root's, and this user cannot read it.
    stamp: str
    # By path. None if nothing has changed since the stamp that was given.
    hashes: dict[str, str] | None = None


@dataclass(frozen=True)
class ReadDeployed(Read[Deployed]):
    stamp: str

    def request(self) -> Request:
        return {"verb": "deployed", "stamp": self.stamp, "timeout": SLOW_SECONDS}

    def parse(self, value: Any) -> Deployed:
        return Deployed.model_validate(value)


class DeployedSurvey:
    """These files are large, so they are hashed only when their change times have moved since `stamp`."""

    def __init__(self, reader: Reader, stamp: str) -> None:
        self.stamp = stamp
        # The paths on the board's list. None if that could not be read.
        self.listed: list[str] | None = None
        self._reply = reader.ask(ReadDeployed(stamp))

    def add_to(self, reading: Reading, last: Mapping[str, str]) -> None:
        """`last` has the values of the reading that gave the stamp."""
        try:
            found = self._reply.value
        except (Unreadable, UnreadableOutput) as error:
            why = NEEDS_ROOT if "Permission denied" in error.message else error.message
            self.stamp, reading.unknown = "", reading.unknown | dict.fromkeys(KINDS, "") | {KINDS[0]: why}
            return
        self.stamp, self.listed = found.stamp, found.listed
        if not found.stamp:
            reading.unknown |= dict.fromkeys(KINDS, "")
        elif found.hashes is None:
            reading.parts["board"] |= {key: value for key, value in last.items() if key.startswith(KINDS)}
        else:
            reading.parts["board"] |= {key_of(path): digest for path, digest in found.hashes.items()}


def listing_request(paths: list[str]) -> Request:
    return {"verb": "add_deployed", "paths": paths}


def is_engine_or_library(path: str) -> bool:
    return bool(_ENGINE.fullmatch(path) or _LIBRARY.fullmatch(path))


def key_of(path: str) -> str:
    """`jetson_engine` takes any name, so whatever is listed and is no library is an engine."""
    return f"{'library' if _LIBRARY.fullmatch(path) else 'engine'}:{path}"
