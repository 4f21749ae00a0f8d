"""`audit` on lab boards, which proves the reads: many faults are planted, and one audit finds them."""

import base64
import os
from pathlib import Path

import pytest

from jetprov.engine.fleet.hooks import HostHooks
from jetprov.engine.fleet.runner import Fleet
from jetprov.engine.project.loader import load_project
from jetprov.engine.project.options import Options
from jetprov.lab.profiles import profile_names
from jetprov.remote.reader import Reader
from jetprov.rules._readings import Site, read
from jetprov.rules.util.evaluate import needed_topics
from tests.cuda.payloads import gpu_library, install
from tests.driving import Workspace, command_gate, jetprov

BOARDS = ["agx-orin-34.1.1", "orin-nx-36.4.3"]
PREVIEW, VENDOR = "agx-orin-34.1.1-1", "orin-nx-36.4.3-1"
FOREVER = {"reason": "accepted", "expires": "2999-01-01"}
# What sshd and sudo write is left out, and so are temporary folders that have gone again.
DISK_STATE = (
    "find / -xdev \\( -path /var/log -o -path /run -o -name '*sudo*' \\) -prune "
    "-o -type d -printf '%p\\n' -o -printf '%p %T@ %s\\n' | sort"
)
SERVER = """\
#!/usr/bin/python3
import ctypes, sys, time
ctypes.CDLL("/opt/app/libslow.so").launch()
open("/tmp/ready-" + sys.argv[1], "w").close()
time.sleep(600)
"""
SERVICES = {
    "homeless": "Environment=TOKEN=hunter2",
    "sandboxed": "User=nvidia\nProtectHome=read-only",
    "stale": "User=nvidia\nEnvironment=CUDA_CACHE_PATH=/var/tmp/stale",
    "sound": "User=nvidia\nEnvironment=CUDA_CACHE_PATH=/var/tmp/sound",
}
FAULTS = r"""
sed -i 's/[A-Z][a-z][a-z] [ 0-9][0-9] 20[0-9][0-9]/Jan  1 2019/' /var/tmp/stale/?/?/*
: > /var/tmp/stale/index
echo lunch > /home/nvidia/.plan
mkdir -p /var/tmp/'a b'
printf '[Service]\nEnvironment="CUDA_CACHE_PATH=/var/tmp/a b" CUDA_CACHE_MAXSIZE=1G\nExecStart=/bin/true\n' \
    > /etc/systemd/system/tiny.service
cp -r /var/tmp/sound /var/tmp/roots && echo 'CUDA_CACHE_PATH="/var/tmp/roots"' > /etc/default/nightly
printf '[Service]\nUser=nvidia\nEnvironmentFile=/etc/default/nightly\nExecStart=/bin/true\n' \
    > /etc/systemd/system/nightly.service
head -c 30 /opt/models/resnet50-gpu.engine > /opt/app/cut.engine
python3 -c 'import struct; print(end=(b"ftrt" + bytes(12) + struct.pack("<Q4B", 64, 8, 6, 2, 3)).decode())' \
    > /opt/app/old.plan
truncate -s 64 /opt/app/old.plan
sed -i 's/REVISION: 4.3/REVISION: 4.0/' /etc/nv_tegra_release
echo libc6 > /run/reboot-required.pkgs && touch /run/reboot-required
sed -i '/^Package: nsight/,/^$/s/install ok installed/install ok half-configured/' /var/lib/dpkg/status
jetson_clocks
echo 0 > /sys/devices/system/cpu/cpu3/online
for device in /sys/class/thermal/cooling_device*; do echo 1 > $device/cur_state; done
echo 97000 > /sys/class/thermal/thermal_zone0/temp
for count in /sys/class/hwmon/*/oc1_event_cnt; do echo 3 > $count; done
rm /dev/nvhost-ctrl-nvdla1
"""
LOOKALIKES = r"""
mkdir -p /usr/local/jtop && echo '{"jetson_clocks": {"boot": true}}' > /usr/local/jtop/config.json
printf '[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n' \
    > /etc/systemd/system/jtop.service
systemctl enable jtop
sed -i 's/$/\r/' /boot/extlinux/extlinux.conf
"""


def fired(host):
    return {(one["rule"], one["subject"]) for one in host["findings"]}


def rules(host):
    return {one["rule"] for one in host["findings"]}


def test_case_d_the_preview_power_mode_and_clocks_are_flagged_and_nothing_is_written(work):
    before = set(work.sh(DISK_STATE).splitlines())
    done = jetprov("audit", work.inventory, "-l", PREVIEW).expect(3)
    assert set(work.sh(DISK_STATE).splitlines()) ^ before == set()
    assert [line.split()[:2] for line in done.stdout.splitlines() if line.endswith(f"  {PREVIEW}")] == [
        ["warning", "bsp-unpinned"],
        ["warning", "clocks-not-locked"],
        ["warning", "developer-preview"],
        ["info", "known-fault"],
        ["info", "no-gates"],
        ["info", "power-mode-limited"],
    ]
    assert "MODE_30W, and MAXN is faster" in done.stdout
    assert "field case D" in done.stdout


