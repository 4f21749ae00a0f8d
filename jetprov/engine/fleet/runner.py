"""Runs a project on all its boards: one thread each, and one rollout for the whole run."""

import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from datetime import datetime, timezone

from jetprov.engine.fleet import rollback
from jetprov.engine.fleet.advice import advise
from jetprov.engine.fleet.hooks import HookFactory, no_hooks
from jetprov.engine.fleet.host_session import HostSession
from jetprov.engine.fleet.plays import Plays
from jetprov.engine.play.shared_state import SharedState
from jetprov.engine.preflight.checks import preflight
from jetprov.engine.project.loader import Project
from jetprov.engine.project.prompts import answer_prompts
from jetprov.engine.rollout.canaries import Rollout
from jetprov.engine.rollout.forks import Lending
from jetprov.engine.rollout.halt import Halt
from jetprov.engine.rollout.memory import Memory
from jetprov.engine.rollout.serial import batching_of
from jetprov.engine.stop import BoardStops
from jetprov.errors import InputError, JetprovError, Origin
from jetprov.findings import Finding
from jetprov.history.verdicts import Verdicts, load_verdicts, save_verdicts
from jetprov.playbook.model import tasks_in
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
        self.access = preflight(project)
        self._batching = {
            play: batching_of(play, Scope(play.variables, project.extra_vars))
            for play in project.playbook.plays
        }
        self._rollout = Rollout(
            self.run_id,
            self.halt,
            threading.Semaphore(project.options.forks),
            Memory(load_verdicts(project.state), self._store),
            self._chosen_canaries(),
            retry_rejected=project.options.retry_rejected,
        )
        self._rollout.read_records = self._read_records
        self._reading_records = threading.Lock()
        self._has_records = len(self.access) < 2
        self._sessions: dict[str, HostSession] = {}

    def run(self, progress: Progress | None = None, hooks: HookFactory = no_hooks) -> Report:
        project, mode = self.project, self.project.options.mode
        if not mode.reads_playbook:
            return self.visit(_read_facts, progress, hooks)
        with self._connected(progress, hooks) as (connector, sessions):
            shared = SharedState(project, connector, self._rollout)
            if mode.undoes:
                undone_run = rollback.run(project, shared, sessions, self._each)
                return self.report().model_copy(update={"undone_run": undone_run})
            Plays(project, shared, sessions, self._each).run(self._batching)
            shared.delegates.close()
        advise(project, self._rollout, {session.name: session.report for session in sessions})
        return self.report()

    def visit(
        self,
        work: Callable[[HostSession], BoardStops],
        progress: Progress | None = None,
        hooks: HookFactory = no_hooks,
    ) -> Report:
        """For commands that run no play. `work` gives each board its status."""

        def one(session: HostSession) -> None:
            with session.visit():
                session.ending = work(session)

        with self._connected(progress, hooks) as (_, sessions):
            self._each(sessions, one)
        return self.report()

    def report(self) -> Report:
        """Before the run, every board is `not_attempted`."""
        options, sessions = self.project.options, self._sessions
        return Report(
            command=options.command,
            run_id=self.run_id,
            hosts={host: sessions[host].report if sessions else HostReport() for host in self.access},
            skipped_gates=list(options.skip_gates),
            accepted_regression=options.accept_regression,
            halted=self.halt.reason,
            interrupted=self.halt.interrupted,
            shard=self.project.shard,
        )

    @property
    def changed_hosts(self) -> list[str]:
        """Those whose journal has something of this run."""
        return [name for name, session in self._sessions.items() if session.was_changed]

    @contextmanager
    def _connected(
        self, view: Progress | None, hooks: HookFactory
    ) -> Iterator[tuple[Connector, list[HostSession]]]:
        project, progress = self.project, Concealed(view or Progress())
        progress.run_started(
            {
                host: sum(project.runs(task) for play in plays for task in tasks_in(play.steps))
                for host, plays in project.plays_by_host.items()
            }
        )
        lending = Lending(self._rollout.forks, project.options.forks)
        checks_boot = "boot" not in project.options.skip_gates
        with Connector() as connector:
            self._sessions = {
                host: HostSession(host, access, connector, progress, self._rollout, checks_boot=checks_boot)
                for host, access in self.access.items()
            }
            for host, session in self._sessions.items():
                session.connecting, session.hooks = lending.while_slow, hooks(host)
            yield connector, list(self._sessions.values())

    def _chosen_canaries(self) -> set[str]:
        pattern = self.project.options.canary
        if not pattern:
            return set()
        chosen = self.access.keys() & self.project.inventory.select(pattern, Origin("--canary"))
        if not chosen and not self.project.options.resume:
            raise InputError(f"'{pattern}' names none of the boards of this run", Origin("--canary"))
        return chosen

    def _each(self, sessions: Sequence[HostSession], work: Callable[[HostSession], None]) -> None:
        """Every board has a thread, since one that waits for its turn gives up its fork."""
        forks = self._rollout.forks

        def with_a_fork(session: HostSession) -> None:
            try:
                work(session)
            finally:
                forks.release()

        with ThreadPoolExecutor(len(sessions) or 1) as pool:
            started = []
            for session in sessions:
                forks.acquire()
                started.append(pool.submit(with_a_fork, session))
        for future in started:
            future.result()

    def _read_records(self) -> bool:
        """Any selected board may know that a change was rejected, so the first change waits for them all."""
        if self._has_records:
            return False
        forks = self.project.options.forks
        # With one fork, the boards go strictly in order.
        with self._rollout.without_fork() if forks > 1 else nullcontext(), self._reading_records:
            if not self._has_records:
                with ThreadPoolExecutor(4 * forks) as pool:
                    list(pool.map(HostSession.read_record, self._sessions.values()))
                self._has_records = True
        return True

    def _store(self, verdicts: Verdicts) -> None:
        """The board has the same record, so a state folder that cannot be written is only a warning."""
        state = self.project.state
        try:
            if self.project.options.mode.keeps_state:
                save_verdicts(state, verdicts)
        except (OSError, JetprovError):
            message = f"the verdicts of this board could not be stored in {state}"
            remedy = "Until they are, include this board in every apply."
            if session := self._sessions.get(verdicts.host):
                session.report.note(Finding("journal-not-written", "warning", message, remedy))


def _read_facts(session: HostSession) -> BoardStops:
    session.board.publish_facts(in_full=True)
    error = next((finding for finding in session.report.findings if finding.severity == "error"), None)
    return BoardStops("failed", error.message, error.remedy) if error else BoardStops("ok", "")
