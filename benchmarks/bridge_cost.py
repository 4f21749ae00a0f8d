"""The controller's CPU time for a bridged task, against one `ansible-playbook` for that task.

    sudo python benchmarks/bridge_cost.py

It applies 50 `ini_file` tasks to a lab board, twice. Start-up and the helper are counted in jetprov's time.
`ansible-playbook`, with community.general, must be on the PATH.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from jetprov.lab.fleet import Lab

TASKS = 50


def cpu_seconds(*command: object) -> float:
    """Of the command, and of all the processes that it has waited for."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    environment = os.environ | {"ANSIBLE_PIPELINING": "1"}
    subprocess.run(
        [*map(str, command)], env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def playbook(path: Path, count: int) -> Path:
    tasks = (
        f"  - ini_file: {{path: /tmp/a.ini, section: a, option: o{n}, value: x}}\n" for n in range(count)
    )
    path.write_text("- hosts: all\n  gather_facts: false\n  tasks:\n" + "".join(tasks))
    return path


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        lab = Lab.up(Path(scratch), ["agx-orin-35.4.1"], detach=False)
        try:
            many, one = playbook(Path(scratch, "many.yml"), TASKS), playbook(Path(scratch, "one.yml"), 1)
            for what in ("that changes", "that changes nothing"):
                spent = cpu_seconds(Path(sys.executable).with_name("jetprov"), "apply", lab.inventory, many)
                print(f"a bridged task {what}: {spent / TASKS * 1000:.0f} ms")
            python = "ansible_python_interpreter=/usr/bin/python3.11"
            spent = min(
                cpu_seconds("ansible-playbook", "-i", lab.inventory, one, "-e", python) for _ in range(3)
            )
            print(f"ansible-playbook for one task that changes nothing: {spent * 1000:.0f} ms")
        finally:
            lab.down()


if __name__ == "__main__":
    main()