def test_all_rules_are_read_in_two_round_trips(work):
    project = load_project(work.inventory, None, Options(command="audit", limit=PREVIEW))
    exchanges = []

    class Counting(HostHooks):
        def finish(self, board, ending):
            def exchange(requests):
                exchanges.append(requests)
                return board.connection.exchange(requests)

            read(Site(Reader(exchange, None), True, board.facts.jetson, ["/opt"]), needed_topics())

    assert Fleet(project).run(hooks=lambda host: Counting()).hosts[PREVIEW].status == "ok"
    assert len(exchanges) == 2


def test_without_root_it_says_what_was_not_checked_and_the_manual_s_own_rule_runs(work):
    manual = (Path(__file__).parents[2] / "docs/extending.md").read_text()
    work.write("site/our_rules.py", manual.split("```python")[-1].split("```")[0])
    work.write("site/ours-1.dist-info/METADATA", "Name: ours\nVersion: 1\n")
    work.write("site/ours-1.dist-info/entry_points.txt", "[jetprov.rules]\nno-camera = our_rules:NoCamera\n")
    work.declare(jetson_waivers=[{"rule": "no-camera", **FOREVER}])
    flags = ["-l", PREVIEW, "-e", "ansible_become_password=", "--fail-on", "error", "--json"]
    environment = {**os.environ, "PYTHONPATH": str(work.folder / "site")}
    host = jetprov("audit", work.inventory, *flags, env=environment).expect(0).host
    (finding,) = [one for one in host["findings"] if one["rule"] == "needs-root"]
    for rule in ("clocks-not-locked", "firmware-behind", "cache-unusable", "engine-damaged"):
        assert (host["rules"][rule], rule in finding["evidence"]) == ("unreadable", True)
    assert "-K" in finding["remedy"]
    assert {"developer-preview", "no-camera"} <= rules(host)


def test_a_playbook_s_own_choices_are_left_alone_and_an_audit_claims_no_deed(work):
    work.declare(jetson_audit_paths=["/opt", "/opt/modles"])
    playbook = work.playbook("""
        - jetson_power: {mode: MODE_30W, clocks: false}
        - {name: Pin, jetson_bsp: {l4t: "34.1.0"}}
    """)
    host = work.run("audit", playbook, "-l", PREVIEW).expect(3).host
    assert not rules(host) & {"clocks-not-locked", "power-mode-limited"}
    said = {one["rule"]: one for one in host["findings"]}
    assert said["not-as-declared"]["evidence"].startswith("l4t is 34.1.1, not 34.1.0\n")
    assert said["unreadable-fact"]["message"] == "there is no folder /opt/modles to search"


def test_a_provisioned_board_passes_until_it_strays(work):
    declared = {"jetson_l4t": "34.1.1", "jetson_power_mode": "MODE_30W", "jetson_clocks": True}
    waivers = [{"rule": "developer-preview", **FOREVER}]
    work.declare(**declared, jetson_waivers=waivers, jetson_gates=[command_gate("true")])
    work.apply("-l", PREVIEW).expect(0)
    host = work.run("audit", "-l", PREVIEW).expect(0).host
    assert [(one["rule"], one["waived"]) for one in host["findings"]] == [
        ("known-fault", ""),
        ("developer-preview", "accepted (until 2999-01-01)"),
    ]
    assert {host["rules"][rule] for rule in ("clocks-not-persistent", "not-as-declared", "gate-failed")} == {
        "passed"
    }

    install(work, "/etc/systemd/system/camera.service", "[Service]\nExecStart=/bin/sleep 600\n")
    started = work.sh("systemctl start camera; systemctl show -p MainPID camera")
    gates = [command_gate("false"), command_gate("true", "paused", pause_services=["camera"])]
    expired = [{**waivers[0], "expires": "2020-01-01"}]
    work.declare(**{**declared, "jetson_power_mode": "MAXN"}, jetson_waivers=expired, jetson_gates=gates)
    host = work.run("audit", "-l", PREVIEW).expect(3).host
    assert fired(host) == {
        ("not-as-declared", "Set the power mode and clocks"),
        ("gate-failed", "app"),
        ("gate-not-measured", "paused"),
        ("developer-preview", ""),
        ("waiver-expired", "developer-preview"),
        ("known-fault", "case-d"),
    }
    assert len(host["findings"]) == 6
    assert work.sh("systemctl show -p MainPID camera") == started
    assert (
        work.run("audit", "-l", PREVIEW, "--allow-pause", "--skip-gate", "app").host["gates"][0]["status"]
        == "passed"
    )


