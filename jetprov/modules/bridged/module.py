"""One of Ansible's modules as a `Module`: its check mode observes, and its real run is the only step."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from pydantic import model_validator

from jetprov.agent.common import THE_AGENTS_PYTHON
from jetprov.argument_types import AnyPath
from jetprov.bridge import installations
from jetprov.errors import InputError, excerpt
from jetprov.findings import Finding
from jetprov.modules.bridged.board_shell import BoardShell, python_too_old
from jetprov.modules.bridged.saved_files import files_to_save, usual_files
from jetprov.modules.contract import AnyModule, Change, MissingPrerequisite, Module, Situation, Sources
from jetprov.modules.files.template import Template
from jetprov.parsing.arguments import Arguments, FileMode, OneOrMany, spellings, validate
from jetprov.parsing.placeholders import rebuilt
from jetprov.parsing.values import Float, Integer, Map, plain
from jetprov.playbook.bridging import ONLY_CHECKS, OWN_VERDICT, UNDO_FILES
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Outcome
from jetprov.remote.steps import Conversation, Restore
from jetprov.templating.bridged import snapshot, without_variables

_DEFAULT_SECONDS = 3600.0
_NO_UNDO = "Give the task `undo:`, or name the files that it changes in `undo_files:`."


class BridgedArguments(Arguments):
    """Ansible checks the arguments. They are in one field so that the task's fingerprint covers them."""

    given: dict[str, Any]
    undo_files: OneOrMany[AnyPath]
    has_own_verdict: bool
    only_checks: bool

    @model_validator(mode="before")
    @classmethod
    def _gathered(cls, written: Mapping[str, Any]) -> dict[str, Any]:
        own = {UNDO_FILES: "undo_files", OWN_VERDICT: "has_own_verdict", ONLY_CHECKS: "only_checks"}
        given = {str(name): value for name, value in written.items() if name not in own}
        return {"given": given, **{field: written.get(name) for name, field in own.items()}}


class _Mode(Arguments):
    mode: FileMode


@dataclass(frozen=True)
class _State:
    # What check mode gave. It is None where that cannot tell.
    checked: Mapping[str, Any] | None
    saved: Sequence[str] = ()
    # What jetprov's own module of that name makes of the task.
    native: Change = field(default_factory=Change)


