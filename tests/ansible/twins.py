"""Runs a case with each tool on boards of its own, and says where the two differ."""

import difflib
import json
import os
import re
import shlex
import subprocess
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from tests.ansible import describe
from tests.driving import Workspace, jetprov

PROFILE = "agx-orin-35.4.1"
ANSIBLE = Path(sys.executable).with_name("ansible-playbook")
HELPERS = Path(__file__).with_name("helpers.sh").read_text()

_ROOTS = (
    "/etc /home /root /opt /srv /mnt /media /data /tmp /usr/local /usr/share/keyrings /var/spool /var/tmp"
)
_PROBES = {
    "packages": r"dpkg-query -W -f='${db:Status-Abbrev} ${Package} ${Version}\n'; apt-mark showauto",
    # Those that systemd starts on demand come and go.
    "services": "systemctl list-units --type=service,timer --state=active,failed --plain --no-legend"
    " | awk '$1 !~ /^(systemd-|user@|user-|dbus)/ { print $1, $3 }'",
}
_MOST_SERIOUS_FIRST = ("failed", "changed", "ok", "skipped")
_STATUS_WORDS = {"fatal": "failed", "skipping": "skipped"}
# These steer a play. Their effect shows in the tasks that follow.
_STEERING = re.compile(r"meta|include(_tasks|_role)?|import_\w+")
# Ansible calls a task that has no name after its module, with the role before it or, if included, after.
_UNNAMED_STEERING = re.compile(rf"(\S+ : )?(ansible\.builtin\.)?({_STEERING.pattern})( : .*)?")


class Side:
    """One tool with its boards. Its observations are texts by key."""

    def __init__(self, case, lab, folder):
        self.case, self.lab, self.work = case, lab, Workspace(lab, folder)
        inventory = yaml.safe_load(self.work.inventory.read_text())
        for key, value in case.inventory.items():
            inventory["all"][key] = inventory["all"].get(key, {}) | value
        self.work.inventory.write_text(yaml.safe_dump(inventory, sort_keys=False))
        for name, text in {**case.files, "play.yml": case.playbook}.items():
            self.work.write(name, text).chmod(0o755 if text.startswith("#!") else 0o644)
        self.output = ""

    def observe(self):
        """The state before, and after each of two runs."""
        for host in self.lab.hosts:
            self.lab.sh(host, f"{HELPERS}\n{self.case.setup}")
        return [self._state(), *(self._verdicts() | self._state() for _ in range(2))]

    def run(self):
        """Whether the run succeeded, and a list of (host, task, status)."""
        raise NotImplementedError

    def _verdicts(self):
        succeeded, tasks = self.run()
        seen, orders, verdicts = Counter(), defaultdict(str), {"outcome": "passed" if succeeded else "failed"}
        for host, name, status in tasks:
            name = name.rpartition(" : ")[2]
            seen[host, name] += 1
            again = f" #{seen[host, name]}" if seen[host, name] > 1 else ""
            verdicts[f"task {name}{again}{self._on(host)}"] = status
            orders[f"order{self._on(host)}"] += f"{name}\n"
        return verdicts | orders

    def _state(self):
        state = {f"local {path}": text for path, text in describe.describe(self.work.folder)}
        for host in self.lab.hosts:
            program = shlex.quote(Path(describe.__file__).read_text())
            files = json.loads(self.work.sh(f"python3.11 -ISc {program} {_ROOTS}", host))
            state |= {f"file {path}{self._on(host)}": text for path, text in files.items()}
            for name, script in (_PROBES | self.case.probes).items():
                state[f"probe {name}{self._on(host)}"] = self.work.sh(f"exec 2>&1\n{script}", host, False)
        return {self._masked(key): self._masked(text) for key, text in state.items()}

    def _masked(self, text):
        """Without what sets twins apart."""
        text = re.sub(r"(?m)^nvidia:\$[^:]+", "nvidia:HASH", text.replace(str(self.work.folder), "."))
        return re.sub(r"(?m)^ssh-ed25519 \S+ ?$", "THE LAB'S KEY", text)

    def _on(self, host):
        return f" on {host.rpartition('-')[2]}" if self.case.boards > 1 else ""


