"""Whatever tasks are applied, in whatever order, `rollback` leaves the board as it was.

Tasks that fail are ignored, so their own undo is tried too. A failure shows its seed and its playbook.
"""

import difflib
import inspect
import json
import re
import shlex
import shutil
from pathlib import Path
from random import Random

import pytest
import yaml

from inventory.lab.make_payload import make_cache
from jetprov.modules.contract import Module
from jetprov.registry import discover
from tests.ansible import describe
from tests.cuda.payloads import compile_c
from tests.driving import Workspace
from tests.engine.undo.generators import QUICK, SETUP, SLOW, SLOW_SETUP, random_task

HELPERS = Path(describe.__file__).with_name("helpers.sh").read_text()
ROOTS = "/etc /home /root /opt /mnt /tmp /usr/local /var/spool /var/tmp"
PROBES = r"""
systemctl is-active camera running; uname -n; locale -a; grep ' /mnt/' /proc/self/mounts
update-alternatives --query tool; dpkg --get-selections; dpkg-query -W; apt-mark showauto
git -C /opt/checkout status -sb; git -C /opt/checkout show-ref --heads
git -C /opt/checkout remote -v
find /var/venv -name '*.dist-info' | sort; nvpmodel -q; ldconfig -p
"""
# The undo of `apt` removes a new package and does not purge it, which could delete a user's data.
PURGE = "! dpkg -s tool 2>/dev/null | grep -q '^Status: .* config-files' || dpkg --purge tool"
# An account that was removed comes back on the last line.
IN_ANY_ORDER = [f"/etc/{name}" for name in ("passwd", "shadow", "group", "gshadow", "subuid", "subgid")]
# The services log their starts.
NOT_COMPARED = re.compile(r"/opt/\w+\.log")
# These have no undo, or leave nothing on the board.
NOTHING_TO_RESTORE = {
    *("command", "shell", "script", "reboot", "fetch", "slurp", "stat", "find", "getent", "ping"),
    *("setup", "package_facts", "service_facts", "wait_for", "wait_for_connection", "async_status"),
    *("debug", "set_fact", "assert", "fail", "pause", "include_vars", "meta"),
}
# An undo that is more than an empty list, or the machinery that makes one.
GIVES_AN_UNDO = re.compile(
    r"\bundo\b\W*=\s*(?!\[\]|None|\s)|Placement|Restore|TextEdit|\b(written|deliver|switch)\("
)


def state(work):
    program = shlex.quote(Path(describe.__file__).read_text())
    files = json.loads(work.sh(f"python3.11 -ISc {program} {ROOTS}"))
    kept = {path: text for path, text in files.items() if not NOT_COMPARED.fullmatch(path)}
    kept |= {path: "\n".join(sorted(kept[path].splitlines())) for path in IN_ANY_ORDER}
    return kept | {"probes": work.sh(f"exec 2>&1\n{PROBES}", check=False)}


@pytest.fixture
def work(start_lab, tmp_path):
    work = Workspace(start_lab("agx-xavier-32.7.2"), tmp_path)
    work.sh(f"{HELPERS}\nmkdir -p /opt/app\n{SETUP}")
    work.write("tree/one", "a=6\n")
    work.write("tree/sub/two", "two")
    shutil.make_archive(tmp_path / "tree", "zip", tmp_path / "tree")
    return work


def undone(work, seed, modules):
    """Applies a task of each module, and rolls back. Returns the modules that changed something."""
    random, before = Random(seed), state(work)
    tasks = [random_task(random, module) for module in random.sample(modules, len(modules))]
    text = yaml.safe_dump(
        [task | {"ignore_errors": True} for task in tasks], default_flow_style=None, width=200
    )
    reports = work.apply(work.playbook(text)).expect(0).host["tasks"]
    story = f"seed {seed}\n" + "\n".join(
        f"{report['status']} {task} {report['message']}" for task, report in zip(tasks, reports, strict=True)
    )
    rollback = work.run("rollback")
    work.sh(PURGE)
    after = state(work)
    differences = [
        line
        for key in sorted(before | after)
        for line in difflib.unified_diff(
            *(one.get(key, "").splitlines() for one in (before, after)), key, n=0
        )
    ]
    if rollback.code or differences:
        pytest.fail("\n".join([story, rollback.host["message"], *differences]), pytrace=False)
    return {report["module"] for report in reports if report["status"] == "changed"}


def test_a_few_sequences(work):
    changed = [undone(work, seed, list(QUICK)) for seed in range(2)]
    assert set().union(*changed) == set(QUICK)


@pytest.mark.long
def test_many_sequences_of_every_module(work):
    work.sh(f"{HELPERS}\n{SLOW_SETUP}")
    for name in ("one", "two"):
        compile_c(work.folder / name / "libplain.so", f"int {name};")
        make_cache(work.folder / f"cache-{name}", [name], 0x41)
    every = list(QUICK | SLOW)
    draws = [Random(seed).choices(list(QUICK), k=40) if seed % 2 else every for seed in range(100, 106)]
    changed = [undone(work, seed, modules) for seed, modules in enumerate(draws, 100)]
    assert set().union(*changed) == set(every)


def test_every_module_that_gives_an_undo_has_a_generator():
    kinds = discover("jetprov.modules", Module).values()
    # The Docker modules need a board with an engine, so their undo is tested in tests/modules/docker.
    others = {kind for kind in kinds if kind.name not in QUICK | SLOW and ".docker." not in kind.__module__}
    assert {kind.name for kind in others} <= NOTHING_TO_RESTORE
    assert [kind for kind in others if GIVES_AN_UNDO.search(inspect.getsource(inspect.getmodule(kind)))] == []
