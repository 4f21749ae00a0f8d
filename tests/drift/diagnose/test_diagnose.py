"""`diagnose` ranks what differs, and `--try` proves the cause and leaves the board as it was."""

import pytest

from tests.driving import Workspace, command_gate, jetprov
from tests.gates.measuring import BRIEF, GPU, gate
from tests.memory.lab import KILLED

BOARDS = ["xavier-nx-35.4.1:2"]
SLOW, GOOD = "xavier-nx-35.4.1-1", "xavier-nx-35.4.1-2"
COSTLY = "/etc/modprobe.d/costly.conf"
ENGINE = "/opt/app/model.engine"
THROTTLE = "/sys/class/thermal/cooling_device0/cur_state"
READS = {"run", "read", "stat", "glob", "machine", "clock", "read_record", "read_status", "deployed", "user"}


def keys(result, **wanted):
    return [one["key"] for one in result.report["causes"] if wanted.items() <= one.items()]


def fps(board):
    return f"{100 - 15 * board.exists(COSTLY) - 15 * (board.read(ENGINE) == SLOW)}"


@pytest.fixture
def twins(memory):
    """The slow one has another engine and a costly file, and both have harmless files of their own."""
    for board in memory.lab:
        board.program("fps", fps)
        for number in range(3):
            board.write(f"/etc/sysctl.d/{number}.conf", f"vm.swappiness={number}{board.name[-1]}\n")
        board.write("/etc/sysctl.d/routing.conf", f"net.ipv4.ip_default_ttl=6{board.name[-1]}\n")
        board.write("/etc/ssh/sshd_config.d/own.conf", f"# {board.name}\n")
    memory.apply(
        memory.playbook(f"- copy: {{dest: {ENGINE}, content: '{{{{ inventory_hostname }}}}'}}")
    ).expect(0)
    memory.board.write(COSTLY, "options nvgpu slow=1\n")
    memory.declare(jetson_gates=[command_gate("fps", figure="([0-9]+)", min=90)])
    return memory


def test_without_try_it_only_reads_and_ranks(twins):
    twins.board.requests.clear()
    result = twins.run("diagnose", SLOW, GOOD).expect(0)
    assert {request["verb"] for request in twins.board.requests} <= READS
    assert (result.report["verdict"], keys(result)[0], keys(result, proven=True)) == (
        "ranked",
        f"engine:{ENGINE}",
        [],
    )
    assert [(one["slow"], one["good"]) for one in result.report["figures"]] == [(70, 100)]
    assert twins.run("diagnose", GOOD, SLOW, "--try").expect(0).report["verdict"] == "within_noise"


def test_try_names_both_causes_and_leaves_the_board_and_its_journal_as_they_were(twins):
    before = twins.board.files("/etc"), twins.board.files("/opt/app")
    result = twins.run("diagnose", SLOW, GOOD, "--try").expect(0)
    assert (result.report["verdict"], keys(result, proven=True)) == (
        "proven",
        [f"engine:{ENGINE}", f"file:{COSTLY}"],
    )
    assert result.report["causes"][0]["figures"]["restored"] == 100
    assert keys(result, tried=False) == [
        "file:/etc/ssh/sshd_config.d/own.conf",
        "file:/etc/sysctl.d/routing.conf",
    ]
    assert (twins.board.files("/etc"), twins.board.files("/opt/app")) == before
    twins.declare()
    twins.run("rollback").expect(0)
    assert twins.board.files("/opt/app") == {}


def test_an_interrupted_experiment_is_undone_by_the_next_apply(twins):
    before = twins.board.files("/etc")
    twins.board.fault_at(lambda request: request["verb"] == "runs", "killed-controller")
    assert twins.run("diagnose", SLOW, GOOD, "--try").code == KILLED
    assert not twins.board.exists(COSTLY)
    assert "nothing was tried" in twins.run("diagnose", SLOW, GOOD, "--try").expect(1).hosts[SLOW]["message"]
    twins.declare()
    twins.apply(twins.playbook("- debug: {msg: nothing}")).expect(0)
    assert twins.board.files("/etc") == before


def test_an_experiment_that_breaks_a_service_is_undone_and_rejects_nothing(twins):
    twins.board.service("app", lambda board: board.exists(COSTLY), restart="always")
    twins.board.at_request(
        lambda request: request["verb"] == "applied" and not twins.board.exists(COSTLY),
        lambda _: twins.board.systemd.unit("app").crash(),
    )
    result = twins.run("diagnose", SLOW, GOOD, "--try").expect(1)
    assert "app" in result.hosts[SLOW]["message"]
    assert twins.board.exists(COSTLY)
    assert '"rejected"' not in twins.board.read("/var/lib/jetprov/records/changes.json")


def test_a_board_is_compared_with_its_own_past(twins):
    twins.board.remove(COSTLY)
    twins.declare(jetson_gates=[command_gate("fps", figure="([0-9]+)", min=80)])
    twins.apply(twins.playbook("- debug: {msg: nothing}"), "--gates").expect(0)
    twins.run("drift", "--accept").expect(0)
    twins.board.write(COSTLY, "options nvgpu slow=1\n")
    result = twins.run("diagnose", SLOW, f"{SLOW}@good", "--try").expect(0)
    assert keys(result, proven=True) == [f"file:{COSTLY}"]


def test_the_power_mode_is_proven_and_heat_comes_first(work):
    work.declare(jetson_gates=[gate("latency", GPU, name="speed", max_ms=1000, **BRIEF)])
    work.sh("nvpmodel -m 4", SLOW)
    work.sh("nvpmodel -m 8", GOOD)
    mode = work.sh("nvpmodel -q", SLOW)
    said = jetprov("diagnose", work.inventory, SLOW, GOOD, "--try").expect(0).stdout
    assert 'Declare jetson_power_mode: "MODE_20W_6CORE"' in said
    assert said.endswith("The gap is caused by power_mode.\n")
    assert work.sh("nvpmodel -q", SLOW) == mode
    work.sh(f"echo 3 > {THROTTLE}", SLOW)
    assert keys(work.run("diagnose", SLOW, GOOD).expect(0))[:2] == ["throttling", "power_mode"]


@pytest.mark.long
def test_field_case_b_names_the_bsp_and_does_not_move_it(start_lab, tmp_path):
    work = Workspace(start_lab("agx-xavier-32.7.4", "agx-xavier-32.7.2"), tmp_path)
    work.declare(jetson_gates=[gate("latency", GPU, name="speed", max_enqueue_ms=15, **BRIEF)])
    result = work.run("diagnose", *work.lab.hosts, "--try").expect(0)
    assert (keys(result)[0], result.report["verdict"]) == ("l4t", "not_proven")
    assert "could not be tried: l4t" in result.report["conclusion"]
