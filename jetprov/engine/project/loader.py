"""An inventory and a playbook, loaded, with the boards that they select."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import ClassVar

import jetprov
from jetprov.bridge import installations
from jetprov.engine.project.module_table import ModuleTable
from jetprov.engine.project.options import Options
from jetprov.errors import InputError, InputErrors, Origin, did_you_mean
from jetprov.gates.contract import AnyGate, Gate
from jetprov.history.database import Location
from jetprov.history.resume_state import load_applies
from jetprov.history.sharing import open_state
from jetprov.inventory.extra_vars import parse_extra_vars
from jetprov.inventory.loader import load_inventory
from jetprov.inventory.model import Inventory
from jetprov.inventory.passwords import hide_declared_passwords
from jetprov.inventory.shards import fingerprint
from jetprov.modules.build_context import Turns
from jetprov.modules.contract import AnyModule, Module
from jetprov.parsing.error_collector import Mistakes
from jetprov.parsing.values import merged
from jetprov.parsing.vault_passwords import use_vault_ids
from jetprov.playbook.loader import load_playbook
from jetprov.playbook.model import (
    Include,
    Play,
    Playbook,
    Task,
    entries_in,
    reads_late,
    steps_in,
    tasks_in,
)
from jetprov.registry import Lazy, on_demand
from jetprov.remote.content import LocalFiles
from jetprov.report.model import ShardReport
from jetprov.templating.scope import NotKnownYet, Scope, is_template

_PACKAGE = Path(jetprov.__file__).parent
# A wheel carries the playbooks and roles inside the package; a checkout has them beside it.
BUNDLED = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent
SITE_PLAYBOOK = BUNDLED / "playbooks" / "site.yml"
_MAKE_NO_FILES = ("debug", "set_fact", "assert", "fail", "include_vars", "meta", "pause", "stat", "wait_for")
_BUILT_IN_TAGS = ("all", "always", "never", "tagged", "untagged")


@dataclass(frozen=True)
class Project:
    # The controller, which is a host even where the inventory does not list it.
    LOCAL_NAMES: ClassVar = ("localhost", "127.0.0.1")

    options: Options
    inventory: Inventory
    playbook: Playbook
    extra_vars: Mapping[str, object]
    modules: Mapping[str, type[AnyModule]]
    gate_types: Mapping[str, type[AnyGate]]
    files: LocalFiles = field(default_factory=LocalFiles)
    turns: Turns = field(default_factory=Turns)
    # Checked arguments and keywords that have no template, and so are the same on every board.
    literals: dict[object, object] = field(default_factory=dict)

    @cached_property
    def state_dir(self) -> Path:
        return self.options.state_dir or self.inventory.path.parent / ".jetprov"

    @cached_property
    def state(self) -> Location:
        """Where the history and the verdicts are. Raises if that is a server which cannot be used."""
        return open_state(self.state_dir, self.options.state_url)

    @property
    def playbook_key(self) -> str:
        """Names the playbook in the state folder, wherever that and jetprov are moved to."""
        path = self.playbook.path
        return (
            ""
            if path == SITE_PLAYBOOK
            else os.path.relpath(path.resolve(), self.inventory.path.resolve().parent)
        )

    @cached_property
    def plays_by_host(self) -> dict[str, list[Play]]:
        """Every selected board of this shard, in the inventory's order."""
        shard, only = self.options.shard, self.options.only
        return {
            host: plays
            for host, plays in self._selected.items()
            if (not shard or shard.holds(host)) and (only is None or host in only)
        }

    @property
    def shard(self) -> ShardReport | None:
        if not (shard := self.options.shard):
            return None
        # What --resume leaves out differs from shard to shard.
        fleet = replace(self, options=replace(self.options, resume=False))._selected
        return ShardReport(number=shard.number, of=shard.of, fleet_size=len(fleet), fleet=fingerprint(fleet))

    @property
    def hosts_of_shard(self) -> list[str]:
        """The inventory's hosts, selected or not, that are not left to another shard."""
        return [
            host for host in self.inventory.hosts if not self.options.shard or self.options.shard.holds(host)
        ]

    @cached_property
    def _selected(self) -> dict[str, list[Play]]:
        limit = self.options.limit
        allowed = self.inventory.hosts if limit is None else self.inventory.select(limit, Origin("--limit"))
        plays: dict[str, list[Play]] = {host: [] for host in allowed}
        absent: list[InputError] = []
        for play in self.playbook.plays:
            try:
                pattern = Scope({"groups": self.inventory.groups}, play.variables, self.extra_vars).render(
                    play.hosts
                )
            except NotKnownYet as unknown:
                problem = f"the hosts depend on the answer to a prompt for '{unknown.name}'"
                raise InputError(problem, play.hosts.origin, "Pass it with -e.") from None
            terms = map(str, pattern) if isinstance(pattern, list) else [str(pattern)]
            for host in self.inventory.select(",".join(terms), play.hosts.origin, absent):
                if host in plays or limit is None:
                    plays.setdefault(host, []).append(play)
        selected = {host: own for host, own in plays.items() if own or not self.options.mode.reads_playbook}
        if absent and not selected:
            raise InputErrors(absent)
        known = set(map(str, self.playbook.warnings))
        self.playbook.warnings.extend(warning for warning in absent if str(warning) not in known)
        if not selected:
            remedy = "Check the plays' 'hosts'" + (
                " against --limit." if limit else " against the inventory."
            )
            raise InputError("no host matched", Origin(str(self.inventory.path)), remedy)
        if self.options.resume:
            unfinished = load_applies(self.state).unfinished.get(self.playbook_key)
            if unfinished is None:
                problem = f"there is no apply to resume of this playbook in {self.state}"
                raise InputError(problem, Origin("--resume"), "Run without it.")
            wanted = set(unfinished)
            return {host: own for host, own in selected.items() if host in wanted}
        return selected

    def host_variables(self, host: str) -> Mapping[str, object]:
        """A host that the inventory does not list has the variables of `all`, but is no Jetson."""
        inventory = self.inventory
        if host in inventory.memberships:
            return inventory.variables(host)
        shared = merged(
            (
                inventory if inventory.is_implicit(host) else replace(inventory, memberships={host: []})
            ).variables(host)
        )
        for name in [name for name in shared if str(name).startswith("jetson_")]:
            del shared[name]
        return shared

    def is_local(self, host: str) -> bool:
        """Whether all its plays reach it without SSH."""
        variables, plays = self.host_variables(host), self.plays_by_host.get(host)
        scopes = [
            Scope({"ansible_connection": play.connection}, variables, play.variables) for play in plays or ()
        ]
        return all(
            scope.child(self.extra_vars).get("ansible_connection") == "local"
            for scope in scopes or [Scope(variables)]
        )

    def may_lack_files(self, task: Task) -> bool:
        """Whether an earlier task on the controller may make the files that this one reads."""
        return self._before_local_work is not None and task not in self._before_local_work

    @cached_property
    def _before_local_work(self) -> set[Task] | None:
        tasks: set[Task] = set()
        on_controller = {
            play for host, plays in self.plays_by_host.items() if self.is_local(host) for play in plays
        }
        for play in self.playbook.plays:
            for task in play.tasks():
                tasks.add(task)
                is_local = (
                    play in on_controller
                    or task.connection == "local"
                    or task.delegate_to in self.LOCAL_NAMES
                )
                if task.module == "fetch" or (is_local and task.module not in _MAKE_NO_FILES):
                    return tasks
        return None

    @staticmethod
    def is_bundled(task: Task) -> bool:
        return _is_bundled(task.origin.source)

    def runs(self, step: Task | Include) -> bool:
        """Whether the tags select it."""
        task = step.task if isinstance(step, Include) else step
        return task.selected(self.options.tags, self.options.skip_tags)


