"""A model of the promise: fleets, playbooks with one bad change, and what operators and faults then do.

Whatever is drawn, the bad change harms at most one board of a kind, no exit code of 0 hides a harmed board,
the workload's data is never lost, and the corrected playbook reaches every board.
"""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

from hypothesis import strategies as st

from tests.driving import command_gate
from tests.memory.board import FAULTS
from tests.memory.lab import MemoryWorkspace

SETTING, LIVE, DATA = "/opt/app/setting", "/opt/app/live", "/opt/app/data"
HANDLERS = [
    {"name": "load", "command": "load"},
    {"name": "restart", "systemd": {"name": "app", "state": "restarted"}},
    {"name": "boot", "reboot": None},
]
_WRITE = {"copy": {"dest": SETTING, "content": "{{ word }} on {{ inventory_hostname }}"}}
_SET = {"command": "set {{ word }}"}
# Each kind of bad change: its task, and what brings the setting into effect.
CHANGES = {
    "file": (_WRITE, "write"),
    "handler": (_WRITE | {"notify": "load"}, "load"),
    "crash loop": (_WRITE | {"notify": "restart"}, "start"),
    "lockout": (_WRITE, "write"),
    "command": (_SET, "write"),
    "command with undo": (_SET | {"undo": "set old"}, "write"),
    "silent command": (_SET | {"changed_when": False}, "write"),
    "lying command": (_SET | {"register": "ran", "changed_when": "ran.rc == 9"}, "write"),
    "loop": (
        {"copy": {"dest": "{{ item }}", "content": "{{ word }}"}, "loop": ["/opt/app/x", SETTING]},
        "write",
    ),
    "delegated": (
        {"copy": {"dest": SETTING, "content": "{{ word }}"}}
        | {"delegate_to": "{{ item }}", "loop": "{{ groups.all }}", "run_once": True},
        "write",
    ),
    "at boot": (_WRITE | {"notify": "boot"}, "boot"),
}
WRAPPERS = {
    "plain": lambda task: task,
    "ignored": lambda task: task | {"ignore_errors": True},
    "rescued": lambda task: {"block": [task], "rescue": [{"debug": None}], "always": [{"debug": None}]},
    "one change": lambda task: {"one_change": True, "block": [task, FILLERS["file"]]},
    "tagged": lambda task: task | {"tags": ["release"]},
}
FILLERS = {
    "file": {"copy": {"dest": "/opt/app/other", "content": "x"}},
    "data": {"copy": {"dest": DATA, "content": "", "force": False}},
    "command": {"command": "true", "undo": "true"},
    "question": {"command": "true", "changed_when": False},
    "run once": {"debug": None, "run_once": True},
    "hostvars": {"debug": {"msg": "{{ hostvars[groups.all[-1]].early | default(0) }}"}},
    "flush": {"meta": "flush_handlers"},
}
COMMANDS = {
    "apply": ("apply",),
    "resume": ("apply", "--resume"),
    "tags": ("apply", "--tags", "release,always"),
    "fix": ("drift", "--fix"),
    "rollback": ("rollback",),
    "one fork": ("apply", "-f", "1"),
    "second first": ("apply", "--canary", "nano-32.7.4-2"),
}


@dataclass(frozen=True)
class Action:
    command: str
    controller: str
    # The board, the number of its request, and the kind of fault.
    fault: tuple[int, int, str] | None = None


@dataclass(frozen=True)
class Case:
    fleet: tuple[str, ...]
    change: str
    actions: tuple[Action, ...]
    wrapper: str = "plain"
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    is_serial: bool = False
    gates_when: str = "each"


def _one_of(table):
    return st.sampled_from(list(table))


_FILLING = st.lists(_one_of(FILLERS), max_size=2).map(tuple)
_FAULT = st.none() | st.tuples(st.integers(0, 3), st.integers(40, 150), _one_of(FAULTS))
CASES = st.builds(
    Case,
    _one_of([("nano-32.7.4:2",), ("nano-32.7.4:3",), ("nano-32.7.4:2", "agx-orin-35.4.1:2")]),
    _one_of(CHANGES),
    st.lists(st.builds(Action, _one_of(COMMANDS), _one_of("ab"), _FAULT), min_size=2, max_size=4).map(tuple),
    _one_of(WRAPPERS),
    _FILLING,
    _FILLING,
    _one_of([False, False, False, True]),
    _one_of(["each", "each", "end"]),
)


