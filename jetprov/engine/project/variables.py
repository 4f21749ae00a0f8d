"""One board's variables, layered in Ansible's order of precedence."""

import copy
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Literal

from jetprov.engine.project.fact_user import Gatherer, facts_under_become, gatherers
from jetprov.engine.project.hostvars import HostLists, HostVars
from jetprov.engine.project.loader import Project
from jetprov.engine.rollout.barriers import BarrierPosition, Position
from jetprov.errors import InputError
from jetprov.facts.gather import SYSTEM_FACTS, Facts
from jetprov.facts.system import LOGINS, Logins
from jetprov.parsing.values import merged
from jetprov.playbook.model import Play, Task
from jetprov.remote.session import Greeting
from jetprov.templating.environment import GLOBALS
from jetprov.templating.scope import UNKNOWN, NotKnownYet, Scope

Layer = Literal["found", "included", "registered"]

_LAYER_OF_MODULE: dict[str, Layer] = {
    "set_fact": "registered",
    "meta": "registered",
    "include_vars": "included",
}
# The release of Ansible whose behaviour jetprov follows, for the roles that ask.
_ANSIBLE_VERSION = {"full": "2.19.0", "string": "2.19.0", "major": 2, "minor": 19, "revision": 0}
_OF_EVERY_JETSON = {
    "ansible_system": "Linux",
    "ansible_os_family": "Debian",
    "ansible_distribution": "Ubuntu",
    "ansible_pkg_mgr": "apt",
    "ansible_service_mgr": "systemd",
}