class Jetprov(Side):
    def run(self):
        arguments = ["inventory.yml", "play.yml", *self.case.flags, "--allow-reboot", "--json"]
        result = jetprov("apply", *arguments, cwd=self.work.folder)
        tasks = [(host, task) for host, report in result.hosts.items() for task in report["tasks"]]
        self.output += "".join(f"{t['status']}: {t['name']}: {t['message']}\n" for _, t in tasks)
        self.output += "".join(f"{host['status']}: {host['message']}\n" for host in result.hosts.values())
        verdicts = [
            (host, t["name"], t["status"]) for host, t in tasks if not _STEERING.fullmatch(t["module"])
        ]
        return result.code == 0, verdicts


class Ansible(Side):
    collections = ""

    def run(self):
        settings = {
            "ANSIBLE_COLLECTIONS_PATH": str(self.collections),
            "ANSIBLE_HOME": str(self.lab.directory / "ansible"),
            "ANSIBLE_SSH_CONTROL_PATH_DIR": "/tmp/ansible-twins",
            "ANSIBLE_PYTHON_INTERPRETER": "/usr/bin/python3.11",
            "ANSIBLE_PIPELINING": "1",
            "ANSIBLE_NOCOLOR": "1",
            "LC_ALL": "C.UTF-8",
        }
        done = subprocess.run(
            [ANSIBLE, "-i", "inventory.yml", "play.yml", *self.case.flags],
            cwd=self.work.folder,
            env=os.environ | settings,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=900,
        )
        self.output += done.stdout + done.stderr
        assert (done.returncode != 0) == self.case.fails, (
            f"Ansible ended with {done.returncode}\n{self.output}"
        )
        return done.returncode == 0, list(ansible_verdicts(done.stdout))


def ansible_verdicts(output):
    _, *parts = re.split(r"^(?:TASK|RUNNING HANDLER) \[(.*)\] \*+$", output, flags=re.M)
    for name, body in zip(parts[::2], parts[1::2], strict=True):
        statuses = defaultdict(set)
        for word, host in re.findall(r"^(ok|changed|skipping|fatal|failed): \[([^\] ]+)", body, re.M):
            statuses[host].add(_STATUS_WORDS.get(word, word))
        if name != "Gathering Facts" and not _UNNAMED_STEERING.fullmatch(name):
            for host, found in statuses.items():
                yield host, name, min(found, key=_MOST_SERIOUS_FIRST.index)


def differences(theirs, ours):
    """One text for each. What neither tool has changed since the set-up is left out."""
    for run in (1, 2):
        for key in sorted({*theirs[run], *ours[run]}):
            one, other = theirs[run].get(key, "absent"), ours[run].get(key, "absent")
            untouched = (one, other) == (theirs[0].get(key, "absent"), ours[0].get(key, "absent"))
            if one == other or (untouched and not key.startswith("probe")):
                continue
            if "\n" in one + other:
                lines = difflib.unified_diff(one.split("\n"), other.split("\n"), "ansible", "jetprov", n=1)
                yield f"run {run} {key}: " + "".join(f"\n    {line.rstrip()}" for line in lines)
            else:
                yield f"run {run} {key}: ansible {one}, jetprov {other}"


def compare(case, start_lab, folder, collections):
    """The differences, and what both tools printed."""
    theirs, ours = (
        tool(case, start_lab(f"{PROFILE}:{case.boards}"), folder / tool.__name__.lower())
        for tool in (Ansible, Jetprov)
    )
    theirs.collections = collections
    with ThreadPoolExecutor() as pool:
        observed = list(pool.map(Side.observe, (theirs, ours)))
    return list(differences(*observed)), f"{theirs.output}\njetprov:\n{ours.output}"
