"""Prints the tables of docs/performance.md. Run it as root, in the project, on a quiet machine."""

import argparse
import os
import platform
import re
import tempfile
from pathlib import Path

from benchmarks.speed import breakdown, library, nightly, races, start_up
from benchmarks.speed.measuring import print_table, progress
from benchmarks.speed.tools import PEERS, TOOLS
from jetprov.lab.fleet import Lab

_PROFILE = "agx-orin-35.4.1"
_ON_BOARDS = {
    "races": races.race,
    "profile": breakdown.profile,
    "link": nightly.link,
    "fleet": nightly.fleet,
    "library": library.library,
}
_LOCAL = {"help": start_up.help_time, "inventory": start_up.inventory_time}


def _settings():
    parts = [*_ON_BOARDS, *_LOCAL]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--tools", nargs="+", choices=list(TOOLS), default=list(TOOLS))
    parser.add_argument("--boards", type=int, default=20, help="in the lab, and in the larger race")
    parser.add_argument("--delays", nargs="+", type=int, default=[0, 100], help="of a round trip, in ms")
    parser.add_argument("--repeats", type=int, default=5, help="at most; a slow tool runs less often")
    parser.add_argument("--fleet", type=int, default=250, help="names in the largest drift; at least 20")
    parser.add_argument("--library", type=int, default=1000, help="its size in MB")
    parser.add_argument("--everything", action="store_true", help="also Ansible on many boards with delay")
    return parser.parse_args()


def _machine():
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    peers = ", ".join(dict.fromkeys(pin.replace("==", " ") for pins in PEERS.values() for pin in pins))
    return (
        f"{len(os.sched_getaffinity(0))} cores of {processor[1] if processor else platform.machine()}, "
        f"load {os.getloadavg()[0]:.1f} before the run; Python {platform.python_version()}; {peers}.\n"
    )


def main():
    settings, targets = _settings(), []
    print(_machine(), flush=True)
    try:
        for part in filter(_LOCAL.get, settings.parts):
            targets += _LOCAL[part](settings)
        if on_boards := [part for part in _ON_BOARDS if part in settings.parts]:
            with tempfile.TemporaryDirectory() as folder:
                lab = Lab.up(Path(folder), [f"{_PROFILE}:{settings.boards}"], detach=False)
                try:
                    for part in on_boards:
                        progress(f"== {part}")
                        targets += _ON_BOARDS[part](lab, settings)
                finally:
                    lab.down()
    finally:
        print_table(["Work", "Target", "Measured", "Holds"], targets)


main()
