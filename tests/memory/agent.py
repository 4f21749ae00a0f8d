"""The agent's own code, running as a thread on a board's root.

It is a second copy of `jetprov.agent`. Only what belongs to a whole process is replaced: user ids, the
environment, signals, the clock, the lock and `on_exit`. Programs are first looked up in the board's table.
"""

import collections
import importlib
import importlib.util
import os
import pkgutil
import pwd
import re
import socket
import sys
import threading
import time
import types
from contextlib import suppress

import jetprov.agent
from jetprov.transport.link import LinkLost
from tests.memory.root import PATH, set_gids, set_groups, set_uids

LOGIN = "nvidia"
PYTHON = "/usr/bin/python3"
_STARTED = time.time()


class ControllerKilled(BaseException):
    """Not an Exception, so that the engine does not handle it."""


class _ThisThread(threading.local):
    agent = None

    def __init__(self):
        self.environment = environment_of("root")


def environment_of(name):
    return {
        "PATH": PATH,
        "USER": name,
        "LOGNAME": name,
        "HOME": "/root" if name == "root" else f"/home/{name}",
    }


_this = _ThisThread()


class _Os(types.SimpleNamespace):
    environ = property(lambda _: _this.environment)


class _ListOfThisThread(threading.local, collections.UserList):
    pass


def _second_copy():
    spec = importlib.util.spec_from_file_location("memory_agent", jetprov.agent.__file__)
    package = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    own_os = _Os(**{name: value for name, value in vars(os).items() if name != "environ"})
    own_os.seteuid = lambda uid: set_uids(-1, uid)
    own_os.setegid = lambda gid: set_gids(-1, gid)
    own_os.setgroups = set_groups
    own_os.initgroups = lambda name, gid: set_groups(os.getgrouplist(name, gid))
    # It would wait for every disk of this machine.
    own_os.sync = lambda: None
    for found in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f"{spec.name}.{found.name}").os = own_os
    return package


code = _second_copy()
ControllerGone = code.wire.ControllerGone
_real_answer, _real_outcome = code.serve._answer, code.processes._outcome


def _replace(owner, **values):
    """Fails when the agent no longer has a name, so that a change there cannot pass unseen."""
    names = owner if isinstance(owner, dict) else vars(owner)
    assert values.keys() <= names.keys(), f"the agent has changed: it has no {values.keys() - names.keys()}"
    names.update(values)


def _answer(request, payload):
    _this.agent.before(request)
    return _real_answer(request, payload)


def _outcome(request):
    return _this.agent.board.outcome_from_table(request) or _real_outcome(request)


def _expanded(word, environment):
    word = re.sub(r"\$(\w+)|\$\{(\w+)\}", lambda name: environment.get(name[1] or name[2], name[0]), word)
    return os.path.expanduser(re.sub(r"^~(?=/|$)", environment["HOME"], word))


_real_clock = code.system_info.clock


def _clock(request):
    board = _this.agent.board
    return {**_real_clock(request), "monotonic": board.uptime, "wall": _STARTED + board.clock}


def _login_environment():
    return environment_of(LOGIN)


_replace(
    code.serve,
    _answer=_answer,
    signal=types.SimpleNamespace(setitimer=lambda *_: None, ITIMER_REAL=0),
    sys=types.SimpleNamespace(executable=PYTHON),
)
_replace(
    code.serve._AS_THE_AGENT,
    clock=_clock,
    lock=lambda request: _this.agent.lock(request["holder"]),
    on_exit=lambda request: setattr(_this.agent, "at_exit", request["argv"]),
)
_replace(code.system_info, clock=_clock)
_replace(
    code.lock,
    is_held=lambda: bool(_this.agent.board.lock),
    seize=lambda run, holder: _this.agent.seize(run, holder),
)
_replace(code.accounts, login_environment=_login_environment)
_replace(
    code.processes,
    _outcome=_outcome,
    _expanded=_expanded,
    start_early=lambda _: None,
    login_environment=_login_environment,
)
_replace(code.resumable_upload, _arrivals=_ListOfThisThread())


