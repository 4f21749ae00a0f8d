"""The report of the last apply, for --resume, and of the last that changed anything, for `rollback`."""

import json
import tempfile
from pathlib import Path

from jetprov.errors import InputError, Origin
from jetprov.report.model import Report

_LAST = "last-apply.json"
_LAST_CHANGE = "last-change.json"


def save_report(report: Report, state_dir: Path) -> None:
    state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    touched = any(
        task.status not in ("ok", "skipped") for host in report.hosts.values() for task in host.tasks
    )
    for name in (_LAST, _LAST_CHANGE) if touched else (_LAST,):
        with tempfile.NamedTemporaryFile("w", encoding="ascii", dir=state_dir, delete=False) as file:
            file.write(report.to_json())
        Path(file.name).replace(state_dir / name)


def unfinished_hosts(state_dir: Path) -> set[str]:
    """The boards that the last apply did not bring to its end."""
    report = _load(state_dir / _LAST)
    if report is None:
        raise InputError(f"there is no apply to resume in {state_dir}", Origin("--resume"), "Run without it.")
    return {
        name
        for name, host in report.hosts.items()
        if host.status not in ("ok", "reboot_pending") and (host.status != "changed" or host.message)
    }


def last_changing_run(state_dir: Path) -> str | None:
    report = _load(state_dir / _LAST_CHANGE)
    return report.run_id if report else None


def _load(path: Path) -> Report | None:
    try:
        return Report.model_validate(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return None
    except (OSError, ValueError):
        raise InputError(
            "this is not a report that jetprov can read", Origin(str(path)), "Remove it."
        ) from None
