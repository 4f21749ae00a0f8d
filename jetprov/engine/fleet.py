"""Runs a project on all its boards: one thread each, with a barrier at the end of each play and batch."""

import secrets
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone
from functools import partial

from jetprov.engine import rollback
from jetprov.engine.batches import Batching, batching_of
from jetprov.engine.board import BoardStops
from jetprov.engine.board_run import BoardRun, errors_are_fatal
from jetprov.engine.companion import Companions, no_companion
from jetprov.engine.company import Company
from jetprov.engine.forks import Lending
from jetprov.engine.halt import Halt
from jetprov.engine.member import Member
from jetprov.engine.preflight import preflight
from jetprov.engine.project import Project
from jetprov.engine.prompts import answer_prompts
from jetprov.engine.rollout import Rollout, Verdict
from jetprov.errors import InputError, Origin
from jetprov.language.templating import Scope
from jetprov.playbook.model import Play, tasks_in
from jetprov.report.model import HostReport, Report
from jetprov.report.progress import Concealed, Progress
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
        self._members: list[Member] = []
        self._runs: dict[Member, BoardRun] = {}

    def run(self, progress: Progress | None = None, companions: Companions = no_companion) -> Report:
        project, progress = self.project, Concealed(progress or Progress())
        progress.run_started(
            {
                host: sum(project.runs(task) for play in plays for task in tasks_in(play.steps))
                for host, plays in project.plays_by_host.items()
            }
        )
        undone_run = None
        with Connector() as connector:
            self._company = Company(project, connector, self._forks)
            self._members = [
                Member(host, access, connector, progress, self.halt, self.run_id)
                for host, access in self._access.items()
            ]
            lending = Lending(self._forks, project.options.forks)
            for member in self._members:
                member.connecting = lending.while_slow
                member.companion = companions(member.name)
            if project.options.command == "facts":
                self._each(self._members, _read_facts)
            elif project.options.command == "rollback":
                undone_run = rollback.run(project, self._members, self._each)
            else:
                for play in project.playbook.plays:
                    self._play(play)
                self._company.delegates.close()
        return self.report().model_copy(update={"undone_run": undone_run})

    def report(self) -> Report:
        """Before the run, every board is `not_attempted`."""
        options = self.project.options
        reports = {member.name: member.report for member in self._members}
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
        return [member.name for member in self._members if member.was_changed]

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

    def _each(self, members: Sequence[Member], work: Callable[[Member], None]) -> None:
        """Every board has a thread, since one that waits for its turn gives up its fork."""

        def with_a_fork(member: Member) -> None:
            try:
                work(member)
            finally:
                self._forks.release()

        with ThreadPoolExecutor(len(members) or 1) as pool:
            started = []
            for member in members:
                self._forks.acquire()
                started.append(pool.submit(with_a_fork, member))
        for future in started:
            future.result()

    def _play(self, play: Play) -> None:
        project = self.project
        applying = project.options.command == "apply"
        batching = self._batching[play] if applying else Batching(serial=[], max_fail_percentage=None)
        waiting = [one for one in self._members if not one.ending and play in project.plays_by_host[one.name]]
        crowd = self._company.crowd
        crowd.begin_play([member.name for member in waiting])
        waiting.sort(key=lambda member: member.name not in self._canaries)
        total, proven_batches = len(waiting), 0
        chosen = [member.name for member in waiting if member.name in self._canaries]
        # `serial` is the operator's own plan of waves.
        wanted = project.options.gradual and not batching.serial and (total > 1 or project.options.soak > 0)
        while waiting:
            size = max(batching.size(proven_batches, total), len(chosen))
            batch, waiting = waiting[:size], waiting[size:]
            rollout = Rollout(self.halt, self._forks, chosen, gradual=wanted or bool(chosen))
            if lost := [
                one.name for one in self._members if one.name in self._canaries and _ended_badly(one)
            ]:
                rollout.hold(f"the canary {lost[0]} did not pass")
            names = {member.name for member in batch}
            crowd.begin_batch([host for host in crowd.play_hosts if host in names])
            self._each(batch, partial(self._take_part, play, rollout, batch))
            if any(map(project.is_local, names)):
                project.files.forget()
            reached = [member for member in batch if member.report.status != "unreachable"]
            if waiting and reached and all(map(_has_failed, reached)):
                self.halt.call("every board of a batch failed")
            if waiting and rollout.held_because:
                self.halt.call(rollout.held_because)
            # A batch that was all offline has proven nothing, so the next is no larger.
            proven_batches, chosen = proven_batches + bool(reached), []

    def _take_part(self, play: Play, rollout: Rollout, batch: Sequence[Member], member: Member) -> None:
        verdict = Verdict.FAILED
        try:
            with member.visit():
                if member not in self._runs:
                    self._runs[member] = BoardRun(
                        self.project, member.board, self.halt, member.earlier, self._company
                    )
                    member.wind_up = self._runs[member].wind_up
                is_last = play is self.project.plays_by_host[member.name][-1]
                verdict = self._runs[member].play(play, rollout, is_last=is_last)
                member.ending = self._runs[member].outcome() if is_last else None
            if _has_failed(member) and self.project.options.command == "apply":
                self._check_budgets(self._batching[play], batch)
            variables = self._company.variables(member.name)
            if member.report.status == "unreachable" and errors_are_fatal(variables, play):
                self.halt.call(f"{member.name} cannot be reached, and any_errors_fatal is set")
        finally:
            rollout.leave(member.name, verdict)
            self._company.crowd.leave(member.name, lost=_ended_badly(member))

    def _check_budgets(self, batching: Batching, batch: Sequence[Member]) -> None:
        limit, budget = batching.max_fail_percentage, self.project.options.max_failures
        if limit is not None and 100 * sum(map(_has_failed, batch)) > limit * len(batch):
            self.halt.call(f"more than {limit:g}% of a batch failed (max_fail_percentage)")
        failed = sum(map(_has_failed, self._members))
        if budget and failed > budget.of(len(self._members)):
            self.halt.call(f"{failed} of the boards failed, which is more than --max-failures")


def _has_failed(member: Member) -> bool:
    return member.report.status in ("failed", "rolled_back")


def _ended_badly(member: Member) -> bool:
    return _has_failed(member) or member.report.status == "unreachable"


def _read_facts(member: Member) -> None:
    with member.visit():
        member.board.publish_facts(in_full=True)
        error = next((finding for finding in member.report.findings if finding.severity == "error"), None)
        member.ending = BoardStops("failed", error.message, error.remedy) if error else BoardStops("ok", "")
