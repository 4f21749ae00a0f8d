"""How much of nine public Jetson repositories is supported, and whether the task lists are Ansible's.

    python benchmarks/ansible_corpus.py FOLDER [-v]

FOLDER holds a checkout of each, under its own name; docs/from-ansible.md gives the commits. Their playbooks
are only read: nothing is run. `ansible-playbook`, with its collections, must be on the PATH.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from jetprov.engine.project.options import Options
from jetprov.inventory.settings import load_settings
from jetprov.validate import Problem, validate_project

# The folder to run in, and the playbook.
PLAYBOOKS = [
    ("cloud-native-stack/playbooks", "prerequisites.yaml"),
    ("cloud-native-stack/playbooks", "k8s-install.yaml"),
    ("ansible-playbooks", "setup-jetson-dev-env.yaml"),
    ("rpi-ansible", "jetson.yml"),
    ("smartscaler-apps-installer", "roles/jetson_prerequisites/example.yml"),
    ("momo-jetson-ansible", "jetson.yml"),
    ("ansible", "jetson.yml"),
    ("jetson-nano-image/ansible", "jetson.yaml"),
    ("ouxt_automation/ansible", "setup_robot.yml"),
    ("IPH_AI_Camera/ansible", "jetson.yml"),
]
INVENTORIES = {
    "rpi-ansible": "hosts",
    "ansible": "hosts",
    "jetson-nano-image/ansible": "hosts.yaml",
    "ouxt_automation/ansible": "hosts/robot.ini",
    "IPH_AI_Camera/ansible": "inventories/hosts",
}
# For those that publish no inventory with a host in it.
STAND_IN = """
[master]
one
[nodes]
two
[dev]
three
[jetson]
four node_name=four jetson_type=nano
[all:vars]
ansible_user=nvidia
"""


def listing(*command: str) -> list[tuple[str, list[str]]] | None:
    """Names, without their roles and collections, and tags. None if the playbook does not load."""
    done = subprocess.run(
        [*command, "--list-tasks"], capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    theirs = command[0] == "ansible-playbook"
    line = r"^ {6}(?:\S+ : )?(.*?)\tTAGS: \[(.*)\]$" if theirs else r"^  (.*?)(?:  \[(.*)\])?$"
    found = re.findall(line, done.stdout, re.MULTILINE)
    tasks = [
        (re.sub(r"^\w+\.\w+\.(?=\w+$)", "", name).strip(), sorted(tags.split(", "))) for name, tags in found
    ]
    return None if done.returncode else tasks


def is_a_gap(problem: Problem) -> bool:
    """Whether jetprov refuses a task that Ansible takes, as opposed to finding a mistake."""
    is_of_a_task = not problem.message.startswith("`connection")
    return is_of_a_task and bool(re.search("not supported|unknown |cannot be '", problem.message))


def measure(inventory: str, playbook: str, verbose: bool) -> tuple[int, int, str]:
    found = validate_project(
        Path(inventory), Path(playbook), Options(command="apply", settings=load_settings())
    )
    gaps = {problem.origin for problem in found.problems if is_a_gap(problem)}
    theirs = listing("ansible-playbook", "-i", inventory, playbook)
    ours = listing(str(Path(sys.executable).with_name("jetprov")), "plan", "-i", inventory, playbook)
    verdict = "Ansible does not load it" if theirs is None else "same" if ours == theirs else "DIFFERENT"
    for problem in found.problems if verbose else ():
        print(f"    {problem.severity} {problem.origin}: {problem.message}")
    return len({task.origin for task in found.tasks}), len(gaps), verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("-v", "--verbose", action="store_true", help="show what validate says")
    wanted = parser.parse_args()
    os.environ["ANSIBLE_ASK_VAULT_PASS"] = "false"
    root, total, unsupported = wanted.folder.absolute(), 0, 0
    with tempfile.NamedTemporaryFile("w", suffix=".ini") as stand_in:
        print(STAND_IN, file=stand_in, flush=True)
        for folder, playbook in PLAYBOOKS:
            os.chdir(root / folder)
            tasks, gaps, verdict = measure(INVENTORIES.get(folder, stand_in.name), playbook, wanted.verbose)
            print(
                f"{folder}/{playbook}: {tasks - gaps} of {tasks} tasks; --list-tasks: {verdict}", flush=True
            )
            total, unsupported = total + tasks, unsupported + gaps
    print(f"supported: {total - unsupported} of {total} tasks, {1 - unsupported / total:.1%}")


if __name__ == "__main__":
    main()
