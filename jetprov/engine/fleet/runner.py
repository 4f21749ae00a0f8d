"""Runs a project on all its boards: one thread each, with a barrier at the end of each play and batch."""

import secrets
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone
from functools import partial

from jetprov.engine.fleet import rollback
from jetprov.engine.fleet.hooks import HookFactory, no_hooks
from jetprov.engine.fleet.host_session import HostSession
from jetprov.engine.play.runner import BoardRun, errors_are_fatal
from jetprov.engine.play.shared_state import SharedState
from jetprov.engine.preflight.checks import preflight
from jetprov.engine.project.loader import Project
from jetprov.engine.project.prompts import answer_prompts
from jetprov.engine.rollout.canaries import Rollout, Verdict
from jetprov.engine.rollout.forks import Lending
from jetprov.engine.rollout.halt import Halt
from jetprov.engine.rollout.serial import Batching, batching_of
from jetprov.engine.stop import BoardStops
from jetprov.errors import InputError, Origin
from jetprov.playbook.model import Play, tasks_in
from jetprov.report.model import HostReport, Report
from jetprov.report.progress import Concealed, Progress
from jetprov.templating.scope import Scope
from jetprov.transport.connector import Connector


class Fleet:
    def __init__(self, project: Project) -> None:
        """Raises InputError for any mistake that can be found without a board."""
        self.project = project
        self.halt = Halt()
        # Sorting run ids sorts runs by time, which the journal relies on.
        started = f"{datetime.now(timezone.utc):%Y%m%d-%H%M%S.%f}"[:-3]
        self.run_id = f"{started}-{secrets.token_hex(2)}"
        answer_prompts(project)
        self._access = preflight(project)
        self._batching = {
            play: batching_of(play, Scope(play.variables, project.extra_vars))
            for play in project.playbook.plays
        }
        self._canaries = self._chosen_canaries()
        self._forks = threading.Semaphore(project.options.forks)
        self._sessions: list[HostSession] = []
        self._runs: dict[HostSession, BoardRun] = {}

    def run(self, progress: Progress | None = None, hooks: HookFactory = no_hooks) -> Report:
        project, progress = self.project, Concealed(progress or Progress())
        progress.run_started(
            {
                host: sum(project.runs(task) for play in plays for task in tasks_in(play.steps))
                for host, plays in project.plays_by_host.items()
            }
        )
        undone_run = None
        with Connector() as connector:
            self._shared = SharedState(project, connector, self._forks)
            self._sessions = [
                HostSession(host, access, connector, progress, self.halt, self.run_id)
                for host, access in self._access.items()
            ]
            lending = Lending(self._forks, project.options.forks)
            for session in self._sessions:
                session.connecting = lending.while_slow
                session.hooks = hooks(session.name)
            if project.options.command == "facts":
                self._each(self._sessions, _read_facts)
            elif project.options.command == "rollback":
                undone_run = rollback.run(project, self._sessions, self._each)
            else:
                for play in project.playbook.plays:
                    self._play(play)
                self._shared.delegates.close()
        return self.report().model_copy(update={"undone_run": undone_run})

    def report(self) -> Report:
        """Before the run, every board is `not_attempted`."""
        options = self.project.options
        reports = {session.name: session.report for session in self._sessions}
        return Report(
            command=options.command,
            run_id=self.run_id,
            hosts={host: reports.get(host) or HostReport() for host in self._access},
            skipped_gates=list(options.skip_gates),
            accepted_regression=options.accept_regression,
            halted=self.halt.reason,
            interrupted=self.halt.interrupted,
            shard=self.project.shard,
        )

    @property
    def changed_hosts(self) -> list[str]:
        """Those whose journal has something of this run."""
        return [session.name for session in self._sessions if session.was_changed]

    def _chosen_canaries(self) -> set[str]:
        pattern = self.project.options.canary
        chosen = (
            self._access.keys() & self.project.inventory.select(pattern, Origin("--canary"))
            if pattern
            else set()
        )
        if pattern and not chosen and not self.project.options.resume:
            raise InputError(f"'{pattern}' names none of the boards of this run", Origin("--canary"))
        return chosen

    def _each(self, sessions: Sequence[HostSession], work: Callable[[HostSession], None]) -> None:
        """Every board has a thread, since one that waits for its turn gives up its fork."""

        def with_a_fork(session: HostSession) -> None:
            try:
                work(session)
            finally:
                self._forks.release()

        with ThreadPoolExecutor(len(sessions) or 1) as pool:
            started = []
            for session in sessions:
                self._forks.acquire()
                started.append(pool.submit(with_a_fork, session))
        for future in started:
            future.result()

    def _play(self, play: Play) -> None:
        project = self.project
        applying = project.options.command == "apply"
        batching = self._batching[play] if applying else Batching(serial=[], max_fail_percentage=None)
        waiting = [
            one for one in self._sessions if not one.ending and play in project.plays_by_host[one.name]
        ]
        barriers = self._shared.barriers
        barriers.begin_play([session.name for session in waiting])
        waiting.sort(key=lambda session: session.name not in self._canaries)
        total, proven_batches = len(waiting), 0
        chosen = [session.name for session in waiting if session.name in self._canaries]
        # `serial` is the operator's own plan of waves.
        wanted = project.options.gradual and not batching.serial and (total > 1 or project.options.soak > 0)
        while waiting:
            size = max(batching.size(proven_batches, total), len(chosen))
            batch, waiting = waiting[:size], waiting[size:]
            rollout = Rollout(self.halt, self._forks, chosen, gradual=wanted or bool(chosen))
            if lost := [
                one.name for one in self._sessions if one.name in self._canaries and _ended_badly(one)
            ]:
                rollout.hold(f"the canary {lost[0]} did not pass")
            names = {session.name for session in batch}
            barriers.begin_batch([host for host in barriers.play_hosts if host in names])
            self._each(batch, partial(self._take_part, play, rollout, batch))
            if any(map(project.is_local, names)):
                project.files.forget()
            reached = [session for session in batch if session.report.status != "unreachable"]
            if waiting and reached and all(map(_has_failed, reached)):
                self.halt.call("every board of a batch failed")
            if waiting and rollout.held_because:
                self.halt.call(rollout.held_because)
            # A batch that was all offline has proven nothing, so the next is no larger.
            proven_batches, chosen = proven_batches + bool(reached), []

    def _take_part(
        self, play: Play, rollout: Rollout, batch: Sequence[HostSession], session: HostSession
    ) -> None:
        verdict = Verdict.FAILED
        try:
            with session.visit():
                if session not in self._runs:
                    self._runs[session] = BoardRun(
                        self.project, session.board, self.halt, session.earlier, self._shared
                    )
                    session.wind_up = self._runs[session].wind_up
                is_last = play is self.project.plays_by_host[session.name][-1]
                verdict = self._runs[session].play(play, rollout, is_last=is_last)
                session.ending = self._runs[session].outcome() if is_last else None
            if _has_failed(session) and self.project.options.command == "apply":
                self._check_budgets(self._batching[play], batch)
            variables = self._shared.variables(session.name)
            if session.report.status == "unreachable" and errors_are_fatal(variables, play):
                self.halt.call(f"{session.name} cannot be reached, and any_errors_fatal is set")
        finally:
            rollout.leave(session.name, verdict)
            self._shared.barriers.leave(session.name, lost=_ended_badly(session))

    def _check_budgets(self, batching: Batching, batch: Sequence[HostSession]) -> None:
        limit, budget = batching.max_fail_percentage, self.project.options.max_failures
        if limit is not None and 100 * sum(map(_has_failed, batch)) > limit * len(batch):
            self.halt.call(f"more than {limit:g}% of a batch failed (max_fail_percentage)")
        failed = sum(map(_has_failed, self._sessions))
        if budget and failed > budget.of(len(self._sessions)):
            self.halt.call(f"{failed} of the boards failed, which is more than --max-failures")


def _has_failed(session: HostSession) -> bool:
    return session.report.status in ("failed", "rolled_back")


def _ended_badly(session: HostSession) -> bool:
    return _has_failed(session) or session.report.status == "unreachable"


def _read_facts(session: HostSession) -> None:
    with session.visit():
        session.board.publish_facts(in_full=True)
        error = next((finding for finding in session.report.findings if finding.severity == "error"), None)
        session.ending = BoardStops("failed", error.message, error.remedy) if error else BoardStops("ok", "")
