"""An inventory and a playbook, loaded, with the boards that they select."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import jetprov
from jetprov.board.content import LocalFiles
from jetprov.engine.options import Options
from jetprov.errors import InputError, Origin, did_you_mean
from jetprov.gates.contract import AnyGate, Gate
from jetprov.history.applies import load_applies
from jetprov.inventory.extra_vars import parse_extra_vars
from jetprov.inventory.loader import load_inventory
from jetprov.inventory.model import Inventory
from jetprov.inventory.passwords import hide_declared_passwords
from jetprov.inventory.shards import fingerprint
from jetprov.language.keyring import use_vault_ids
from jetprov.language.templating import Scope
from jetprov.modules.contract import AnyModule, Module
from jetprov.modules.workshop import Turns
from jetprov.playbook.loader import load_playbook
from jetprov.playbook.model import Play, Playbook, Task
from jetprov.registry import Lazy, on_demand
from jetprov.report.model import ShardReport

_PACKAGE = Path(jetprov.__file__).parent
# A wheel carries the playbooks and roles inside the package; a checkout has them beside it.
BUNDLED = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent
SITE_PLAYBOOK = BUNDLED / "playbooks" / "site.yml"
_BUILT_IN_TAGS = ("all", "always", "never", "tagged", "untagged")


@dataclass(frozen=True)
class Project:
    options: Options
    inventory: Inventory
    playbook: Playbook
    extra_vars: Mapping[str, object]
    modules: Mapping[str, type[AnyModule]]
    gate_types: Mapping[str, type[AnyGate]]
    files: LocalFiles = field(default_factory=LocalFiles)
    turns: Turns = field(default_factory=Turns)

    @property
    def state_dir(self) -> Path:
        return self.options.state_dir or self.inventory.path.parent / ".jetprov"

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

    @cached_property
    def _selected(self) -> dict[str, list[Play]]:
        limit = self.options.limit
        allowed = self.inventory.hosts if limit is None else self.inventory.select(limit, Origin("--limit"))
        plays: dict[str, list[Play]] = {host: [] for host in allowed}
        for play in self.playbook.plays:
            pattern = Scope(play.variables, self.extra_vars).render(play.hosts)
            terms = map(str, pattern) if isinstance(pattern, list) else [str(pattern)]
            for host in self.inventory.select(",".join(terms), play.hosts.origin):
                if host in plays or limit is None:
                    plays.setdefault(host, []).append(play)
        selected = {host: own for host, own in plays.items() if own or self.options.command == "facts"}
        if not selected:
            remedy = "Check the plays' 'hosts'" + (
                " against --limit." if limit else " against the inventory."
            )
            raise InputError("no host matched", Origin(str(self.inventory.path)), remedy)
        if self.options.resume:
            unfinished = load_applies(self.state_dir).unfinished.get(self.playbook_key)
            if unfinished is None:
                problem = f"there is no apply to resume of this playbook in {self.state_dir}"
                raise InputError(problem, Origin("--resume"), "Run without it.")
            wanted = set(unfinished)
            return {host: own for host, own in selected.items() if host in wanted}
        return selected

    @staticmethod
    def is_bundled(task: Task) -> bool:
        return Path(task.origin.source).is_relative_to(BUNDLED / "roles")

    def runs(self, task: Task) -> bool:
        return task.selected(self.options.tags, self.options.skip_tags)


def load_project(inventory_path: Path, playbook_path: Path | None, options: Options) -> Project:
    modules = on_demand("jetprov.modules", Module)
    use_vault_ids(options.vault_ids)
    playbook_dir = playbook_path.parent if playbook_path else None
    inventory = load_inventory(inventory_path, playbook_dir, options.more_inventories)
    inventory = replace(inventory, defaults=options.default_variables)
    hide_declared_passwords(inventory.definitions(), options.user)
    if options.command == "facts":
        playbook = Playbook(SITE_PLAYBOOK, [])
    else:
        models = Lazy(modules, lambda name: modules[name].Arguments)
        role_paths = [*options.settings.roles_path, inventory.path.parent / "roles"] if playbook_path else []
        keywords = {"become": options.become, "become_user": options.become_user} if playbook_path else {}
        playbook = load_playbook(
            playbook_path or SITE_PLAYBOOK, models, [*role_paths, BUNDLED / "roles"], keywords
        )
    _check_tags(playbook, options)
    extra_vars = parse_extra_vars(options.extra_vars)
    return Project(options, inventory, playbook, extra_vars, modules, on_demand("jetprov.gates", Gate))


def _check_tags(playbook: Playbook, options: Options) -> None:
    """A misspelt tag would run nothing, and look like success."""
    used = {tag for play in playbook.plays for task in play.tasks() for tag in task.tags}
    for tag in options.tags:
        if tag not in used and tag not in _BUILT_IN_TAGS:
            raise InputError(f"no task has the tag '{tag}'", Origin("--tags"), did_you_mean(tag, used))
