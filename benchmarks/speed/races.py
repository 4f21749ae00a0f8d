"""The 30 tasks with facts, by every tool: on fresh boards, and then on converged ones."""

import sys
from functools import partial

from benchmarks.speed.access import reaching
from benchmarks.speed.measuring import measure, medians, print_table, progress, target
from benchmarks.speed.tools import HERE, PEERS, TOOLS, WORK, installed

_RESET = "rm -rf /opt/bench /var/lib/jetprov"
_STATE = "cd /opt/bench; find . -mindepth 1 -printf '%p %m %u\\n' | sort; grep -r '' . | sort"
_TITLES = {
    "ansible": "ansible-core with pipelining",
    "mitogen": "with Mitogen",
    "pyinfra": "pyinfra",
    "floor": "floor",
    "jetprov": "jetprov",
}
_SECONDS_A_TOOL = 15


def _wanted_state(host):
    """Written out, so that no tool is the measure of the others."""
    lines = ["./lines.conf 644 root"]
    for n in range(1, 6):
        lines += [f"./dir{n} 755 root", f"./dir{n}/copied.conf 644 root", f"./dir{n}/rendered.conf 640 root"]
        lines += [
            f"./dir{n}/copied.conf:{line}" for line in (WORK / "files/settings.conf").read_text().splitlines()
        ]
        lines += [f"./dir{n}/rendered.conf:listen = {port}" for port in range(8000, 8004)]
        lines += [f"./dir{n}/rendered.conf:name = {host}", f"./lines.conf:key{n}=on"]
    return sorted(lines)


def _trial(lab, way, tool):
    """The seconds of a first run, and of a converged one."""
    if tool == "floor":
        return (TOOLS[tool](way, True).seconds,)
    for host in way.ports:
        lab.sh(host, _RESET)
    times = []
    for converged in (False, True):
        times.append(TOOLS[tool](way, converged).seconds)
        for host in way.ports:
            found = sorted(lab.sh(host, _STATE).stdout.splitlines())
            assert found == _wanted_state(host), f"{tool} left {set(found) ^ set(_wanted_state(host))}"
    return times


def race(lab, settings):
    for peer in PEERS.keys() & settings.tools:
        installed(peer)
    results = {}
    for delay in settings.delays:
        for count in dict.fromkeys((1, len(lab.hosts))):
            progress(f"{_heading(count, delay)}:")
            # The two Ansibles would take several minutes more.
            left_out = ("ansible", "mitogen") if delay and count > 1 and not settings.everything else ()
            with reaching(lab, count, delay / 1000 or None, WORK) as way:
                trials = {
                    tool: partial(_trial, lab, way, tool) for tool in settings.tools if tool not in left_out
                }
                results[count, delay] = medians(trials, settings.repeats, _SECONDS_A_TOOL)
    for title, run in (("Converged", -1), ("First run", 0)):
        rows = [
            [_TITLES[tool], *(_cell(times, tool, run) for times in results.values())]
            for tool in settings.tools
            if tool != "floor" or run
        ]
        print_table([title, *(_heading(*case) for case in results)], rows)
    return [row for case, times in results.items() for row in _targets(_heading(*case), times)]


def _heading(count, delay):
    return f"{count} board{'s' * (count > 1)}" + (f", {delay} ms" if delay else "")


def _cell(times, tool, run):
    return f"{times[tool][run]:.2f} s" if tool in times else "not run"


def _targets(case, times):
    if {"pyinfra", "jetprov"} <= times.keys():
        for work, run, wanted in (("Converged", -1, 5), ("First run", 0, 3)):
            ratio = times["pyinfra"][run] / times["jetprov"][run]
            yield target(
                f"{work}, {case}", f"{wanted} times faster than pyinfra", f"{ratio:.1f}", ratio >= wanted
            )
    if {"floor", "jetprov"} <= times.keys():
        ratio = times["jetprov"][-1] / times["floor"][-1]
        yield target(f"Converged, {case}", "at most 1.7 times the floor", f"{ratio:.2f}", ratio <= 1.7)


def round_trips(way, work, *playbook):
    """Targets for one board, which is converged first."""
    counted = partial(measure, sys.executable, "-m", "benchmarks.speed.counted", cwd=HERE.parents[1])
    counted("apply", way.inventory, *playbook, "--allow-reboot")
    counts = {
        command: int(counted(command, way.inventory, *playbook).stderr.split()[-1])
        for command in ("apply", "plan", "drift")
    }
    found = ", ".join(f"{command} {count}" for command, count in counts.items())
    return target(f"Round trips, {work}", "at most 8", found, max(counts.values()) <= 8)
