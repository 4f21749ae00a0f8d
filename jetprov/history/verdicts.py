"""The controller's memory of changes that were rejected, that failed, or that nobody has measured."""

import hashlib
from dataclasses import dataclass
from typing import ClassVar, Literal

from pydantic import BaseModel

from jetprov.history import documents, outbox
from jetprov.history.database import Location

_FOLDER = "verdicts"
_REMEDY = "Remove it, and run 'jetprov drift' on all boards to learn what it held."


class Mark(BaseModel):
    """What one board knows against some changes. Other boards of its kind do not get them meanwhile."""

    host: str
    run: str
    # `unmeasured` changes are still on the board. After `failed`, only that board may try them again.
    state: Literal["unmeasured", "failed", "rejected"]
    # The ids of the changes that are blamed, and the names of their tasks.
    blamed: list[str]
    tasks: list[str]
    # The exact content, on this board, of all the changes that were on trial together.
    contents: list[str] = []
    # The gate or check that failed, and a digest of that gate's arguments.
    gate: str = ""
    gate_digest: str = ""
    reason: str = ""
    # A board keeps one record for root, and one for each user who applies without it.
    as_root: bool = True


class Verdicts(BaseModel):
    """What is known from one board."""

    format: Literal[1] = 1
    host: str
    marks: list[Mark] = []
    # "RUN:ID" for each change that has passed on this board since that run marked it.
    lifted: list[str] = []


@dataclass(frozen=True)
class NewVerdicts:
    kind: ClassVar = "verdicts"

    verdicts: Verdicts

    def store(self, state: Location, *, is_late: bool) -> None:
        """Each board has its own document, so runs on different boards do not overwrite each other."""

        def change(found: Verdicts | None) -> Verdicts | None:
            new = self.verdicts.model_copy()
            if found and is_late:
                new.marks = [*found.marks, *(mark for mark in new.marks if mark not in found.marks)]
                new.lifted = list(dict.fromkeys([*found.lifted, *new.lifted]))
            return new if new.marks or new.lifted else None

        name = hashlib.sha256(ascii(self.verdicts.host).encode()).hexdigest()[:16]
        documents.update(state, f"{_FOLDER}/{name}.json", Verdicts, _REMEDY, change)


def load_verdicts(state: Location) -> list[Verdicts]:
    return documents.load(state, f"{_FOLDER}/*.json", Verdicts, _REMEDY)


def save_verdicts(state: Location, verdicts: Verdicts) -> None:
    outbox.send(state, NewVerdicts(verdicts))
