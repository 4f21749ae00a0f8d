"""Power modes, clocks, fans and custom confs on lab boards. Each apply serves several boards."""

import re
from types import SimpleNamespace

import pytest

from tests.driving import Workspace, eventually
from tests.modules.jetson.boards import (
    ALL_AT_ONCE,
    EVERY_BOARD,
    boot_id,
    files,
    only,
    rules,
    said,
    task_of,
)

POWER = "jetson_power"
ORIN, XAVIER, NX = "agx-orin-35.4.1-1", "agx-xavier-32.7.2-1", "xavier-nx-35.4.1-1"
NANO, R39 = "nano-32.7.4-1", "orin-nx-39.2.0-1"
GPU = "/sys/class/devfreq/*.g*"
LOCKED = f'[ "$(cat {GPU}/min_freq)" = "$(cat {GPU}/max_freq)" ]'
FAN_CONF = "/etc/nvpower/nvfancontrol/nvfancontrol_p3668.conf"

FOREIGN_COMMENT = rf"sed -i '1i # f\xe9n' {FAN_CONF}"


@pytest.fixture(scope="module")
def work(start_module_lab, tmp_path_factory):
    lab = start_module_lab(*(host[:-2] for host in (ORIN, XAVIER, NX, NANO, R39)))
    work = Workspace(lab, tmp_path_factory.mktemp("power"))
    work.sh(FOREIGN_COMMENT, NX)
    work.sh("printf pmode:0000 > /var/lib/nvpmodel/status", R39)
    lab.reboot(R39)
    return work


def mode(work, host):
    return re.search(r"NV Power Mode: (\S+)", work.sh("nvpmodel -q", host))[1]


def cores(work, host):
    return work.sh("cat /sys/devices/system/cpu/cpu*/online", host).count("1")


def locked(work, host):
    return work.lab.sh(host, LOCKED, check=False).returncode == 0


def snapshot(work, host):
    script = """nvpmodel -q --verbose; jetson_clocks --show; nvfancontrol -q; readlink /etc/nvpmodel.conf
        cat /etc/nvfancontrol.conf | md5sum; find /etc /usr/local -name '*jetprov*'"""
    return work.sh(script, host, check=False)


def with_shifted_ids(conf):
    """The conf with a new mode 0, and NVIDIA's modes moved up by one."""
    conf = re.sub(
        r"(?m)^(< POWER_MODEL ID=|< PM_CONFIG DEFAULT=)(\d+)", lambda m: f"{m[1]}{int(m[2]) + 1}", conf
    )
    return conf + "\n< POWER_MODEL ID=0 NAME=TINY >\nCPU_ONLINE CORE_0 1\nCPU_ONLINE CORE_1 0\n"


def declare(work):
    work.write("nx.conf", with_shifted_ids(work.sh("cat /etc/nvpmodel/nvpmodel_t194*.conf", NX)))
    work.declare(ORIN, jetson_power_mode="maxn", jetson_clocks=True)
    work.declare(XAVIER, jetson_power_mode=3, jetson_clocks=True, jetson_fan_profile="cool")
    work.declare(NX, jetson_power_conf="nx.conf", jetson_fan_profile="cool")
    work.declare(NANO, jetson_clocks=False)
    work.declare(R39, jetson_power_mode="10W")


@pytest.fixture(scope="module")
def applied(work):
    """Everything is applied and rolled back, then applied again without leave to reboot."""
    work.sh("jetson_clocks", NANO)
    declare(work)
    hosts = (ORIN, XAVIER, NX, NANO)
    before = {host: (files(work, host), snapshot(work, host)) for host in hosts}
    plan = work.plan().expect(0)
    after_plan = {host: (files(work, host), snapshot(work, host)) for host in hosts}
    work.apply(*only(*hosts), *ALL_AT_ONCE, "--allow-reboot").expect(0)
    changed = {host: snapshot(work, host) for host in hosts}
    work.run("rollback", "--allow-reboot").expect(0)
    undone = {host: snapshot(work, host) for host in hosts}
    boot = boot_id(work, ORIN)
    result = work.apply(*only(*hosts), *ALL_AT_ONCE).expect(3)
    return SimpleNamespace(**locals())


def test_a_plan_predicts_reboots_from_the_gating_masks_and_touches_nothing(applied):
    assert applied.after_plan == applied.before
    needs = {name: task_of(host, POWER)["needs_reboot"] for name, host in applied.plan.hosts.items()}
    assert needs == {ORIN: True, XAVIER: False, NX: False, NANO: False, R39: True}
    assert [name for name, host in applied.plan.hosts.items() if "low-emc-boot" in rules(host)] == [R39]


@pytest.mark.parametrize("host", [ORIN, XAVIER, NX, NANO])
def test_the_undo_puts_back_mode_lock_fan_and_conf(applied, host):
    def settings(text):
        return re.sub(r"CurrentFreq=\d+|.*Online=0.*", "", text)

    before = settings(applied.before[host][1])
    assert settings(applied.changed[host]) != before
    assert settings(applied.undone[host]) == before


