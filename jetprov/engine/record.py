"""The record in which a board keeps the verdicts on its changes, for every later run and controller."""

from typing import Any

from pydantic import BaseModel

from jetprov.history.verdicts import Mark, Verdicts
from jetprov.remote.records import ReadRecord


class Pending(BaseModel):
    """A task whose changes are on the board, and have not passed yet."""

    task: str
    run: str
    # Its first entry in that run's journal.
    number: int
    # The exact content of each change, by its id.
    changes: dict[str, str] = {}
    # No board had passed with it, so the other boards of its kind wait for this one's verdict.
    is_canary: bool = False
    needs_gates: bool = True
    # A handler or a restart only brings earlier changes into effect, so those take the blame.
    is_restart: bool = False
    notifies: bool = False
    # It may touch what a login needs, and it has edited sshd's settings.
    touches_access: bool = False
    edits_sshd: bool = False
    # The boot in which it was made, if it takes effect only at the next one.
    staged_in: str = ""
    # Background jobs that it started: the boot, the user and the job's id.
    jobs: list[tuple[str, str | None, str]] = []


class BoardRecord(BaseModel):
    pending: list[Pending] = []
    # From before the pending changes: the gates that passed, and each built-in check's reading.
    passing_gates: list[str] = []
    readings: dict[str, Any] = {}
    # The gates that the pending changes or the harm must pass, each with the playbook that declares it.
    gates: dict[str, str] = {}
    # What was wrong with the board when a run last left it.
    harm: str = ""
    # The runs whose undo has begun and not ended.
    undoing: list[str] = []
    marks: list[Mark] = []
    lifted: list[str] = []
    # The run in which each of the latest changes passed here, by the change's id.
    passed: dict[str, str] = {}
    # The commands whose `changed_when` is believed, because they have been measured here.
    believed: list[str] = []

    @property
    def is_settled(self) -> bool:
        return not (self.pending or self.harm or self.undoing)

    def verdicts(self, host: str, *, as_root: bool) -> Verdicts:
        """`host` is this inventory's name for the board, which another controller may call otherwise."""
        marks = [mark.model_copy(update={"host": host, "as_root": as_root}) for mark in self.marks]
        waiting = [one for one in self.pending if one.is_canary]
        for run in dict.fromkeys(one.run for one in waiting):
            own = [one for one in waiting if one.run == run]
            if blamed := [key for one in blamable(own) for key in one.changes]:
                tasks = [one.task for one in blamable(own)]
                marks.append(
                    Mark(
                        host=host,
                        run=run,
                        state="unmeasured",
                        blamed=blamed,
                        tasks=tasks,
                        reason=self.harm,
                        as_root=as_root,
                    )
                )
        return Verdicts(host=host, marks=marks, lifted=self.lifted)


def blamable(pending: list[Pending]) -> list[Pending]:
    return [one for one in pending if not one.is_restart] or pending


RECORD = ReadRecord("changes", BoardRecord)