def test_planted_faults_are_found_on_the_right_board(work, tmp_path):
    for name, code in {"slow": {"ptx": 72}, "alien": {"cubins": [80]}, "fine": {"cubins": [87]}}.items():
        data = base64.b64encode(gpu_library(tmp_path, name, **code).read_bytes()).decode()
        work.sh(f"echo {data} | base64 -d > /opt/app/lib{name}.so", VENDOR)
    install(work, "/opt/app/serve", SERVER, VENDOR)
    units = [
        f"echo '[Service]\nExecStart=/opt/app/serve {name}\n{lines}' > /etc/systemd/system/{name}.service"
        for name, lines in SERVICES.items()
    ]
    work.sh("\n".join([*units, f"systemctl start {' '.join(SERVICES)}"]), VENDOR)
    work.wait_for("test $(ls /tmp/ready-* | wc -l) = 4", VENDOR)
    key = work.sh("cat /etc/ssh/ssh_host_ed25519_key.pub", PREVIEW)
    work.sh(f"set -e\n{FAULTS}\necho '{key}' > /etc/ssh/ssh_host_ecdsa_key.pub", VENDOR)
    work.lab.fault(PREVIEW, "wrong-clock")
    work.lab.fault(PREVIEW, "full-disk")

    done = work.run("audit").expect(3)
    vendor, preview = done.hosts[VENDOR], done.hosts[PREVIEW]
    assert fired(vendor) == {
        ("cache-unusable", "homeless.service"),
        ("cache-unusable", "sandboxed.service"),
        ("cache-unusable", "nightly.service"),
        ("cache-unusable", "tiny.service"),
        ("cache-stale", "stale.service"),
        ("cache-index-invalid", "stale.service"),
        ("gpu-code-jit", "/opt/app/libslow.so"),
        ("gpu-code-cannot-run", "/opt/app/libalien.so"),
        ("engine-damaged", "/opt/app/cut.engine"),
        ("engine-other-tensorrt", "/opt/app/old.plan"),
        ("over-current", "oc1"),
        *((rule, "") for rule in ("release-file-stale", "reboot-pending", "dpkg-unfinished", "dla-unusable")),
        *(
            (rule, "")
            for rule in ("clocks-not-persistent", "power-mode-not-live", "throttling", "running-hot")
        ),
        *((rule, "") for rule in ("unpinned-bsp-moves", "upgrade-replaces-vendor-kernel", "shared-host-key")),
        *((rule, "") for rule in ("bsp-unpinned", "vendor-bsp", "power-mode-limited", "no-gates")),
    }
    assert len(vendor["findings"]) == len(fired(vendor))
    assert rules(preview) & rules(vendor) <= {
        "shared-host-key",
        "bsp-unpinned",
        "power-mode-limited",
        "no-gates",
    }
    assert {"clock-skew", "low-disk", "shared-host-key"} <= rules(preview)
    fingerprint = work.sh("ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub", PREVIEW).split()[1]
    assert fingerprint in [one["evidence"] for one in vendor["findings"]]
    assert "hunter2" not in done.stdout

    work.sh(LOOKALIKES, VENDOR)
    outcomes = work.run("audit", "-l", VENDOR).host["rules"]
    assert (outcomes["clocks-not-persistent"], outcomes["boot-file-missing"]) == ("passed", "passed")


@pytest.mark.long
def test_no_profile_has_an_error_and_each_shows_its_own_traps(start_lab, tmp_path):
    work = Workspace(start_lab(*profile_names()), tmp_path)
    hosts = work.run("audit", "--fail-on", "error").expect(0).hosts
    usual = {"bsp-unpinned", "clocks-not-locked", "power-mode-limited", "no-gates"}
    assert not [name for name, host in hosts.items() if "unreadable" in host["rules"].values()]
    assert {
        name[:-2]: sorted(
            filter(None, (subject or rule for rule, subject in fired(host) if rule not in usual))
        )
        for name, host in hosts.items()
    } == {
        "agx-orin-34.1.1": ["case-d", "developer-preview"],
        "agx-orin-35.1.0": ["case-e"],
        "agx-orin-35.4.1": ["case-c"],
        "agx-xavier-32.3.1": ["unknown"],
        "agx-xavier-32.4.3": ["case-a", "unknown", "unpinned-bsp-moves"],
        "agx-xavier-32.7.2": ["unpinned-bsp-moves"],
        "agx-xavier-32.7.4": ["case-b"],
        "nano-32.7.4": [],
        "orin-nano-36.4.3": ["unpinned-bsp-moves"],
        "orin-nx-36.4.3": ["unpinned-bsp-moves", "upgrade-replaces-vendor-kernel", "vendor-bsp"],
        "orin-nx-39.2.0": ["dla-compiler-absent", "dla-unusable"],
        "thor-38.4.0": [],
        "xavier-nx-35.4.1": [],
    }
