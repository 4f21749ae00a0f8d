"""The controller's side of the undo journal that a board keeps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from jetprov.errors import JetprovError, UnreadableOutput
from jetprov.redaction import has_secrets_besides_passwords, redact
from jetprov.remote.connection import Connection
from jetprov.remote.reader import addressed, refusal
from jetprov.remote.reads import SLOW_SECONDS, Outcome, Read
from jetprov.remote.session import Answer, Request
from jetprov.remote.steps import HardLink, MakeFolder, Remove, Restore, Step, Symlink, Write
from jetprov.remote.writer import Writer

T = TypeVar("T")
# Where an undo replaces someone else's version, which it then sets aside. Access is /etc, /boot and .ssh.
Overwrite = Literal["nothing", "access", "everything"]


class Status(BaseModel):
    """What a run leaves for the next, in case it goes no further."""

    run: str
    ended: bool = False
    # The gates have been measured after every change up to this one.
    settled: int = 0
    passing_gates: list[str] = []
    owed_handlers: list[str] = []
    # Handlers that are owed only for as long as the board stays in this boot.
    owed_reboots: list[str] = []
    boot_id: str = ""


class Recorded(BaseModel):
    number: int
    task: str
    module: str
    state: Literal["started", "applied", "undoing", "undone"]
    undoable: bool
    is_handler: bool
    makes_stale: bool
    mends_stale: bool
    owes_repeat: bool
    # The paths, packages and units that someone else has changed since.
    conflicts: list[str]
    # Those of them that an undo has had to leave as they are, and what else that undo had to say.
    kept: list[str] = []
    notes: list[str] = []


class Replayed(BaseModel):
    """If `kept` names anything, that much of the change is still on the board."""

    kept: list[str]
    notes: list[str]


class ReadStatus(Read[Status | None]):
    def request(self) -> Request:
        return {"verb": "read_status"}

    def parse(self, value: Any) -> Status | None:
        return None if value is None else Status.model_validate(value)


@dataclass(frozen=True)
class Record:
    """A change that is about to be made."""

    task: str
    module: str
    user: str | None
    steps: Sequence[Step]
    undo: Sequence[Step] | None
    # What to run once the changes before this one have been undone as well.
    repeat: Sequence[Step]
    witnesses: Sequence[str]
    is_handler: bool
    makes_stale: bool
    mends_stale: bool


class Journal:
    def __init__(self, connection: Connection, writer: Writer, run_id: str) -> None:
        self.status = Status(run=run_id)
        self.last_number = 0
        self._connection = connection
        self._writer = writer
        self._written: Status | None = None
        self._forgotten = 0

    @property
    def has_changes(self) -> bool:
        return self.last_number > self._forgotten

    def recording(self, record: Record) -> tuple[int, list[Request]]:
        """The change's number, and the requests that must be sent before its steps."""
        self.last_number += 1
        # No file's content has the empty hash, so any file in the place of these is someone else's.
        fileless = (step for step in record.steps if isinstance(step, MakeFolder | Remove | Symlink))
        intended = {step.path: "" for step in fileless if not isinstance(step, HardLink)}
        intended |= {step.path: step.content.sha256 for step in record.steps if isinstance(step, Write)}
        undo = [
            addressed(step.request(), record.user)
            | ({"intended": intended.get(step.path)} if isinstance(step, Restore) else {})
            for step in record.undo or ()
        ]
        fields = {
            "task": redact(record.task),
            "module": record.module,
            "is_handler": record.is_handler,
            "makes_stale": record.makes_stale,
            "mends_stale": record.mends_stale,
            "writes": [
                {"path": step.path, "user": record.user}
                for step in record.steps
                if isinstance(step, Write | Symlink)
            ],
            "witnesses": record.witnesses,
            "knew_secrets": has_secrets_besides_passwords(),
            "undo": None if record.undo is None else undo,
            "repeat": [addressed(step.request(), record.user) for step in record.repeat],
        }
        self._written = self.status.model_copy(deep=True)
        requests = self._status_request(), self._about("record", self.last_number, record=fields)
        return self.last_number, [addressed(request, None) for request in requests]

    def mark_applied(self, number: int, then_read: Sequence[Request] = ()) -> None:
        self._call(self._about("applied", number), then_read=then_read)

    def forget(self, number: int) -> None:
        self._call(self._about("forget", number))
        self._forgotten += 1

    def discard(self, run: str) -> None:
        """Removes a run that has been wholly undone."""
        self._call(self._about("forget", 0, run=run))

    def save_status(self, also: Sequence[Request] = (), *, always: bool = False) -> None:
        """A run that has changed nothing leaves nothing. The requests of `also` share the round trip."""
        if always or also or self._written not in (None, self.status):
            self._written = self.status.model_copy(deep=True)
            self._call(*also, self._status_request())

    def sweep(self, run: str, number: int) -> None:
        self._call(self._about("sweep", number, run=run))

    def runs(self) -> list[str]:
        return _parsed(list[str], self._call({"verb": "runs"}))

    def entries(self, run: str) -> list[Recorded]:
        return _parsed(list[Recorded], self._call(self._about("entries", 0, run=run)))

    def replay(
        self, run: str, number: int, part: Literal["undo", "repeat"], overwrite: Overwrite = "nothing"
    ) -> Replayed:
        """Have the board run a record's steps."""
        start = None
        while True:
            (answer,) = self._connection.exchange(
                [self._about("replay", number, run=run, part=part, start=start, overwrite=overwrite)]
            )
            if "error" not in answer:
                return _parsed(Replayed, answer)
            if "output_file" in answer and run != self.status.run:
                _require_prompt(answer)
            if not self._writer.reboot_for(answer.get("step", {}), answer):
                raise JetprovError(f"it needs a reboot, and {self._writer.reboots.refusal}")
            start = answer["index"] + 1

    def _status_request(self) -> Request:
        return {"verb": "write_status", "status": self.status.model_dump()}

    def _about(self, verb: str, number: int, **more: object) -> Request:
        return {"verb": verb, "run": self.status.run, "entry": number, "timeout": 4 * SLOW_SECONDS, **more}

    def _call(self, *requests: Request, then_read: Sequence[Request] = ()) -> Answer:
        *_, last = self._connection.exchange(
            [addressed(one, None) for one in requests], stop_at_error=True, then_read=then_read
        )
        if "error" in last:
            raise refusal(last)
        return last


def _require_prompt(answer: Answer) -> None:
    """Another run's program has failed. Its words and output may hold secrets that only that run knew."""
    outcome, prompt = Outcome.model_validate(answer["outcome"]), answer["step"].get("reboot_prompt")
    if not prompt or prompt["text"] not in outcome.output:
        raise JetprovError(
            f"a program {outcome.ending}. Its output may hold a secret, "
            f"so it stays on the board, in {answer['output_file']}"
        )


def _parsed(kind: type[T], answer: Answer) -> T:
    try:
        return TypeAdapter(kind).validate_python(answer.get("value"))
    except ValidationError:
        raise UnreadableOutput("the board's journal", str(answer)) from None
