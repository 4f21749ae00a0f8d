"""Moves that stop half-way, in the middle of dpkg's work on the kernel."""

from types import SimpleNamespace

import pytest

from tests.driving import Workspace
from tests.modules.jetson.boards import ALL_PACKAGES, EVERY_BOARD, only, said, version

BSP = "jetson_bsp"
POWER_CUT, POWER_CUT_WITH_UNDO, ORPHANED, FAILING = (f"agx-xavier-32.7.2-{number}" for number in (1, 2, 3, 4))
VENDOR = "orin-nx-36.4.3-1"
INTERRUPTED = (POWER_CUT, POWER_CUT_WITH_UNDO, ORPHANED)

# dpkg runs the old package's postrm between unpacking the new files and recording them.
STOP_IN_THE_KERNEL = """
script=/var/lib/dpkg/info/nvidia-l4t-kernel.postrm
printf '#!/bin/sh\\ntouch /var/tmp/stopped\\nuntil [ -e /var/tmp/go ]; do sleep 0.1; done\\n' > $script
chmod +x $script
"""


@pytest.fixture(scope="module")
def work(start_module_lab, tmp_path_factory):
    return Workspace(
        start_module_lab("agx-xavier-32.7.2:4", "orin-nx-36.4.3"), tmp_path_factory.mktemp("cut")
    )


@pytest.fixture(scope="module")
def runs(work):
    work.declare(jetson_l4t="32.7.4", jetson_bsp_upgrade=True, jetson_allow_reboot=True)
    for host in (POWER_CUT_WITH_UNDO, FAILING):
        work.declare(host, jetson_bsp_downgrade=True)
    work.declare(VENDOR, jetson_l4t="36.4.4", jetson_bsp_vendor=True)
    for host in INTERRUPTED:
        work.sh(STOP_IN_THE_KERNEL, host)
    with work.start(*only(*INTERRUPTED), *EVERY_BOARD) as controller:
        try:
            for host in INTERRUPTED:
                work.wait_for("test -e /var/tmp/stopped", host)
        finally:
            controller.kill()
    for host in (POWER_CUT, POWER_CUT_WITH_UNDO):
        work.lab.fault(host, "power-loss")
    # What was downloaded must be enough.
    work.sh("rm -r /srv/jetson", POWER_CUT)
    for host in INTERRUPTED:
        work.sh("touch /var/tmp/go", host)
    damage = work.sh("dpkg --audit", POWER_CUT, check=False)
    unasked = work.plan(*only(POWER_CUT), "-e", "jetson_bsp_upgrade=false").expect(1).host
    work.lab.fault(FAILING, "failing-script")
    return SimpleNamespace(damage=damage, unasked=unasked, hosts=work.apply(*EVERY_BOARD).expect(1).hosts)


def loose(work, host):
    """The BSP packages that are not held."""
    return work.sh(f"{ALL_PACKAGES} | grep nvidia-l4t | grep -v ^h", host, check=False)


@pytest.mark.parametrize("host", INTERRUPTED)
def test_the_next_apply_completes_the_move(work, runs, host):
    assert runs.hosts[host]["status"] == "changed", runs.hosts[host]
    assert work.sh("uname -r; dpkg --audit", host) == "4.9.337-tegra"
    assert "32.7.2" not in work.sh("dpkg-query -W 'nvidia-l4t-*'", host)
    assert loose(work, host) == ""


def test_without_leave_to_move_the_damage_is_reported(runs):
    assert "nvidia-l4t-kernel" in runs.damage
    assert "a move was interrupted" in said(runs.unasked, BSP)


def test_a_failing_package_script_is_undone_where_the_downgrade_is_allowed(work, runs):
    assert runs.hosts[FAILING]["status"] in ("failed", "rolled_back"), runs.hosts[FAILING]["message"]
    assert version(work, FAILING).startswith("32.7.2-")
    assert work.sh("uname -r; dpkg --audit", FAILING) == "4.9.253-tegra"


def test_a_failed_move_leaves_the_holds_and_the_vendors_boot_entry_and_does_not_reboot(work, runs):
    host = runs.hosts[VENDOR]
    assert (host["status"], host["reboots"]) == ("failed", 0)
    assert "nvidia-l4t-bootloader" in said(host, BSP)
    assert loose(work, VENDOR) == ""
    assert work.sh("grep ^DEFAULT /boot/extlinux/extlinux.conf", VENDOR) == "DEFAULT vendor"
