"""Five different boards, provisioned by one command, and checked from outside over SSH."""

import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest
import testinfra

from tests.driving import Workspace

EXAMPLES = Path(__file__).parents[1] / "inventory" / "lab"
ORIN, OLD_XAVIER = "agx-orin-35.4.1-1", "agx-xavier-32.4.3-1"
# The mode, and the cores that it has online.
MODES = {
    ORIN: ("MAXN", 12),
    OLD_XAVIER: ("MAXN", 8),
    "agx-xavier-32.7.2-1": ("MODE_30W_ALL", 8),
    "xavier-nx-35.4.1-1": ("MODE_20W_6CORE", 6),
    "orin-nano-36.4.3-1": ("MAXN_SUPER", 6),
}
# Logins and sudo leave traces of their own.
EVERY_FILE = r"""
find / -xdev \( -path /var/log -o -path /var/lib/sudo -o -name .sudo_as_admin_successful \
    -o -path /tmp -o -path /var/tmp \) -prune -o \
    ! -type d -printf '%p %s %m %u %T@ %l\n' -o -printf '%p %m %u\n' | sort
find /var/log/apt /var/log/dpkg.log -type f -printf '%p %s %T@\n' 2>/dev/null; true
"""


def files_of(work):
    return {host: set(work.sh(EVERY_FILE, host).splitlines()) for host in work.lab.hosts}


@pytest.fixture(scope="module")
def fleet(start_module_lab, tmp_path_factory):
    lab = start_module_lab(*(host.removesuffix("-1") for host in MODES))
    work = Workspace(lab, tmp_path_factory.mktemp("project"))
    shutil.copytree(EXAMPLES, work.folder, dirs_exist_ok=True)
    subprocess.run([sys.executable, work.folder / "make_payload.py"], check=True)
    work.untouched = files_of(work)
    work.planned = work.plan()
    work.after_plan = files_of(work)
    work.applied = work.apply("--allow-reboot")
    return work


def assert_provisioned(work, name):
    board = testinfra.get_host(f"paramiko://{name}", ssh_config=str(work.lab.ssh_config))
    # testinfra keeps its connection, which a reboot has ended.
    vars(board.backend).pop("client", None)
    mode, cores = MODES[name]
    assert f"NV Power Mode: {mode}\n" in board.check_output("/usr/sbin/nvpmodel -q || true")
    assert board.file("/sys/devices/system/cpu/online").content_string.strip() == f"0-{cores - 1}"

    gpu = board.check_output("ls -d /sys/class/devfreq/*0000.*")
    for folder, prefix in ((gpu, ""), ("/sys/devices/system/cpu/cpu0/cpufreq", "scaling_")):
        floor, ceiling = (board.file(f"{folder}/{prefix}{end}_freq").content for end in ("min", "max"))
        assert floor == ceiling
    assert board.service("jetprov-clocks").is_enabled

    assert {"nvidia-l4t-core", "nvidia-l4t-kernel", "tensorrt"} <= set(
        board.check_output("apt-mark showhold").split()
    )
    assert "Inst " not in board.check_output("apt-get -s --ignore-hold dist-upgrade")

    load = "import ctypes; print(ctypes.CDLL('libdetector.so').detector_version())"
    assert board.check_output("python3 -c %s", load) == "1"
    assert board.file("/opt/jetprov/detector/current").linked_to.startswith("/opt/jetprov/detector/releases/")

    index = board.file("/home/nvidia/.nv/ComputeCache/index")
    assert index.user == "nvidia"
    assert board.run("test -w %s", index.path).succeeded
    count, total = struct.unpack("<4xIQ", index.content[:16])
    sizes = board.check_output(
        "find /home/nvidia/.nv/ComputeCache -mindepth 3 -user nvidia -printf '%%s ' %s", "-true"
    )
    assert (count, total) == (2, sum(int(size) - 28 for size in sizes.split()))


def test_a_plan_predicts_the_changes_and_leaves_every_file_as_it_was(fleet):
    assert set(fleet.planned.expect(0).statuses.values()) == {"changed"}
    rebooting = [
        name for name, host in fleet.planned.hosts.items() if any(t["needs_reboot"] for t in host["tasks"])
    ]
    assert rebooting == [ORIN]
    for host in MODES:
        assert fleet.after_plan[host] ^ fleet.untouched[host] == set()


