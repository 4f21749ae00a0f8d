"""The promise on lab boards: engines, boot files, BSP moves and interrupted undos."""

import pytest

from tests.driving import Workspace, command_gate, finish
from tests.engine.guard.boards import everywhere, stops_at_one_board, touched, where
from tests.engine.guard.fleets import SETTING, checks, rules, with_status, write
from tests.gates.measuring import BRIEF, DLA, GPU, TRTEXEC, YOLO, declare, gate

BOARDS = ["agx-xavier-32.7.2:3"]
ENGINE = "/opt/app/model.engine"
SWAPPED = f"cmp -s {YOLO} {ENGINE}"
IS_GOOD = f"! grep -qs bad {SETTING}"
EXTLINUX = "/boot/extlinux/extlinux.conf"
BOOT_ID = "cat /proc/sys/kernel/random/boot_id"
QUICK = ("--skip-gate", "services")


def with_engine(work):
    everywhere(work, f"cp {DLA} {ENGINE}")
    return {"dla": gate("dla_contexts", ENGINE, core=0, min=8)}


def test_an_engine_swap_without_an_undo_breaks_one_board_however_often_it_is_applied(work):
    declare(work, with_engine(work))
    done = "/opt/app/swapped"
    play = work.playbook(f"- {{shell: cp {YOLO} {ENGINE} && touch {done}, args: {{creates: {done}}}}}")
    stops_at_one_board(work, "failed", play, *QUICK)
    (canary,) = where(work, SWAPPED)
    work.apply(play, "-l", canary, *QUICK).expect(1)
    assert "harmed-by-change" in rules(work.run("drift", play, "-l", canary).expect(3).host)


@pytest.mark.long
def test_each_engine_of_one_task_has_a_canary(work):
    first, *others = work.lab.hosts
    declare(work, with_engine(work), source=YOLO)
    everywhere(work, f"echo >> {ENGINE}")
    work.declare(first, source=DLA)
    play = work.playbook(f"- copy: {{src: '{{{{ source }}}}', remote_src: true, dest: {ENGINE}}}")
    statuses = work.apply(play, "--canary", first).expect(1).statuses
    assert statuses[first] == "changed"
    assert sorted(statuses[host] for host in others) == ["not_attempted", "rolled_back"]
    work.apply(play).expect(1)
    assert (len(touched(work)), where(work, SWAPPED)) == (2, [])


@pytest.mark.long
def test_a_delegated_engine_is_measured_and_undone_on_its_delegate(work):
    declare(work, with_engine(work))
    play = work.playbook(f"""
        - copy: {{src: {YOLO}, remote_src: true, dest: {ENGINE}}}
          delegate_to: "{{{{ item }}}}"
          loop: "{{{{ groups.all | reverse }}}}"
          run_once: true
    """)
    for _ in range(2):
        work.apply(play).expect(1)
        assert (touched(work), where(work, SWAPPED)) == (work.lab.hosts[-1:], [])


@pytest.mark.long
def test_a_gate_whose_command_is_misspelt_lets_one_board_change(work):
    work.declare(jetson_gates=[command_gate("/opt/app/selftets")])
    stops_at_one_board(work, "failed", work.playbook(write("good")), *QUICK)


@pytest.mark.long
def test_a_change_that_removes_trtexec_is_undone_and_rejected(work):
    declare(work, {"speed": gate("latency", GPU, max_ms=1000, **BRIEF)})
    play = work.playbook("- file: {path: /usr/src/tensorrt, state: absent}")
    stops_at_one_board(work, "rolled_back", play)
    assert where(work, f"test -x {TRTEXEC}") == work.lab.hosts
    assert all(host["tasks"][0]["rejected"] for host in work.plan(play).hosts.values())


