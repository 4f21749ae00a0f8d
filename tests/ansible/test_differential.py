"""The same playbook, run twice by ansible-core and twice by jetprov, on twin lab boards.

    pytest tests/ansible                                                the short form
    pytest tests/ansible --long                                         every case
    pytest 'tests/ansible/test_differential.py::test_case[user]' --long one case, cases/user.yml

After each run these must agree: the outcome, each task's status (ok, changed, skipped, failed) and their
order, files with owners, modes and contents on the boards and beside the playbook, packages, and services.
Give every task a name. To compare a value, `assert` it or write it to a file. The long form installs the
collections (PyPI's `ansible`) in ~/.cache the first time. Add -rP to see what both tools printed.

To add a case, add a file to cases/: a head, a line `---`, then a playbook or a bare list of tasks, which
runs as root with no facts. The head and each of its keys are optional:

    setup: |                    # bash, as root on each board; helpers.sh has serve, deb, offer, unit, wheel
      useradd camera
    files:                      # beside the playbook and the inventory; `#!` makes one executable
      templates/motd.j2: "{{ inventory_hostname }}"
    probes:                     # more state to compare: bash, as root
      zone: timedatectl show -p Timezone
    differs:                    # intended: a glob over the start of a reported difference, and the reason.
      "run 2 task Touch: ansible changed, jetprov ok": Why.     # Each must occur. docs/from-ansible.md
      "run ? file /etc/*.bak": Why.                             # lists them for users.
    flags: [--tags, one]        # for both tools
    boards: 2                   # for each tool: agx-orin-35.4.1-1, agx-orin-35.4.1-2
    inventory: {children: {first: {hosts: {agx-orin-35.4.1-1: }}}}     # added to the group `all`
    fails: true                 # the playbook is meant to end in failure
    ---
    - name: Write the greeting
      template: {src: motd.j2, dest: /etc/motd}
"""

import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from jetprov.modules.contract import Module
from jetprov.playbook import keywords
from jetprov.registry import discover
from tests.ansible import twins
from tests.ansible.case import Case, names

SHORT = "short"
COLLECTIONS = "ansible==12.3.0"


@pytest.fixture(scope="session")
def collections(request):
    folder = Path.home() / ".cache/jetprov-tests" / COLLECTIONS.replace("==", "-")
    if request.config.getoption("--long") and not folder.exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
        subprocess.run([*pip, "--target", folder, COLLECTIONS], check=True)
    return folder


@pytest.mark.needs("ansible-playbook")
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name == SHORT else pytest.mark.long) for name in names()]
)
def test_case(name, start_lab, tmp_path, collections):
    case = Case.named(name)
    found, output = twins.compare(case, start_lab, tmp_path, collections)
    print(output)
    intended = {glob: [text for text in found if fnmatchcase(text, f"{glob}*")] for glob in case.differs}
    problems = [text for text in found if not any(text in texts for texts in intended.values())]
    problems += [f"listed under 'differs', but the same: {glob}" for glob in intended if not intended[glob]]
    if problems:
        pytest.fail("\n".join(problems), pytrace=False)


def test_every_module_that_ansible_has_too_has_a_case():
    used = set().union(*(Case.named(name).words() for name in names()))
    modules = discover("jetprov.modules", Module)
    covered = {kind for name, kind in modules.items() if name in used}
    missing = {kind.name for kind in modules.values() if kind not in covered}
    # The Docker modules are not compared with Ansible's.
    assert {name for name in missing if not name.startswith(("jetson_", "docker_"))} == set()


def test_every_keyword_that_ansible_has_too_has_a_case():
    used = set().union(*(Case.named(name).words() for name in names()))
    own = {"confirm_within", "gates", "one_change", "undo", "undo_files"}
    assert (keywords.PLAY | keywords.BLOCK | keywords.TASK | keywords.LOOPS) - own - used == set()


def test_a_task_is_left_out_for_its_module_and_not_for_its_name():
    steering = ["meta", "app : ansible.builtin.include_tasks", "include_role : app"]
    others = ["Unpack with include", "app : Write app.meta", "After import_tasks"]
    output = "".join(f"TASK [{name}] ***\nskipping: [board]\n" for name in steering + others)
    assert [name for _, name, _ in twins.ansible_verdicts(output)] == others


def test_a_difference_in_a_verdict_or_a_file_is_seen():
    before = {"file /a": "twin one"}, {"file /a": "twin two"}
    theirs = [before[0], before[0] | {"task T": "changed", "file /b": "0644"}, before[0] | {"task T": "ok"}]
    ours = [before[1], before[1] | {"task T": "changed"}, before[1] | {"task T": "changed"}]
    assert list(twins.differences(theirs, ours)) == [
        "run 1 file /b: ansible 0644, jetprov absent",
        "run 2 task T: ansible ok, jetprov changed",
    ]
