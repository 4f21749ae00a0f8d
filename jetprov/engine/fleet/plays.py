"""Takes the boards through the plays, with a barrier at the end of each play and batch."""

from collections.abc import Mapping, Sequence
from functools import partial

from jetprov.engine.fleet.host_session import Each, HostSession
from jetprov.engine.play.runner import BoardRun, errors_are_fatal
from jetprov.engine.play.shared_state import SharedState
from jetprov.engine.project.loader import Project
from jetprov.engine.rollout.serial import Batching
from jetprov.playbook.model import Play


class Plays:
    def __init__(
        self, project: Project, shared: SharedState, sessions: Sequence[HostSession], each: Each
    ) -> None:
        self._project = project
        self._shared = shared
        self._rollout = shared.rollout
        self._halt = shared.rollout.halt
        self._sessions = sessions
        self._each = each
        self._runs: dict[HostSession, BoardRun] = {}

    def run(self, batchings: Mapping[Play, Batching]) -> None:
        all_at_once = Batching(serial=[], max_fail_percentage=None)
        for play, batching in batchings.items():
            self._play(play, batching if self._project.options.mode.writes else all_at_once)

    def _play(self, play: Play, batching: Batching) -> None:
        project, rollout, barriers = self._project, self._rollout, self._shared.barriers
        waiting = [
            one for one in self._sessions if not one.ending and play in project.plays_by_host[one.name]
        ]
        rollout.begin_play()
        barriers.begin_play([session.name for session in waiting])
        waiting.sort(key=lambda session: session.name not in rollout.chosen)
        total, proven_batches = len(waiting), 0
        chosen = sum(session.name in rollout.chosen for session in waiting)
        # `serial` is the operator's own plan of waves.
        wanted = project.options.gradual and not batching.serial and (total > 1 or project.options.soak > 0)
        while waiting:
            size = max(batching.size(proven_batches, total), chosen)
            batch, waiting = waiting[:size], waiting[size:]
            names = {session.name for session in batch}
            rollout.begin_batch(names, gradual=wanted or bool(chosen))
            barriers.begin_batch([host for host in barriers.play_hosts if host in names])
            self._each(batch, partial(self._take_part, play, batching, batch))
            if any(map(project.is_local, names)):
                project.files.forget()
            reached = [session for session in batch if session.report.status != "unreachable"]
            if waiting and reached and all(map(_has_failed, reached)):
                self._halt.call("every board of a batch failed")
            if waiting and rollout.held_because:
                self._halt.call(rollout.held_because)
            # A batch that was all offline has proven nothing, so the next is no larger.
            proven_batches, chosen = proven_batches + bool(reached), 0

    def _take_part(
        self, play: Play, batching: Batching, batch: Sequence[HostSession], session: HostSession
    ) -> None:
        project = self._project
        try:
            with session.visit():
                if session not in self._runs:
                    self._runs[session] = BoardRun(project, session.board, self._shared)
                    session.wind_up = self._runs[session].wind_up
                is_last = play is project.plays_by_host[session.name][-1]
                self._runs[session].play(play, is_last=is_last)
                session.ending = self._runs[session].outcome() if is_last else None
            if _has_failed(session) and project.options.mode.writes:
                self._check_budgets(batching, batch)
            variables = self._shared.variables(session.name)
            if session.report.status == "unreachable" and errors_are_fatal(variables, play):
                self._halt.call(f"{session.name} cannot be reached, and any_errors_fatal is set")
        finally:
            is_lost = _has_failed(session) or session.report.status == "unreachable"
            self._rollout.leave(session.name, ended_well=not is_lost and not session.report.held)
            self._shared.barriers.leave(session.name, lost=is_lost)

    def _check_budgets(self, batching: Batching, batch: Sequence[HostSession]) -> None:
        limit, budget = batching.max_fail_percentage, self._project.options.max_failures
        if limit is not None and 100 * sum(map(_has_failed, batch)) > limit * len(batch):
            self._halt.call(f"more than {limit:g}% of a batch failed (max_fail_percentage)")
        failed = sum(map(_has_failed, self._sessions))
        if budget and failed > budget.of(len(self._sessions)):
            self._halt.call(f"{failed} of the boards failed, which is more than --max-failures")


def _has_failed(session: HostSession) -> bool:
    return session.report.status in ("failed", "rolled_back")
