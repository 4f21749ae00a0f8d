"""`systemd`: services and other units."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import AliasChoices, Field, model_validator

from jetprov.argument_types import UnitName
from jetprov.board.reader import Reader
from jetprov.board.steps import Step
from jetprov.errors import JetprovError
from jetprov.language.schema import Arguments
from jetprov.modules.contract import Change, MissingPrerequisite, Module, Situation
from jetprov.survey.units import Unit, UnitSurvey, systemctl

# Units that are neither enabled nor disabled by links of their own.
_NOT_SWITCHABLE = ("static", "indirect", "generated", "alias", "transient")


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

    @model_validator(mode="after")
    def _has_work(self) -> "SystemdArguments":
        about_a_unit = any(value is not None for value in (self.state, self.enabled, self.masked))
        if about_a_unit != (self.name is not None) and not (self.name and self.daemon_reload):
            raise ValueError("'name' goes with one of 'state', 'enabled' or 'masked'")
        if not about_a_unit and not self.daemon_reload:
            raise ValueError("give 'name', or 'daemon_reload: true'")
        return self


@dataclass
class _Plan:
    unit: str
    steps: list[Step] = field(default_factory=list)
    undo: list[Step] = field(default_factory=list)
    repeat: list[Step] = field(default_factory=list)
    before: dict[str, object] = field(default_factory=dict)
    after: dict[str, object] = field(default_factory=dict)

    def add(self, aspect: str, before: object, after: object, verb: str, undo_verb: str | None) -> None:
        self.before[aspect], self.after[aspect] = before, after
        self.steps.append(systemctl(verb, "--", self.unit))
        if undo_verb:
            self.undo.insert(0, systemctl(undo_verb, "--", self.unit))


class Systemd(Module[SystemdArguments, Unit | None]):
    """Starts, stops, enables or masks a systemd unit."""

    name = "systemd"
    aliases = ("systemd_service", "service")
    Arguments = SystemdArguments

    def preparation(self, situation: Situation) -> list[Step]:
        return [systemctl("daemon-reload")] if self.arguments.daemon_reload else []

    def observe(self, board: Reader, situation: Situation) -> Unit | None:
        return UnitSurvey(board, self.arguments.name).unit() if self.arguments.name else None

    def diff(self, state: Unit | None, situation: Situation) -> Change:
        wanted = self.arguments
        if state is None or wanted.name is None:
            return Change()
        if not state.exists and not wanted.masked:
            raise MissingPrerequisite(
                f"the board has no unit {wanted.name}", "Check its name, or install it first."
            )
        running = state.running or wanted.name in situation.paused_units
        if situation.starts_nothing and not running:
            return Change()
        plan = _Plan(wanted.name)
        masked = state.load_state == "masked"
        if wanted.masked is False and masked:
            plan.add("masked", True, False, "unmask", "mask")
        enabled = state.file_state == "enabled"
        if wanted.enabled not in (None, enabled) and state.file_state not in _NOT_SWITCHABLE:
            verbs = ("enable", "disable") if wanted.enabled else ("disable", "enable")
            plan.add("enabled", enabled, wanted.enabled, *verbs)
        self._add_state(plan, running)
        if wanted.masked and not masked:
            plan.add("masked", False, True, "mask", "unmask")
        return Change(
            {"unit": wanted.name, **plan.before},
            {"unit": wanted.name, **plan.after},
            plan.steps,
            plan.undo,
            after_undo=plan.repeat,
            # A oneshot unit has ended by the time that anyone looks.
            converges=wanted.state in (None, "stopped"),
            stopped_units=[wanted.name] if wanted.state == "stopped" else [],
            result={"name": wanted.name},
        )

    def prove(self, board: Reader, state: Unit | None) -> None:
        if state and state.active_state == "failed" and self.arguments.state not in (None, "stopped"):
            unit = self.arguments.name
            raise JetprovError(
                f"{unit} failed as soon as it started", f"See 'journalctl -u {unit}' on the board."
            )

    def _add_state(self, plan: _Plan, running: bool) -> None:
        state = self.arguments.state
        if state == "stopped" and running:
            plan.add("state", "started", "stopped", "stop", "start")
        elif state in ("started", "restarted", "reloaded") and not running:
            plan.add("state", "stopped", "started", "start", "stop")
        elif state in ("restarted", "reloaded"):
            verb = "restart" if state == "restarted" else "reload-or-restart"
            plan.add("state", "started", state, verb, None)
            plan.repeat.append(systemctl(verb, "--", plan.unit))
