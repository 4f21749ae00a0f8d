"""Running programs, each in a process group of its own that ends at the deadline."""

import contextlib
import functools
import json
import os
import pwd
import select
import selectors
import shlex
import signal
import subprocess
import time
from typing import Any, Dict, List, Tuple

from . import module_code
from .accounts import actor, become, login_environment, path_of
from .common import OUTPUT_CUT, Refusal, Request, native

_KEPT_AT_EACH_END = 2 << 20
# For a user's own program, whose conditions read all of it. Two such streams fit in one reply.
_WHOLE_OUTPUT = 30 << 20
_GRACE_SECONDS = 2.0
_POLL_SECONDS = 0.1

# Of the detached program that is running, if there is one.
latest_line: List[str] = []
_guards: List["subprocess.Popen[bytes]"] = []


class _Output:
    """One stream of a program, without its middle when it is very long."""

    def __init__(self, whole: bool = False) -> None:
        self._limit = _WHOLE_OUTPUT if whole else 2 * _KEPT_AT_EACH_END
        self._data = bytearray()
        self._cut = False

    def add(self, chunk: bytes) -> None:
        self._data += chunk
        if len(self._data) > self._limit:
            del self._data[_KEPT_AT_EACH_END:-_KEPT_AT_EACH_END]
            self._cut = True

    def text(self) -> str:
        text = self._data.decode("utf-8", "replace")
        # In a reply, one byte can take six.
        if self._cut or (len(text) > _WHOLE_OUTPUT // 12 and len(json.dumps(text)) > _WHOLE_OUTPUT):
            self._data[_KEPT_AT_EACH_END:-_KEPT_AT_EACH_END] = OUTPUT_CUT.encode()
            return self._data.decode("utf-8", "replace")
        return text


def _enter(account: pwd.struct_passwd, request: Request) -> None:
    become(account)
    # The agent works in the login user's home, which Ubuntu closes to others from 21.04 on.
    if not request["cwd"]:
        os.chdir(next(each for each in (".", account.pw_dir, "/") if os.access(each, os.R_OK | os.X_OK)))


def _start(request: Request, output: int) -> "subprocess.Popen[bytes]":
    account = actor(request)
    is_login = request.get("user") and account.pw_name == os.environ.get("SUDO_USER")
    inherited = login_environment() if is_login else os.environ
    environment = dict(inherited, HOME=account.pw_dir, USER=account.pw_name, LOGNAME=account.pw_name)
    environment.update({native(name): native(value) for name, value in request["environment"].items()})
    argv = [native(word) for word in request["argv"]]
    if request["expand"]:
        argv = [_expanded(word, environment) for word in argv]
    return subprocess.Popen(
        argv,
        stdin=subprocess.PIPE if request["stdin"] else subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        cwd=path_of(request, "cwd") if request["cwd"] else None,
        env=environment,
        start_new_session=True,
        preexec_fn=None if account.pw_uid == os.getuid() else functools.partial(_enter, account, request),
    )


def start_early(request: Request) -> None:
    """For a program that may overlap with those before it. If it cannot start, `run` will say why."""
    if request["verb"] == "run" and request.get("overlap") and "started" not in request:
        request["started"] = None
        with contextlib.suppress(Exception):
            request["started"] = _start(request, subprocess.PIPE)


def abandon(request: Request) -> None:
    if request.get("started"):
        _end_group(request.pop("started"))


def _expanded(word: str, environment: Dict[str, str]) -> str:
    """`~` and `$NAME` as the program's own environment has them."""
    if "$" not in word and not word.startswith("~"):
        return word
    own = dict(os.environ)
    os.environ.update(environment)
    try:
        return os.path.expanduser(os.path.expandvars(word))
    finally:
        os.environ.clear()
        os.environ.update(own)


def _converse(
    process: "subprocess.Popen[bytes]", stdin: bytes, deadline: float, whole: bool
) -> Tuple[str, str]:
    assert process.stdout
    assert process.stderr
    stdout, stderr = _Output(whole), _Output(whole)
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ, stdout)
        selector.register(process.stderr, selectors.EVENT_READ, stderr)
        if process.stdin:
            selector.register(process.stdin, selectors.EVENT_WRITE)
        unsent = memoryview(stdin)
        while selector.get_map() and time.monotonic() < deadline:
            if process.poll() is not None:
                # A daemon that the program left behind may hold its pipes open for ever.
                deadline = min(deadline, time.monotonic() + 5 * _POLL_SECONDS)
            for key, _ in selector.select(_POLL_SECONDS):
                if key.data:
                    chunk = os.read(key.fd, 1 << 16)
                    key.data.add(chunk)
                    if not chunk:
                        selector.unregister(key.fileobj)
                elif process.stdin:
                    try:
                        unsent = unsent[os.write(key.fd, unsent[: select.PIPE_BUF]) :]
                    except BrokenPipeError:
                        unsent = unsent[:0]
                    if not unsent:
                        selector.unregister(key.fileobj)
                        process.stdin.close()
    return stdout.text(), stderr.text()


