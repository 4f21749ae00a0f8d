"""What `--resume` and `rollback` need to know of earlier applies."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar, Literal

from pydantic import BaseModel

from jetprov.history import documents, outbox
from jetprov.history.database import Location
from jetprov.report.model import HostReport, Report

_FILE = "applies.json"
_REMEDY = "Remove it."


class Applies(BaseModel):
    format: Literal[1] = 1
    # By playbook: the boards that it has not been brought to its end on, over however many runs.
    unfinished: dict[str, list[str]] = {}
    last_changing_run: str | None = None
    changed_hosts: list[str] = []


@dataclass(frozen=True)
class ApplyNote:
    kind: ClassVar = "apply"

    playbook: str
    run_id: str | None
    finished: list[str]
    unfinished: list[str]
    changed_hosts: list[str]

    def store(self, state: Location, *, is_late: bool) -> None:
        def change(found: Applies | None) -> Applies:
            applies = found or Applies()
            is_overtaken = is_late and (applies.last_changing_run or "") > (self.run_id or "")
            # A later run may have left a board unfinished that this one had finished.
            noted = {*self.unfinished, *(() if is_overtaken else self.finished)}
            others = [name for name in applies.unfinished.get(self.playbook, []) if name not in noted]
            applies.unfinished[self.playbook] = others + self.unfinished
            if self.changed_hosts and not is_overtaken:
                applies.last_changing_run, applies.changed_hosts = self.run_id, self.changed_hosts
            return applies

        documents.update(state, _FILE, Applies, _REMEDY, change)


def load_applies(state: Location) -> Applies:
    return next(iter(documents.load(state, _FILE, Applies, _REMEDY)), Applies())


def note_apply(state: Location, playbook: str, report: Report, changed_hosts: Collection[str]) -> None:
    finished = [name for name, host in report.hosts.items() if _finished(host)]
    unfinished = [name for name, host in report.hosts.items() if not _finished(host)]
    outbox.send(state, ApplyNote(playbook, report.run_id, finished, unfinished, sorted(changed_hosts)))


def copy_applies(applies: Applies, state: Location) -> None:
    for playbook, hosts in applies.unfinished.items():
        ApplyNote(playbook, applies.last_changing_run, [], hosts, applies.changed_hosts).store(
            state, is_late=True
        )


def _finished(host: HostReport) -> bool:
    """A changed board has a message only if a halt stopped it part of the way."""
    return host.status in ("ok", "reboot_pending") or (host.status == "changed" and not host.message)
