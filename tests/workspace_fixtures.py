"""A fresh project folder for each test, on boards that a whole test module shares."""

import pytest

from tests.driving import Workspace

# An agent whose controller has gone keeps the board's lock until its command ends. A command that waits for
# a file in /opt/app would never end once that folder is emptied, so both are ended first. So is its timer.
RESET = """
lock=/run/jetprov.lock
while [ -e $lock ] && ! flock --nonblock $lock true; do
    read -r agent _ <$lock
    for program in $(cat /proc/$agent/task/*/children); do kill -KILL -- -$program; done
    kill -KILL $agent
    sleep 0.02
done 2>/dev/null
units=/etc/systemd/system
if [ -e $units/jetprov-revert.timer ]; then
    systemctl stop jetprov-revert.timer jetprov-revert.service
    rm -f $units/jetprov-revert.* $units/timers.target.wants/jetprov-revert.timer
fi
rm -rf /var/lib/jetprov /opt/app && mkdir /opt/app
"""


@pytest.fixture(scope="module")
def shared_lab(request, start_module_lab):
    """The boards that the module lists in BOARDS."""
    return start_module_lab(*request.module.BOARDS)


@pytest.fixture
def lab_work(shared_lab, tmp_path):
    """Every board has an empty /opt/app, no journal and no run left over from an earlier test."""
    for host in shared_lab.hosts:
        shared_lab.sh(host, RESET)
    work = Workspace(shared_lab, tmp_path)
    yield work
    for process in work.started:
        with process:
            process.kill()


@pytest.fixture
def work(request):
    """On lab boards, or on boards in memory if the closest of the marks `lab` and `memory` says so."""
    return request.getfixturevalue("memory" if is_in_memory(request.node) else "lab_work")


def is_in_memory(test):
    marks = (mark.name for mark in test.iter_markers() if mark.name in ("lab", "memory"))
    return next(marks, "lab") == "memory"