@cache
def _is_bundled(source: str) -> bool:
    return Path(source).is_relative_to(BUNDLED / "roles")


def load_project(
    inventory_path: Path, playbook_path: Path | None, options: Options, mistakes: Mistakes | None = None
) -> Project:
    """Given `mistakes`, it leaves the playbook's there, and loads the parts that have none."""
    use_vault_ids(options.vault_ids)
    playbook_dir = playbook_path.parent if playbook_path else None
    inventory = load_inventory(inventory_path, playbook_dir, options.more_inventories)
    inventory = replace(inventory, defaults=options.default_variables)
    hide_declared_passwords(inventory.definitions(), options.user)
    extra_vars = parse_extra_vars(options.extra_vars)
    modules = ModuleTable(on_demand("jetprov.modules", Module), inventory.path.parent)
    named = (variables.get("jetson_ansible") for variables in (extra_vars, *inventory.definitions()))
    installations.begin_project(
        installations.program_of(str(one), inventory.path.parent)
        for one in named
        if one and not is_template(one)
    )
    if not options.mode.reads_playbook:
        playbook = Playbook(SITE_PLAYBOOK, [])
    else:
        models = Lazy(modules, lambda name: modules[name].Arguments)
        role_paths = [*options.settings.roles_path, inventory.path.parent / "roles"] if playbook_path else []
        keywords = {"become": options.become, "become_user": options.become_user} if playbook_path else {}
        playbook = load_playbook(
            playbook_path or SITE_PLAYBOOK,
            models,
            [*role_paths, BUNDLED / "roles"],
            keywords,
            extra_vars,
            mistakes,
        )
    _check_tags(playbook, options)
    return Project(options, inventory, playbook, extra_vars, modules, on_demand("jetprov.gates", Gate))


def _check_tags(playbook: Playbook, options: Options) -> None:
    """A misspelt tag would run nothing, and look like success."""
    used = {
        tag
        for play in playbook.plays
        for task in entries_in([*play.steps, *play.handlers])
        for tag in task.tags
    }
    for step in (step for play in playbook.plays for step in steps_in(play.steps) if options.tags):
        if (
            isinstance(step, Include)
            and step.steps
            and step.task.selected(options.tags, ())
            and "always" not in step.task.tags
            and not any(task.selected(options.tags, ()) for task in tasks_in(step.steps))
        ):
            remedy = "Use import_tasks or import_role, or add `apply: {tags: ...}`."
            message = "--tags selects this include, and none of the tasks in it"
            playbook.warnings.append(InputError(message, step.task.origin, remedy))
    if any(reads_late(play.steps) for play in playbook.plays):
        return
    for tag in options.tags:
        if tag not in used and tag not in _BUILT_IN_TAGS:
            raise InputError(f"no task has the tag '{tag}'", Origin("--tags"), did_you_mean(tag, used))