@pytest.mark.long
@pytest.mark.parametrize(
    "task",
    [
        f"replace: {{path: {EXTLINUX}, regexp: /boot/Image, replace: /boot/Missing}}",
        "lineinfile: {path: /etc/fstab, line: /dev/nvme9n1 /data ext4 defaults 0 2, create: true}",
    ],
    ids=["kernel", "fstab"],
)
def test_a_board_that_would_not_boot_is_taken_back_and_not_rebooted(work, task):
    state = f"cat {EXTLINUX} /etc/fstab; {BOOT_ID}"
    before = everywhere(work, state)
    host = stops_at_one_board(work, "rolled_back", work.playbook(f"- {task}\n- reboot:"), "--allow-reboot")
    assert checks(host)["boot"] == "failed"
    assert everywhere(work, state) == before


@pytest.mark.long
def test_the_unit_that_confirms_each_boot_stays_enabled(start_lab, tmp_path):
    work, unit = Workspace(start_lab("xavier-nx-35.4.1:2"), tmp_path), "nv-l4t-bootloader-config"
    play = work.playbook(f"- systemd: {{name: {unit}, enabled: false}}")
    assert checks(stops_at_one_board(work, "rolled_back", play))["boot"] == "failed"
    assert everywhere(work, f"systemctl is-enabled {unit}") == {"enabled"}
    work.sh(f"systemctl disable {unit}")
    assert unit in str(work.run("audit", "-l", work.lab.hosts[0]).expect(3).host["findings"])


@pytest.mark.long
@pytest.mark.parametrize("fault", ["killed-controller", "cut-link", "power-loss"])
def test_an_interrupted_undo_is_finished_by_the_next_apply(work, fault):
    first = work.lab.hosts[0]
    work.declare(jetson_gates=[command_gate(IS_GOOD)])
    undo = "touch /opt/app/undoing; until test -e /opt/app/go; do sleep 0.1; done"
    play = work.playbook(write("x", "/opt/app/first") + f"- {{command: 'true', undo: '{undo}'}}\n" + write())
    process = work.start(play, "--canary", first, *QUICK)
    work.wait_for("test -e /opt/app/undoing")
    if fault == "killed-controller":
        process.kill()
    else:
        work.lab.fault(first, fault)
    assert finish(process).code != 0
    work.lab.fault(first, "clear")
    work.sh("test -e /opt/app/first && touch /opt/app/go")
    work.apply(play, *QUICK).expect(1)
    assert (touched(work), work.sh("ls /opt/app").split()) == ([first], ["go", "undoing"])


@pytest.mark.long
def test_a_resume_after_a_bad_bsp_move_moves_no_second_board(start_lab, tmp_path):
    work = Workspace(start_lab("agx-xavier-32.3.1:2"), tmp_path)
    engines = [{"onnx": "/opt/models/resnet50.onnx", "remote_src": True, "dest": ENGINE, "dla_core": 0}]
    work.declare(jetson_engines=engines)
    work.apply("--tags", "engines", *QUICK).expect(0)
    gates = {"dla": gate("dla_contexts", ENGINE, core=0, min=8)}
    declare(work, gates, jetson_engines=engines, jetson_l4t="32.4.3", jetson_bsp_upgrade=True)
    for flags in ((), ("--resume",), ("--state-dir", tmp_path / "other")):
        statuses = work.apply("--allow-reboot", *flags).expect(1).statuses
        assert sorted(statuses.values()) == ["failed", "not_attempted"]
        assert len(where(work, "grep -q 'REVISION: 3.1' /etc/nv_tegra_release")) == 1


@pytest.mark.long
def test_a_staged_bsp_move_is_measured_after_a_reboot_by_hand(start_lab, tmp_path):
    work = Workspace(start_lab("agx-xavier-32.7.2:2"), tmp_path)
    # Wide of the 87 ms and of no time at all, since a busy test machine adds its own.
    gates = {"switch": gate("profile_switch", GPU, max_ms=50, iterations=5)}
    declare(work, gates, jetson_l4t="32.7.4", jetson_bsp_upgrade=True)
    with_status(work.apply().expect(3), "reboot_pending")
    (canary,) = touched(work)
    work.lab.reboot(canary)
    assert "gate 'switch' failed after" in with_status(work.apply().expect(1), "failed")["message"]
    work.apply("--allow-reboot").expect(1)
    assert touched(work) == [canary]
