"""One board's turn in the rollout of a play: waiting for it, and what it has proven when it gives it up."""

import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from jetprov.engine.board import Board
from jetprov.engine.gating.monitor import GateMonitor
from jetprov.engine.paused_services import Pause
from jetprov.engine.rollout.canaries import Rollout, Verdict
from jetprov.engine.rollout.halt import Halt
from jetprov.engine.task.converge import Applier
from jetprov.engine.undo.change_log import ChangeLog


class _Unwinding(BaseException):
    """Carries trouble out of a wait. A template would make an Exception a failure that can be rescued."""

    def __init__(self, trouble: Exception) -> None:
        self.trouble = trouble


@contextmanager
def waiting_possible() -> Iterator[None]:
    """Around all that may stand aside."""
    try:
        yield
    except _Unwinding as unwinding:
        raise unwinding.trouble from None


@dataclass
class CanarySlot:
    rollout: Rollout
    board: Board
    log: ChangeLog
    applier: Applier
    pause: Pause
    gates: Callable[[], GateMonitor]
    halt: Halt
    soak_seconds: float
    is_held: bool = False
    was_held: bool = False
    _is_canary: bool = False
    _first_unit: int = 0

    @property
    def must_give_way(self) -> bool:
        return self.is_held and self.rollout.must_give_way(self.board.name)

    def take(self, signature: Callable[[], Hashable]) -> bool:
        """Before a change. Returns whether that took any time."""
        if self.rollout.gradual:
            kind = signature()
            self.board.doing("waiting for its turn")
            self._is_canary = self.rollout.admit(self.board.name, kind)
        self.is_held = self.was_held = True
        self._first_unit = len(self.log.units) - 1
        return self.rollout.gradual

    def stand_aside(self, can_go_on: Callable[[], bool], *, is_mid_change: bool, is_stale: bool) -> None:
        """While it waits for other boards, those get their turn. What follows has a canary of its own."""
        if not self.rollout.gradual:
            return
        if self._is_canary and is_stale:
            # They would all make a move that may be final.
            self.rollout.hold(
                f"the canary {self.board.name} waits for other boards (run_once, hostvars) between a "
                "BSP move and its engines or caches, where its gates cannot prove the move"
            )
        verdict = Verdict.UNCHANGED
        if self.is_held and not is_mid_change and self._has_changed():
            try:
                self.prove(soak=self.gates().all_pass())
            except Exception as trouble:
                raise _Unwinding(trouble) from None
            # A gate that was failing from the start may find its cure after the wait.
            if self.gates().is_up_to_date and (found := self.verdict()) is not Verdict.FAILED:
                verdict = found
        self.credit()
        self.is_held = self._is_canary = False
        self.rollout.stand_aside(self.board.name, verdict, can_go_on)

    def prove(self, *, soak: bool = True) -> None:
        """A canary is measured before others follow, and again after its workload has run for a while."""
        if not (self._is_canary and self._has_changed()):
            return
        gates = self.gates()
        gates.judge()
        if soak and self.soak_seconds:
            self.pause.resume()
            self.board.doing(f"soaking for {self.soak_seconds:g} s")
            deadline = time.monotonic() + self.soak_seconds
            while time.monotonic() < deadline and not self.halt.reason:
                time.sleep(0.1)
            for unit in self.log.units:
                if any(entry.needs_gates for entry in unit.entries):
                    gates.note_change(unit.name)
            gates.judge()

    def verdict(self) -> Verdict:
        """Of a board that has changed."""
        if any(change.staged for change in self.applier.awaiting_reboot):
            return Verdict.UNPROVEN
        return Verdict.PASSED if self.gates().all_pass() else Verdict.FAILED

    def credit(self) -> None:
        tried = any(unit.entries or unit.undone for unit in self.log.units[self._first_unit :])
        self.board.report.canary |= self._is_canary and tried

    def _has_changed(self) -> bool:
        return any(unit.entries for unit in self.log.units[self._first_unit :])
