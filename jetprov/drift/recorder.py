"""A run and its history: what is remembered goes in before it, and what it has learnt is stored after."""

from jetprov.drift.exit_policy import Policy, judge
from jetprov.drift.snapshot import ChangeWatch, Setting, Watch
from jetprov.drift.unreported import Untold
from jetprov.engine.fleet.hooks import HostHooks
from jetprov.engine.project import settings
from jetprov.engine.project.loader import Project
from jetprov.engine.project.variables import Variables
from jetprov.errors import JetprovError
from jetprov.history import database
from jetprov.history.boards import Memory, Update, load_memories
from jetprov.history.postgresql import Unavailable
from jetprov.history.runs import now, save_run
from jetprov.report.model import Report


class Recorder:
    """Give `companion` to `Fleet.run`, and its report to `conclude` and then to `save`."""

    def __init__(
        self,
        project: Project,
        policy: Policy | None = None,
        *,
        looks: bool = False,
        vouches: bool = True,
        untold: Untold | None = None,
    ) -> None:
        """`looks` reads the boards' state under any command. See ChangeWatch for `vouches`."""
        self.is_saved = False
        self._untold = untold
        self._began = now()
        self.watches: dict[str, Watch] = {}
        self._project = project
        self._policy = policy or Policy()
        self._vouches = vouches
        self._memories: dict[str, Memory] = {}
        self._notes: dict[str, dict[str, object]] = {}
        command = project.options.command
        if looks or command in ("apply", "rollback", "drift"):
            try:
                self._memories = load_memories(project.state, project.plays_by_host)
            except Unavailable:
                raise
            except JetprovError:
                # A damaged history must not keep a board from being mended. `save` tells of it.
                if command in ("apply", "rollback"):
                    return
                raise
            self.watches = {host: self._watch(host) for host in project.plays_by_host}

    def hooks(self, host: str) -> HostHooks:
        return self.watches.get(host) or HostHooks()

    def conclude(self, report: Report) -> None:
        at = now()
        if report.command == "facts":
            from jetprov.report.grouping import groups_of

            report.groups = groups_of(report.hosts)
        for name, host in report.hosts.items():
            notes = self._notes[name] = {}
            # A link that breaks every night must not keep a board within its grace.
            if host.facts and host.status != "unreachable":
                notes |= {"last_seen": at, "silent_since": None, "reported": None}
            if report.command == "drift":
                earlier = self._memories.get(name, Memory()).notes
                notes |= judge(host, earlier, self._policy, at, refused=self.watches[name].refused)

    def save(self, report: Report) -> None:
        """A plan starts no history, so that trying jetprov out leaves nothing behind."""
        if not report.hosts or (report.command == "plan" and database.is_absent(self._project.state)):
            return
        updates = {}
        for name, notes in self._notes.items():
            update = self.watches[name].update if name in self.watches else Update()
            update.notes |= notes
            if self._untold:
                self._untold.take(name, update.notes, has_news=report.hosts[name].news)
            if update.notes:
                updates[name] = update
        save_run(self._project.state, report, updates)
        self.is_saved = True

    def _watch(self, host: str) -> Watch:
        project, options = self._project, self._project.options
        plays = project.plays_by_host[host]
        scope = Variables(project, host).before_connecting(plays[0] if plays else None)
        setting = Setting(
            memory=self._memories.get(host, Memory()),
            playbook=project.playbook_key,
            whole=not options.skip_tags and (not options.tags or "all" in options.tags),
            # The controller is in a run only because a play names it.
            ignored=settings.drift_ignored(scope) if host in project.inventory.hosts else ["*"],
            at=self._began,
        )
        if options.command == "drift":
            from jetprov.drift.check import DriftWatch

            return DriftWatch(setting, accept=self._policy.accept)
        if options.command in ("apply", "rollback"):
            return ChangeWatch(setting, undoing=options.command == "rollback", vouches=self._vouches)
        return Watch(setting)
