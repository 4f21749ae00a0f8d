"""The file of a saved plan. It is JSON, so that a reviewer can read it."""

import hashlib
import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from jetprov.errors import InputError, Origin
from jetprov.report.files import write_whole

_FORMAT = 1
_MOST_MIB = 256
_REMEDY = "Make a new plan, with 'jetprov plan --out FILE'."


class PlannedChange(BaseModel):
    task: str
    module: str
    # The task's file, line and column.
    at: str
    before: dict[str, Any]
    after: dict[str, Any]
    # False for a task of which only running it tells what it does.
    is_certain: bool
    needs_reboot: bool
    undoable: bool


class PlannedHost(BaseModel):
    status: str
    # Its module and release. None if it was offline.
    kind: str | None
    changes: list[PlannedChange]


class SavedPlan(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal[1] = 1
    run_id: str
    # As they were given to `plan`.
    inventories: list[str]
    playbook: str | None
    tags: list[str]
    skip_tags: list[str]
    # Slow, salted hashes of the inputs, since a small file or a variable may be a password.
    salt: str
    files: dict[str, str]
    settings: dict[str, str]
    hosts: dict[str, PlannedHost]


def save(plan: SavedPlan, path: Path) -> None:
    body = json.loads(json.dumps(plan.model_dump(), default=str))
    write_whole(path, json.dumps({**body, "checksum": _checksum(body)}, indent=2) + "\n")


def load(path: Path) -> SavedPlan:
    origin = Origin(str(path))
    try:
        with path.open("rb") as file:
            data = file.read((_MOST_MIB << 20) + 1)
        if len(data) > _MOST_MIB << 20:
            raise InputError(
                f"the plan is larger than {_MOST_MIB} MiB", origin, "Plan fewer boards at a time."
            )
        body = json.loads(data)
    except OSError as error:
        raise InputError(f"cannot read the plan: {error.strerror}", origin, "Check the path.") from None
    except (ValueError, RecursionError):
        raise InputError("the plan is cut short, or is not JSON", origin, _REMEDY) from None
    if isinstance(body, dict) and isinstance(body.get("format"), int) and body["format"] > _FORMAT:
        raise InputError("a newer jetprov wrote this plan", origin, "Upgrade jetprov, or make a new plan.")
    if not isinstance(body, dict) or "checksum" not in body:
        raise InputError("this is not a saved plan", origin, _REMEDY)
    try:
        if body.pop("checksum") == _checksum(body):
            return SavedPlan.model_validate(body)
    except ValueError:
        pass
    raise InputError("the plan has been edited since it was saved", origin, _REMEDY)


def _checksum(body: object) -> str:
    """It is of the data, so another encoding or layout of the file makes no difference."""
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()
