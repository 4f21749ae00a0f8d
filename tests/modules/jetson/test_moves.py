"""Moving a pin on lab boards, with real apt and dpkg. Each apply serves several boards, one case each."""

from types import SimpleNamespace

import pytest

from tests.driving import Workspace
from tests.modules.jetson.boards import (
    ALL_AT_ONCE,
    ALL_PACKAGES,
    boot_id,
    copy_debs,
    files,
    rules,
    task_of,
    version,
    would_upgrade,
)

BSP = "jetson_bsp"
UNDONE, STUCK = "agx-xavier-32.7.2-1", "agx-xavier-32.7.2-2"
MINOR, DOWN, OFFLINE = "agx-xavier-32.3.1-1", "agx-xavier-32.7.4-1", "orin-nano-36.4.3-1"
OLD_KERNEL = [{"name": "fast", "type": "command", "cmd": "grep -q ^4.9.253 /proc/sys/kernel/osrelease"}]
EXTLINUX = "/boot/extlinux/extlinux.conf"


@pytest.fixture(scope="module")
def work(start_module_lab, tmp_path_factory):
    lab = start_module_lab(
        "agx-xavier-32.7.2:2", "agx-xavier-32.3.1", "agx-xavier-32.7.4", "orin-nano-36.4.3"
    )
    return Workspace(lab, tmp_path_factory.mktemp("moves"))


@pytest.fixture(scope="module")
def moved(work):
    """A minor upgrade, a downgrade, and a point upgrade from the controller's packages."""
    work.declare(MINOR, jetson_l4t="32.4.3", jetson_bsp_upgrade=True, jetson_allow_reboot=True)
    work.declare(
        DOWN,
        jetson_l4t="32.7.2",
        jetson_kernel="4.9.253-tegra",
        jetson_packages={"tensorrt": "8.2.1.8"},
        jetson_bsp_downgrade=True,
        jetson_allow_reboot=True,
    )
    work.declare(
        OFFLINE,
        jetson_l4t="36.4.4",
        jetson_packages={"nvidia-l4t-dla-compiler": "36.4.3"},
        jetson_bsp_upgrade=True,
        jetson_bsp_debs="debs",
    )
    copy_debs(work, OFFLINE)
    work.sh(
        f"""rm -r /srv/jetson
        printf 'LABEL JetsonIO\\n\\tLINUX /boot/Image\\n' >> {EXTLINUX}
        sed -i 's/^DEFAULT.*/DEFAULT JetsonIO # camera/' {EXTLINUX}
        echo '# edited' >> /etc/nv_tegra_release && sed -i 's/^# edited/edited/' /etc/nv_tegra_release""",
        OFFLINE,
    )
    hosts = (MINOR, DOWN, OFFLINE)
    limit = ("--limit", ",".join(hosts))
    before = {host: files(work, host) for host in hosts}
    plan = work.plan(*limit).expect(0)
    untouched = before == {host: files(work, host) for host in hosts}
    boot = boot_id(work, OFFLINE)
    first = work.apply(*limit, *ALL_AT_ONCE).expect(3)
    return SimpleNamespace(plan=plan, untouched=untouched, first=first, boot=boot, limit=limit)


def test_a_plan_predicts_the_move_and_touches_nothing(moved):
    assert moved.untouched
    minor, down = (task_of(moved.plan.hosts[host], BSP) for host in (MINOR, DOWN))
    assert (minor["before"], minor["after"]) == ({"l4t": "32.3.1"}, {"l4t": "32.4.3, pinned"})
    assert (minor["needs_reboot"], minor["undoable"], down["undoable"]) == (True, False, True)
    assert "NVIDIA does not support" in down["message"]
    faults = [one["subject"] for one in moved.plan.hosts[MINOR]["findings"] if one["rule"] == "known-fault"]
    assert faults == ["case-a"]


def test_a_minor_upgrade_brings_its_components_and_its_apt_suite(work, moved):
    host = moved.first.hosts[MINOR]
    assert host["status"] == "changed"
    facts = host["facts"]["jetson"]
    assert [facts[key] for key in ("l4t", "tensorrt", "cuda", "cudnn")] == [
        "32.4.3",
        "7.1.3",
        "10.2",
        "8.0.0",
    ]
    assert "32.3.1" not in work.sh("dpkg-query -W 'nvidia-l4t-*'; cat /etc/nv_tegra_release", MINOR)
    assert " r32.4 " in work.sh("cat /etc/apt/sources.list.d/nvidia-l4t-apt-source.list", MINOR)


