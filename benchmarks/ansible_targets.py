"""Of the assertions in Ansible's integration targets that Ansible passes, the share that jetprov passes.

    sudo python benchmarks/ansible_targets.py FOLDER TARGET...

FOLDER is test/integration/targets of ansible-core's source. Each target runs as a role, under each tool, on a
fresh lab board, with errors ignored so that one failure does not hide the rest. An assertion is one `assert`
task. A target that would act on this machine is left out. `ansible-playbook` must be on the PATH.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import yaml

from jetprov.lab.fleet import Lab

JETPROV = str(Path(sys.executable).with_name("jetprov"))
ON_THE_CONTROLLER = re.compile(r"delegate_to|local_action|connection: *local|['\"](pipe|lines)['\"]|fetch:")
PLAY = """
- hosts: all
  become: true
  ignore_errors: true
  vars: {{output_dir: /tmp/output, ansible_python_interpreter: /usr/bin/python3.11}}
  roles: [{}]
"""


def assertions_in(node: yaml.Node | None) -> Iterator[yaml.MappingNode]:
    for task in node.value if isinstance(node, yaml.SequenceNode) else ():
        parts = {key.value: value for key, value in task.value} if isinstance(task, yaml.MappingNode) else {}
        if parts.keys() & {"assert", "ansible.builtin.assert"}:
            yield task
        for section in ("block", "rescue", "always"):
            yield from assertions_in(parts.get(section))


def name_assertions(path: Path) -> None:
    """After their file and line, so that the two tools' verdicts can be paired."""
    text = path.read_text()
    for task in reversed(list(assertions_in(yaml.compose(text)))):
        name, first = f"assertion-{path.name}-{task.start_mark.line + 1}", task.value[0][0].start_mark
        if old := next((value for key, value in task.value if key.value == "name"), None):
            written = text[old.start_mark.index : old.end_mark.index].rstrip()
            text = text[: old.start_mark.index] + name + text[old.start_mark.index + len(written) :]
        else:
            text = f"{text[: first.index]}name: {name}\n{' ' * first.column}{text[first.index :]}"
    path.write_text(text)


def copy_role(folder: Path, name: str, roles: Path) -> None:
    if not (roles / name).exists():
        shutil.copytree(folder / name, roles / name, symlinks=True)
        for meta in (roles / name).glob("meta/main.y*ml"):
            for other in (yaml.safe_load(meta.read_text()) or {}).get("dependencies") or ():
                copy_role(folder, other if isinstance(other, str) else other["role"], roles)


def on_a_board(project: Path, *command: str) -> subprocess.CompletedProcess[str]:
    lab = Lab.up(Path(tempfile.mkdtemp(dir=project)), ["agx-orin-35.4.1"], detach=False)
    try:
        lab.sh(lab.hosts[0], "mkdir /tmp/output")
        settings = {"ANSIBLE_PIPELINING": "1", "ANSIBLE_NOCOLOR": "1", "ANSIBLE_ROLES_PATH": "roles"}
        return subprocess.run(
            [*command, "-i", str(lab.inventory), "play.yml"],
            cwd=project,
            env=os.environ | settings,
            capture_output=True,
            text=True,
            stdin=subprocess.DEVNULL,
        )
    finally:
        lab.down()


def measure(project: Path) -> tuple[set[str], dict[str, str], str]:
    """What Ansible passes; jetprov's failures, with their messages; and why jetprov did not start."""
    said = on_a_board(project, "ansible-playbook").stdout
    sections = re.findall(r"^TASK \[.*(assertion-\S+)\] .*\n((?:(?!TASK \[).*\n)*)", said, re.MULTILINE)
    failed = {name for name, text in sections if re.search("^(fatal|failed):", text, re.MULTILINE)}
    theirs = {name for name, text in sections if re.search("^ok:", text, re.MULTILINE)} - failed
    ours = on_a_board(project, JETPROV, "apply", "--json")
    if not ours.stdout.startswith("{"):
        return theirs, dict.fromkeys(theirs, ""), ours.stderr
    (host,) = json.loads(ours.stdout)["hosts"].values()
    passed = {task["name"] for task in host["tasks"] if task["status"] == "ok"}
    wrong = {task["name"]: task["message"] for task in host["tasks"] if task["status"] == "failed"}
    missed = (theirs - passed) | (theirs & wrong.keys())
    return theirs, {name: wrong.get(name, "not reached") for name in missed}, ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("targets", nargs="+")
    wanted = parser.parse_args()
    total = passed = 0
    for target in wanted.targets:
        with tempfile.TemporaryDirectory() as scratch:
            project = Path(scratch)
            copy_role(wanted.folder, target, project / "roles")
            if any(ON_THE_CONTROLLER.search(path.read_text()) for path in project.rglob("*.y*ml")):
                print(f"{target}: left out, since it acts on the controller")
                continue
            for path in project.glob(f"roles/{target}/tasks/**/*.y*ml"):
                name_assertions(path)
            (project / "play.yml").write_text(PLAY.format(target))
            theirs, missed, refusal = measure(project)
        total, passed = total + len(theirs), passed + len(theirs) - len(missed)
        reasons = [refusal] if refusal else [f"{name}: {missed[name]}" for name in sorted(missed)]
        print(f"{target}: {len(theirs) - len(missed)} of {len(theirs)}", *reasons, sep="\n    ", flush=True)
    print(f"{passed} of {total} assertions")


if __name__ == "__main__":
    main()
