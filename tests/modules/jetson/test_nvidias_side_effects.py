"""What NVIDIA's programs and scripts do besides their job must not harm a board."""

from types import SimpleNamespace

import pytest

from tests.driving import Workspace
from tests.modules.jetson.boards import ALL_PACKAGES, EVERY_BOARD, only, rules, said, task_of, version

XAVIER, NX = "agx-xavier-32.7.4-1", "xavier-nx-35.4.1-1"
SUPER, R39, ORIN = "orin-nano-36.4.3-1", "orin-nx-39.2.0-1", "agx-orin-35.4.1-1"
PWM = "/sys/devices/pwm-fan/target_pwm"
FAN_PROFILES = "/sys/bus/platform/devices/*fan*/fan_profile"
TREE, FAN_CONF = "/boot/dtb/kernel_tegra234-p3701.dtb", "/etc/nvpower/nvfancontrol/nvfancontrol_p3701.conf"
WORKLOAD = r"""
printf '[Service]\nExecStart=/bin/sleep infinity\nExecStop=/bin/touch /var/tmp/stopped\n' \
    >/run/systemd/system/app.service
systemctl daemon-reload && systemctl start app
"""


@pytest.fixture(scope="module")
def work(start_module_lab, tmp_path_factory):
    lab = start_module_lab(*(host[:-2] for host in (XAVIER, NX, SUPER, R39, ORIN)))
    return Workspace(lab, tmp_path_factory.mktemp("side-effects"))


@pytest.fixture(scope="module")
def changed(work):
    """The clocks are locked while the fans are off. Then the fans run, and the modes change."""
    work.sh("systemctl stop nvfancontrol", NX)
    work.sh("jetson_clocks", R39)
    work.write("own.conf", work.sh("cat /etc/nvpmodel.conf", SUPER).replace("NAME=15W", "NAME=OWN"))
    work.declare(XAVIER, jetson_clocks=True)
    work.declare(NX, jetson_clocks=True)
    work.declare(R39, jetson_clocks=False)
    work.declare(SUPER, jetson_power_conf="own.conf", jetson_power_mode="OWN")
    work.apply(*only(XAVIER, NX, R39, SUPER), *EVERY_BOARD).expect(0)

    work.sh(f"echo 255 >{PWM}", XAVIER)
    work.sh("systemctl start nvfancontrol; nvpmodel -p -f /tmp/deleted.conf", NX, check=False)
    work.declare(XAVIER, jetson_clocks=True, jetson_power_mode="MAXN")
    work.declare(NX, jetson_clocks=True, jetson_power_mode="MODE_20W_6CORE")
    hosts = work.apply(*only(XAVIER, NX), *EVERY_BOARD).expect(0).hosts
    return SimpleNamespace(hosts=hosts, pwm=work.sh(f"cat {PWM}", XAVIER))


def test_a_change_of_mode_on_a_locked_board_leaves_the_fan_running(work, changed):
    assert changed.pwm == "255"
    assert work.sh("systemctl is-active nvfancontrol", NX) == "active"


def test_a_conf_that_was_only_checked_is_not_taken_for_the_boards(work, changed):
    before = task_of(changed.hosts[NX], "jetson_power")["before"]
    assert (before["mode"], before["recorded_conf"]) == ("MODE_10W_DESKTOP", "/tmp/deleted.conf")
    assert "MODE_20W_6CORE" in work.sh("nvpmodel -q", NX)

    work.sh("sed s/MODE_20W/DRAFT/ /etc/nvpmodel.conf >/tmp/draft.conf; nvpmodel -p -f /tmp/draft.conf", NX)
    host = work.plan(*only(NX)).expect(0).host
    assert (host["facts"]["jetson"]["power_mode"], rules(host)) == ("MODE_20W_6CORE", {"power-conf-stray"})
    assert work.sh("cat /var/lib/nvpmodel/conf_file_path", NX) == "/tmp/draft.conf"


def test_a_custom_conf_outlasts_the_boot_of_a_super_board(work, changed):
    work.lab.reboot(SUPER)
    assert "NV Power Mode: OWN" in work.sh("nvpmodel -q", SUPER)


def test_an_unlock_frees_the_memory_of_r39(work, changed):
    assert work.sh("cat /sys/class/devfreq/bwmgr/min_freq", R39) == "204000000"


