"""`adopt`: the variables of boards as they are. The modules themselves say which leave a plan empty."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from jetprov.drift.adopted_variables import Adopted, declared_by_groups
from jetprov.drift.recorder import Recorder
from jetprov.drift.snapshot import Setting, Watch
from jetprov.drift.suggest_gates import proposed_gates
from jetprov.engine.board import Board
from jetprov.engine.fleet.runner import Fleet
from jetprov.engine.project.loader import Project
from jetprov.engine.project.variables import Variables
from jetprov.engine.stop import BoardStops
from jetprov.errors import JetprovError, Unreadable
from jetprov.history.boards import Memory, load_memories
from jetprov.jetson import packages, pins
from jetprov.modules.contract import Situation, Sources
from jetprov.redaction import texts_in
from jetprov.report.model import Report

_NOT_PINNED = (
    "The board is not pinned, so 'apt upgrade' can move it. Remove the next line, and apply, to pin it."
)
_NOT_KEPT = "The clocks are locked, but not at every boot. For that, add 'jetson_clocks: true' and apply."
_GATES = (
    "Proposed for the engines that were found. Keep those that matter, and try them with 'jetprov audit'."
)
_Arguments = Callable[[Mapping[str, Any]], Mapping[str, object]]


def adopt(
    project: Project, hosts: Sequence[str], replaced: Collection[Path]
) -> tuple[Report, dict[str, Adopted]]:
    """Changes nothing on a board, and writes no file but the history. `project` is one for `facts`.

    There are variables only if every board could be read, since those of a group would apply to all.
    """
    project = replace(project, options=replace(project.options, command="facts", only=set(hosts)))
    memories, recorder = load_memories(project.state, hosts), Recorder(project)
    adopters = {
        host: _Adopter(project, Setting(memories.get(host, Memory()), "", True, ())) for host in hosts
    }
    recorder.watches |= adopters
    report = Fleet(project).run(hooks=recorder.hooks).model_copy(update={"command": "adopt"})
    boards = {host: Adopted(one.variables, one.comments) for host, one in adopters.items()}
    for host, board in boards.items():
        report.hosts[host].findings += board.defer_to(declared_by_groups(project.inventory, host, replaced))
    recorder.conclude(report)
    recorder.save(report)
    return report, boards if all(host.status == "ok" for host in report.hosts.values()) else {}


class _Adopter(Watch):
    def __init__(self, project: Project, setting: Setting) -> None:
        super().__init__(setting)
        self.variables: dict[str, Any] = {}
        self.comments: dict[str, str] = {}
        self._project = project

    def finish(self, board: Board, ending: BoardStops) -> None:
        if ending.status != "ok":
            return
        if board.facts.jetson is None:
            raise JetprovError("this host is not a Jetson, so it has no Jetson variables")
        if not board.connection.greeting.is_root:
            raise JetprovError("adopting needs root", "Use -K, or set ansible_become_password.")
        assert self.state
        values = self.state.values("board")
        self._versions(board, values, self.state.values("files"))
        self._power(board, values)
        if "jetson_gates" in Variables(self._project, board.name).before_connecting(None):
            self.comments["jetson_gates"] = "No gates are proposed, since the inventory declares some."
        else:
            self._propose_gates(board)
        if not self._notes.good or self._notes.good.first_sight:
            self._take(board, self.state)

    def _versions(self, board: Board, values: Mapping[str, str], files: Mapping[str, str]) -> None:
        found = {name: values[name] for name in ("l4t", "kernel", *packages.COMPONENTS) if name in values}
        pinned = {name: value for name, value in found.items() if f"file:{pins.path_of(name)}" in files}
        if pinned and not self._objection(board, "jetson_bsp", _bsp_arguments(pinned)):
            chosen = pinned
            if loose := ", ".join(f"{name} {value}" for name, value in found.items() if name not in pinned):
                self.comments["jetson_packages"] = f"Not pinned, and so left out: {loose}"
        else:
            checking = partial(_bsp_arguments, pin=False)
            objections = self._objections(board, "jetson_bsp", found, checking)
            chosen = {name: value for name, value in found.items() if name not in objections}
            for name, why in objections.items():
                variable = "jetson_packages" if name in packages.COMPONENTS else f"jetson_{name}"
                self.comments[variable] = f"{self.comments.get(variable, '')} Left out, {name}: {why}."
            if chosen:
                self.variables["jetson_bsp_pin"], self.comments["jetson_bsp_pin"] = False, _NOT_PINNED
        self.variables |= {f"jetson_{name}": value for name, value in _bsp_arguments(chosen).items()}

    def _power(self, board: Board, values: Mapping[str, str]) -> None:
        found: dict[str, object] = {
            "power_mode": values.get("power_mode"),
            "clocks": values.get("clocks") == "locked",
            "fan_profile": values.get("fan"),
        }
        found = {name: value for name, value in found.items() if value is not None}
        objections = self._objections(board, "jetson_power", found, dict)
        for name, value in found.items():
            if why := objections.get(name):
                self.comments[f"jetson_{name}"] = _NOT_KEPT if value is True else f"Left out, {name}: {why}."
            else:
                self.variables[f"jetson_{name}"] = value

    def _propose_gates(self, board: Board) -> None:
        assert board.facts.jetson
        try:
            gates, left_out = proposed_gates(board.connection.reader(), board.facts.jetson)
        except Unreadable as error:
            gates, left_out = [], [error.message]
        note = _GATES if gates else "No engine was found to propose a gate for."
        self.comments["jetson_gates"] = " ".join([note, *(f"Left out: {why}." for why in left_out)])
        self.variables |= {"jetson_gates": gates} if gates else {}

    def _objections(
        self, board: Board, module: str, values: Mapping[str, Any], arguments: _Arguments
    ) -> dict[str, str]:
        """By value. They are tried one by one only if they do not pass together."""
        if not values or not self._objection(board, module, arguments(values)):
            return {}
        each = {name: self._objection(board, module, arguments({name: values[name]})) for name in values}
        return {name: why for name, why in each.items() if why}

    def _objection(self, board: Board, name: str, arguments: Mapping[str, object]) -> str:
        """Why a plan with this task would not be empty."""
        if any(mark in text for text in texts_in(dict(arguments)) for mark in ("{{", "{%", "{#")):
            return "it would be taken for a template"
        project, kind = self._project, self._project.modules[name]
        sources = Sources(project.files, (), Path.read_text, lambda _: None, str, project.state_dir / "cache")
        situation = Situation(board.facts.jetson, board.connection.greeting.login, may_reboot=True)
        try:
            module = kind(kind.Arguments.model_validate(arguments), sources)
            change = module.diff(module.observe(board.connection.reader(), situation), situation)
        except (JetprovError, ValueError) as error:
            return str(error).splitlines()[0]
        if change.failure:
            return change.failure.message
        return "an apply would change the board" if change.steps else ""


def _bsp_arguments(versions: Mapping[str, str], **more: object) -> dict[str, object]:
    components = {name: value for name, value in versions.items() if name in packages.COMPONENTS}
    others: dict[str, object] = {name: value for name, value in versions.items() if name not in components}
    return others | more | ({"packages": components} if components else {})
