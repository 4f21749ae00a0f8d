"""Canaries, waves, batches and budgets, on boards that are all alike."""

import time
from collections import Counter

import pytest

from tests.driving import command_gate, finish

pytestmark = pytest.mark.memory

BOARDS = ["xavier-nx-35.4.1:6"]
HOSTS = [f"xavier-nx-35.4.1-{number}" for number in range(1, 7)]
WRITE = "- copy: {dest: /opt/app/setting, content: new}\n"
TIMED = "- command: timed\n"


def counts(result):
    return Counter(result.statuses.values())


def touched(work):
    return [host for host in HOSTS if work.sh("ls /var/lib/jetprov", host, check=False)]


@pytest.fixture
def spans(work):
    """When the program `timed` began and ended on each board, by this machine's clock."""
    spans = {}

    def timed(board, seconds=0.2):
        began = time.monotonic()
        time.sleep(float(seconds))
        spans[board.name] = (began, time.monotonic())

    for board in work.lab:
        board.program("timed", timed)
    return spans


def fail_on(*hosts):
    return f"- command: \"{{{{ 'false' if inventory_hostname in {list(hosts)} else 'true' }}}}\"\n"


def test_one_canary_goes_alone_and_the_rest_follow_in_growing_numbers(work, spans):
    result = work.apply(work.playbook(TIMED)).expect(0)
    (canary,) = [name for name, host in result.hosts.items() if host["canary"]]
    assert all(start > spans[canary][1] for host, (start, _) in spans.items() if host != canary)
    for start, _ in spans.values():
        done = sum(end < start for _, end in spans.values())
        at_work = sum(begin <= start < end for begin, end in spans.values())
        assert at_work <= max(2 * done, 1)


@pytest.mark.lab
def test_a_regression_on_the_canary_spares_the_rest_and_resume_takes_them_all(work):
    work.declare(jetson_gates=[command_gate("! test -e /opt/app/setting")])
    playbook = work.playbook(WRITE)
    result = work.apply(playbook).expect(1)
    assert counts(result) == {"rolled_back": 1, "not_attempted": 5}
    assert len(touched(work)) == 1
    work.declare(jetson_gates=[command_gate("true")])
    assert counts(work.apply(playbook, "--resume").expect(0)) == {"changed": 6}
    assert work.apply(playbook, "--resume").expect(0).hosts == {}


def test_boards_with_different_changes_have_canaries_of_their_own(work):
    tasks = (
        WRITE
        + f"- file: {{path: /opt/app/more, state: directory}}\n  when: inventory_hostname in {HOSTS[:2]}"
    )
    hosts = work.apply(work.playbook(tasks), "--canary", HOSTS[2]).expect(0).hosts
    assert [sum(hosts[name]["canary"] for name in kind) for kind in (HOSTS[:2], HOSTS[2:])] == [1, 1]


def test_a_chosen_canary_soaks_and_a_late_failure_still_spares_the_rest(work):
    changed_at = {}

    def fails_late(board):
        if not board.exists("/opt/app/setting"):
            return True
        return board.clock - changed_at.setdefault(board.name, board.clock) < 5

    for board in work.lab:
        board.program("healthy", fails_late)
    work.declare(jetson_gates=[command_gate("healthy")])
    result = work.apply(work.playbook(WRITE), "--canary", HOSTS[4], "--soak", "5", "-f", "2").expect(1)
    assert result.statuses[HOSTS[4]] == "rolled_back"
    assert touched(work) == [HOSTS[4]]


