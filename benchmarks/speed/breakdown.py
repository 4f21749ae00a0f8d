"""Where the CPU time of a converged run of the 30 tasks goes, on the controller and on a board."""

import json
import shlex
import statistics
import sys

from benchmarks.speed import tools
from benchmarks.speed.access import reaching
from benchmarks.speed.measuring import JETPROV, measure, print_table

_STAND_INS = ("/usr/sbin/nvpmodel", "/usr/bin/jetson_clocks")
_TIME_EACH = """
import json, os, subprocess, sys
for argv in json.loads(sys.argv[1]):
    process = subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    print(sum(os.wait4(process.pid, 0)[2][:2]))
"""


def _both_ends(lab, way, tool):
    """The CPU seconds of the controller, and those of the first board."""

    def used():
        return int((lab.board(lab.hosts[0]).cgroup / "cpu.stat").read_text().split()[1]) / 1e6

    before = used()
    return tool(way, True).cpu_seconds, used() - before


def _sample(lab, one, many):
    floor, login = _both_ends(lab, one, tools.floor)
    controller, board = _both_ends(lab, one, tools.jetprov)
    further = (tools.jetprov(many, True).cpu_seconds - controller) / max(len(many.ports) - 1, 1)

    command = ["-m", "benchmarks.speed.profiled", "apply", one.inventory, one.folder / "play.yml", "--json"]
    told = json.loads(measure(sys.executable, *command, cwd=tools.HERE.parents[1]).stderr.splitlines()[-1])
    seconds, programs = told["seconds"], told["programs"]
    times = lab.sh(lab.hosts[0], shlex.join(["python3", "-c", _TIME_EACH, json.dumps(programs)])).stdout
    spent = list(zip(map(" ".join, programs), map(float, times.split()), strict=True))
    stand_ins = sum(time for line, time in spent if any(name in line for name in _STAND_INS))
    others = sum(time for _, time in spent) - stand_ins
    return {
        "Controller, with one board": controller,
        "- importing libraries": seconds["other imports"],
        "- importing jetprov": seconds["own imports"],
        "- loading the inventory and playbook": seconds["loading"],
        "- the rest: flags, checks, login, tasks, history": controller - sum(seconds.values()),
        **({"Controller, each further board": further} if len(many.ports) > 1 else {}),
        "Controller of the floor, with one board": floor,
        "A board": board,
        "- sshd, sudo and Python's start: all that the floor costs it": login,
        "- the lab's `nvpmodel` and `jetson_clocks`": stand_ins,
        "- other programs: of facts, drift's state and tasks": others,
        "- the rest: the agent": board - login - stand_ins - others,
    }


def profile(lab, settings):
    with reaching(lab, 1, work=tools.WORK) as one, reaching(lab, len(lab.hosts), work=tools.WORK) as many:
        for way in (one, many):
            measure(JETPROV, "apply", way.inventory, way.folder / "play.yml", "--no-canary")
        samples = [_sample(lab, one, many) for _ in range(min(settings.repeats, 3))]
    rows = [[name, f"{statistics.median(one[name] for one in samples):.3f} s"] for name in samples[0]]
    print_table(["A converged run", "CPU time"], rows)
    return []
