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
from jetprov.jetson.nvpmodel import STATE, USUAL_CONF
from jetprov.jetson.power_conf import PowerConf, PowerMode, parse_conf
from jetprov.jetson.versions import ordered
from jetprov.modules.contract import Change, Module, Situation, Sources
from jetprov.modules.jetson.power import _clock_units, _fan_profile
from jetprov.modules.jetson.power._custom_conf import ConfSurvey, CustomConf
from jetprov.modules.util.file_plan import PathSurvey, Placement, Seen
from jetprov.parsing.arguments import Arguments, Word
from jetprov.remote.reader import Reader
from jetprov.remote.reads import ReadText
from jetprov.remote.steps import RebootPrompt, Run, Step

# The watcher would lock the clocks behind our back. Its units may not be there.
_STOP_KEEPER = systemctl("stop", _clock_units.WATCHER, _clock_units.SERVICE, check=False)
_START_WATCHER = systemctl("start", _clock_units.WATCHER)
# The boot that follows the prompt can be a power loss, which came before nvpmodel had saved the mode.
_UNLESS_SAVED = f'saved=$1; shift; grep -qsw "$saved" {STATE}/status || exec "$@"'
# In a PID namespace of its own, nvpmodel's reboot system call ends only nvpmodel. systemd then reboots.
_ORDERLY = f"""saved=$1; shift
read -r answer || exec "$@"
echo "$answer" | unshare --pid --fork "$@"
grep -qw "$saved" {STATE}/status && exec systemctl reboot"""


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
    mode: ModeState
    clocks: Clocks
    files: Seen
    watcher: Unit
    fan_daemon: _fan_profile.Daemon | None
    custom_path: str
    # At its prompt, this release's nvpmodel may reset the board without stopping any service.
    resets: bool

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
        l4t = situation.require_jetson().l4t
        power = PowerSurvey(board)
        usual_conf = board.ask(ReadText(USUAL_CONF))
        keeper = PathSurvey(board, files=_clock_units.FILES, links=_clock_units.LINKS)
        custom = ConfSurvey(board, self._custom) if self._custom else None
        watcher = UnitSurvey(board, _clock_units.WATCHER)
        daemon = _fan_profile.observe_daemon(board) if self.arguments.fan_profile else None
        clocks = power.clocks()
        mode = power.mode()
        text = usual_conf.value if mode.conf_path == USUAL_CONF else board.get(ReadText(mode.conf_path))
        files = keeper.seen() | (custom.seen() if custom else {})
        destination, resets = custom.destination() if custom else "", ordered(l4t or "") < (35,)
        return _State(
            parse_conf(text or ""), mode, clocks, files, watcher.unit(), daemon, destination, resets
        )

    def diff(self, state: _State, situation: Situation) -> Change:
        change = self._mode_and_clocks(state, situation)
        if not self.arguments.fan_profile:
            return change
        r32_profile = state.mode.saved.fan if state.mode.saved else None
        fan = _fan_profile.fan_change(
            self.arguments.fan_profile, state.fan_daemon, r32_profile, state.conf.default_fan
        )
        # `nvpmodel -d` needs a recorded conf that it can read.
        return replace(
            change,
            before={**change.before, **fan.before},
            after={**change.after, **fan.after},
            steps=[*change.steps, *fan.steps] if state.mode.stray_conf else [*fan.steps, *change.steps],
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
        if self.arguments.clocks:
            _clock_units.install(keeper, state.files)
        elif self.arguments.clocks is not None:
            _clock_units.remove(keeper)
        before, after = self._summaries(state, switch, keeper_changes=bool(keeper.steps))
        change = Change(before, after, awaits_reboot=awaits_reboot, findings=findings)
        if not switch and before == after:
            return change
        return replace(
            change,
            steps=self._steps(state, switch, keeper),
            undo=self._undo(state, switch, keeper),
            needs_reboot=needs_reboot,
            witnesses=[f"{STATE}/status"] if switch else [],
        )

    def _wanted_switch(self, state: _State) -> _Switch | None:
        conf = Placement(state.files)
        if self._custom:
            self._custom.place(conf, state.custom_path)
            mode = self._custom.mode_instead_of(state.saved)
        elif self.arguments.mode is not None:
            mode = state.conf.find(self.arguments.mode)
        else:
            return None
        is_set = state.mode.live_name and mode == state.saved and not state.mode.stray_conf
        return None if is_set and not conf.steps else _Switch(mode, conf)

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
        if switch and state.mode.stray_conf:
            before["recorded_conf"], after["recorded_conf"] = state.mode.stray_conf, self._conf_path(state)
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
                *self._nvpmodel(state, switch.mode, self._conf_path(state)),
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
            undo += [*switch.conf.undo, *self._nvpmodel(state, state.saved, state.mode.conf_path)]
        if state.clocks.locked:
            undo.append(_clock_units.LOCK)
        if state.watcher.running:
            undo.append(_START_WATCHER)
        return undo

    def _conf_path(self, state: _State) -> str:
        return USUAL_CONF if self._custom else state.mode.conf_path

    def _nvpmodel(self, state: _State, mode: PowerMode, conf_path: str) -> list[Run]:
        """With its input closed, nvpmodel fails at the reboot prompt instead of waiting there."""
        is_recorded = conf_path == USUAL_CONF and not self._custom and not state.mode.stray_conf
        argv = [nvpmodel.PROGRAM, *([] if is_recorded else ["-f", conf_path]), "-m", str(mode.id)]
        saved, prompt = f"pmode:{mode.id:04}", RebootPrompt(nvpmodel.REBOOT_PROMPT, "YES\n")
        first = ["sh", "-c", _ORDERLY, "sh", saved, *argv] if state.resets else argv
        again = ["sh", "-c", _UNLESS_SAVED, "sh", saved, *first]
        return [
            Run(words, timeout=60, label=shlex.join(argv), reboot_prompt=prompt) for words in (first, again)
        ]
