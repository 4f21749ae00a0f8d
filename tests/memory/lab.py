"""Boards in memory, in the place of SSH, and a workspace that runs jetprov on them in this process."""

import functools
import io
import sys
import threading
import time
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from unittest.mock import patch

import typer
import yaml

from jetprov.cli.errors import print_error
from jetprov.cli.main import app
from jetprov.errors import ReportedError
from jetprov.parsing.vault_passwords import use_vault_ids
from jetprov.redaction import forget_all
from jetprov.remote.session import Session
from jetprov.transport.connector import Connector
from jetprov.transport.link import Unreachable
from tests import driving
from tests.driving import Result, Workspace
from tests.memory.agent import LOGIN, ControllerKilled, Login
from tests.memory.board import MemoryBoard

KILLED = -9
# These measure real waits, or keep a reference to the real clock.
_ON_THE_REAL_CLOCK = (
    "jetprov.transport.",
    "jetprov.lab.",
    "jetprov.remote.session",
    "jetprov.remote.prefetch_cache",
    "jetprov.gates._probe_context",
)
_real_sleep, _real_monotonic = time.sleep, time.monotonic
_real_start, _real_watch = Connector.start, Session._watch


class _ThisThread(threading.local):
    skipped_seconds = 0.0
    board = None


class MemoryLab:
    """While it is entered, every connection of this process but a local one goes to these boards.

    The engine's sleeps then take no time. They move the clocks of their thread and of its board instead.
    """

    def __init__(self, *specs):
        """Each is `KIND` or `KIND:COUNT`, and the boards are named `KIND-N`, as in the lab."""
        self.is_killed = False
        self.boards = {}
        self._specs = specs
        self._this = _ThisThread()

    def __enter__(self):
        with ExitStack() as stack:
            for kind, _, count in (spec.partition(":") for spec in self._specs):
                for name in (f"{kind}-{number + 1}" for number in range(int(count or 1))):
                    self.boards[name] = MemoryBoard(name, kind, self)
                    stack.callback(self.boards[name].close)
            stack.enter_context(patch.object(Connector, "start", lambda *given: self._start(*given)))
            stack.enter_context(patch.object(Session, "_watch", _watch))
            stack.enter_context(patch.object(Login, "write", self._noting_the_board(Login.write)))
            stack.enter_context(patch.multiple(time, sleep=self._sleep, monotonic=self._monotonic))
            stack.enter_context(patch.object(driving, "in_this_process", self.jetprov))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def __iter__(self):
        return iter(self.boards.values())

    def __getitem__(self, host):
        """By name or by position."""
        return self.boards[self.hosts[host] if isinstance(host, int) else host]

    @property
    def hosts(self):
        return list(self.boards)

    def inventory_text(self):
        hosts = {name: {"ansible_host": name} for name in self.hosts}
        return yaml.safe_dump({"all": {"hosts": hosts, "vars": {"ansible_user": LOGIN}}}, sort_keys=False)

    def sh(self, host, script, check=True):
        done = self[host].run(["sh", "-c", script])
        assert not (check and done.returncode), f"{script}: {done.stdout}{done.stderr}"
        return done

    def reboot(self, host):
        self[host].reboot()

    def fault(self, host, kind):
        """Those of the lab's faults that can happen here."""
        board = self[host]
        match kind:
            case "cut-link":
                board.is_reachable = False
                for process in board.processes[:]:
                    process.end()
            case "power-loss":
                board.reboot()
            case "full-disk":
                board.root.set_full(True)
            case "no-return":
                board.boot_works = lambda _: False
            case "clear":
                board.clear_faults()
                board.boot_works = lambda _: True
                if not board.is_up:
                    board.reboot()
            case _:
                raise ValueError(f"'{kind}' needs a lab board")

    def jetprov(self, *arguments):
        """The command, in this process. A killed controller gives the exit code KILLED."""
        stdout, stderr = io.StringIO(), io.StringIO()
        try:
            with redirect_stdout(stdout), redirect_stderr(stderr):
                _run_command(list(map(str, arguments)))
        except SystemExit as ending:
            code = int(ending.code or 0)
        except ControllerKilled:
            pass
        finally:
            was_killed, self.is_killed = self.is_killed, False
            forget_all()
            use_vault_ids([])
        return Result(KILLED, "", "") if was_killed else Result(code, stdout.getvalue(), stderr.getvalue())

    def _start(self, connector, target, program, privilege):
        if target.local:
            return _real_start(connector, target, program, privilege)
        if target.host not in self.boards:
            raise Unreachable(f"cannot connect to {target.host}", "Check its address.")
        self._this.board = self.boards[target.host]
        login = self._this.board.log_in(privilege)
        connector._machines.add(login)
        return login

    def _noting_the_board(self, write):
        def noting(login, data):
            self._this.board = login.board
            write(login, data)

        return noting

    def _sleep(self, seconds):
        if not _is_called_by_the_engine():
            return _real_sleep(seconds)
        self._this.skipped_seconds += seconds
        if self._this.board:
            self._this.board.advance(seconds)
        return _real_sleep(0)

    def _monotonic(self):
        return _real_monotonic() + (self._this.skipped_seconds if _is_called_by_the_engine() else 0)


def _is_called_by_the_engine():
    module = sys._getframe(2).f_globals.get("__name__", "")
    return module.startswith("jetprov.") and not module.startswith(_ON_THE_REAL_CLOCK)


def _watch(session):
    """A link in memory never goes silent."""
    if not isinstance(session._link, Login):
        _real_watch(session)


_command = functools.cache(lambda: typer.main.get_command(app))


def _run_command(arguments):
    try:
        _command().main(arguments, "jetprov")
    except ReportedError as error:
        sys.exit(print_error(error))


class MemoryWorkspace(Workspace):
    """In the place of `start`, have a board act at a request: see `MemoryBoard.at_request`."""

    def __init__(self, lab, folder):
        self.lab = lab
        self.folder = folder
        self.inventory = self.write("inventory.yml", lab.inventory_text())

    @property
    def board(self):
        """The first."""
        return self.lab[0]

    def start(self, *arguments):
        raise NotImplementedError("another process cannot reach boards in memory")

    def wait_for(self, condition, host=None):
        """Lets the board's time pass until a shell test holds."""
        board = self.lab[host or 0]
        for _ in range(300):
            if not board.run(["sh", "-c", condition]).returncode:
                return
            board.advance(0.5)
        raise AssertionError(f"never true: {condition}")
