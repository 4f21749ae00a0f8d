"""What `--resume` and `rollback` need to know of earlier applies."""

from collections.abc import Collection
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from jetprov.errors import InputError, Origin
from jetprov.files import replacing
from jetprov.report.model import HostReport, Report

_FILE = "applies.json"


class Applies(BaseModel):
    format: Literal[1] = 1
    # By playbook: the boards that it has not been brought to its end on, over however many runs.
    unfinished: dict[str, list[str]] = {}
    last_changing_run: str | None = None
    changed_hosts: list[str] = []


def load_applies(state_dir: Path) -> Applies:
    path = state_dir / _FILE
    try:
        return Applies.model_validate_json(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return Applies()
    except (OSError, ValueError):
        raise InputError("this version of jetprov cannot read it", Origin(str(path)), "Remove it.") from None


def note_apply(state_dir: Path, playbook: str, report: Report, changed_hosts: Collection[str]) -> None:
    applies = load_applies(state_dir)
    untouched = [name for name in applies.unfinished.get(playbook, []) if name not in report.hosts]
    applies.unfinished[playbook] = untouched + [
        name for name, host in report.hosts.items() if not _finished(host)
    ]
    if changed_hosts:
        applies.last_changing_run, applies.changed_hosts = report.run_id, sorted(changed_hosts)
    state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with replacing(state_dir / _FILE, 0o600) as aside:
        aside.write_bytes(applies.model_dump_json(indent=2).encode())


def _finished(host: HostReport) -> bool:
    """A changed board has a message only if a halt stopped it part of the way."""
    return host.status in ("ok", "reboot_pending") or (host.status == "changed" and not host.message)
