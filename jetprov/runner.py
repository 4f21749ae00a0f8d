"""One run of a project with all that belongs to it: the audit, the history, and the note for --resume."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING

from jetprov.drift.recorder import Recorder
from jetprov.engine.fleet.runner import Fleet
from jetprov.engine.project.loader import Project
from jetprov.errors import InputError, JetprovError
from jetprov.history import sharing
from jetprov.history.postgresql import Server
from jetprov.history.resume_state import note_apply
from jetprov.report.model import Report
from jetprov.report.progress import Progress

if TYPE_CHECKING:
    from jetprov.audit.run import Audit


class Run:
    def __init__(
        self,
        project: Project,
        recorder: Recorder,
        warn: Callable[[str], None],
        fail_on: str = "warning",
        audit: "Audit | None" = None,
    ) -> None:
        """Raises InputError for any mistake that can be found without a board. `fail_on` is an audit's."""
        self._state = project.state
        self.fleet = Fleet(project)
        for warning in dict.fromkeys(map(str, project.playbook.warnings)):
            warn(warning)
        self._project = project
        self._recorder = recorder
        self._warn = warn
        self._audit = audit or (_audit(project, fail_on) if project.options.command == "audit" else None)

    def perform(self, progress: Progress | None = None, command: str | None = None) -> Report:
        """The report is stored under another name if `command` gives one."""
        state = self._state
        changes = self._project.options.command in ("apply", "rollback")
        with sharing.watching(state, self._halt) if changes and isinstance(state, Server) else nullcontext():
            # If this process dies, --resume must not go by the run before it.
            self._note_apply(self.fleet.report())
            if self._project.options.resume and not self._project.plays_by_host:
                self._warn("every board has finished, so there is nothing to resume")
            report = self.fleet.run(progress, (self._audit or self._recorder).hooks)
        report.command = command or report.command
        if self._audit:
            self._audit.conclude(report)
        self._recorder.conclude(report)
        self._note_apply(report)
        try:
            self._recorder.save(report)
        except JetprovError as error:
            self._warn(f"this run is not in the history: {error}")
        if isinstance(state, Server) and state.failure:
            self._deliver(state)
        return report

    def _halt(self) -> None:
        """Without the shared state, this run and the others could no longer warn each other."""
        self.fleet.halt.call("the shared state was lost")
        self.fleet.halt.interrupted = True

    def _deliver(self, server: Server) -> None:
        try:
            sharing.connect(server)
        except JetprovError as error:
            self._recorder.is_saved = False
            self._warn(f"{error.message}. The results wait in {server.outbox}, and the next run stores them")

    def _note_apply(self, report: Report) -> None:
        """Only --resume and the choice of a run to roll back need it, so failing to is a warning."""
        project = self._project
        if project.options.command != "apply":
            return
        # A new apply is the one that --resume continues. A resumed one, or a fix of a few boards, adds to it.
        is_new = not project.options.resume and project.options.only is None
        try:
            replaces = project.hosts_of_shard if is_new else ()
            note_apply(project.state, project.playbook_key, report, self.fleet.changed_hosts, replaces)
        except InputError:
            raise
        except JetprovError as error:
            self._warn(f"this run could not be noted: {error.message}")


def _audit(project: Project, fail_on: str) -> "Audit":
    # The rules are many files, which only an audit should wait for.
    from jetprov.audit.run import Audit

    return Audit(project, fail_on)
