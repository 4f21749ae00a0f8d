"""What one command costs, and tables of that."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

JETPROV = Path(sys.executable).with_name("jetprov")


@dataclass(frozen=True)
class Cost:
    seconds: float
    # With that of the processes it waited for.
    cpu_seconds: float
    peak_megabytes: float
    bytes_read: int
    stdout: str
    stderr: str


def measure(*command, stdin="", codes=(0,), cwd=None, environment=None):
    # Every tool may keep its compiled Python, as it does once installed.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **(environment or {})}
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        began = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=stderr,
            cwd=cwd,
            env=environment,
        )
        with process.stdin:
            process.stdin.write(stdin.encode())
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        seconds = time.perf_counter() - began
        bytes_read = int(Path(f"/proc/{process.pid}/io").read_text().split()[1])
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0), stderr.seek(0)
        said = stdout.read(), stderr.read()
    if process.returncode not in codes:
        raise SystemExit(
            f"{command[0]} exited with {process.returncode}:\n{said[0][-3000:]}{said[1][-3000:]}"
        )
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, bytes_read, *said)


def medians(trials, repeats, seconds_each):
    """Each trial gives a tuple of times. They take turns, so that a busy spell hits all of them."""
    results = {name: [] for name in trials}
    for _ in range(repeats):
        for name, trial in trials.items():
            if sum(map(sum, results[name])) < seconds_each:
                results[name].append(trial())
                progress(f"{name}: {', '.join(f'{time:.2f} s' for time in results[name][-1])}")
    return {
        name: [statistics.median(column) for column in zip(*rows, strict=True)]
        for name, rows in results.items()
    }


def progress(text):
    print(text, file=sys.stderr, flush=True)


def print_table(head, rows):
    lines = [head, ["---"] * len(head), *rows]
    print("".join(f"| {' | '.join(line)} |\n" for line in lines), flush=True)


def target(work, wanted, found, holds):
    """A row of the table of targets."""
    return [work, wanted, found, "yes" if holds else "**no**"]
