"""The controller's side of the undo journal that a board keeps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from jetprov.errors import JetprovError, UnreadableOutput
from jetprov.redaction import redact
from jetprov.remote.connection import Connection
from jetprov.remote.reader import addressed, refusal
from jetprov.remote.reads import SLOW_SECONDS, Read
from jetprov.remote.session import Answer, Request
from jetprov.remote.steps import Restore, Step, Symlink, Write
from jetprov.remote.writer import Writer

T = TypeVar("T")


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
    # The paths that someone else has changed since.
    conflicts: list[str]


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

    def record(self, record: Record) -> int:
        """Returns the change's number."""
        number, requests = self.recording(record)
        self._call(*requests)
        return number

    def recording(self, record: Record) -> tuple[int, list[Request]]:
        """The change's number, and the requests that must be sent before its steps."""
        self.last_number += 1
        intended = {step.path: step.content.sha256 for step in record.steps if isinstance(step, Write)}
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

    def save_status(self, *, always: bool = False) -> None:
        """A run that has changed nothing leaves nothing."""
        if always or self._written not in (None, self.status):
            self._written = self.status.model_copy(deep=True)
            self._call(self._status_request())

    def sweep(self, run: str, number: int) -> None:
        self._call(self._about("sweep", number, run=run))

    def runs(self) -> list[str]:
        return _parsed(list[str], self._call({"verb": "runs"}))

    def entries(self, run: str) -> list[Recorded]:
        return _parsed(list[Recorded], self._call(self._about("entries", 0, run=run)))

    def replay(self, run: str, number: int, part: Literal["undo", "repeat"]) -> list[str]:
        """Have the board run a record's steps. Returns notes on what had to stay."""
        start = None
        while True:
            (answer,) = self._connection.exchange(
                [self._about("replay", number, run=run, part=part, start=start)]
            )
            if "error" not in answer:
                return _parsed(list[str], answer)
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


def _parsed(kind: type[T], answer: Answer) -> T:
    try:
        return TypeAdapter(kind).validate_python(answer.get("value"))
    except ValidationError:
        raise UnreadableOutput("the board's journal", str(answer)) from None
