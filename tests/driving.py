"""Drives jetprov as a user does: files in a folder, the real command, its JSON and its exit code."""

import itertools
import json
import os
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests import warm_start

JETPROV = str(Path(sys.executable).with_name("jetprov"))
# What runs the command while boards in memory are up, since no other process can reach them.
in_this_process = None
_calls = itertools.count()


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def report(self):
        assert self.stdout.startswith("{"), self.stderr
        return json.loads(self.stdout)

    @property
    def hosts(self):
        return self.report["hosts"]

    @property
    def host(self):
        (only,) = self.hosts.values()
        return only

    @property
    def statuses(self):
        return {name: host["status"] for name, host in self.hosts.items()}

    @property
    def tasks(self):
        """Of the only host: status by task name."""
        return {task["name"]: task["status"] for task in self.host["tasks"]}

    def expect(self, code):
        assert self.code == code, self.stdout + self.stderr
        return self


def jetprov(*arguments, **options):
    if in_this_process:
        return in_this_process(*arguments, **options)
    command = [JETPROV, *map(str, arguments)]
    # Warming up pays only after a few calls, and has not seen what a test adds to the path.
    if next(_calls) > 2 and "PYTHONPATH" not in os.environ and options.keys() <= {"cwd"}:
        done = warm_start.run(command, timeout=600, **options)
    else:
        options = {"stdin": None if "input" in options else subprocess.DEVNULL, **options}
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return Result(done.returncode, done.stdout, done.stderr)


class Workspace:
    """A user's project folder, whose inventory names a lab's boards."""

    def __init__(self, lab, folder):
        self.lab = lab
        self.folder = folder
        self.inventory = self.write("inventory.yml", lab.inventory.read_text())
        self.started = []

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def declare(self, host=None, **variables):
        """Replaces the variables of one host, or of all."""
        self.write(f"host_vars/{host}.yml" if host else "group_vars/all.yml", yaml.safe_dump(variables))

    def playbook(self, tasks, handlers="", head=""):
        """One play on all hosts, as root. `head` holds more play keywords."""
        sections = {"": head, "tasks:": tasks, "handlers:": handlers}
        body = "".join(f"{key}\n{textwrap.dedent(text)}\n" for key, text in sections.items() if text)
        return self.write("play.yml", "- hosts: all\n  become: true\n" + textwrap.indent(body, "  "))

    def run(self, command, *arguments):
        return jetprov(command, self.inventory, *arguments, "--json")

    def apply(self, *arguments):
        return self.run("apply", *arguments)

    def plan(self, *arguments):
        return self.run("plan", *arguments)

    def sh(self, script, host=None, check=True):
        """Standard output of a script run as root, by default on the first board."""
        return self.lab.sh(host or self.lab.hosts[0], script, check=check).stdout.strip()

    def start(self, *arguments):
        """An apply that runs beside the test. Give it to `finish`."""
        command = [JETPROV, "apply", *map(str, (self.inventory, *arguments)), "--json"]
        pipe = subprocess.PIPE
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, text=True)
        self.started.append(process)
        return process

    def wait_for(self, condition, host=None):
        """Until a shell test holds on a board. It fails at once if an apply from `start` has exited."""
        unfinished = [process for process in self.started if not process.stdout.closed]
        eventually(
            lambda: not self.lab.sh(host or self.lab.hosts[0], condition, check=False).returncode,
            *unfinished,
            what=condition,
        )


def eventually(condition, *processes, what="the condition"):
    """Waits for a condition. If one of the processes exits first, it fails with that one's output."""
    deadline = time.monotonic() + 120
    while True:
        # A negative code is the test's own kill.
        exited = [one for one in processes if one.poll() is not None and one.returncode >= 0]
        if condition():
            return
        for process in exited:
            output = "".join(str(stream or "") for stream in process.communicate())
            raise AssertionError(f"{process.args} exited with {process.returncode} before {what}:\n{output}")
        assert time.monotonic() < deadline, f"never true: {what}"
        time.sleep(0.05)


def finish(process):
    stdout, stderr = process.communicate(timeout=300)
    return Result(process.returncode, stdout, stderr)


def command_gate(cmd, name="app", **more):
    return {"name": name, "type": "command", "cmd": cmd, **more}
