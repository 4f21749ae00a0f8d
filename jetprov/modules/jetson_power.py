"""`jetson_power`: the power mode and the clock lock. They are one change, since each undoes the other."""

from dataclasses import dataclass

from pydantic import AliasChoices, Field

from jetprov.board.reader import Reader
from jetprov.board.reads import ReadText
from jetprov.board.steps import RebootPrompt, Run, Step
from jetprov.errors import JetprovError
from jetprov.jetson import nvpmodel
from jetprov.jetson.clocks import Clocks
from jetprov.jetson.power_conf import PowerConf, PowerMode, parse_conf
from jetprov.language.schema import Arguments, Word
from jetprov.modules import clock_keeper
from jetprov.modules.contract import Change, Module, Situation
from jetprov.modules.placing import PathSurvey, Placement, Seen
from jetprov.survey.power import ModeState, PowerSurvey
from jetprov.survey.units import Unit, UnitSurvey, systemctl

_USUAL_CONF = "/etc/nvpmodel.conf"
# The watcher would lock the clocks behind our back. Its units may not be there.
_STOP_KEEPER = systemctl("stop", clock_keeper.WATCHER, clock_keeper.SERVICE, check=False)
_START_WATCHER = systemctl("start", clock_keeper.WATCHER)


class PowerArguments(Arguments):
    mode: Word | None = Field(
        None,
        validation_alias=AliasChoices("mode", "power_mode"),
        description="A name or id from the board's own nvpmodel.conf.",
    )
    clocks: bool | None = Field(
        None, description="True locks the clocks, now and after every boot; false unlocks."
    )


@dataclass(frozen=True)
class _State:
    conf: PowerConf
    conf_path: str
    mode: ModeState
    clocks: Clocks
    keeper_files: Seen
    watcher: Unit

    @property
    def saved(self) -> PowerMode:
        """The mode that a boot would come up in."""
        saved_id = self.mode.saved.id if self.mode.saved else self.conf.default
        return self.conf.modes.get(saved_id) or self.conf.find(str(self.conf.default))


class JetsonPower(Module[PowerArguments, _State]):
    """Sets the nvpmodel mode and jetson_clocks, and checks both against the hardware."""

    name = "jetson_power"
    Arguments = PowerArguments

    def observe(self, board: Reader, situation: Situation) -> _State:
        situation.require_jetson()
        power = PowerSurvey(board)
        usual_conf = board.ask(ReadText(_USUAL_CONF))
        recorded_path = board.ask(ReadText("/var/lib/nvpmodel/conf_file_path"))
        keeper = PathSurvey(board, files=clock_keeper.FILES, links=clock_keeper.LINKS)
        watcher = UnitSurvey(board, clock_keeper.WATCHER)
        clocks = power.clocks()
        conf_path = (recorded_path.value or "").strip("\0\n ") or _USUAL_CONF
        text = usual_conf.value if conf_path == _USUAL_CONF else board.get(ReadText(conf_path))
        if text is None:
            raise JetprovError(f"{conf_path} does not exist", "Reinstall nvidia-l4t-nvpmodel, and reboot.")
        return _State(parse_conf(text), conf_path, power.mode(), clocks, keeper.seen(), watcher.unit())

    def diff(self, state: _State, situation: Situation) -> Change:
        wanted = None if self.arguments.mode is None else state.conf.find(self.arguments.mode)
        switch_to = None if wanted is None or (state.mode.live_name and wanted is state.saved) else wanted
        needs_reboot = bool(
            switch_to and (switch_to.needs_reboot_from(state.saved) or situation.reboot_withheld)
        )
        awaits_reboot = ""
        if switch_to and needs_reboot and not situation.may_reboot:
            awaits_reboot, switch_to = f"power mode {switch_to.name} needs a reboot", None

        keeper = Placement(state.keeper_files)
        if self.arguments.clocks is not None:
            (clock_keeper.install if self.arguments.clocks else clock_keeper.remove)(keeper)
        before, after = self._summaries(state, switch_to, keeper_changes=bool(keeper.steps))
        if not switch_to and before == after:
            return Change(before, after, awaits_reboot=awaits_reboot)
        return Change(
            before,
            after,
            self._steps(state, switch_to, keeper),
            self._undo(state, switch_to, keeper),
            needs_reboot=needs_reboot and not awaits_reboot,
            awaits_reboot=awaits_reboot,
        )

    def _summaries(
        self, state: _State, switch_to: PowerMode | None, keeper_changes: bool
    ) -> tuple[dict[str, object], dict[str, object]]:
        before: dict[str, object] = {}
        after: dict[str, object] = {}
        if self.arguments.mode is not None:
            saved = state.mode.saved.name if state.mode.saved else "none"
            before["mode"] = state.mode.live_name or f"{saved}, not live: {'; '.join(state.mode.doubts)}"
            after["mode"] = switch_to.name if switch_to else before["mode"]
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

    def _steps(self, state: _State, switch_to: PowerMode | None, keeper: Placement) -> list[Step]:
        lock = self.arguments.clocks
        steps: list[Step] = [_STOP_KEEPER]
        if state.clocks.partly_locked and (switch_to or lock is False):
            steps.append(clock_keeper.UNLOCK)
        if keeper.steps:
            steps += [*keeper.steps, systemctl("daemon-reload")]
        if switch_to:
            steps.append(_switch(switch_to, state.conf_path))
            if state.mode.service_failed:
                steps.append(systemctl("restart", "nvpmodel.service", check=False))
        # A lock that the task does not mention is kept over the change of mode.
        if lock or (lock is None and state.clocks.locked):
            steps.append(clock_keeper.LOCK)
        if lock or (lock is None and state.watcher.running):
            steps.append(_START_WATCHER)
        return steps

    def _undo(self, state: _State, switch_to: PowerMode | None, keeper: Placement) -> list[Step]:
        undo: list[Step] = [_STOP_KEEPER, clock_keeper.UNLOCK]
        if keeper.undo:
            undo += [*keeper.undo, systemctl("daemon-reload")]
        if switch_to and switch_to is not state.saved:
            undo.append(_switch(state.saved, state.conf_path))
        if state.clocks.locked:
            undo.append(clock_keeper.LOCK)
        if state.watcher.running:
            undo.append(_START_WATCHER)
        return undo


def _switch(mode: PowerMode, conf_path: str) -> Run:
    """With its input closed, nvpmodel fails at the reboot prompt instead of waiting there."""
    conf = [] if conf_path == _USUAL_CONF else ["-f", conf_path]
    prompt = RebootPrompt(nvpmodel.REBOOT_PROMPT, "YES\n")
    return Run([nvpmodel.PROGRAM, *conf, "-m", str(mode.id)], timeout=60, reboot_prompt=prompt)
