"""Takes one board's measurements."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from jetprov.engine.board import Board
from jetprov.engine.gating.baselines import Baselines
from jetprov.engine.paused_services import Pause
from jetprov.engine.project.loader import Project
from jetprov.errors import JetprovError, Unreadable
from jetprov.gates._probe_context import ProbeContext, Skipped
from jetprov.gates.contract import AnyGate, Measurement
from jetprov.report.model import GateStatus
from jetprov.transport.link import Unreachable

# By the user that the probes run as.
_SharedRuns = dict[str | None, dict[Hashable, Any]]


class Prober:
    def __init__(self, board: Board, pause: Pause, project: Project) -> None:
        self._board = board
        self._pause = pause
        self._baselines = Baselines(board, project)
        self._may_pause = project.options.allow_pause or not project.options.inspecting

    def note_change(self) -> None:
        self._baselines.note_change()

    def each(self, gates: Sequence[AnyGate]) -> Iterator[Measurement]:
        """In the order given, although the gates that borrow another's run are measured last."""
        shared: _SharedRuns = defaultdict(dict)
        # Beside a workload that would not stop, any gate's figure could blame a good change.
        units = {unit for gate in gates for unit in gate.arguments.pause_services}
        unpaused = self._stop(units) if self._may_pause else None
        waiting = sorted(gates, key=lambda gate: gate.borrows)
        taken: dict[AnyGate, Measurement] = {}
        for gate in gates:
            while gate not in taken:
                due = waiting.pop(0)
                taken[due] = unpaused or self._in_the_way(due) or self._measure(due, shared)
            yield taken[gate]

    def keep_baselines(self) -> None:
        """The run's changes stay."""
        self._baselines.keep()

    def _stop(self, units: set[str]) -> Measurement | None:
        """What stands in for every measurement if that fails."""
        try:
            self._pause.stop(units)
        except Unreachable:
            raise
        except JetprovError as error:
            return Measurement("not_measured", None, f"the workload could not be paused: {error.message}")
        return None

    def _in_the_way(self, gate: AnyGate) -> Measurement | None:
        """What stands in for the measurement of a gate whose workload runs, and must not be paused."""
        try:
            running = [] if self._may_pause else self._pause.running(gate.arguments.pause_services)
        except Unreadable as error:
            return Measurement("not_measured", None, error.message, error.remedy)
        if not running:
            return None
        message = f"it would have to pause {', '.join(running)}"
        return Measurement("not_measured", None, message, "Allow that with --allow-pause.")

    def _measure(self, gate: AnyGate, shared: _SharedRuns) -> Measurement:
        board, wanted = self._board, gate.arguments
        board.doing(f"gate {wanted.name}")
        user = board.user_for(wanted.become, wanted.become_user)
        try:
            baseline = self._baselines.of(gate)
        except Unreachable:
            raise
        except JetprovError as error:
            # That says nothing about the board's last change.
            return Measurement("not_measured", None, error.message, error.remedy)
        bench = ProbeContext(
            board.connection.reader(user), board.facts.jetson, wanted.timeout, baseline, shared[user]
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
    except Unreachable:
        raise
    except JetprovError as error:
        status: GateStatus = "not_measured" if isinstance(error, Skipped) else "failed"
        return Measurement(status, None, error.message, error.remedy)
