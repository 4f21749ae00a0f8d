"""A small systemd on a board's clock. Unit files and the links that enable them are real files.

A oneshot service runs its command. Any other runs nothing, and stays up or crashes as its `works` says.
"""

import glob
import itertools
import os
import re
import shlex
from fnmatch import fnmatch

_ETC = "/etc/systemd/system"
_FOLDERS = (_ETC, "/run/systemd/system", "/lib/systemd/system")
_START_LIMIT, _START_LIMIT_SECONDS = 5, 10
_WITH_A_VALUE = {"-p": "--property", "-t": "--type"}
_EVENTS = ("InactiveExit", "ExecMainStart", "ActiveEnter", "ActiveExit", "ExecMainExit", "StateChange")
_EXITED, _KILLED = 1, 2
_numbers = itertools.count(1000)


class Unit:
    def __init__(self, board, name):
        self.board, self.name = board, name
        self.works = lambda board: not self.setting("ExecStart").endswith("/false")
        self.crashes_after = 0
        # Every start, automatic ones too, since the board was made.
        self.starts = 0
        self.reset()

    def reset(self):
        self.state, self.substate, self.result = "inactive", "dead", "success"
        self.restarts = self.pid = 0
        # How the program last ended, as systemd's ExecMainCode and ExecMainStatus.
        self.ending = (0, 0)
        self.times = dict.fromkeys(_EVENTS, 0)
        self.recent_starts = []
        # The time of what happens next by itself, and the method that does it.
        self.next_event = None

    @property
    def is_active(self):
        return self.state == "active"

    @property
    def path(self):
        return next(filter(self.board.exists, (f"{folder}/{self.name}" for folder in _FOLDERS)), "")

    @property
    def load_state(self):
        if not self.path:
            return "not-found"
        return "loaded" if self.board.read(self.path) else "masked"

    @property
    def links(self):
        return self.board.root.call(glob.glob, f"{_ETC}/*.wants/{self.name}")

    @property
    def file_state(self):
        if self.load_state != "loaded":
            return self.load_state.replace("not-found", "")
        return "enabled" if self.links else "disabled" if self.setting("WantedBy") else "static"

    def setting(self, key, default=""):
        text = self.path and self.board.read(self.path)
        return [default, *re.findall(rf"^{key}=(.*)", text or "", re.MULTILINE)][-1]

    def properties(self):
        return {
            "Id": self.name,
            "Names": self.name,
            "LoadState": self.load_state,
            "ActiveState": self.state,
            "SubState": self.substate,
            "UnitFileState": self.file_state,
            "FragmentPath": self.path,
            "Type": self.setting("Type", "simple"),
            "Restart": self.setting("Restart", "no"),
            "RemainAfterExit": self.setting("RemainAfterExit", "no"),
            "Result": self.result,
            "NRestarts": self.restarts,
            "MainPID": self.pid if self.substate == "running" else 0,
            "ExecMainPID": self.pid,
            "ExecMainCode": self.ending[0],
            "ExecMainStatus": self.ending[1],
            "InvocationID": f"{self.pid:032x}" if self.pid else "",
            "RestartUSec": f"{self._restart_seconds:g}s",
            **{f"{event}TimestampMonotonic": at for event, at in self.times.items()},
        }

    def start(self):
        if not self.is_active:
            self.restarts, self.recent_starts = 0, []
            self._launch()

    def stop(self):
        if self.is_active:
            self._note("ActiveExit", "ExecMainExit")
            self.ending = (_KILLED, 15)
        if self.state != "failed":
            self._enter("inactive", "dead")

    def crash(self):
        self._note("ExecMainExit", *["ActiveExit"] * self.is_active)
        self.result, self.ending = "exit-code", (_EXITED, 1)
        if self.setting("Restart", "no") in ("always", "on-failure"):
            self._enter("activating", "auto-restart")
            self._after(self._restart_seconds, self._restart)
        else:
            self._enter("failed", "failed")

    def fire(self):
        """Of a timer."""
        self._enter("active", "elapsed")
        self.board.systemd.unit(self.name.removesuffix(".timer")).start()
        if self.is_active and (again := self.setting("OnUnitInactiveSec")):
            self._after(_seconds(again), self.fire)

    @property
    def _restart_seconds(self):
        return _seconds(self.setting("RestartSec", "100ms"))

    def _note(self, *events):
        """No two events have the same time."""
        for event in events:
            self.board.clock += 1e-5
            self.times[event] = int(self.board.uptime * 1e6)

    def _restart(self):
        self.restarts += 1
        if sum(at > self.board.clock - _START_LIMIT_SECONDS for at in self.recent_starts) >= _START_LIMIT:
            self._enter("failed", "failed")
        else:
            self._launch()

    def _launch(self):
        self.starts += 1
        self.recent_starts.append(self.board.clock)
        self.pid, self.result, self.ending = next(_numbers), "success", (0, 0)
        self._note("InactiveExit", "ExecMainStart")
        if self.name.endswith(".timer"):
            self._enter("active", "waiting")
            self._after(_seconds(self.setting("OnActiveSec", "inf")), self.fire)
        elif self.setting("Type") == "oneshot":
            self._run_once()
        else:
            self._enter("active", "running")
            if not self.works(self.board):
                self._after(self.crashes_after, self.crash) if self.crashes_after else self.crash()

    def _run_once(self):
        self._enter("activating", "start")
        boot = self.board.boots
        failed = self.board.run(shlex.split(self.setting("ExecStart"))).returncode
        if self.board.boots != boot:
            return
        if failed:
            self.crash()
        elif self.setting("RemainAfterExit") in ("yes", "true"):
            self._enter("active", "exited")
        else:
            self._enter("inactive", "dead")

    def _enter(self, state, substate):
        self.state, self.substate, self.next_event = state, substate, None
        self._note(*["ActiveEnter"] * self.is_active, "StateChange")
        link = f"/run/systemd/units/invocation:{self.name}"
        self.board.link(link, f"{self.pid:032x}") if self.is_active else self.board.remove(link)

    def _after(self, seconds, action):
        self.next_event = (self.board.clock + seconds, action)


