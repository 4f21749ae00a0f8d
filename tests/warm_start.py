"""Runs the `jetprov` command in a fork of a process that has imported all of it.

A whole test run calls it about a thousand times, and importing is most of what a call costs. Each call is
still a process of its own, with its own arguments, folder, environment, output and exit code.
"""

import atexit
import functools
import gc
import importlib
import json
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import tempfile

# The first are programs for boards. The lab is started in-process by the tests.
_NOT_IMPORTED = (
    "jetprov.agent.",
    "jetprov.facts.onboard.",
    "jetprov.lab.",
)


def run(command, timeout, cwd=None):
    ours, theirs = socket.socketpair()
    with ours, theirs, tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        socket.send_fds(_server(), [b"."], [theirs.fileno(), stdout.fileno(), stderr.fileno()])
        theirs.close()
        call = {"argv": command, "cwd": str(cwd or os.getcwd()), "env": dict(os.environ), "timeout": timeout}
        ours.sendall(json.dumps(call).encode() + b"\n")
        code = int(ours.recv(16))
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(command, code, stdout.read(), stderr.read())


@functools.cache
def _server():
    ours, theirs = socket.socketpair()
    with theirs, tempfile.TemporaryFile() as output:
        # Its output is a file from the start, as that of its forks will be.
        server = subprocess.Popen(
            [sys.executable, "-m", __name__, str(theirs.fileno())],
            cwd=os.path.dirname(os.path.dirname(__file__)),
            stdin=subprocess.DEVNULL,
            stdout=output,
            pass_fds=[theirs.fileno()],
        )
    atexit.register(server.kill)
    return ours


def _import_everything():
    import typer
    from pydantic import BaseModel

    import jetprov

    for module in pkgutil.walk_packages(jetprov.__path__, "jetprov."):
        if not module.name.startswith(_NOT_IMPORTED):
            for value in vars(importlib.import_module(module.name)).values():
                if isinstance(value, type) and BaseModel in value.__mro__[1:]:
                    value.model_rebuild(raise_errors=False)
    # Typer would read every command's flags again at each call.
    typer.main.get_command = functools.cache(typer.main.get_command)
    typer.main.get_command(jetprov.cli.main.app)
    gc.freeze()


def _await_call(requests):
    """Returns only in a fork, which is then set up as the call's process."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        _, descriptors, _, _ = socket.recv_fds(requests, 1, 3)
        if not descriptors:
            sys.exit()
        if not os.fork():
            break
        for descriptor in descriptors:
            os.close(descriptor)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    requests.close()
    caller, stdout, stderr = descriptors
    with open(caller, "rb", closefd=False) as lines:
        call = json.loads(lines.readline())
    if worker := os.fork():
        os.write(caller, b"%d" % os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1]))
        os._exit(0)
    os.dup2(stdout, 1)
    os.dup2(stderr, 2)
    for descriptor in descriptors:
        os.close(descriptor)
    os.chdir(call["cwd"])
    os.environ.clear()
    os.environ.update(call["env"])
    sys.argv = call["argv"]
    # Or the command would call itself `python -m`.
    sys.modules["__main__"].__package__ = None
    signal.alarm(call["timeout"])


if __name__ == "__main__":
    _import_everything()
    from jetprov.cli.main import main

    _await_call(socket.socket(fileno=int(sys.argv[1])))
    main()
