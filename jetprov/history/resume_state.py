"""What `--resume` and `rollback` need to know of earlier applies."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, model_validator

from jetprov.history import documents, outbox
from jetprov.history.database import Location
from jetprov.report.model import HostReport, Report

_FILE = "applies.json"
_REMEDY = "Remove it."
# Shards that share a server each add runs of their own.
_RUNS_KEPT = 100


class Applies(BaseModel):
    format: Literal[2] = 2
    # By playbook: the boards that its last apply has not finished.
    unfinished: dict[str, list[str]] = {}
    # By run: the boards that it changed, and that no rollback has finished on.
    changed: dict[str, list[str]] = {}

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, stored: Any) -> Any:
        if not isinstance(stored, dict) or stored.get("format") != 1:
            return stored
        run = stored.get("last_changing_run")
        return {**stored, "format": 2, "changed": {str(run): stored.get("changed_hosts", [])} if run else {}}

    @property
    def last_changing_run(self) -> str | None:
        return max(self.changed, default=None)


@dataclass(frozen=True)
class ApplyNote:
    kind: ClassVar = "apply"

    playbook: str
    run_id: str | None
    # The boards that --resume must leave alone from now on.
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
            if self.run_id and self.changed_hosts:
                changed = {self.run_id: self.changed_hosts, **applies.changed}
                applies.changed = dict(sorted(changed.items())[-_RUNS_KEPT:])
            return applies

        documents.update(state, _FILE, Applies, _REMEDY, change)


def load_applies(state: Location) -> Applies:
    return next(iter(documents.load(state, _FILE, Applies, _REMEDY)), Applies())


def note_apply(
    state: Location,
    playbook: str,
    report: Report,
    changed_hosts: Collection[str],
    replaces: Collection[str] = (),
) -> None:
    """What earlier applies left unfinished on the boards of `replaces` is no longer to be resumed."""
    finished = [name for name, host in report.hosts.items() if _finished(host)]
    finished += [name for name in replaces if name not in report.hosts]
    unfinished = [name for name, host in report.hosts.items() if not _finished(host)]
    outbox.send(state, ApplyNote(playbook, report.run_id, finished, unfinished, sorted(changed_hosts)))


def note_rollbacks(state: Location, finished: Collection[tuple[str, str]]) -> None:
    """`finished` has a run and a board for each rollback that is complete."""

    def change(applies: Applies | None) -> Applies | None:
        for run, hosts in applies.changed.items() if applies else ():
            hosts[:] = [host for host in hosts if (run, host) not in finished]
        return applies

    documents.update(state, _FILE, Applies, _REMEDY, change)


def copy_applies(applies: Applies, state: Location) -> None:
    for playbook, hosts in applies.unfinished.items():
        for run, changed_hosts in applies.changed.items() or [("", [])]:
            ApplyNote(playbook, run, [], hosts, changed_hosts).store(state, is_late=True)


def _finished(host: HostReport) -> bool:
    """A changed board has a message only if a halt stopped it part of the way."""
    return host.status in ("ok", "reboot_pending") or (host.status == "changed" and not host.message)
