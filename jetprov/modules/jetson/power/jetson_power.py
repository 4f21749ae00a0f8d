"""`jetson_power`: the power mode and the clock lock. They are one change, since each undoes the other."""

import shlex
from dataclasses import dataclass, replace

from pydantic import AliasChoices, Field

from jetprov.argument_types import AnyPath
from jetprov.errors import JetprovError
from jetprov.facts.power import ModeState, PowerSurvey
from jetprov.facts.systemd import Unit, UnitSurvey, systemctl
from jetprov.jetson import nvpmodel, power_advice
from jetprov.jetson.clocks import Clocks
from jetprov.jetson.power_conf import PowerConf, PowerMode, parse_conf
from jetprov.modules.contract import Change, Module, Situation, Sources
from jetprov.modules.jetson.power import _clock_units, _fan_profile
from jetprov.modules.jetson.power._custom_conf import USUAL_CONF, ConfSurvey, CustomConf
from jetprov.modules.util.file_plan import PathSurvey, Placement, Seen
from jetprov.parsing.arguments import Arguments, Word
from jetprov.remote.reader import Reader
from jetprov.remote.reads import ReadText
from jetprov.remote.steps import RebootPrompt, Run, Step

_SAVED = "/var/lib/nvpmodel"
# The watcher would lock the clocks behind our back. Its units may not be there.
_STOP_KEEPER = systemctl("stop", _clock_units.WATCHER, _clock_units.SERVICE, check=False)
_START_WATCHER = systemctl("start", _clock_units.WATCHER)
# The boot that follows the prompt can be a power loss, which came before nvpmodel had saved the mode.
_UNLESS_SAVED = f'saved=$1; shift; grep -qsw "$saved" {_SAVED}/status || exec "$@"'


class PowerArguments(Arguments):
    mode: Word | None = Field(
        None,
        validation_alias=AliasChoices("mode", "power_mode"),
        description="A name or id from the board's own nvpmodel.conf, or from `conf`.",
    )
    clocks: bool | None = Field(
        None, description="True locks the clocks, now and after every boot; false unlocks."
    )
    fan_profile: Word | None = Field(
        None, description="`quiet`, `cool`, or another profile in the board's nvfancontrol.conf."
    )
    conf: AnyPath | None = Field(
        None, description="An nvpmodel conf on the controller, to use instead of the board's own."
    )
    relative_to: str | None = Field(None, description="The folder that a relative `conf` starts at.")


@dataclass(frozen=True)
class _State:
    conf: PowerConf
    conf_path: str
    mode: ModeState
    clocks: Clocks
    files: Seen
    watcher: Unit
    fan_daemon: _fan_profile.Daemon | None

    @property
    def saved(self) -> PowerMode:
        """The mode that a boot would come up in."""
        saved_id = self.mode.saved.id if self.mode.saved else self.conf.default
        return self.conf.modes.get(saved_id) or self.conf.modes[self.conf.default]


@dataclass(frozen=True)
class _Switch:
    """A change of mode, with the change of conf that it needs."""

    mode: PowerMode
    conf: Placement


