"""The handle that changes a board: runs steps, keeps the undo journal, and reboots when allowed."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from jetprov.board.connection import Connection
from jetprov.board.reader import addressed, refusal
from jetprov.board.reads import SLOW_SECONDS, Outcome
from jetprov.board.session import Answer, Request
from jetprov.board.steps import Run, Step, Write
from jetprov.errors import JetprovError


@dataclass(frozen=True)
class RebootPolicy:
    allowed: bool
    timeout: float


@dataclass(frozen=True)
class Performed:
    outcomes: list[Outcome]
    # A program asked for a reboot that is not allowed. Its step was left out and the others were done.
    reboot_withheld: bool = False


class Writer:
    def __init__(
        self,
        connection: Connection,
        run_id: str,
        on_transfer: Callable[[str, int, int], None],
        on_reboot: Callable[[], None],
    ) -> None:
        self._connection = connection
        self.run_id = run_id
        self.reboots = RebootPolicy(allowed=False, timeout=0)
        self._on_transfer = on_transfer
        self._on_reboot = on_reboot
        self._entries = 0

    def record(self, task: str, undo: Sequence[Step] | None, user: str | None) -> int:
        """Write the undo record of a change that is about to be made, and return its number."""
        self._entries += 1
        steps = None if undo is None else [addressed(step.request(), user) for step in undo]
        self._connection.call({**self._about("record", self._entries), "task": task, "undo": steps})
        return self._entries

    def mark_applied(self, entry: int) -> None:
        self._connection.call(self._about("applied", entry))

    def forget(self, entry: int) -> None:
        self._connection.call(self._about("forget", entry))

    def perform(self, steps: Sequence[Step], user: str | None = None) -> Performed:
        """Run the steps in order, in one round trip unless one of them wants a reboot."""
        outcomes: list[Outcome] = []
        withheld = False
        while steps:
            requests = [addressed(step.request(), user) for step in steps]
            answers = self._connection.exchange(requests, self._payload(steps), stop_at_error=True)
            for step, request, answer in zip(steps, requests, answers, strict=False):
                if "error" in answer:
                    withheld |= not self._reboot_for(request, answer)
                elif isinstance(step, Run):
                    outcomes.append(Outcome.model_validate(answer.get("value")))
            steps = steps[len(answers) :]
        return Performed(outcomes, withheld)

    def undo(self, entry: int) -> list[str]:
        """Have the board replay a record. Returns notes on what had to stay."""
        skip = 0
        while True:
            (answer,) = self._connection.exchange([{**self._about("undo", entry), "skip": skip}])
            if "error" not in answer:
                return [str(note) for note in answer["value"]["notes"]]
            if not self._reboot_for(answer.get("step", {}), answer):
                raise JetprovError("undoing it needs a reboot", "Run again with --allow-reboot.")
            skip = 1

    def _about(self, verb: str, entry: int) -> Request:
        return {"verb": verb, "run": self.run_id, "entry": entry, "timeout": SLOW_SECONDS}

    def _payload(self, steps: Sequence[Step]) -> Iterator[bytes]:
        for step in steps:
            if isinstance(step, Write):
                sent = 0
                for chunk in step.content.chunks():
                    yield chunk
                    sent += len(chunk)
                    self._on_transfer(step.path, sent, step.content.size)

    def _reboot_for(self, request: Request, answer: Answer) -> bool:
        """Raise a failed step's error, unless it asked for a reboot. Returns whether it got one."""
        if "outcome" not in answer:
            raise refusal(answer)
        outcome = Outcome.model_validate(answer["outcome"])
        prompt = request["reboot_prompt"]
        if not prompt or prompt["text"] not in outcome.output:
            raise JetprovError(outcome.summary(request["label"] or shlex.join(request["argv"])))
        if self.reboots.allowed:
            self._on_reboot()
            self._connection.reboot({**request, "stdin": prompt["answer"]}, self.reboots.timeout)
        return self.reboots.allowed