class Process:
    """What the kernel keeps for a program of the agent's: its lock, and what runs at its end."""

    def __init__(self, board):
        self.board = board
        self.at_exit = []
        self.has_ended = False
        board.processes.append(self)

    def run(self, function, *arguments):
        """On a thread of its own. Returns its future."""

        def live():
            _this.agent = self
            try:
                return function(*arguments)
            finally:
                self.end()

        return self.board.root.spawn(live)

    def lock(self, holder):
        if self.board.lock:
            raise code.lock.taken_by(self.board.lock[1])
        self.board.lock = (self, holder)

    def seize(self, run, holder):
        if self.board.lock and run in self.board.lock[1]:
            self.board.lock[0].end()
        self.lock(holder)

    def end(self, *, with_the_board=False):
        if self.has_ended:
            return
        self.has_ended = True
        self.board.processes.remove(self)
        if self.board.lock and self.board.lock[0] is self:
            self.board.lock = None
        if self.at_exit and not with_the_board:
            self.board.run(self.at_exit)


class Login(Process):
    """A serving agent. To the controller, it is the link."""

    def __init__(self, board, as_root):
        super().__init__(board)
        self._ours, self._theirs = socket.socketpair()
        self._answer_is_lost = False
        self._served = self.run(self._serve, as_root)

    def _serve(self, as_root):
        _this.environment = (
            environment_of("root") | {"SUDO_USER": LOGIN} if as_root else environment_of(LOGIN)
        )
        if not as_root:
            account = pwd.getpwnam(LOGIN)
            set_groups(os.getgrouplist(LOGIN, account.pw_gid))
            set_gids(account.pw_gid, account.pw_gid)
            set_uids(account.pw_uid, account.pw_uid)
        channel = code.wire.Channel(patience=0)
        channel.read_some = self._receive
        try:
            reply = code.wire.encoded(code.serve._greeting())
            while not self._answer_is_lost:
                self._ours.sendall(channel.packer.frame(reply))
                batch = channel.receive()
                if self.board.controller.is_killed:
                    break
                self.board.begin_round_trip()
                reply = code.serve._answer_batch(channel, batch)
        except (ControllerGone, BrokenPipeError):
            pass
        finally:
            self.end()
            self._ours.close()

    def _receive(self, limit):
        with suppress(ConnectionResetError):
            if data := self._ours.recv(min(limit, 1 << 18)):
                return data
        raise ControllerGone

    def before(self, request):
        if not self.has_ended:
            self.board.begin_request(self, request)
        if self.has_ended:
            raise ControllerGone

    def lose_answer(self):
        """The agent finishes its batch, as the real one does when the controller has gone."""
        self._answer_is_lost = True

    def end(self, *, with_the_board=False):
        super().end(with_the_board=with_the_board)
        # An agent that is at work cuts the link when it has finished, so the controller sees a board at rest.
        self.lose_answer()
        with suppress(OSError):
            self._ours.shutdown(socket.SHUT_RD)

    def read(self, size):
        data = b""
        with suppress(OSError):
            data = self._theirs.recv(size, socket.MSG_WAITALL)
        if len(data) < size or self.board.controller.is_killed:
            raise self._lost()
        return data

    def write(self, data):
        try:
            self._theirs.sendall(data)
        except OSError:
            raise self._lost() from None

    def close(self):
        with self._theirs, suppress(OSError):
            self._theirs.shutdown(socket.SHUT_RDWR)
        self._served.result(timeout=120)

    abort = cut = close

    def _lost(self):
        self.close()
        if self.board.controller.is_killed:
            return ControllerKilled()
        return LinkLost(
            "unreachable, outcome unknown: the link was lost", "Check its power and network, then run again."
        )