def test_a_downgrade_leaves_the_bootloader_alone(work, moved):
    assert moved.first.hosts[DOWN]["status"] == "changed"
    assert work.sh("uname -r", DOWN) == "4.9.253-tegra"
    assert version(work, DOWN).startswith("32.7.2-")
    assert version(work, DOWN, "tensorrt").startswith("8.2.1.8-")
    assert version(work, DOWN, "nvidia-l4t-bootloader").startswith("32.7.4-")
    # The script of xusb-firmware would write its older payload, and both need their own version of tools.
    assert [version(work, DOWN, f"nvidia-l4t-{name}")[:6] for name in ("xusb-firmware", "tools")] == [
        "32.7.4"
    ] * 2
    assert not work.sh("cat /var/log/nv_update_engine.log", DOWN, check=False)
    assert would_upgrade(work, DOWN) == would_upgrade(work, DOWN, "--ignore-hold") == set()


def test_a_board_without_sources_moves_to_the_declared_release_and_not_the_newest(work, moved):
    assert version(work, OFFLINE).startswith("36.4.4-")
    assert version(work, OFFLINE, "nvidia-l4t-dla-compiler").startswith("36.4.3-")
    assert "REVISION: 4.4" in work.sh("cat /etc/nv_tegra_release", OFFLINE)
    assert work.sh(f"grep ^DEFAULT {EXTLINUX}", OFFLINE) == "DEFAULT JetsonIO"
    assert not work.sh(f"{ALL_PACKAGES} | grep nvidia-l4t | grep -v ^hi", OFFLINE, check=False)
    assert not work.sh("find /var/lib/jetprov -name '*.deb'", OFFLINE)


def test_without_leave_the_move_is_staged_and_a_later_run_reboots_once(work, moved):
    assert moved.first.hosts[OFFLINE]["status"] == "reboot_pending"
    assert "staged, any reboot completes it" in str(moved.first.hosts[OFFLINE])
    assert boot_id(work, OFFLINE) == moved.boot

    again = work.apply(*moved.limit, *ALL_AT_ONCE, "--allow-reboot").expect(0)
    assert again.statuses == {MINOR: "ok", DOWN: "ok", OFFLINE: "changed"}
    assert "Current version: 36.4.4" in work.sh("nvbootctrl dump-slots-info", OFFLINE)
    assert rules(again.hosts[MINOR]) == set()
    assert rules(again.hosts[DOWN]) == {"bootloader-ahead"}


def test_an_upgrade_that_breaks_a_gate_is_undone_where_the_downgrade_is_allowed(work):
    work.declare(
        UNDONE,
        jetson_l4t="32.7.4",
        jetson_bsp_upgrade=True,
        jetson_bsp_downgrade=True,
        jetson_gates=OLD_KERNEL,
    )
    others = f"{ALL_PACKAGES} | grep -vE 'bootloader|l4t-tools|xusb'; ls /etc/apt/preferences.d"
    work.sh("apt-mark hold nvidia-l4t-kernel; echo mine >> /etc/nv_tegra_release", UNDONE)
    before = work.sh(others, UNDONE)
    host = work.apply("--limit", UNDONE, "--allow-reboot").expect(1).host
    assert host["status"] == "rolled_back"
    assert work.sh(others, UNDONE) == before
    assert work.sh("cat /var/log/nv_update_engine.log; apt-get -qq check", UNDONE) == "--install xusb 32.7.4"
    assert work.sh("tail -n 1 /etc/nv_tegra_release", UNDONE) == "mine"
    assert work.sh("uname -r", UNDONE) == "4.9.253-tegra"


def test_otherwise_it_stays_and_the_report_says_how_to_go_back(work):
    work.declare(STUCK, jetson_l4t="32.7.4", jetson_bsp_upgrade=True, jetson_gates=OLD_KERNEL)
    host = work.apply("--limit", STUCK, "--allow-reboot").expect(1).host
    assert host["status"] == "failed"
    assert "jetson_l4t: 32.7.2 with jetson_bsp_downgrade: true" in str(host)
    assert work.sh("uname -r", STUCK) == "4.9.337-tegra"
