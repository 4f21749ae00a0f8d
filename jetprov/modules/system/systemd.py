"""`systemd`: services and other units."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from pydantic import AliasChoices, Field, model_validator

from jetprov.argument_types import UnitName
from jetprov.errors import JetprovError, UnreadableOutput
from jetprov.facts.running import settled, unit_status
from jetprov.facts.systemd import Unit, systemctl
from jetprov.modules.contract import Change, MissingPrerequisite, Module, Situation
from jetprov.modules.util.lockout_checks import ACCESS_UNITS, risking_access
from jetprov.parsing.arguments import Arguments
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Clock, Query
from jetprov.remote.steps import Run, Step, Watched

# Units that are neither enabled nor disabled by links of their own.
_NOT_SWITCHABLE = ("static", "indirect", "generated", "alias", "transient")
# Under sudo, nothing says where the user's own systemd listens.
_AS_USER = (
    "sh",
    "-c",
    'XDG_RUNTIME_DIR=${XDG_RUNTIME_DIR:-/run/user/$(id -u)} exec systemctl --user "$@"',
    "sh",
)


class SystemdArguments(Arguments):
    name: UnitName | None = Field(
        None, validation_alias=AliasChoices("name", "service", "unit"), description="The unit."
    )
    state: Literal["started", "stopped", "restarted", "reloaded"] | None = Field(
        None, description="Its state."
    )
    enabled: bool | None = Field(None, description="Whether it starts at boot.")
    masked: bool | None = Field(None, description="Whether it is barred from starting.")
    daemon_reload: bool = Field(
        False,
        validation_alias=AliasChoices("daemon_reload", "daemon-reload"),
        description="Have systemd read its unit files again first. Alone, this is not reported as a change.",
    )
    daemon_reexec: bool = Field(
        False,
        validation_alias=AliasChoices("daemon_reexec", "daemon-reexec"),
        description="Have systemd start itself again first. This is not reported as a change either.",
    )
    scope: Literal["system", "user"] = Field("system", description="Whose systemd it is.")
    no_block: bool = Field(False, description="Do not wait for the unit to start or stop.")
    force: bool = Field(False, description="Replace links that are in the way of enabling or masking.")
    use: Literal["auto", "systemd"] = Field("auto", description="Has no effect: it is always systemd.")

    @model_validator(mode="after")
    def _has_work(self) -> "SystemdArguments":
        about_a_unit = any(value is not None for value in (self.state, self.enabled, self.masked))
        if about_a_unit and self.name is None:
            raise ValueError("'state', 'enabled' and 'masked' need 'name'")
        if not (self.name or self.daemon_reload or self.daemon_reexec):
            raise ValueError("give 'name', or 'daemon_reload: true'")
        return self


@dataclass(frozen=True)
class _Shown(Unit):
    properties: Mapping[str, str] = field(default_factory=dict)
    # Of an indirect unit: the disabled ones among those that its `Also=` names.
    disabled_companions: tuple[str, ...] = ()
    # What is wrong with it, if it is restarting in a loop. Only `state: started` asks.
    crashing: str = ""


@dataclass
class _Plan:
    command: Callable[[str], Run]
    watching_enablement: Callable[[Run], Step]
    steps: list[Step] = field(default_factory=list)
    undo: list[Step] = field(default_factory=list)
    repeat: list[Step] = field(default_factory=list)
    before: dict[str, object] = field(default_factory=dict)
    after: dict[str, object] = field(default_factory=dict)

    def add(self, aspect: str, before: object, after: object, verb: str, undo_verb: str | None) -> None:
        self.before[aspect], self.after[aspect] = before, after
        self.steps.append(self.command(verb))
        if undo_verb:
            undo = self.command(undo_verb)
            self.undo.insert(0, undo if aspect == "state" else self.watching_enablement(undo))


class Systemd(Module[SystemdArguments, Unit | None]):
    """Starts, stops, enables or masks a systemd unit."""

    name = "systemd"
    aliases = ("systemd_service", "service")
    Arguments = SystemdArguments
    _was_crashing = False

    def preparation(self, situation: Situation) -> list[Step]:
        wanted = self.arguments
        verbs = ["daemon-reload"] * wanted.daemon_reload + ["daemon-reexec"] * wanted.daemon_reexec
        return [self._systemctl(verb) for verb in verbs]

    def observe(self, board: Reader, situation: Situation) -> Unit | None:
        name = self.arguments.name
        if name is None:
            return None
        shown = board.ask(Query(self._systemctl("show", "--", name).argv))
        # An init script's unit is generated, and only this tells whether the script is enabled.
        asks = self.arguments.enabled is not None
        script = board.ask(Query(self._systemctl("is-enabled", "--", name).argv)) if asks else None
        clock = board.ask(Clock()) if self.arguments.state == "started" else None
        text = shown.value.answer("systemctl show")
        found = dict(re.findall(r"^(\w+)=(.*)", text, re.M))
        if "LoadState" not in found or "ActiveState" not in found:
            raise UnreadableOutput("systemctl show", text)
        file_state = found.get("UnitFileState", "")
        if script and file_state == "generated":
            file_state = script.value.stdout.strip()
        waiting = (
            self._disabled_companions(board) if self.arguments.enabled and file_state == "indirect" else ()
        )
        crashing = ""
        if clock and self.arguments.scope == "system" and "NRestarts" in found:
            status = settled(board, [unit_status(found, clock.value)], suspect=self._was_crashing)[0]
            crashing = status.describe() if status.phase == "restarting" else ""
        return _Shown(found["LoadState"], found["ActiveState"], file_state, found, waiting, crashing)

    def _disabled_companions(self, board: Reader) -> tuple[str, ...]:
        text = board.get(Query(self._on_unit("cat").argv)).answer("systemctl cat")
        names = " ".join(re.findall(r"^\s*Also\s*=(.*)", text, re.M)).split()
        asked = {name: board.ask(Query(self._systemctl("is-enabled", "--", name).argv)) for name in names}
        return tuple(name for name, reply in asked.items() if reply.value.stdout.strip() == "disabled")

    def diff(self, state: Unit | None, situation: Situation) -> Change:
        wanted = self.arguments
        if state is None or wanted.name is None:
            return Change()
        if not state.exists and not wanted.masked and (wanted.state or wanted.enabled is not None):
            raise MissingPrerequisite(
                f"the board has no unit {wanted.name}", "Check its name, or install it first."
            )
        running = state.running or wanted.name in situation.paused_units
        if situation.starts_nothing and not running:
            return Change()
        plan = _Plan(self._on_unit, self._watching_enablement)
        masked = state.load_state == "masked"
        if wanted.masked is False and masked:
            plan.add("masked", True, False, "unmask", "mask")
        enabled = state.file_state == "enabled"
        if wanted.enabled not in (None, enabled) and state.file_state not in _NOT_SWITCHABLE:
            verbs = ("enable", "disable") if wanted.enabled else ("disable", "enable")
            plan.add("enabled", enabled, wanted.enabled, *verbs)
        if isinstance(state, _Shown) and state.disabled_companions:
            plan.add("enabled", False, True, "enable", None)
            for name in state.disabled_companions:
                plan.undo.insert(0, self._watching_enablement(self._systemctl("disable", "--", name), name))
        if isinstance(state, _Shown) and state.crashing:
            self._was_crashing = True
            plan.add("state", "restarting in a loop", "started", "restart", None)
        self._add_state(plan, running)
        if wanted.masked and not masked:
            plan.add("masked", False, True, "mask", "unmask")
        change = Change(
            {"unit": wanted.name, **plan.before},
            {"unit": wanted.name, **plan.after},
            plan.steps,
            plan.undo,
            after_undo=plan.repeat,
            # A oneshot unit has ended by the time that anyone looks.
            converges=wanted.state is None or (wanted.state == "stopped" and not wanted.no_block),
            stopped_units=[wanted.name] if wanted.state == "stopped" else [],
            result={"name": wanted.name, "status": state.properties if isinstance(state, _Shown) else {}},
        )
        turned_off = {("state", "stopped"), ("enabled", False), ("masked", True)} & plan.after.items()
        if turned_off and wanted.name in ACCESS_UNITS:
            return risking_access(change, f"this turns off {wanted.name}")
        return change

    def prove(self, board: Reader, state: Unit | None) -> None:
        if self._was_crashing and isinstance(state, _Shown) and state.crashing:
            raise JetprovError(state.crashing, f"See 'journalctl -u {self.arguments.name}' on the board.")
        if state and state.active_state == "failed" and self.arguments.state not in (None, "stopped"):
            unit = self.arguments.name
            raise JetprovError(
                f"{unit} failed as soon as it started", f"See 'journalctl -u {unit}' on the board."
            )

    def _systemctl(self, *words: str) -> Run:
        step = systemctl(*words)
        if self.arguments.scope == "user":
            return replace(step, argv=[*_AS_USER, *words], label=f"systemctl --user {' '.join(words)}")
        return step

    def _on_unit(self, verb: str) -> Run:
        wanted = self.arguments
        flags = ["--force"] * (wanted.force and verb in ("enable", "mask")) + ["--no-block"] * wanted.no_block
        return self._systemctl(verb, *flags, "--", wanted.name or "")

    def _watching_enablement(self, undo: Run, unit: str | None = None) -> Step:
        unit = unit or self.arguments.name or ""
        subject = f"the enablement of {unit.removesuffix('.service')}"
        return Watched(undo, subject, Query(self._systemctl("is-enabled", "--", unit).argv))

    def _add_state(self, plan: _Plan, running: bool) -> None:
        state = self.arguments.state
        if state == "stopped" and running:
            plan.add("state", "started", "stopped", "stop", "start")
        elif state in ("started", "restarted", "reloaded") and not running:
            plan.add("state", "stopped", "started", "start", "stop")
        elif state in ("restarted", "reloaded"):
            verb = "restart" if state == "restarted" else "reload-or-restart"
            plan.add("state", "started", state, verb, None)
            plan.repeat.append(plan.command(verb))
