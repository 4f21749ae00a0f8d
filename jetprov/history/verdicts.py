"""The controller's memory of changes that were rejected, that failed, or that nobody has measured."""

import hashlib
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from jetprov.errors import InputError, Origin
from jetprov.report.files import write_whole

_FOLDER = "verdicts"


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


def load_verdicts(state_dir: Path) -> list[Verdicts]:
    found = []
    for path in sorted((state_dir / _FOLDER).glob("*.json")):
        try:
            found.append(Verdicts.model_validate_json(path.read_bytes()))
        except FileNotFoundError:
            continue
        except (OSError, ValueError):
            remedy = "Remove it, and run 'jetprov drift' on all boards to learn what it held."
            raise InputError("this version of jetprov cannot read it", Origin(str(path)), remedy) from None
    return found


def save_verdicts(state_dir: Path, verdicts: Verdicts) -> None:
    """Each board has a file of its own, so that runs on different boards do not overwrite each other."""
    name = hashlib.sha256(ascii(verdicts.host).encode()).hexdigest()[:16]
    path = state_dir / _FOLDER / f"{name}.json"
    if not verdicts.marks and not verdicts.lifted:
        path.unlink(missing_ok=True)
        return
    state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    write_whole(path, verdicts.model_dump_json(indent=2))
