"""`audit --fix` on lab boards."""

import base64

import pytest

from tests.checks.boards import START_ALL, unit
from tests.cuda.payloads import gpu_library, install
from tests.driving import Workspace, command_gate, jetprov

FOREVER = {"reason": "accepted", "expires": "2999-01-01"}
SERVER = """\
import ctypes, time
ctypes.CDLL("/opt/app/libslow.so").launch()
open("/tmp/ready", "w").close()
time.sleep(600)
"""
# A template in a path from the board must stay text.
CACHE = "/var/tmp/{{cache}}"
FAULTS = f"""
: > '{CACHE}/index'; chown -R root '{CACHE}'
sed -i '/^Package: nsight/,/^$/s/install ok installed/install ok half-configured/' /var/lib/dpkg/status
jetson_clocks
echo 0 > /sys/devices/system/cpu/cpu3/online
"""


def repairs(host):
    return {one["rule"]: one["status"] for one in host["repairs"]}


def rules(host):
    return {one["rule"] for one in host["findings"]}


@pytest.mark.long
def test_what_has_one_safe_answer_is_repaired_once_and_can_be_rolled_back(start_lab, tmp_path):
    work = Workspace(start_lab("orin-nx-36.4.3"), tmp_path)
    data = base64.b64encode(gpu_library(tmp_path, "slow", ptx=72).read_bytes()).decode()
    work.sh(f"mkdir /opt/app; echo {data} | base64 -d > /opt/app/libslow.so")
    install(work, "/opt/app/serve.py", SERVER)
    settings = ("User=nvidia", f"Environment=CUDA_CACHE_PATH={CACHE}")
    work.sh(unit("app", "exec python3 /opt/app/serve.py", *settings) + START_ALL)
    work.wait_for("test -e /tmp/ready")
    work.sh(FAULTS)
    pins = {"bsp-unpinned", "unpinned-bsp-moves", "upgrade-replaces-vendor-kernel"}
    undoable = {*pins, "clocks-not-persistent", "cache-unusable"}
    planted = {*undoable, "dpkg-unfinished", "power-mode-not-live"}

    shown = jetprov("audit", work.inventory, "--fix", "--check").expect(3).stdout
    assert {line.split()[2] for line in shown.splitlines() if line.startswith("would repair")} == planted
    assert 'declare jetson_l4t: "36.4.3"' in shown
    assert work.sh("apt-mark showhold") == ""

    host = work.run("audit", "--fix").expect(3).host
    assert repairs(host) == dict.fromkeys(planted, "repaired"), host["message"]
    assert not rules(host) & {*planted, "cache-index-invalid"}
    assert "gpu-code-jit" in rules(host)

    again = work.run("audit", "--fix").expect(3).host
    assert (again["repairs"], {task["status"] for task in again["tasks"]}) == ([], {"skipped"})

    work.run("rollback")
    assert undoable <= rules(work.run("audit").host)


def test_no_repair_goes_against_a_gate_a_waiver_or_the_declaration(start_lab, tmp_path):
    work = Workspace(start_lab("xavier-nx-35.4.1:3"), tmp_path)
    first, second, third = work.lab.hosts
    for host in work.lab.hosts:
        work.sh("jetson_clocks", host)
    waivers = [{"rule": "bsp-unpinned", **FOREVER}]
    work.declare(first, jetson_waivers=waivers)
    work.declare(second, jetson_waivers=waivers)
    work.declare(third, jetson_bsp_pin=False, jetson_clocks=False)
    gate = command_gate("test ! -e /etc/systemd/system/jetprov-clocks.service")
    play = work.playbook("- debug: {msg: hello}", head=f"gates: [{gate}]")
    done = work.run("audit", play, "--fix", "--canary", first).expect(1)
    assert done.statuses == {first: "rolled_back", second: "drifted", third: "drifted"}
    tried = {"clocks-not-persistent": "not_repaired"}
    assert [repairs(host) for host in done.hosts.values()] == [tried, tried, {}]
    assert "--check is for --fix" in work.run("audit", "--check").expect(2).stderr