class Bridged(Module[BridgedArguments, _State]):
    Arguments = BridgedArguments
    reads_ahead = False
    # jetprov's own module of that name, which lacks one of the task's arguments. Its refusals still hold.
    native: ClassVar[type[AnyModule] | None] = None
    # Relative paths in `jetson_ansible` start here.
    inventory_folder: ClassVar[Path]

    def __init__(self, arguments: BridgedArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        self._sources = sources
        self._has_run = False
        self._given: dict[str, Any] = plain(rebuilt(arguments.given, _as_written))
        self._native = self._own_module()
        name = self.name
        if isinstance(self._native, Template):
            name, self._given = "ansible.builtin.copy", self._native.as_copy(self._given)
        self._ansible, self.info = self._find(name)
        sources.used.append(Path(self.info.path) if name.startswith("ansible.legacy.") else name)
        if self.info.has_action and not self._native and isinstance(self._given.get("src"), str):
            # If it is on the controller, it is part of what the task asks for.
            with suppress(InputError):
                sources.find("src", str(self._given["src"]), "files")
        if isinstance(mode := arguments.given.get("mode"), Integer) and "owner" in self.info.options:
            validate(_Mode, Map({"mode": mode}), origin=sources.origin_of("mode"), what=name)

    def _own_module(self) -> AnyModule | None:
        if self.native is None:
            return None
        known, origin_of = Map(), self._sources.origin_of
        for name in [name for name in self.arguments.given if name in spellings(self.native.Arguments)]:
            known.put(name, self.arguments.given[name], origin_of(name), origin_of(name))
        arguments = validate(self.native.Arguments, known, origin=origin_of(""), what=self.native.name)
        return self.native(arguments, self._sources)

    def _find(self, name: str) -> tuple[installations.Installation, installations.ModuleInfo]:
        origin = self._sources.origin_of("")
        chosen = self._sources.evaluate("jetson_ansible | default('')")
        program = installations.program_of(str(chosen), self.inventory_folder) if chosen else None
        try:
            for ansible in [installations.named(program)] if program else installations.usable():
                if info := ansible.module(name):
                    return ansible, info
        except InputError as error:
            raise InputError(error.message, origin, error.remedy) from None
        raise InputError(
            f"{program or 'Ansible'} has no module '{name}'", origin, installations.how_to_get(name)
        )

    def check_python(self, version: str) -> None:
        """The board refuses too, but only when the task's turn has come."""
        found, needed = [int(number) for number in re.findall(r"\d+", version)], list(self.info.oldest_python)
        if found and found < needed and self.name != "ansible.builtin.raw":
            message, remedy = python_too_old(self.name, needed, version)
            raise InputError(message, self._sources.origin_of(""), remedy)

    def observe(self, board: Reader, situation: Situation) -> _State:
        if self._has_run:
            # The module has given its own verdict, and some differ at every look, as a restart does.
            return _State({})
        native = (
            self._native.diff(self._native.observe(board, situation), situation) if self._native else Change()
        )
        checked = self._act(situation, board, check=True) if self.info.has_check_mode else None
        if checked is not None and checked.get("skipped"):
            checked = None
        if checked is not None and (checked.get("failed") or not checked.get("changed")):
            return _State(checked, native=native)
        usual = usual_files(self.info.name, self._given)
        return _State(checked, files_to_save(board, self.arguments.undo_files, usual), native)

    def diff(self, state: _State, situation: Situation) -> Change:
        checked = state.checked
        if checked is not None and checked.get("failed"):
            if not self.arguments.has_own_verdict and self._sources.evaluate("ansible_check_mode"):
                # What it misses may be what an earlier task of the plan would make.
                raise MissingPrerequisite(str(checked["msg"]))
            return Change(result=checked)
        if state.native.failure:
            raise state.native.failure
        warnings = (checked or {}).get("warnings")
        findings = [
            *state.native.findings,
            *(Finding("ansible-warning", "warning", excerpt(str(one))) for one in _listed(warnings)),
        ]
        if checked is not None and not checked.get("changed"):
            return Change(result=checked, findings=findings)
        change = Change(
            steps=[Conversation(self.name, partial(self._run, situation))],
            undo=[Restore(path) for path in state.saved] or None,
            if_not_undoable=_NO_UNDO,
            message=f"through Ansible's {self.info.name}",
            converges=False,
            predictable=checked is not None,
            results_from_running=True,
            may_only_ask=checked is None,
            findings=findings,
            resolved=state.native.resolved,
            stopped_units=state.native.stopped_units,
        )
        if checked is None:
            return change
        texts = _texts(checked.get("diff"), self.name) if situation.wants_text else {}
        if self.arguments.only_checks:
            change = replace(change, results_from_running=False, result=checked)
        return replace(change, before={"converged": False}, after={"converged": True}, texts=texts)

    def conclude(self, outcomes: Sequence[Outcome]) -> Mapping[str, object]:
        (outcome,) = outcomes
        return {"changed": False, **json.loads(outcome.stdout)}

    def _run(self, situation: Situation, board: Reader) -> Outcome:
        self._has_run = True
        result = self._act(situation, board, check=False)
        return Outcome(code=0, stdout=json.dumps(result), stderr="", timed_out=False)

    def _act(self, situation: Situation, board: Reader, *, check: bool) -> dict[str, Any]:
        evaluate, seconds = self._sources.evaluate, situation.timeout or _DEFAULT_SECONDS
        known = without_variables()
        if self.info.has_action:
            known = snapshot(map(str, _listed(evaluate("query('varnames', '')"))), evaluate)
        known["variables"] |= {
            "ansible_python_interpreter": THE_AGENTS_PYTHON,
            "ansible_connection": "jetprov",
        }
        known["variables"].setdefault("ansible_facts", {})
        known["unknown"] = [name for name in known["unknown"] if name not in known["variables"]]
        request = {
            "name": self.info.name,
            "arguments": self._given,
            "check": check,
            "diff": situation.wants_text,
            "search_path": [str(folder) for folder in self._sources.search_path],
            **known,
        }
        shell = BoardShell(board, self.name, self.info.oldest_python, situation.environment, seconds)
        return _judged(self._ansible.act(request, shell, seconds))


def _as_written(value: object) -> object:
    """`35.10` must not reach a module as 35.1. One that wants a number takes text too."""
    return value.written if isinstance(value, Float) and value.written != repr(float(value)) else value


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _judged(result: dict[str, Any]) -> dict[str, Any]:
    result["failed"] = bool(result.get("failed", result.get("rc") not in (None, 0, "0")))
    if result["failed"]:
        said = [result.get("msg") or "the module failed", result.get("module_stderr") or result.get("stderr")]
        result["msg"] = ": ".join(excerpt(str(part)) for part in said if part)
    if isinstance(facts := result.get("ansible_facts"), dict):
        # A board must not declare its own gates or settings.
        result["ansible_facts"] = {
            name: fact for name, fact in facts.items() if not name.startswith("jetson")
        }
    return result


def _texts(diffs: object, module: str) -> dict[str, tuple[str, str]]:
    def text(side: object) -> str:
        return side if isinstance(side, str) else json.dumps(side, indent=2, sort_keys=True)

    texts = {}
    for diff in [one for one in _listed(diffs) if isinstance(one, dict)]:
        sides = text(diff.get("before", "")), text(diff.get("after", diff.get("prepared", "")))
        if sides[0] != sides[1]:
            texts[str(diff.get("before_header") or diff.get("after_header") or module)] = sides
    return texts