def test_reading_does_not_set_the_fan_of_r32(work, changed):
    work.sh(f"echo cool | tee {FAN_PROFILES}", XAVIER)
    for command in ("plan", "audit", "drift"):
        assert work.run(command, *only(XAVIER)).host["facts"]["jetson"]["power_mode"] == "MAXN"
    assert work.sh(f"cat {FAN_PROFILES}", XAVIER).split() == ["cool", "cool"]


def test_the_reboot_into_a_mode_stops_the_services_of_r32_and_a_lost_fan_profile_can_be_set(work, changed):
    work.sh(f"{WORKLOAD}: >/var/lib/nvpmodel/status; nvpmodel -m 0", XAVIER)
    work.declare(XAVIER, jetson_power_mode="MODE_10W", jetson_fan_profile="cool")
    host = work.apply(*only(XAVIER), "--allow-reboot").expect(0).host
    assert (host["reboots"], work.sh("cat /var/lib/nvpmodel/status", XAVIER)) == (1, "pmode:0001 fmode:cool")
    work.sh("test -e /var/tmp/stopped", XAVIER)


def test_a_board_with_two_root_file_systems_or_its_own_device_tree_is_not_moved(work):
    work.sh(f"echo mine >{TREE}; echo '# mine' >>{FAN_CONF}; echo '# mine' >>/usr/bin/tegrastats", ORIN)
    moves = {ORIN: "35.5.0", NX: "35.5.0", XAVIER: "32.7.2"}
    before = {host: work.sh(ALL_PACKAGES, host) for host in moves}
    for host, release in moves.items():
        work.declare(host, jetson_l4t=release, jetson_bsp_upgrade=True, jetson_bsp_downgrade=True)
        work.sh("touch /var/lib/jetson-lab/rootfs-ab" * (host != ORIN), host)
    hosts = work.apply(*only(*moves), *EVERY_BOARD).expect(1).hosts
    assert f"{TREE} is not the file that its package shipped" in said(hosts[ORIN], "jetson_bsp")
    assert ["has root file system A/B" in said(hosts[host], "jetson_bsp") for host in (NX, XAVIER)] == [
        True
    ] * 2
    assert {host: work.sh(ALL_PACKAGES, host) for host in moves} == before


def test_a_move_names_the_changed_files_first_and_keeps_them(work):
    work.sh(f"echo mine >{TREE}; echo '# mine' >>{FAN_CONF}; echo '# mine' >>/usr/bin/tegrastats", ORIN)
    paths = [TREE, FAN_CONF, "/usr/bin/tegrastats"]
    before = work.sh(f"cat {' '.join(paths)}", ORIN)
    work.declare(ORIN, jetson_l4t="35.5.0", jetson_bsp_upgrade=True, jetson_bsp_vendor=True)
    findings = {one["rule"]: one for one in work.plan(*only(ORIN)).expect(0).host["findings"]}
    assert findings["bsp-replaces-changed-files"]["message"].endswith(": " + ", ".join(paths))

    work.apply(*only(ORIN), "--allow-reboot").expect(0)
    assert (version(work, ORIN)[:6], work.sh(f"cat {TREE}", ORIN)) == ("35.5.0", "mine")
    assert (
        work.sh(f"cd /var/lib/jetprov/bsp/kept/* && cat {' '.join(f'.{one}' for one in paths)}", ORIN)
        == before
    )


def test_a_wrong_clock_is_named_where_it_makes_the_sources_fail(work):
    work.sh("rm -f /var/lib/jetson-lab/rootfs-ab /var/lib/apt/lists/*_*", NX)
    work.declare(NX, jetson_l4t="35.5.0", jetson_bsp_upgrade=True)
    work.lab.fault(NX, "wrong-clock")
    try:
        moved = work.apply(*only(NX)).expect(1).host
        updated = work.apply(work.playbook("- apt: {update_cache: true}"), *only(NX)).expect(1).host
    finally:
        work.lab.fault(NX, "clear")
    for text in (said(moved, "jetson_bsp"), said(updated, "apt")):
        assert "The board's clock is behind: it says 1970-01-02" in text


def test_drift_names_the_boot_script_that_turns_upgrades_on(work):
    work.declare(NX)
    task = """
        - copy:
            dest: /etc/apt/apt.conf.d/20auto-upgrades
            content: 'APT::Periodic::Unattended-Upgrade "0";'"""
    work.apply(work.playbook(task), *only(NX)).expect(0)
    work.lab.reboot(NX)
    work.wait_for("grep -q 1 /etc/apt/apt.conf.d/20auto-upgrades", NX)
    assert "nv-late-init.sh" in str(work.run("drift", *only(NX)).expect(3).host["differences"])
