"""Starts a Python program on a machine, through sudo if asked, with nothing written to its disk."""

import functools
import os
import secrets
import shlex
import zlib
from contextlib import suppress

from jetprov.transport.deadline import in_background, within
from jetprov.transport.link import StartFailed, Unreachable, one_line
from jetprov.transport.pipe import Pipe
from jetprov.transport.process import CHUNK, Machine, Process
from jetprov.transport.target import Privilege, Target

_READY = b"jetprov-ready\n"
# For Python 3.6, and on one line without backslashes so that any login shell passes it on. It says that it
# is ready on both streams, which ends the login's noise on each, then reads its {size} bytes and no more.
_STUB = (
    "import os,sys,zlib;"
    '[os.write(fd,b"jetprov-ready"+bytes([10])) for fd in (2,1)];'
    "z=bytearray();"
    "any(z.extend(os.read(0,{size}-len(z)) or sys.exit(1)) or len(z)=={size} for _ in range({size}));"
    'exec(compile(zlib.decompress(z),"<jetprov>","exec"))'
)
# For `requiretty`: the command gets a controlling terminal that nobody uses, and keeps its three pipes.
_WITH_TERMINAL = (
    "import os,subprocess,sys;"
    "name=os.ttyname(os.openpty()[1]);"
    "sys.exit(subprocess.call(sys.argv[1:],start_new_session=True,preexec_fn=lambda:os.open(name,os.O_RDWR)))"
)
_NO_PYTHON = 127  # the shell's own status for a missing command
_NO_SUDO = 97
_NOISE_TAIL = 4096
_GIVE_PASSWORD = "Give the sudo password with -K or ansible_become_password"


class _SudoUnavailable(StartFailed):
    """Root is out of reach, through no mistake in the settings."""


class _SudoWantsTerminal(_SudoUnavailable):
    """sudoers has `requiretty`."""


@functools.lru_cache(maxsize=4)
def _packed(program: bytes) -> bytes:
    return zlib.compress(program)


def launch(machine: Machine, target: Target, program: bytes, privilege: Privilege) -> Pipe:
    payload = _packed(program)
    try:
        with suppress(_SudoWantsTerminal):
            return _Launch(machine, target, payload, as_root=privilege is not Privilege.USER).run()
        return _Launch(machine, target, payload, as_root=True, with_terminal=True).run()
    except _SudoUnavailable:
        if privilege is Privilege.ROOT:
            raise
    return _Launch(machine, target, payload, as_root=False).run()


class _Launch:
    def __init__(
        self, machine: Machine, target: Target, payload: bytes, as_root: bool, with_terminal: bool = False
    ) -> None:
        if as_root and {"\n", "\r"} & set(target.become_password or ""):
            raise StartFailed("the sudo password has a line break in it", f"{_GIVE_PASSWORD}, on one line.")
        self._machine = machine
        self._target = target
        self._payload = payload
        self._as_root = as_root
        self._with_terminal = with_terminal
        # sudo prints %% as %, so a shell that echoes the command line does not show the prompt.
        self._prompt = f"[sudo%{secrets.token_hex(8)}]"
        self._prompts_seen = 0
        self._stdout = self._stderr = b""
        self._process: Process = machine.spawn(self._command())

    def _command(self) -> str:
        python = self._target.python.split() or ["python3"]  # "/usr/bin/env python3" is a common setting
        start = shlex.join([*python, "-I", "-S", "-c", _STUB.format(size=len(self._payload))])
        steps = [f"command -v {shlex.quote(python[0])} >/dev/null || exit {_NO_PYTHON}"]
        if self._as_root:
            # With no password to give, -n keeps a failed attempt off the account's record.
            ask = ["-S", "-p", self._prompt.replace("%", "%%")] if self._target.become_password else ["-n"]
            sudo = [*[*python, "-ISc", _WITH_TERMINAL] * self._with_terminal, "sudo", *ask]
            steps += [
                '[ "$(id -u)" = 0 ] && exec "$@"',
                f"command -v sudo >/dev/null || exit {_NO_SUDO}",
                f'exec {shlex.join(sudo)} -- "$@"',
            ]
        else:
            steps.append('exec "$@"')
        return f"exec sh -c {shlex.quote('; '.join(steps))} sh {start}"

    def run(self) -> Pipe:
        timeout = self._target.timeout
        try:
            within(timeout, self._await_ready)
            pipe = Pipe(self._machine, self._process)
            within(timeout, lambda: pipe.write(self._payload))
        except TimeoutError:
            raise Unreachable(
                f"logged in, but {self._target.python} did not start in {timeout:g} s{self._said()}",
                "Check for a login script that waits for input, or raise ansible_timeout.",
            ) from None
        return pipe

    def _await_ready(self) -> None:
        stderr_reader = in_background(self._answer_sudo)
        while _READY not in self._stdout and (chunk := self._process.receive(CHUNK)):
            self._stdout = self._stdout[-_NOISE_TAIL:] + chunk
        stderr_reader.join()
        if _READY not in self._stdout:
            raise self._failure(self._process.exit_status(self._target.timeout))

    def _answer_sudo(self) -> None:
        prompt = self._prompt.encode()
        while chunk := self._process.receive_stderr():
            self._stderr = self._stderr[-_NOISE_TAIL:] + chunk
            if _READY in self._stderr:
                return
            if prompt in self._stderr:
                self._stderr = self._stderr.rpartition(prompt)[2]  # drops sudo's lecture
                self._prompts_seen += 1
                if self._prompts_seen == 1 and self._target.become_password:
                    with suppress(OSError):
                        self._process.send(os.fsencode(self._target.become_password) + b"\n")
                else:
                    self._process.send_eof()

    def _said(self) -> str:
        words = one_line(self._stderr) or one_line(self._stdout)
        return f": {words}" if words else ""

    def _failure(self, status: int | None) -> Exception:
        python = self._target.python
        if self._prompts_seen > 1 or (self._prompts_seen and b"incorrect password" in self._stderr):
            return StartFailed("sudo rejected the password", f"{_GIVE_PASSWORD}; it is the login user's own.")
        if status is None:
            return Unreachable(
                f"the connection ended before {python} started{self._said()}",
                "Check its power and network, and try again.",
            )
        if b"Password change required" in self._stderr:
            return StartFailed(
                "the login user's password has expired", "Log in once with ssh, which asks for a new one."
            )
        if status == _NO_PYTHON:
            return StartFailed(
                f"{python} was not found",
                "Install it (apt install python3), or set ansible_python_interpreter to Python 3.6 or newer.",
            )
        if self._as_root and status == _NO_SUDO:
            return _SudoUnavailable("sudo is not installed", "Install sudo, or log in as root.")
        if self._as_root and (self._prompts_seen or b"sudo" in self._stderr):
            allow = "Check that sudoers lets the login user run any command."
            wants_terminal = b" tty" in self._stderr.lower()
            return (_SudoWantsTerminal if wants_terminal else _SudoUnavailable)(
                f"cannot become root{self._said()}",
                allow if self._target.become_password else f"{_GIVE_PASSWORD}, and log in as a sudoer.",
            )
        return StartFailed(
            f"{python} did not start (exit status {status}){self._said()}",
            "Check that the user has a shell, and that ansible_python_interpreter is Python 3.6 or newer.",
        )