class JetsonPower(Module[PowerArguments, _State]):
    """Sets the nvpmodel mode, jetson_clocks and the fan profile, and checks them against the hardware."""

    name = "jetson_power"
    Arguments = PowerArguments
    can_reboot = True

    def __init__(self, arguments: PowerArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        self._custom = None
        if arguments.conf:
            path = sources.find("conf", arguments.conf, "files", arguments.relative_to)
            self._custom = CustomConf(path, arguments.mode, sources.origin_of("mode"))

    def observe(self, board: Reader, situation: Situation) -> _State:
        situation.require_jetson()
        power = PowerSurvey(board)
        usual_conf = board.ask(ReadText(USUAL_CONF))
        recorded_path = board.ask(ReadText(f"{_SAVED}/conf_file_path"))
        keeper = PathSurvey(board, files=_clock_units.FILES, links=_clock_units.LINKS)
        custom = ConfSurvey(board, self._custom) if self._custom else None
        watcher = UnitSurvey(board, _clock_units.WATCHER)
        daemon = _fan_profile.observe_daemon(board) if self.arguments.fan_profile else None
        clocks = power.clocks()
        conf_path = (recorded_path.value or "").strip("\0\n ") or USUAL_CONF
        text = usual_conf.value if conf_path == USUAL_CONF else board.get(ReadText(conf_path))
        if text is None:
            raise JetprovError(f"{conf_path} does not exist", "Reinstall nvidia-l4t-nvpmodel, and reboot.")
        files = keeper.seen() | (custom.seen() if custom else {})
        return _State(parse_conf(text), conf_path, power.mode(), clocks, files, watcher.unit(), daemon)

    def diff(self, state: _State, situation: Situation) -> Change:
        change = self._mode_and_clocks(state, situation)
        if not self.arguments.fan_profile:
            return change
        r32_profile = state.mode.saved.fan if state.mode.saved else None
        fan = _fan_profile.fan_change(self.arguments.fan_profile, state.fan_daemon, r32_profile)
        return replace(
            change,
            before={**change.before, **fan.before},
            after={**change.after, **fan.after},
            steps=[*fan.steps, *change.steps],
            undo=[*(change.undo or ()), *(fan.undo or ())],
        )

    def _mode_and_clocks(self, state: _State, situation: Situation) -> Change:
        switch = self._wanted_switch(state)
        findings = [] if switch else [*power_advice.about_live_mode(state.mode.live_name, state.clocks)]
        needs_reboot = bool(
            switch and (switch.mode.needs_reboot_from(state.saved) or situation.reboot_withheld)
        )
        awaits_reboot = ""
        if switch and needs_reboot:
            findings += power_advice.about_rebooting_into(switch.mode, situation.require_jetson())
            if not situation.may_reboot or situation.reboot_withheld:
                awaits_reboot = f"power mode {switch.mode.name} needs a reboot"
                if self._custom and situation.reboot_withheld and state.mode.doubts:
                    # The new conf cannot stay, since the saved id may mean another mode in it.
                    raise JetprovError(awaits_reboot, "Run again with --allow-reboot.")
                switch, needs_reboot = None, False

        keeper = Placement(state.files)
        if self.arguments.clocks is not None:
            (_clock_units.install if self.arguments.clocks else _clock_units.remove)(keeper)
        before, after = self._summaries(state, switch, keeper_changes=bool(keeper.steps))
        change = Change(before, after, awaits_reboot=awaits_reboot, findings=findings)
        if not switch and before == after:
            return change
        return replace(
            change,
            steps=self._steps(state, switch, keeper),
            undo=self._undo(state, switch, keeper),
            needs_reboot=needs_reboot,
            witnesses=[f"{_SAVED}/status"] if switch else [],
        )

    def _wanted_switch(self, state: _State) -> _Switch | None:
        conf = Placement(state.files)
        if self._custom:
            self._custom.place(conf)
            mode = self._custom.mode_instead_of(state.saved)
        elif self.arguments.mode is not None:
            mode = state.conf.find(self.arguments.mode)
        else:
            return None
        return (
            None if state.mode.live_name and mode == state.saved and not conf.steps else _Switch(mode, conf)
        )

    def _summaries(
        self, state: _State, switch: _Switch | None, keeper_changes: bool
    ) -> tuple[dict[str, object], dict[str, object]]:
        before: dict[str, object] = {}
        after: dict[str, object] = {}
        if self.arguments.mode is not None or self._custom:
            saved = state.mode.saved.name if state.mode.saved else "none"
            before["mode"] = state.mode.live_name or f"{saved}, not live: {'; '.join(state.mode.doubts)}"
            after["mode"] = switch.mode.name if switch else before["mode"]
        if switch and switch.conf.steps:
            before["conf"], after["conf"] = switch.conf.before, switch.conf.after
        if (lock := self.arguments.clocks) is not None:
            clocks = state.clocks
            before["clocks"] = (
                "locked" if clocks.locked else "partly locked" if clocks.partly_locked else "unlocked"
            )
            after["clocks"] = "locked" if lock else "unlocked"
            before["locked_at_boot"] = (
                not keeper_changes and state.watcher.running if lock else keeper_changes
            )
            after["locked_at_boot"] = lock
        return before, after

    def _steps(self, state: _State, switch: _Switch | None, keeper: Placement) -> list[Step]:
        lock = self.arguments.clocks
        steps: list[Step] = [_STOP_KEEPER]
        if state.clocks.partly_locked and (switch or lock is False):
            steps.append(_clock_units.UNLOCK)
        if keeper.steps:
            steps += [*keeper.steps, systemctl("daemon-reload")]
        if switch:
            steps += [
                *switch.conf.steps,
                *self._nvpmodel(switch.mode, USUAL_CONF if self._custom else state.conf_path),
            ]
            if state.mode.service_failed:
                steps.append(systemctl("restart", "nvpmodel.service", check=False))
        # A lock that the task does not mention is kept over the change of mode.
        if lock or (lock is None and state.clocks.locked):
            steps.append(_clock_units.LOCK)
        if lock or (lock is None and state.watcher.running):
            steps.append(_START_WATCHER)
        return steps

    def _undo(self, state: _State, switch: _Switch | None, keeper: Placement) -> list[Step]:
        undo: list[Step] = [_STOP_KEEPER, _clock_units.UNLOCK]
        if keeper.undo:
            undo += [*keeper.undo, systemctl("daemon-reload")]
        if switch and (switch.mode != state.saved or switch.conf.undo):
            undo += [*switch.conf.undo, *self._nvpmodel(state.saved, state.conf_path)]
        if state.clocks.locked:
            undo.append(_clock_units.LOCK)
        if state.watcher.running:
            undo.append(_START_WATCHER)
        return undo

    def _nvpmodel(self, mode: PowerMode, conf_path: str) -> list[Run]:
        """With its input closed, nvpmodel fails at the reboot prompt instead of waiting there."""
        conf = [] if conf_path == USUAL_CONF and not self._custom else ["-f", conf_path]
        prompt = RebootPrompt(nvpmodel.REBOOT_PROMPT, "YES\n")
        argv = [nvpmodel.PROGRAM, *conf, "-m", str(mode.id)]
        again = ["sh", "-c", _UNLESS_SAVED, "sh", f"pmode:{mode.id:04}", *argv]
        return [
            Run(words, timeout=60, label=shlex.join(argv), reboot_prompt=prompt) for words in (argv, again)
        ]