def test_one_apply_changes_all_five_parts_under_passing_gates(fleet):
    assert set(fleet.applied.expect(0).statuses.values()) == {"changed"}
    for name, host in fleet.applied.hosts.items():
        changed = {task["module"] for task in host["tasks"] if task["status"] == "changed"}
        assert changed == {"jetson_bsp", "jetson_power", "jetson_library", "jetson_compute_cache"}
        assert {gate["status"] for gate in host["gates"]} == {"passed"}
        assert host["reboots"] == (name == ORIN)
        jetson = host["facts"]["jetson"]
        assert (jetson["power_mode"], jetson["clocks_locked"]) == (MODES[name][0], True)


# testinfra reads no known_hosts file.
@pytest.mark.filterwarnings("ignore:Unknown ssh-ed25519 host key")
@pytest.mark.parametrize(
    "name", [pytest.param(one, marks=[pytest.mark.long] * (one != ORIN)) for one in MODES]
)
def test_the_board_is_provisioned_and_stays_so_over_a_reboot(fleet, name):
    assert_provisioned(fleet, name)
    fleet.lab.reboot(name)
    assert_provisioned(fleet, name)


def test_a_second_run_changes_nothing_and_measures_no_gate(fleet):
    before = files_of(fleet)
    second = fleet.apply("--allow-reboot").expect(0)
    assert set(second.statuses.values()) == {"ok"}
    assert [host["gates"] for host in second.hosts.values()] == [[]] * 5
    assert files_of(fleet) == before


def test_an_engine_that_costs_dla_contexts_is_stopped_and_undone(fleet):
    engine = "sha256sum /opt/models/resnet50-dla.engine"
    before = fleet.sh(engine, ORIN)
    playbook = fleet.folder / "swap-engine.yml"
    playbook.write_text(
        playbook.read_text() + "    - {name: Later, file: {path: /opt/later, state: touch}}\n"
    )
    result = fleet.apply(playbook).expect(1)
    assert result.host["status"] == "rolled_back"
    assert result.tasks == {"Swap in the new engine": "undone"}
    dla = next(gate for gate in result.host["gates"] if gate["name"] == "dla")
    assert (dla["status"], dla["measured"], dla["limit"]) == ("failed", 2, 8)
    assert dla["after_task"] == "Swap in the new engine"
    assert [one["measured"] for one in dla["measurements"]] == [8, 2, 2, 8]
    assert fleet.sh(engine, ORIN) == before


def test_four_contexts_fail_the_gate_although_trtexec_says_passed(fleet):
    probe = "--loadEngine=/opt/models/resnet50-dla.engine --useDLACore=0 --streams=8 --duration=0"
    assert "&&&& PASSED" in fleet.sh(f"/usr/src/tensorrt/bin/trtexec {probe}", OLD_XAVIER)
    gate = "{name: dla, type: dla_contexts, engine: /opt/models/resnet50-dla.engine, min: 8}"
    result = fleet.apply("--gates", "-l", OLD_XAVIER, "-e", f"{{jetson_extra_gates: [{gate}]}}").expect(1)
    assert result.host["status"] == "failed"
    assert {gate["name"]: gate["measured"] for gate in result.host["gates"]}["dla"] == 4


def test_facts_say_what_each_board_is(fleet):
    hosts = fleet.run("facts").expect(0).hosts
    keys = ("soc", "sm", "dla_cores", "l4t", "jetpack", "kernel", "cuda", "cudnn", "tensorrt", "deepstream")
    facts = {name: tuple(host["facts"]["jetson"][key] for key in keys) for name, host in hosts.items()}
    assert facts[ORIN] == (
        "tegra234",
        87,
        2,
        "35.4.1",
        "5.1.2",
        "5.10.120-tegra",
        "11.4",
        "8.6.0",
        "8.5.2",
        "6.3",
    )
    assert facts[OLD_XAVIER] == (
        "tegra194",
        72,
        2,
        "32.4.3",
        "4.4",
        "4.9.140-tegra",
        "10.2",
        "8.0.0",
        "7.1.3",
        "5.0",
    )
    assert facts["orin-nano-36.4.3-1"][:5] == ("tegra234", 87, 0, "36.4.3", "6.2")