class Variables:
    def __init__(self, project: Project, host: str, fleet: dict[str, "Variables"] | None = None) -> None:
        """`fleet` is where the boards of one run find each other's variables."""
        self.project = project
        self.host = host
        self.barrier: BarrierPosition | None = None
        # From low to high precedence: the facts of modules, include_vars, and set_fact with `register`.
        self.found: dict[str, object] = {}
        self.included: dict[str, object] = {}
        self.registered: dict[str, object] = {}
        self._fleet = {} if fleet is None else fleet
        self._history: list[tuple[Position, Layer, Mapping[str, object]]] = []
        self._loop_variables: Mapping[str, object] = {}
        self._unforeseen = _Unforeseen(())
        self._play_files: dict[Play, Mapping[str, object]] = {}
        self._inventory = project.host_variables(host)
        options = project.options
        # `jetson` is short for `ansible_facts.jetson`, unless the user has a variable of that name.
        self._fallbacks: dict[str, object] = {
            "jetson": UNKNOWN,
            "ansible_check_mode": not options.mode.writes and not options.mode.undoes,
            "ansible_diff_mode": options.diff,
            "ansible_run_tags": list(options.tags or ["all"]),
            "ansible_skip_tags": list(options.skip_tags),
            "ansible_verbosity": options.verbosity,
            "ansible_forks": options.forks,
            "ansible_version": _ANSIBLE_VERSION,
            "ansible_playbook_python": sys.executable,
            "ansible_user": options.user or UNKNOWN,
            "ansible_host": host,
            "ansible_connection": "ssh",
            **({"ansible_limit": options.limit} if options.limit else {}),
        }
        self._facts: dict[str, object] = {
            f"ansible_{name}": UNKNOWN for name in ("facts", "env", *SYSTEM_FACTS)
        }
        self._gatherers: Mapping[Gatherer, Gatherer] = {}
        self._logins: Logins | None = None
        # The facts as each play or `setup` task has gathered them, and those in force.
        self._gathered: dict[Gatherer, dict[str, object]] = {}
        self._login_facts = self._facts

    def of(self, host: str) -> "Variables":
        return self._fleet.get(host) or self._fleet.setdefault(
            host, Variables(self.project, host, self._fleet)
        )

    def learn(self, facts: Facts, greeting: Greeting) -> None:
        self._fallbacks = self._fallbacks | {
            "jetson": facts.as_dict()["jetson"],
            "ansible_user": greeting.login,
        }
        self._facts = self._login_facts = self._under_both_names(facts_as_variables(facts, greeting))
        logins = facts.for_templates.get(LOGINS)
        self._logins, self._gathered = logins if isinstance(logins, Logins) else None, {}
        self._gatherers = self._gatherers or gatherers(self.project.plays_by_host.get(self.host, ()))

    def assuming_ubuntu(self) -> "Variables":
        """With the facts that all Jetsons share, to tell the branches for other systems."""
        self._facts = self._under_both_names(self._facts | _OF_EVERY_JETSON)
        return self

    def _under_both_names(self, facts: Mapping[str, object]) -> dict[str, object]:
        short = {name.removeprefix("ansible_"): one for name, one in facts.items() if name != "ansible_facts"}
        if "local" in short:
            short["ansible_local"] = short.pop("local")
        return {**facts, "ansible_facts": {**short, "jetson": self._fallbacks["jetson"]}}

    def set(self, layer: Layer, values: Mapping[str, object], by: "Variables | None" = None) -> None:
        barrier = (by or self).barrier
        self._history.append((barrier.position if barrier else (), layer, values))
        getattr(self, layer).update(values)

    def take_facts(self, task: Task, facts: object, by: "Variables | None" = None) -> None:
        """From the `ansible_facts` of a task's result."""
        if isinstance(facts, Mapping):
            self.set(_LAYER_OF_MODULE.get(task.module, "found"), facts, by)

    def blur(self, tasks: Iterable[Task]) -> None:
        """Nobody can tell yet whether these tasks run, or what they give."""
        for task in tasks:
            self.set("registered", dict.fromkeys(task.set_names, UNKNOWN))
            if task.fact_prefix is not None:
                self.expect(task.fact_prefix)

    def expect(self, prefix: str) -> None:
        """A variable whose name starts so, and that is not defined, may yet be."""
        self._unforeseen = _Unforeseen((*self._unforeseen.prefixes, prefix))

    @contextmanager
    def looping(self, variables: Mapping[str, object] | None) -> Iterator[None]:
        """One item of an include's loop."""
        outer = self._loop_variables
        self._loop_variables = {**outer, **(variables or {})}
        try:
            yield
        finally:
            self._loop_variables = outer

    def copy(self) -> "Variables":
        """One whose results are its own, and that waits for no other board."""
        twin = copy.copy(self)
        twin.found, twin.included, twin.registered = (
            dict(self.found),
            dict(self.included),
            dict(self.registered),
        )
        twin.barrier, twin._history, twin._play_files = None, [], dict(self._play_files)
        return twin

    def as_of(self, position: Position, barrier: BarrierPosition) -> "Variables":
        """What another board sees: this one may be ahead of it, and have used a name again."""
        twin = copy.copy(self)
        twin.found, twin.included, twin.registered, twin.barrier = {}, {}, {}, barrier
        for written_at, layer, values in self._history[:]:
            if written_at < position:
                getattr(twin, layer).update(values)
        twin._facts = {name: value for name, value in self._facts.items() if value is not UNKNOWN}
        twin._fallbacks = {name: value for name, value in self._fallbacks.items() if value is not UNKNOWN}
        return twin

    def as_written(self) -> Scope:
        """For any thread: nothing in it waits."""
        twin = copy.copy(self)
        twin.barrier = None
        return Scope({"hostvars": HostVars(twin)}, self._inventory, self.project.extra_vars)

    def outside_plays(self) -> Scope:
        base = (self._unforeseen, self._fallbacks, {"hostvars": HostVars(self)}, self._inventory)
        return Scope(*base, *self._fact_layers(), self.included, self.registered, self.project.extra_vars)

    def before_connecting(self, play: Play | None) -> Scope:
        keywords = {"ansible_user": play.remote_user} if play and play.remote_user else {}
        keywords |= {"ansible_port": play.port} if play and play.port else {}
        return Scope(
            keywords, *self.as_written().layers, play.variables if play else {}, self.project.extra_vars
        )

    def declares(self, name: str, scope: Scope) -> bool:
        """Whether the user has set a variable that has a fallback."""
        return any(name in layer for layer in scope.layers if layer is not self._fallbacks)

    def read_files(self, play: Play) -> None:
        """The `vars_files` whose names differ from host to host."""
        for file in play.late_files:
            try:
                self._play_files[play] = merged(self._play_files.get(play, {}), file(self.scope(play)))
            except NotKnownYet:
                self.expect("")

    def scope(self, play: Play, task: Task | None = None) -> Scope:
        gatherer = self._gatherers.get(task or play) or self._gatherers.get(play)
        if gatherer and self._logins:
            if gatherer not in self._gathered:
                self._facts = self._login_facts
                # A `become` that cannot be read fails the tasks that it holds for.
                with suppress(InputError, NotKnownYet):
                    scope, login = Scope(*self._layers(play, task)), str(self._fallbacks["ansible_user"])
                    if differing := facts_under_become(gatherer, scope, self._logins, login):
                        self._facts = self._under_both_names({**self._facts, **differing})
                    self._gathered[gatherer] = self._facts
            self._facts = self._gathered.get(gatherer, self._facts)
        return Scope(*self._layers(play, task))

    def _fact_layers(self) -> Iterator[Mapping[str, object]]:
        yield from (self._facts, self.found)
        if self.found and isinstance(gathered := self._facts.get("ansible_facts", {}), Mapping):
            short = {name.removeprefix("ansible_"): value for name, value in dict(self.found).items()}
            yield {"ansible_facts": {**gathered, **short}}

    def _layers(self, play: Play, task: Task | None) -> Iterator[Mapping[str, object]]:
        yield from (self._unforeseen, self._fallbacks, HostLists(self.barrier), play.role_defaults)
        yield {"hostvars": HostVars(self), "ansible_play_name": play.name}
        if task:
            yield task.role_defaults
        yield from (self._inventory, *self._fact_layers(), play.variables, self._play_files.get(play, {}))
        if task:
            # A registered result is never a declaration, whatever its name.
            results = self.registered
            if self.project.is_bundled(task):
                results = {name: value for name, value in results.items() if name not in self._results()}
            yield from (task.variables, self.included, results, task.parameters, self._loop_variables)
        yield self.project.extra_vars

    def _results(self) -> frozenset[str]:
        return frozenset(
            name for name in self.project.playbook.registered_names if name.startswith("jetson_")
        )


def facts_as_variables(facts: Facts, greeting: Greeting) -> dict[str, object]:
    # The environment is for templates alone: it may hold secrets, so it is not among the report's facts.
    found = {**facts.for_templates, **facts.system, "env": greeting.environment}
    if isinstance(python := found.get("python"), Mapping):
        found["python"] = {**python, "executable": greeting.python}
    return {f"ansible_{name}": value for name, value in found.items() if name != LOGINS}


class _Unforeseen(Mapping[str, object]):
    def __init__(self, prefixes: tuple[str, ...]) -> None:
        self.prefixes = prefixes

    def __contains__(self, name: object) -> bool:
        return bool(self.prefixes) and super().__contains__(name)

    def __getitem__(self, name: str) -> object:
        is_ours = (
            name in GLOBALS or name in ("lookup", "query", "q") or name.startswith(("ansible_", "jetson_"))
        )
        if is_ours or not name.startswith(self.prefixes):
            raise KeyError(name)
        return UNKNOWN

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0