def test_an_offline_board_is_no_failure_and_no_canary(work):
    work.lab.fault(HOSTS[0], "cut-link")
    playbook = work.playbook(WRITE)
    playbook.write_text("- {hosts: all, tasks: [debug: msg=first]}\n" + playbook.read_text())
    assert counts(work.apply(playbook, "--canary", HOSTS[0]).expect(4)) == {
        "unreachable": 1,
        "not_attempted": 5,
    }
    assert counts(work.apply(playbook, "--max-failures", "0").expect(4)) == {"unreachable": 1, "changed": 5}
    work.lab.fault(HOSTS[0], "clear")
    work.apply(playbook, "--resume", "-l", HOSTS[1]).expect(0)
    assert work.apply(playbook, "--resume").expect(0).statuses == {HOSTS[0]: "changed"}


def test_a_change_that_fails_everywhere_is_tried_on_three_boards(work):
    assert counts(work.apply(work.playbook(fail_on(*HOSTS))).expect(1)) == {"failed": 3, "not_attempted": 3}


def test_a_board_that_fails_for_its_own_reasons_stops_no_other(work):
    assert counts(work.apply(work.playbook(fail_on(HOSTS[0]))).expect(1)) == {"failed": 1, "changed": 5}


def test_a_board_whose_command_changed_nothing_is_no_canary_and_does_not_soak(work):
    playbook = work.playbook("- {command: 'true', register: ran, changed_when: ran.rc != 0}")
    assert not any(host["canary"] for host in work.apply(playbook, "--soak", "3600").expect(0).hosts.values())


def test_the_failure_budget_halts_the_run(work):
    result = work.apply(work.playbook(fail_on(*HOSTS[:2])), "--no-canary", "-f", "1", "--max-failures", "1")
    assert counts(result.expect(1)) == {"failed": 2, "not_attempted": 4}


def test_serial_runs_batches_in_the_inventorys_order(work, spans):
    work.apply(work.playbook(TIMED, head="serial: [1, 50%]")).expect(0)
    for earlier, later in ((HOSTS[:1], HOSTS[1:4]), (HOSTS[1:4], HOSTS[4:])):
        assert max(spans[host][1] for host in earlier) < min(spans[host][0] for host in later)


@pytest.mark.parametrize(("percentage", "last_batch"), [(33, "not_attempted"), (34, "changed")])
def test_max_fail_percentage_must_be_exceeded(work, percentage, last_batch):
    playbook = work.playbook(fail_on(HOSTS[1]), head=f"serial: 3\nmax_fail_percentage: {percentage}")
    statuses = work.apply(playbook).expect(1).statuses
    assert {statuses[host] for host in HOSTS[3:]} == {last_batch}


@pytest.mark.lab
def test_boards_run_in_parallel(work):
    """Each waits for a file that the test only writes once all have begun."""
    tasks = "- shell: touch /opt/app/begun; until test -e /opt/app/go; do sleep 0.1; done\n"
    running = work.start(work.playbook(tasks), "--no-canary")
    for host in HOSTS:
        work.wait_for("test -e /opt/app/begun", host)
    for host in HOSTS:
        work.sh("touch /opt/app/go", host)
    assert counts(finish(running).expect(0)) == {"changed": 6}


def test_no_board_starts_a_play_before_all_have_ended_the_one_before(work, spans):
    playbook = work.write(
        "two.yml",
        f"""
        - {{hosts: {HOSTS[0]}, become: true, tasks: [{{command: timed 0.5}}]}}
        - {{hosts: {HOSTS[1]}, become: true, tasks: [{{command: timed 0}}]}}
        """,
    )
    assert list(work.apply(playbook).expect(0).hosts) == HOSTS[:2]
    assert spans[HOSTS[0]][1] < spans[HOSTS[1]][0]


def test_rollback_undoes_one_run_and_takes_no_board_further_back(work):
    work.apply(work.playbook(WRITE), "--no-canary").expect(0)
    work.apply(work.playbook(WRITE.replace("new", "newer")), "-l", HOSTS[0]).expect(0)
    assert counts(work.run("rollback").expect(0)) == {"rolled_back": 1, "ok": 5}
    assert {work.sh("cat /opt/app/setting", host) for host in HOSTS} == {"new"}
