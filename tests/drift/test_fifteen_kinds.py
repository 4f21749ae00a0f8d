"""Fifteen kinds of drift on a mixed fleet: found, then known, then mended or explained."""

from dataclasses import dataclass

import pytest

from tests.driving import Workspace, command_gate, jetprov

TASKS = """
- import_role: {name: jetson_bsp}
- import_role: {name: jetson_power}
- name: Configure
  copy: {content: "threshold=0.50\\n", dest: /opt/app.conf, mode: "0644"}
- name: Keep the key
  copy: {content: key, dest: /opt/app.key, mode: "0600"}
- name: Name the site
  copy: {content: "{{ site | default('north') }}", dest: /opt/site}
- name: Install the service
  copy:
    content: "[Service]\\nExecStart=/bin/sleep infinity\\n[Install]\\nWantedBy=multi-user.target\\n"
    dest: /etc/systemd/system/app.service
- name: Run the service
  systemd: {name: app, state: started, enabled: true, daemon_reload: true}
"""
PIN, POWER = "task:Pin the BSP, kernel and components", "task:Set the power mode and clocks"
XAVIER, NX, NANO = "agx-xavier-32.7.2", "xavier-nx-35.4.1", "orin-nano-36.4.3"
POWERED = {
    XAVIER: {"jetson_power_mode": "MODE_15W", "jetson_fan_profile": "quiet"},
    NX: {"jetson_power_mode": "MODE_20W_6CORE", "jetson_clocks": True},
}
UPGRADE = "rm /etc/apt/preferences.d/jetprov*; apt-mark unhold $(apt-mark showhold); apt-get -y upgrade"
# The entry is then two rotations old.
ROTATE = "cd /var/log/apt; mv history.log history.log.2; gzip history.log.2; touch history.log.1 history.log"


@dataclass
class Kind:
    script: str
    # The keys that must be reported. Only the upgrade may bring others.
    keys: tuple
    mendable: bool
    # Its board among 4, and among 20.
    few: str
    many: str


KINDS = {
    "power mode": Kind("nvpmodel -m 0", (POWER, "power_mode"), True, f"{XAVIER}-1", f"{XAVIER}-1"),
    "fan": Kind("nvpmodel -d cool", (POWER, "fan"), True, f"{XAVIER}-1", f"{XAVIER}-3"),
    "clocks": Kind(
        "systemctl stop jetprov-clocks.path; jetprov-clocks unlock",
        (POWER, "clocks"),
        True,
        f"{NX}-1",
        f"{NX}-1",
    ),
    "hold": Kind("apt-mark unhold nvidia-l4t-cuda", (PIN, "holds"), True, f"{NX}-1", "agx-orin-35.4.1-1"),
    "one byte": Kind(
        "cp -p /opt/app.conf /tmp/old; printf 9 | dd of=/opt/app.conf bs=1 seek=12 conv=notrunc; "
        "touch -r /tmp/old /opt/app.conf",
        ("task:Configure",),
        True,
        f"{XAVIER}-1",
        "nano-32.7.4-1",
    ),
    "file mode": Kind("chmod 666 /opt/app.key", ("task:Keep the key",), True, f"{NX}-1", "thor-38.4.0-1"),
    "service": Kind(
        "systemctl stop app",
        ("task:Run the service", "running:app.service"),
        True,
        f"{XAVIER}-1",
        f"{NANO}-1",
    ),
    "declaration": Kind("true", ("task:Name the site",), True, f"{NX}-1", "orin-nx-39.2.0-1"),
    "bsp": Kind(UPGRADE, (PIN, "l4t"), False, f"{XAVIER}-2", f"{XAVIER}-2"),
    "package": Kind(
        f"apt-get -y install cuda-compat-11-8; {ROTATE}",
        ("package:cuda-compat-11-8",),
        False,
        f"{NX}-1",
        f"{NX}-2",
    ),
    "boot options": Kind(
        "sed -i 's/APPEND /APPEND isolcpus=2 /' /boot/extlinux/extlinux.conf",
        ("extlinux",),
        False,
        f"{XAVIER}-1",
        "orin-nx-36.4.3-1",
    ),
    "apt source": Kind(
        "sed -i 's/ r3/ r9/' /etc/apt/sources.list.d/nvidia-l4t-apt-source.list",
        ("apt_source",),
        False,
        f"{XAVIER}-2",
        "agx-orin-35.4.1-2",
    ),
    "kernel image": Kind("echo patched >> /boot/Image", ("file:/boot/Image",), False, f"{NX}-1", f"{NANO}-2"),
    "power conf": Kind(
        "echo '# tuned' >> /etc/nvpmodel.conf",
        ("file:/etc/nvpmodel/nvpmodel_t194.conf",),
        False,
        f"{XAVIER}-1",
        f"{XAVIER}-4",
    ),
    "boot service": Kind(
        "systemctl disable nvpmodel", ("service:nvpmodel.service",), False, f"{XAVIER}-2", "nano-32.7.4-2"
    ),
}
FLEETS = {
    "few": (f"{XAVIER}:2", NX, NANO),
    "many": (
        *(f"{XAVIER}:5", f"{NX}:3", f"{NANO}:3", "agx-orin-35.4.1:3", "nano-32.7.4:2"),
        *("thor-38.4.0:2", "orin-nx-36.4.3", "orin-nx-39.2.0"),
    ),
}