def _follow(process: "subprocess.Popen[bytes]", log: str, deadline: float) -> Tuple[str, str]:
    output = _Output()
    with open(log, "rb") as file:
        while True:
            ended = _ends_within(process, min(0.5, deadline - time.monotonic()))
            for chunk in iter(lambda: file.read(1 << 16), b""):
                output.add(chunk)
                latest_line[:] = chunk.decode("utf-8", "replace").strip().splitlines()[-1:]
            if ended or time.monotonic() >= deadline:
                del latest_line[:]
                return output.text(), ""


def _open_log(path: str) -> int:
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o600)


def _ends_within(process: "subprocess.Popen[bytes]", seconds: float) -> bool:
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(max(seconds, 0))
    return process.returncode is not None


def _end_group(process: "subprocess.Popen[bytes]") -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, number)
        _ends_within(process, _GRACE_SECONDS)


def _outcome(request: Request) -> Dict[str, Any]:
    deadline = time.monotonic() + request["timeout"]
    log = path_of(request, "log") if request.get("log") else None
    output = _open_log(log) if log else subprocess.PIPE
    try:
        process = request.pop("started", None) or _start(request, output)
    except (FileNotFoundError, PermissionError) as error:
        # The codes that a shell gives.
        code = 127 if isinstance(error, FileNotFoundError) else 126
        return {"code": code, "stdout": "", "stderr": str(error), "timed_out": False}
    finally:
        if log:
            os.close(output)
    if log:
        stdout, stderr = _follow(process, log, deadline)
    else:
        stdout, stderr = _converse(process, request["stdin"].encode("utf-8"), deadline, "timed" in request)
    timed_out = not _ends_within(process, deadline - time.monotonic())
    if timed_out:
        _end_group(process)
    for pipe in (process.stdin, process.stdout, process.stderr):
        if pipe:
            pipe.close()
    code = -signal.SIGKILL if process.returncode is None else process.returncode
    return {"code": code, "stdout": stdout, "stderr": stderr, "timed_out": timed_out}


def run(request: Request) -> Dict[str, Any]:
    if "ansible" in request:
        module_code.complete(request)
    began, clock = time.time() + time.localtime().tm_gmtoff, time.monotonic()
    outcome = _outcome(request)
    if request.get("timed"):
        outcome.update(began=began, seconds=time.monotonic() - clock)
    if request["check"] and (outcome["code"] or outcome["timed_out"]):
        raise Refusal("the program failed", outcome=outcome)
    return outcome


def on_exit(request: Request) -> None:
    """Have a program run when the agent ends, however it ends. Each call cancels the one before."""
    previous = _guards[:]
    del _guards[:]
    if request["argv"]:
        # The pipe closes with the agent, even when that is killed.
        script = "read _; exec " + " ".join(shlex.quote(native(word)) for word in request["argv"])
        quiet = subprocess.DEVNULL
        _guards.append(
            subprocess.Popen(
                ["sh", "-c", script],
                stdin=subprocess.PIPE,
                stdout=quiet,
                stderr=quiet,
                start_new_session=True,
            )
        )
    for guard in previous:
        guard.kill()
        guard.communicate()