class Systemd:
    def __init__(self, board):
        self._board = board
        self._units = {}

    def unit(self, name):
        name = name if re.search(r"\.(service|timer|socket|target|mount|path)$", name) else f"{name}.service"
        return self._units.setdefault(name, Unit(self._board, name))

    def halt(self):
        for unit in self._units.values():
            unit.reset()

    def boot(self):
        for link in sorted(glob.glob(f"{_ETC}/*.wants/*")):
            if (unit := self.unit(os.path.basename(link))).load_state == "loaded":
                unit.start()

    def run_until(self, end):
        while due := [one for one in self._units.values() if one.next_event and one.next_event[0] <= end]:
            at, action = min((unit.next_event for unit in due), key=lambda event: event[0])
            self._board.clock = max(self._board.clock, at)
            self._board.write_uptime()
            action()
        self._board.clock = max(self._board.clock, end)

    def systemctl(self, board, *arguments):
        options, words, rest = {}, [], iter(arguments)
        for word in rest:
            if word in _WITH_A_VALUE:
                word = f"{_WITH_A_VALUE[word]}={next(rest)}"
            if word.startswith("-"):
                name, _, value = word.partition("=")
                options.setdefault(name, []).extend(filter(None, value.split(",")))
            else:
                words.append(word)
        verb, *names = words
        units = [unit for name in names for unit in self._matching(name)]
        match verb:
            case "show":
                states = options.get("--state")
                return "\n".join(_shown(one, options) for one in units if not states or one.state in states)
            case "is-active" | "is-failed":
                code = 0 if verb[3:] in (unit.state for unit in units) else 3 if verb == "is-active" else 1
                return code, "".join(f"{unit.state}\n" for unit in units), ""
            case "is-enabled":
                states = [unit.file_state for unit in units]
                return int(not {"enabled", "static"} & set(states)), "".join(f"{one}\n" for one in states), ""
            case "is-system-running":
                return "running\n"
            case "daemon-reload" | "daemon-reexec":
                return None
            case "reboot":
                return board.reboot()
        return next(filter(None, [self._change(verb, unit, options) for unit in units]), None)

    def _matching(self, pattern):
        """A pattern matches only the units that systemd has in memory."""
        if "*" not in pattern:
            return [self.unit(pattern)]
        named = (unit for name, unit in sorted(self._units.items()) if fnmatch(name, pattern))
        return [unit for unit in named if unit.state != "inactive" or unit.links]

    def _change(self, verb, unit, options):
        """Returns the answer of a systemctl that fails."""
        board, load_state = self._board, unit.load_state
        needs_file = verb not in ("mask", "unmask", "reset-failed") and not (
            verb == "stop" and unit.is_active
        )
        if needs_file and load_state == "not-found":
            code = 1 if verb in ("enable", "disable") else 5
            return code, "", f"Failed to {verb} {unit.name}: Unit {unit.name} not found.\n"
        if load_state == "masked" and verb not in ("mask", "unmask", "stop", "disable"):
            return 1, "", f"Failed to {verb} {unit.name}: Unit {unit.name} is masked.\n"
        match verb:
            case "start" | "restart" | "reload-or-restart":
                if verb != "start":
                    unit.stop()
                unit.start()
                if unit.state == "failed" and unit.setting("Type") in ("oneshot", "notify", "forking"):
                    return 1, "", f"Job for {unit.name} failed because the control process exited.\n"
            case "stop":
                unit.stop()
            case "reset-failed":
                if unit.state == "failed":
                    unit.reset()
            case "enable":
                for target in unit.setting("WantedBy").split():
                    board.link(f"{_ETC}/{target}.wants/{unit.name}", unit.path)
            case "disable":
                for link in unit.links:
                    board.remove(link)
            case "mask":
                if load_state == "loaded" and unit.path.startswith(_ETC):
                    return 1, "", f"Failed to mask unit: File {unit.path} already exists.\n"
                board.link(f"{_ETC}/{unit.name}", "/dev/null")
            case "unmask":
                if load_state == "masked":
                    board.remove(unit.path)
            case _:
                raise NotImplementedError(f"the board in memory has no 'systemctl {verb}'")
        return self._change("start" if verb == "enable" else "stop", unit, {}) if "--now" in options else None


def _seconds(span):
    return float(span.removesuffix("ms")) / 1000 if span.endswith("ms") else float(span.removesuffix("s"))


def _shown(unit, options):
    properties = unit.properties()
    wanted = options.get("--property") or properties
    rows = ((key, value) for key, value in properties.items() if key in wanted)
    return "".join(f"{value}\n" if "--value" in options else f"{key}={value}\n" for key, value in rows)