class _Application:
    """What runs on one board, and what has happened to it."""

    def __init__(self, board, change):
        self.board, self.change, self.effect = board, change, CHANGES[change][1]
        self.was_harmed, self.lines, self.booted_with = False, 0, "old"
        board.write(SETTING, "old")
        board.write(LIVE, "old")
        board.program("set", lambda board, word: board.write(SETTING, word))
        board.program("load", lambda board: board.write(LIVE, board.read(SETTING)))
        board.program("healthy", self._gate)
        board.service("app", self._starts, crashes_after=2, restart="always")
        board.boot_works = self._boots
        board.login_works = lambda _: not (change == "lockout" and self.is_harmed())
        self.rest()

    def rest(self):
        """Faults end, and time passes: services crash, and revert timers fire."""
        self.board.clear_faults()
        self.board.at_request(self._looks, None)
        self.is_harmed()
        self.board.advance(700)
        self.is_harmed()

    def is_harmed(self):
        seen = {"load": self.board.read(LIVE), "write": self.board.read(SETTING)}.get(
            self.effect, self.booted_with
        )
        self.was_harmed |= "bad" in seen
        return "bad" in seen

    def _looks(self, request):
        if request["verb"] in ("applied", "forget", "replay"):
            self.is_harmed()
        return False

    def _gate(self, board):
        if board.exists(DATA):
            self.lines += 1
            board.write(DATA, board.read(DATA) + "line\n")
        return not self.is_harmed() or self.change in ("lockout", "crash loop")

    def _starts(self, board):
        if self.effect == "start":
            self.booted_with = board.read(SETTING)
        return self.effect != "start" or not self.is_harmed()

    def _boots(self, board):
        if self.effect == "boot":
            self.booted_with = board.read(SETTING)
            self.is_harmed()
        return True


def check(case, memory_lab):
    with memory_lab(*case.fleet) as lab, tempfile.TemporaryDirectory() as folder:
        work = MemoryWorkspace(lab, Path(folder))
        applications = [_Application(board, case.change) for board in lab]
        work.declare(jetson_gates=[command_gate("healthy")], jetson_gates_when=case.gates_when)
        play = work.write("play.yml", json.dumps([_play(case)]))
        told, last = [], None

        def run(controller, word, command, *flags):
            flags = (*flags, "-e", f"word={word}", "--state-dir", work.folder / controller, "--allow-reboot")
            result = work.run(command, play, *flags)
            hosts = result.hosts if result.stdout.startswith("{") else {}
            said = {name: (host["status"], host["message"]) for name, host in hosts.items()}
            told.append((command, flags[:2], result.code, said or result.stderr))
            assert "jetprov itself failed" not in result.stdout, told
            return result

        for action in case.actions:
            # A controller cannot learn a verdict from a board that it loses before it has read it.
            if action.fault and last in (None, action.controller) and _may_strike(case, action.fault[2]):
                number, when, kind = action.fault
                lab[number % len(lab.hosts)].fault_at(when, kind)
            result = run(action.controller, "bad", *COMMANDS[action.command])
            if action.command in ("apply", "tags", "one fork") and result.code not in (-9, 2):
                last = action.controller
            elif last != action.controller:
                last = "neither"
            if result.code == 0:
                named = [one for one in applications if one.board.name in result.hosts]
                assert action.command == "rollback" or not any(one.is_harmed() for one in named), told
            for one in applications:
                one.rest()
            harmed = [one.board.kind for one in applications if one.was_harmed]
            assert len(harmed) == len(set(harmed)), told

        # The first apply may have to measure or undo what the last fault has left.
        if run("a", "good", "apply").code:
            assert run("a", "good", "apply").code == 0, told
        for one in applications:
            assert "good" in one.board.read(SETTING), told
            assert not one.is_harmed(), told
            assert (one.board.read(DATA) or "").count("line") == one.lines, told


def _may_strike(case, kind):
    """A file that a wait has let through takes effect at any boot, on every board that has it."""
    return kind != "power-loss" or CHANGES[case.change][1] not in ("start", "boot")


def _play(case):
    task = WRAPPERS[case.wrapper]({"name": "release", **CHANGES[case.change][0]})
    early = {"set_fact": {"early": 1}, "tags": ["always"]}
    tasks = [early, *map(FILLERS.get, case.before), task, *map(FILLERS.get, case.after)]
    tasks.append({"debug": None, "tags": ["release"]})
    return {
        "hosts": "all",
        "become": True,
        "tasks": tasks,
        "handlers": HANDLERS,
        **({"serial": 1} if case.is_serial else {}),
    }
