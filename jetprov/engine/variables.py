"""One board's variables, layered in Ansible's order of precedence."""

import copy
from collections.abc import Iterator, Mapping

from jetprov.board.session import Greeting
from jetprov.engine.project import Project
from jetprov.language.templating import UNKNOWN, Scope
from jetprov.playbook.model import Play, Task
from jetprov.survey.facts import SYSTEM_FACTS, Facts


class Variables:
    def __init__(self, project: Project, host: str) -> None:
        self.registered: dict[str, object] = {}
        # What modules such as package_facts have found out.
        self.found: dict[str, object] = {}
        self._project = project
        self._inventory = project.inventory.variables(host)
        options = project.options
        # `jetson` is short for `ansible_facts.jetson`, unless the user has a variable of that name.
        self._fallbacks: dict[str, object] = {
            "jetson": UNKNOWN,
            "ansible_check_mode": options.command == "plan" or options.inspecting,
            "ansible_run_tags": list(options.tags or ["all"]),
            "ansible_user": options.user or UNKNOWN,
        }
        self._facts: dict[str, object] = {
            f"ansible_{name}": UNKNOWN for name in ("facts", "env", *SYSTEM_FACTS)
        }

    def learn(self, facts: Facts, greeting: Greeting) -> None:
        known = {**facts.for_templates, **facts.as_dict()}
        self._fallbacks |= {"jetson": known["jetson"], "ansible_user": greeting.login}
        self._facts.clear()
        self._facts |= {f"ansible_{name}": value for name, value in known.items() if name != "jetson"}
        # The environment is for templates alone: it may hold secrets, so it is not among the report's facts.
        self._facts["ansible_env"] = greeting.environment
        self._facts["ansible_facts"] = {**known, "env": greeting.environment}

    def take_facts(self, task: Task, facts: object) -> None:
        """From the `ansible_facts` of a task's result."""
        if isinstance(facts, Mapping):
            (self.registered if task.module == "set_fact" else self.found).update(facts)

    def copy(self) -> "Variables":
        """One whose registered results are its own."""
        twin = copy.copy(self)
        twin.registered, twin.found = dict(self.registered), dict(self.found)
        return twin

    def before_connecting(self, play: Play | None) -> Scope:
        return Scope(self._inventory, play.variables if play else {}, self._project.extra_vars)

    def scope(self, play: Play, task: Task | None = None) -> Scope:
        return Scope(*self._layers(play, task))

    def _layers(self, play: Play, task: Task | None) -> Iterator[Mapping[str, object]]:
        yield from (self._fallbacks, play.role_defaults)
        if task:
            yield task.role_defaults
        yield from (self._inventory, self._facts, self.found)
        if self.found and isinstance(gathered := self._facts["ansible_facts"], Mapping):
            short = {name.removeprefix("ansible_"): value for name, value in self.found.items()}
            yield {"ansible_facts": {**gathered, **short}}
        yield play.variables
        if task:
            # A registered result is never a declaration, whatever its name.
            declares = self._project.is_bundled(task)
            results = self.registered.items()
            visible = {
                name: value for name, value in results if not (declares and name.startswith("jetson_"))
            }
            yield from (task.variables, visible, task.parameters)
        yield self._project.extra_vars
