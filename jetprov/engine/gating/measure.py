"""Takes one board's measurements."""

import time
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from jetprov.engine.board import Board
from jetprov.engine.gating.baselines import Baselines
from jetprov.engine.paused_services import Pause
from jetprov.engine.project.loader import Project
from jetprov.errors import JetprovError, Unreadable
from jetprov.gates._probe_context import ProbeContext
from jetprov.gates.contract import AnyGate, Measurement

# By the user that the probes run as.
_SharedRuns = dict[str | None, dict[Hashable, Any]]
_WARM_UP_SECONDS = 30.0


def needs_workload(gate: AnyGate) -> bool:
    """A command that pauses nothing itself may well ask the workload."""
    return gate.needs_workload or (gate.name == "command" and not gate.arguments.pauses)


class Prober:
    def __init__(self, board: Board, pause: Pause, project: Project) -> None:
        self._board = board
        self._pause = pause
        # What the gates of the play pause, whichever of them are measured.
        self.to_pause: set[str] = set()
        self._baselines = Baselines(board, project)
        self._is_pause_allowed = project.options.allow_pause or not project.options.mode.inspects
        self._owes_verdict = project.options.mode.writes and not board.record.is_settled
        self._pause_refusal = ""

    def note_change(self) -> None:
        self._owes_verdict = True
        self._baselines.note_change()

    def each(self, gates: Sequence[AnyGate]) -> Iterator[Measurement]:
        """In the order given, although they are measured in the order that pauses the workload least."""
        shared: _SharedRuns = defaultdict(dict)
        closed = "" if self._owes_verdict else self._board.writer.outside_window()
        refusal = closed and f"Run again later: {closed}."
        self._pause_refusal = refusal if self._is_pause_allowed else "Allow that with --allow-pause."
        is_paused, has_stopped, unpaused = bool(self._pause.units), False, None
        waiting = sorted(gates, key=lambda gate: (needs_workload(gate) == is_paused, gate.borrows))
        taken: dict[AnyGate, Measurement] = {}
        for gate in gates:
            while gate not in taken:
                due = waiting.pop(0)
                if needs_workload(due):
                    taken[due] = self._measure_running(due, shared)
                    continue
                if not self._pause_refusal and not has_stopped:
                    has_stopped, unpaused = True, self._stop(self.to_pause)
                taken[due] = unpaused or self._in_the_way(due) or self._measure(due, shared)
            yield taken[gate]

    def _measure_running(self, gate: AnyGate, shared: _SharedRuns) -> Measurement:
        """A workload that was paused for other gates gets some time to come up."""
        self._pause.resume(check=False)
        taken, resumed_at = self._measure(gate, shared), self._pause.resumed_at
        deadline = resumed_at + min(gate.arguments.timeout, _WARM_UP_SECONDS) if resumed_at is not None else 0
        while taken.status == "failed" and not taken.missing and time.monotonic() < deadline:
            time.sleep(1)
            taken = self._measure(gate, shared)
        return taken

    def keep_baselines(self) -> None:
        """The run's changes stay."""
        self._baselines.keep()

    def _stop(self, units: set[str]) -> Measurement | None:
        """If this fails, nothing is measured: a figure taken beside the workload could blame a change."""
        try:
            self._pause.stop(units)
        except JetprovError as error:
            return Measurement("not_measured", None, f"the workload could not be paused: {error.message}")
        return None

    def _in_the_way(self, gate: AnyGate) -> Measurement | None:
        """What stands in for the measurement of a gate whose workload runs, and must not be paused."""
        try:
            running = self._pause.running(gate.arguments.pauses) if self._pause_refusal else []
        except Unreadable as error:
            return Measurement("not_measured", None, error.message, error.remedy)
        if not running:
            return None
        message = f"it would have to pause {', '.join(running)}"
        return Measurement("not_measured", None, message, self._pause_refusal)

    def _measure(self, gate: AnyGate, shared: _SharedRuns) -> Measurement:
        board, wanted = self._board, gate.arguments
        board.doing(f"gate {wanted.name}")
        user = board.user_for(wanted.become, wanted.become_user)
        try:
            baseline = self._baselines.of(gate)
        except JetprovError as error:
            # That says nothing about the board's last change.
            return Measurement("not_measured", None, error.message, error.remedy)
        bench = ProbeContext(
            board.connection.reader(user),
            board.facts.jetson,
            wanted.timeout,
            baseline,
            shared[user],
            wanted.place,
        )
        taken = _guarded(gate, bench)
        taken = replace(
            taken, details={**bench.details, **taken.details}, output=taken.output or bench.output
        )
        if not baseline:
            self._baselines.propose(gate, taken)
        return taken


def _guarded(gate: AnyGate, bench: ProbeContext) -> Measurement:
    try:
        return gate.probe(bench)
    except JetprovError as error:
        return Measurement.of_error(error)
