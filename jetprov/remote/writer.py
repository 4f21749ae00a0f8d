"""The handle that changes a board: runs steps, and reboots when one asks for it and that is allowed."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from jetprov.errors import JetprovError
from jetprov.remote.connection import Connection
from jetprov.remote.reader import addressed, refusal
from jetprov.remote.reads import Outcome, Query
from jetprov.remote.resumable_upload import Upload, plan_uploads, sent_contents
from jetprov.remote.session import Answer, Request
from jetprov.remote.steps import Conversation, Reconnect, Run, Step
from jetprov.remote.wrong_clock import clock_remedy

_PLAIN_REBOOT = Run(["systemctl", "reboot"])
# More than this is not sent on the chance that its record can be written.
_MOST_BYTES_WITH_A_RECORD = 1 << 20


class NotBegun(JetprovError):
    """What had to come before the steps failed, so none of them ran."""


@dataclass
class RebootPolicy:
    allowed: bool = False
    timeout: float = 0
    # A shell command that must succeed first.
    check: str | None = None
    # What the check said when it failed. One refusal stands for the rest of the play.
    objection: str = ""

    @property
    def refusal(self) -> str:
        return self.objection or "--allow-reboot was not given"


@dataclass(frozen=True)
class Performed:
    outcomes: list[Outcome]
    # A step asked for a reboot that is not allowed. It was left out and the others were done.
    reboot_withheld: bool = False


class Writer:
    def __init__(
        self,
        connection: Connection,
        on_transfer: Callable[[str, int, int], None],
        on_reboot: Callable[[], None],
        boot_problem: Callable[[], str] = str,
    ) -> None:
        """`boot_problem` gives the reason why the board might not boot again, if there is one."""
        self._boot_problem = boot_problem
        self.reboots = RebootPolicy()
        # Says that the board's maintenance window is closed, or nothing.
        self.outside_window: Callable[[], str] = str
        self._keeps_to_window = False
        self._connection = connection
        self._on_transfer = on_transfer
        self._on_reboot = on_reboot

    def perform(
        self,
        steps: Sequence[Step],
        user: str | None = None,
        *,
        first: Sequence[Request] = (),
        then_read: Sequence[Request] = (),
    ) -> Performed:
        """Run the steps in order, in one round trip unless one of them wants a reboot.

        The requests of `first` go before them, and the reads of `then_read` after, in the same round trip.
        """
        if steps and isinstance(steps[0], Reconnect):
            self._connection.log_in_again(steps[0].delay, steps[0].timeout)
            steps = steps[1:]
        if steps and isinstance(steps[0], Conversation):
            self.perform((), first=first)
            return Performed([steps[0].hold(self._connection.reader(user))])
        outcomes: list[Outcome] = []
        withheld = False
        if first and (not steps or sum(one.size for one in sent_contents(steps)) > _MOST_BYTES_WITH_A_RECORD):
            _require_done(self._connection.exchange(first, stop_at_error=True))
            first = ()
        with_deltas = True
        while steps:
            uploads = plan_uploads(self._connection.reader(), steps, user, with_deltas)
            requests = [
                addressed(uploads.get(number, step).request(), user) for number, step in enumerate(steps)
            ]
            answers = self._connection.exchange(
                [*first, *requests], self._payload(uploads.values()), stop_at_error=True, then_read=then_read
            )
            _require_done(answers[: len(first)])
            answers, first = answers[len(first) :], ()
            if with_deltas and answers[-1].get("basis_changed"):
                # The old file changed after the board had described it, so the new one is sent whole.
                answers, with_deltas = answers[:-1], False
            for step, request, answer in zip(steps, requests, answers, strict=False):
                if "error" in answer:
                    withheld |= not self.reboot_for(request, answer)
                elif isinstance(step, Run):
                    outcomes.append(Outcome.model_validate(answer.get("value")))
            steps = steps[len(answers) :]
        return Performed(outcomes, withheld)

    @contextmanager
    def keeping_to_window(self) -> Iterator[None]:
        """Surrounds the steps of a change. Those of an undo may reboot at any time."""
        self._keeps_to_window = True
        try:
            yield
        finally:
            self._keeps_to_window = False

    def may_reboot_now(self) -> bool:
        policy = self.reboots
        if policy.allowed and policy.check:
            outcome = self._connection.reader().get(Query(["/bin/sh", "-c", policy.check], environment={}))
            if not outcome.ok:
                policy.allowed, policy.objection = False, outcome.summary("jetson_reboot_check")
        if policy.allowed and (problem := self._boot_problem()):
            policy.allowed, policy.objection = False, problem
        return policy.allowed

    def reboot_for(self, request: Request, answer: Answer) -> bool:
        """Raise a failed step's error, unless it asked for a reboot. Returns whether it got one."""
        if request.get("verb") == "reboot":
            program = Run(["/bin/sh", "-c", request["command"]]) if "command" in request else _PLAIN_REBOOT
            trigger = addressed(program.request(), None)
        elif "outcome" in answer:
            outcome, prompt = Outcome.model_validate(answer["outcome"]), request["reboot_prompt"]
            if not prompt or prompt["text"] not in outcome.output:
                summary = outcome.summary(request["label"] or shlex.join(request["argv"]))
                raise JetprovError(summary, clock_remedy(self._connection.reader(), outcome.output))
            trigger = {**request, "stdin": prompt["answer"]}
        else:
            raise refusal(answer)
        if self._keeps_to_window and self.reboots.allowed and (closed := self.outside_window()):
            self.reboots.objection = closed
            return False
        if not self.may_reboot_now():
            return False
        self._on_reboot()
        self._connection.reboot(trigger, request.get("wait") or self.reboots.timeout)
        return True

    def _payload(self, uploads: Iterable[Upload]) -> Iterator[bytes]:
        for upload in uploads:
            for chunk, place in upload.chunks():
                yield chunk
                self._on_transfer(upload.step.path, place, upload.step.content.size)


def _require_done(answers: Sequence[Answer]) -> None:
    if answers and "error" in answers[-1]:
        error = refusal(answers[-1])
        raise NotBegun(error.message, error.remedy)
