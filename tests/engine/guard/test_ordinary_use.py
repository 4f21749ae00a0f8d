"""A good change gets through: no false alarm, no needless hold, and no needless downtime."""

import pytest

from jetprov.gates.command import CommandGate
from jetprov.gates.contract import Measurement
from jetprov.transport.link import Unreachable
from tests.driving import eventually
from tests.engine.guard.fleets import SETTING, checks, gated, is_good, rules, touched, with_service, write
from tests.memory.lab import MemoryLab

BOARDS = ["agx-orin-35.4.1:3"]


@pytest.fixture
def moves_port(memory, monkeypatch):
    """sshd listens on the port that the settings name."""
    start = MemoryLab._start

    def at_port(lab, connector, target, *more):
        if not target.local and (target.port or 22) != int(lab[target.host].read(SETTING) or 22):
            raise Unreachable("connection refused")
        return start(lab, connector, target, *more)

    monkeypatch.setattr(MemoryLab, "_start", at_port)
    return memory


@pytest.mark.parametrize("how", ["vars", "deadline", "set_fact", "inventory"])
def test_a_declared_change_of_port_is_no_alarm(moves_port, how):
    work, port = moves_port, "{ansible_port: 2222}"
    more = {"vars": f", vars: {port}", "deadline": f", vars: {port}, confirm_within: 30"}.get(how, "")
    tasks = write("2222", more=more) + f"- set_fact: {port}" * (how == "set_fact")
    play = work.playbook(tasks, head="vars: {ansible_port: 22}" * (how == "inventory"))
    if how == "inventory":
        work.declare(ansible_port=2222)
    assert "login-changed" in rules(work.apply(play, "-l", work.board.name).expect(0).host)


@pytest.mark.parametrize("other", ["ansible_connection: local", "ansible_host: agx-orin-35.4.1-2"])
def test_a_login_to_another_machine_proves_nothing(memory, other):
    memory.board.login_works = is_good
    play = memory.playbook(write() + f"- {{debug: , vars: {{{other}}}}}")
    assert checks(memory.apply(play, "-l", memory.board.name).expect(1).host)["login"] == "failed"


def test_a_host_that_is_no_jetson_passes_the_checks(memory):
    for path in ("/etc/nv_tegra_release", "/boot", "/sys/firmware", "/proc/device-tree"):
        memory.board.remove(path)
    host = memory.apply(memory.playbook(write("good")), "-l", memory.board.name).expect(0).host
    assert (host["facts"].get("jetson"), set(checks(host).values())) == (None, {"passed"})


def test_a_board_whose_gate_fails_already_is_not_the_canary(memory):
    work = gated(memory, lambda board: board is not memory.board)
    statuses = work.apply(work.playbook(write("good")), "-f", "1").expect(1).statuses
    assert list(statuses.values()) == ["failed", "changed", "changed"]


def test_a_board_that_stays_broken_holds_no_change_that_others_have_passed(memory):
    first, second, third = memory.lab.hosts
    work = gated(memory, lambda board: board.name != first)
    work.apply(work.playbook(write("old", "/opt/app/earlier")), "-l", first).expect(1)
    work.apply(work.playbook(write("good")), "-l", f"{first},{second}").expect(1)
    work.apply(work.playbook(write("good")), "-l", third).expect(0)


def test_a_corrected_variable_ends_the_rejection_of_a_secret_task(memory):
    work = gated(memory)
    play = work.playbook(write("{{ word }}", more=", no_log: true"))
    work.apply(play, "-e", "word=bad-hunter2").expect(1)
    for board in work.lab:
        assert "hunter2" not in str(board.files("/var/lib/jetprov/records"))
        board.requests.clear()
    work.apply(play, "-e", "word=bad-hunter2").expect(1)
    assert touched(work) == []
    work.apply(play, "-e", "word=good").expect(0)


def test_a_paused_workload_runs_while_its_board_waits(memory):
    work, (busy, waiting, _) = gated(with_service(memory), pause_services=["app"]), memory.lab
    unit = waiting.systemd.unit("app")
    busy.program("build", lambda _: eventually(lambda: waiting.exists(SETTING) and unit.is_active))
    tasks = write("good") + f"- {{command: build, when: inventory_hostname == '{busy.name}'}}\n"
    work.apply(work.playbook(tasks + "- {debug: , run_once: true}"), "--no-canary").expect(0)


@pytest.mark.parametrize("is_the_cause", [True, False])
def test_a_gate_that_can_no_longer_be_measured_blames_the_change_only_if_it_returns(
    memory, monkeypatch, is_the_cause
):
    work = gated(memory)
    probe = CommandGate.probe

    def measure(gate, context):
        is_lost = any(board.exists(SETTING) for board in work.lab) if is_the_cause else touched(work)
        return Measurement("not_measured", None, "too hot") if is_lost else probe(gate, context)

    with monkeypatch.context() as patched:
        patched.setattr(CommandGate, "probe", measure)
        play = work.playbook(write("good"))
        statuses = work.apply(play).expect(1).statuses
    (canary,) = touched(work)
    assert statuses[canary] == ("rolled_back" if is_the_cause else "failed")
    assert not work.lab[canary].exists(SETTING)
    work.apply(play).expect(1 if is_the_cause else 0)
    assert len(touched(work)) == (1 if is_the_cause else 3)
