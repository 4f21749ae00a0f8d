"""One board in memory: its files, programs, clock, logins, reboots and faults."""

import os
import re
import shlex
import shutil
import subprocess
import uuid
from contextlib import suppress
from pathlib import Path

from jetprov.transport.link import LoginRefused, StartFailed, Unreachable
from jetprov.transport.target import Privilege
from tests.memory import jetson
from tests.memory.agent import PYTHON, ControllerKilled, Login, Process, code, environment_of
from tests.memory.root import PATH, Root
from tests.memory.systemd import Systemd

FAULTS = ("lost-link", "killed-agent", "killed-controller", "power-loss")
ROUND_TRIP_SECONDS = 0.1

# Every program of the table is a link to this script, by which a real shell calls the Python function.
_STUB, _CALLS = "/.host/stub", "/.host/calls"
_STUB_TEXT = f"""#!/bin/sh
printf '%s\\0' "$0" "$@" >{_CALLS}/$$.argv
mkfifo {_CALLS}/$$
echo $$ >{_CALLS}/queue
. {_CALLS}/$$
"""
_PLAIN_WORDS = re.compile(r"[\w./@:=, -]*\w[\w./@:=, -]*")


class MemoryBoard:
    """A program is a function of the board and the arguments.

    It returns its output, its exit code, whether it succeeded, or `(code, stdout, stderr)`.
    """

    def __init__(self, name, kind, controller):
        self.name, self.kind, self.controller = name, kind, controller
        # Each of these is a function of the board, so that a change to a file can break it.
        self.login_works = self.sudo_works = self.boot_works = lambda board: True
        self.is_reachable = self.is_up = True
        # Seconds. Only sleeps, round trips and `advance` move it.
        self.clock = self.booted_at = 0.0
        self.boots = self.round_trips = self.logins = 0
        self.requests = []
        self.processes = []
        self.lock = None
        self._programs, self._lines, self._triggers, self._errors = {}, {}, [], []
        self.root = Root()
        self.systemd = Systemd(self)
        self.root.call(self._install)
        self._stub_server = self.root.spawn(self._serve_stubs)

    def read(self, path):
        """None if there is no such file."""
        with suppress(FileNotFoundError):
            return self.root.call(Path(path).read_text)

    def write(self, path, text, mode=None):
        def write():
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "w") as file:
                file.write(text)
            if mode is not None:
                os.chmod(path, mode)

        self.root.call(write)

    def exists(self, path):
        return self.root.call(os.path.lexists, path)

    def remove(self, path):
        self.root.call(code.writing.delete, path)

    def link(self, path, target):
        def link():
            os.makedirs(os.path.dirname(path), exist_ok=True)
            self.remove(path)
            os.symlink(target, path)

        self.root.call(link)

    def files(self, folder):
        """The text of every file below a folder, by relative name."""

        def read():
            found = filter(Path.is_file, sorted(Path(folder).rglob("*")))
            return {str(path.relative_to(folder)): path.read_text() for path in found}

        return self.root.call(read)

    def program(self, name, function):
        """Installs a program under an absolute path, or in /usr/bin."""
        self._programs[os.path.basename(name)] = function
        self.link(os.path.join("/usr/bin", name), _STUB)

    def shell_line(self, line, function):
        """`sh -c LINE` calls the function, and starts no shell."""
        self._lines[line] = function

    def run(self, argv):
        """Runs a program as root."""

        def run():
            if answer := self._from_table(argv):
                return subprocess.CompletedProcess(argv, *answer)
            options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 60}
            return subprocess.run(argv, env=environment_of("root"), **options)

        return self.root.spawn(run).result()

    def service(self, name, works=lambda board: True, *, crashes_after=0, restart="no", started=True):
        """Installs a service. Each start asks `works`, and a false answer makes it crash."""
        text = f"[Service]\nExecStart=/usr/bin/true\nRestart={restart}\nRestartSec=1\n"
        unit = self.systemd.unit(name)
        unit.works, unit.crashes_after = works, crashes_after
        self.write(f"/etc/systemd/system/{unit.name}", f"{text}\n[Install]\nWantedBy=multi-user.target\n")
        if started:
            self.systemd.systemctl(self, "enable", "--now", name)

    def advance(self, seconds):
        """Lets time pass: services crash and restart, and timers fire."""
        self.systemd.run_until(self.clock + seconds)
        self.write_uptime()

    def reboot(self):
        """This is a loss of power too, since nothing here is unsynced."""
        for process in self.processes[:]:
            process.end(with_the_board=True)
        self.systemd.halt()
        self.is_up = self.boot_works(self)
        if self.is_up:
            self.root.call(self._boot)

    def at_request(self, when, action):
        """Calls `action(login)` once, just before a request.

        `when` is how many requests are to pass before that one, or a function that picks it.
        """
        number = len(self.requests) + when if isinstance(when, int) else None
        picks = when if number is None else lambda _: len(self.requests) == number
        self._triggers.append((picks, action))

    def fault_at(self, when, kind):
        """With a lost link or a killed controller, the agent still finishes the batch that it has."""
        assert kind in FAULTS

        def strike(login):
            self.controller.is_killed |= kind == "killed-controller"
            if kind == "power-loss":
                self.reboot()
            elif kind == "killed-agent":
                login.end()
            else:
                login.lose_answer()

        self.at_request(when, strike)

    def clear_faults(self):
        self._triggers.clear()
        self.is_reachable = True
        self.root.set_full(False)

    def log_in(self, privilege):
        if self.controller.is_killed:
            raise ControllerKilled
        if not (self.is_up and self.is_reachable and self.systemd.unit("ssh").is_active):
            raise Unreachable(f"cannot connect to {self.name}", "Check its power and network.")
        if not self.login_works(self):
            raise LoginRefused(f"{self.name} refused the login", "Check the user and the key.")
        if privilege is Privilege.ROOT and not self.sudo_works(self):
            raise StartFailed("cannot become root", "Check sudoers.")
        self.logins += 1
        return Login(self, as_root=privilege is not Privilege.USER and self.sudo_works(self))

    def begin_round_trip(self):
        self.round_trips += 1
        self.advance(ROUND_TRIP_SECONDS)

    def begin_request(self, login, request):
        due = [(picks, action) for picks, action in self._triggers if picks(request)]
        self.requests.append(request)
        for trigger in due:
            self._triggers.remove(trigger)
            self._noting_errors(trigger[1], login)

    def outcome_from_table(self, request):
        """A program that lets more time pass than the request allows has timed out."""
        began = self.clock
        if answer := self._from_table(request["argv"]):
            if self.clock - began > request["timeout"]:
                return {"code": -15, "stdout": "", "stderr": "", "timed_out": True}
            return dict(zip(("code", "stdout", "stderr"), answer, strict=True), timed_out=False)
        return None

    def close(self):
        """Raises the first error of a function of the test's, which the agent would otherwise hide."""
        for process in self.processes[:]:
            process.end(with_the_board=True)
        os.write(self._queue, b"\n")
        self._stub_server.result()
        self.root.close()
        if self._errors:
            raise self._errors[0]

    def _install(self):
        self.write(_STUB, _STUB_TEXT, 0o755)
        os.mkfifo(f"{_CALLS}/queue")
        os.chmod(_CALLS, 0o777)
        os.chmod(f"{_CALLS}/queue", 0o666)
        self._queue = os.open(f"{_CALLS}/queue", os.O_RDWR)
        self.program("sleep", lambda board, seconds: board.advance(float(seconds)))
        self.program("systemctl", self.systemd.systemctl)
        jetson.install(self)
        self._boot()

    def _boot(self):
        self.boots += 1
        self.booted_at = self.clock
        for name in os.listdir("/run"):
            self.remove(f"/run/{name}")
        self.write("/proc/sys/kernel/random/boot_id", f"{uuid.uuid4()}\n")
        self.write_uptime()
        self.systemd.boot()

    @property
    def uptime(self):
        # The kernel and the first services take some time.
        return self.clock - self.booted_at + 100

    def write_uptime(self):
        self.write("/proc/uptime", f"{self.uptime:.2f} 0.00\n")

    def _from_table(self, argv):
        """`(code, stdout, stderr)`, or None for a real program."""
        name, *arguments = argv
        if name in ("sh", "/bin/sh") and arguments[:1] == ["-c"]:
            line = arguments[1]
            if line in self._lines:
                return self._called(self._lines[line], arguments[3:])
            return self._from_table(line.split()) if _PLAIN_WORDS.fullmatch(line) else None
        if name == PYTHON and arguments[-1].endswith("/revert/agent.py"):
            return self._called(_revert, arguments[-1:])
        path = shutil.which(name, path=PATH)
        if path and os.path.islink(path) and os.readlink(path) == _STUB:
            return self._called(self._programs[os.path.basename(name)], arguments)
        return None

    def _called(self, function, arguments):
        match self._noting_errors(function, self, *arguments):
            case None | True:
                return 0, "", ""
            case False:
                return 1, "", ""
            case int(exit_code):
                return exit_code, "", ""
            case str(output):
                return 0, output, ""
            case answer:
                return answer

    def _noting_errors(self, function, *arguments):
        try:
            return function(*arguments)
        except Exception as error:
            self._errors.append(error)
            return 70, "", repr(error)

    def _serve_stubs(self):
        with open(self._queue) as queue:
            while pid := queue.readline().strip():
                self.root.spawn(self._answer_stub, f"{_CALLS}/{pid}")

    def _answer_stub(self, pipe):
        name, *arguments = Path(f"{pipe}.argv").read_text().split("\0")[:-1]
        exit_code, stdout, stderr = self._called(self._programs[os.path.basename(name)], arguments)
        with open(pipe, "w") as reply:
            os.unlink(pipe)
            os.unlink(f"{pipe}.argv")
            reply.write(f"printf %s {shlex.quote(stdout)}; printf %s {shlex.quote(stderr)} >&2\n")
            reply.write(f"exit {exit_code}\n")


def _revert(board, program):
    """The copy of the agent that a revert timer starts. Its last line names its orders."""
    orders = re.search(r"main\('(.*)'\)\n\Z", board.read(program))[1]
    with suppress(SystemExit):
        Process(board).run(code.revert.main, orders).result()