def reported(result, **wanted):
    return {
        name: {one["key"] for one in host["differences"] if wanted.items() <= one.items()}
        for name, host in result.hosts.items()
    }


def difference(result, host, key):
    (found,) = (one for one in result.hosts[host]["differences"] if one["key"] == key)
    return found


def declare(work, host, **more):
    profile = host.rpartition("-")[0]
    release = profile.rpartition("-")[2]
    work.declare(host, jetson_l4t=release, **POWERED.get(profile, {}), **more)


@pytest.mark.parametrize("size", ["few", pytest.param("many", marks=pytest.mark.long)])
def test_drift_is_found_then_known_then_mended_or_explained(start_lab, tmp_path, size):
    work = Workspace(start_lab(*FLEETS[size]), tmp_path)
    play, hosts = work.playbook(TASKS), work.lab.hosts
    where = {name: getattr(kind, size) for name, kind in KINDS.items()}
    assert (len(KINDS), len(hosts)) == (15, {"few": 4, "many": 20}[size])
    for host in hosts:
        declare(work, host)
    work.apply(play, "--no-canary").expect(0)

    planted, unmendable = {host: set() for host in hosts}, {host: set() for host in hosts}
    for name, kind in KINDS.items():
        work.sh(f"set -e; {kind.script}", where[name])
        planted[where[name]] |= set(kind.keys)
        unmendable[where[name]] |= set() if kind.mendable else set(kind.keys)
    declare(work, where["declaration"], site="south")
    work.declare(jetson_gates=[command_gate("true")])
    upgraded = where["bsp"]
    # A reboot moves nothing that is watched.
    work.lab.reboot(next(host for host in hosts if not planted[host]))

    first = work.run("drift", play, "--fail-on", "new").expect(3)
    found = reported(first, new=True, status="drifted")
    assert planted[upgraded] <= found[upgraded]
    planted[upgraded] = unmendable[upgraded] = found[upgraded]
    assert found == reported(first) == planted
    assert first.statuses == {host: "drifted" if planted[host] else "ok" for host in hosts}
    assert {name for name, host in first.hosts.items() if host["news"]} == set(where.values())
    assert difference(first, where["declaration"], "task:Name the site")["moved"] == "declaration"
    assert difference(first, where["one byte"], "task:Configure")["moved"] == "board"
    assert "isolcpus=2" in difference(first, where["boot options"], "extlinux")["diff"]
    stray = difference(first, where["package"], "package:cuda-compat-11-8")
    assert stray["caused_by"].startswith("apt-get -y install cuda-compat-11-8 (")
    release = difference(first, upgraded, "l4t")
    assert (release["expected"], release["found"]) == ("32.7.2", "32.7.4")
    assert release["caused_by"].startswith("apt-get -y upgrade (")

    second = work.run("drift", play, "--fail-on", "new").expect(0)
    assert reported(second, new=False) == planted
    assert not any(host["news"] for host in second.hosts.values())
    assert difference(second, upgraded, "l4t") == {**release, "new": False}

    fixed = work.run("drift", play, "--fix").expect(3)
    assert reported(fixed, outcome="mended") == {host: planted[host] - unmendable[host] for host in hosts}
    assert reported(fixed, outcome=None) == unmendable
    for name, kind in KINDS.items():
        if kind.mendable:
            assert [gate["status"] for gate in fixed.hosts[where[name]]["gates"]] in (["passed"], [])
        else:
            assert difference(fixed, where[name], kind.keys[0])["remedy"]
    assert fixed.hosts[where["one byte"]]["gates"]
    assert "jetson_bsp_downgrade" in difference(fixed, upgraded, PIN)["remedy"]
    assert work.sh("cat /opt/app.conf", where["one byte"]) == "threshold=0.50"
    assert "MODE_15W" in work.sh("nvpmodel -q", where["power mode"])

    # Field case B: beside a sound board, and beside its own past, the BSP comes first.
    for other in (f"{XAVIER}-1", f"{upgraded}@good"):
        compared = jetprov("diff", work.inventory, other, upgraded).expect(0)
        assert compared.stdout.splitlines()[1] == "  l4t: 32.7.2 -> 32.7.4"