def test_without_leave_the_mode_waits_and_the_clocks_are_locked_meanwhile(work, applied):
    host = applied.result.hosts[ORIN]
    assert (host["status"], host["facts"]["jetson"]["power_mode"]) == ("reboot_pending", "MODE_30W")
    assert "not applied" in host["message"]
    assert (mode(work, ORIN), locked(work, ORIN), boot_id(work, ORIN)) == ("MODE_30W", True, applied.boot)


def test_a_mode_by_id_and_the_fan_of_r32(work, applied):
    assert (mode(work, XAVIER), cores(work, XAVIER), locked(work, XAVIER)) == ("MODE_30W_ALL", 8, True)
    assert "NV Fan Mode:cool" in work.sh("nvpmodel -q", XAVIER)


def test_false_unlocks_a_lock_that_someone_else_made(work, applied):
    assert not locked(work, NANO)
    assert "FreqOverride=0" in work.sh("jetson_clocks --show", NANO)


def test_the_fan_daemon_takes_the_profile_and_its_conf_stays_a_link(work, applied):
    assert work.sh("nvfancontrol -q | grep PROFILE; readlink /etc/nvfancontrol.conf", NX).split() == [
        "FAN1:FAN_PROFILE:cool",
        FAN_CONF,
    ]
    assert work.sh(f"head -n 1 {FAN_CONF} | od -An -tx1", NX) == "23 20 66 e9 6e 0a"


def test_a_custom_conf_keeps_the_mode_by_its_name_also_over_a_reboot(work, applied):
    work.lab.reboot(NX)
    assert work.sh("nvpmodel -q", NX).split() == ["NV", "Power", "Mode:", "MODE_10W_DESKTOP", "6"]
    assert work.sh("dpkg --verify nvidia-l4t-nvpmodel", NX) == ""


@pytest.mark.parametrize("upset", ["reboot", "systemctl restart nvpmodel.service", "nvpmodel -m 3"])
def test_the_lock_comes_back(work, applied, upset):
    eventually(lambda: work.sh("systemctl is-active jetprov-clocks", XAVIER, check=False) == "inactive")
    work.sh(f"for gpu in {GPU}; do cut -d' ' -f1 $gpu/available_frequencies > $gpu/min_freq; done", XAVIER)
    assert not locked(work, XAVIER)
    work.lab.reboot(XAVIER) if upset == "reboot" else work.sh(upset, XAVIER)
    eventually(lambda: locked(work, XAVIER))


def test_a_mode_that_is_saved_but_not_live_is_not_believed(work, applied):
    work.sh("printf pmode:0000 > /var/lib/nvpmodel/status", ORIN)
    assert mode(work, ORIN) == "MAXN"
    work.declare(R39)
    waiting = work.apply(*ALL_AT_ONCE).expect(3)
    assert waiting.statuses == {ORIN: "reboot_pending", XAVIER: "ok", NX: "ok", NANO: "ok", R39: "ok"}
    assert waiting.hosts[ORIN]["facts"]["jetson"]["power_mode"] is None

    host = work.apply(*only(ORIN), "--allow-reboot").expect(0).host
    assert (host["reboots"], host["facts"]["jetson"]["power_mode"]) == (1, "MAXN")
    assert (cores(work, ORIN), locked(work, ORIN)) == (12, True)


def test_what_a_board_does_not_have_is_refused_with_what_it_has(work, applied):
    work.write("orin.conf", work.sh("cat /etc/nvpmodel.conf", ORIN))
    work.declare(NX, jetson_power_mode="MAXN")
    work.declare(R39, jetson_power_conf="orin.conf", jetson_power_mode="MAXN")
    work.declare(XAVIER, jetson_fan_profile="turbo")
    work.declare(NANO, jetson_fan_profile="cool")
    # A failed service means that the mode was not applied at boot, whatever `nvpmodel -q` says.
    work.declare(ORIN, jetson_power_mode="MAXN")
    work.sh(
        "cd /etc/systemd; chmod -x nvpmodel.sh; systemctl restart nvpmodel; chmod +x nvpmodel.sh",
        ORIN,
        check=False,
    )
    hosts = work.apply(*EVERY_BOARD).expect(1).hosts
    assert re.search("no power mode 'MAXN'.*MODE_20W_6CORE", said(hosts[NX], POWER))
    assert "lacks: 8, 9, 10, 11" in said(hosts[R39], POWER)
    assert re.search("no fan profile 'turbo'.*quiet, cool", said(hosts[XAVIER], POWER))
    assert "has no fan profiles" in said(hosts[NANO], POWER)
    assert "nvpmodel.service has failed" in task_of(hosts[ORIN], POWER)["before"]["mode"]
    assert hosts[ORIN]["status"] == "changed"


def test_a_mistake_in_a_custom_conf_is_shown_with_its_line(work):
    work.write("bad.conf", "< POWER_MODEL ID=0 NAME=A >\nCPU_ONLINE CORE_0\n")
    work.declare(NX, jetson_power_conf="bad.conf")
    result = work.apply(*only(NX)).expect(2)
    assert "bad.conf:2" in result.stdout + result.stderr
