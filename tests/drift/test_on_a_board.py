"""drift, the last good state, adopt and history, on one board."""

import json
import subprocess

import pytest
import yaml

from jetprov.lab.profiles import profile_names
from tests.driving import JETPROV, Workspace, command_gate, jetprov

BOARDS = ("xavier-nx-35.4.1",)
HOST = "xavier-nx-35.4.1-1"
STRAY = "file:/etc/sysctl.d/stray.conf"
# The records of the login itself.
WRITTEN_SINCE = "find / -xdev -cnewer /run/mark ! -path '/var/log/*' ! -path '/run*' ! -path '/tmp'"


def differences(result):
    return {one["key"]: one for one in result.host["differences"]}


def test_drift_writes_nothing_stops_nothing_and_goes_on_after_trouble(work):
    work.sh(r"printf '[Service]\nExecStart=/bin/sleep 600\n' > /run/systemd/system/work.service")
    work.sh("systemctl start work; mkdir -m 700 /opt/app/closed; touch /opt/app/closed/file")
    work.declare(
        jetson_gates=[
            command_gate("touch /opt/app/probed", name="pausing", pause_services="work"),
            command_gate("false", name="failing"),
        ]
    )
    play = work.playbook(
        """
        - {name: always, command: touch /opt/app/always, check_mode: false}
        - {name: asked, command: echo yes, check_mode: false, changed_when: false, register: said}
        - {name: litter, tempfile: {path: /opt/app}, check_mode: false, changed_when: false}
        - {name: job, command: touch /opt/app/job, async: 9, poll: 0, check_mode: false, changed_when: false}
        - {name: closed, copy: {content: x, dest: /opt/app/closed/file}, become: false}
        - {name: no unit, systemd: {name: absent, state: started}}
        - {name: restart, systemd: {name: work, state: restarted, daemon_reload: true}}
        - {name: file, copy: {content: "{{ said.stdout }}", dest: /opt/app/file}, notify: handler}
        """,
        handlers="- {name: handler, command: touch /opt/app/handled}",
    )
    # sudo's own mark, which it leaves at its first use.
    work.sh("touch ~nvidia/.sudo_as_admin_successful")
    process = work.sh("systemctl show -p MainPID work; touch /run/mark")
    found = differences(work.run("drift", play, "--gates").expect(3))
    assert work.sh(WRITTEN_SINCE) == ""
    assert work.sh("systemctl show -p MainPID work") == process
    assert {key: one["status"] for key, one in found.items()} == {
        "task:always": "not_checkable",
        "task:litter": "not_checkable",
        "task:job": "not_checkable",
        "task:closed": "unreadable",
        "task:no unit": "drifted",
        "task:restart": "not_checkable",
        "task:file": "drifted",
        "gate:pausing": "unreadable",
        "gate:failing": "drifted",
    }
    assert "--allow-pause" in found["gate:pausing"]["remedy"]
    assert not found["task:file"]["fixable"]

    paused = work.run("drift", "--gates", "--allow-pause", "--skip-gate", "failing").expect(0)
    assert paused.host["gates"][0]["status"] == "passed"
    assert "/opt/app/probed" in work.sh(WRITTEN_SINCE)
    work.sh("systemctl is-active work && systemctl stop work")


def test_a_board_that_nobody_has_vouched_for_is_held_to_its_first_sight(work):
    assert [one["rule"] for one in work.run("drift").expect(0).host["findings"]] == ["no-good-state"]
    work.sh("echo '# by hand' > /etc/sysctl.d/stray.conf; apt-mark hold sudo")
    # Nobody reads this one.
    unread = subprocess.Popen([JETPROV, "drift", work.inventory], stdout=subprocess.PIPE)
    unread.stdout.close()
    unread.wait()
    assert set(differences(work.run("drift", "--fail-on", "new").expect(3))) == {STRAY, "holds"}
    compared = work.run("diff", f"{HOST}@good", HOST).expect(0).report
    work.sh("rm /etc/sysctl.d/stray.conf; apt-mark unhold sudo")
    assert len(compared["hosts"][HOST]["differences"]) == 2
    assert work.run("report").report == compared


@pytest.mark.memory
def test_only_a_whole_apply_vouches_for_a_board_and_says_what_for(work):
    play = work.playbook(
        "- {copy: {content: '# {{ n | default(1) }}', dest: /etc/sysctl.d/ours.conf}, tags: ours}"
    )
    work.apply(play).expect(0)
    work.sh("echo '# by hand' > /etc/sysctl.d/stray.conf")
    work.apply(play, "--tags", "ours", "-e", "n=2").expect(0)
    work.run("rollback", play).expect(0)
    work.apply().expect(0)
    assert list(differences(work.run("drift", play).expect(3))) == [STRAY]

    work.sh("echo '# again' > /etc/sysctl.d/stray.conf")
    told = jetprov("apply", work.inventory, play).expect(0).stdout
    assert f"last good state from now on:\n    {STRAY}: none -> " in told
    assert jetprov("drift", work.inventory, play, "--quiet").expect(0).stdout == ""

    work.sh("rm /etc/sysctl.d/stray.conf")
    assert differences(work.run("drift", play, "--accept").expect(0))[STRAY]["outcome"] == "accepted"
    history = json.loads(jetprov("history", work.inventory, HOST, "--json").expect(0).stdout)
    assert history["last_good"]["run_id"] == history["timeline"][-1]["run_id"]
    assert [[one["key"] for one in event["changes"]] for event in history["timeline"][-3:]] == [
        [STRAY],
        [],
        [STRAY],
    ]


@pytest.mark.memory
def test_a_fix_does_not_take_in_someone_elses_line(work):
    play = work.playbook("- {name: ours, lineinfile: {path: /etc/rc.local, line: '# ours', create: true}}")
    work.apply(play).expect(0)
    work.sh("echo '# theirs' > /etc/rc.local")
    found = differences(work.run("drift", play, "--fix").expect(3))
    assert {key: one["outcome"] for key, one in found.items()} == {
        "task:ours": "mended",
        "file:/etc/rc.local": None,
    }


@pytest.mark.memory
def test_a_fix_does_not_take_in_a_foreign_line_of_a_file_that_it_edits(work):
    conf = "/etc/apt/sources.list.d/nvidia-l4t-apt-source.list"
    play = work.playbook(f"- {{name: ours, lineinfile: {{path: {conf}, line: '# ours', create: true}}}}")
    work.apply(play).expect(0)
    work.sh(f"sed -i 's/# ours/# theirs/' {conf}")
    found = differences(work.run("drift", play, "--fix").expect(3))
    work.sh(f"sed -i '/# ours/d; /# theirs/d' {conf}")
    assert {key: one["outcome"] for key, one in found.items()} == {"task:ours": "mended", "apt_source": None}


@pytest.mark.long
def test_the_reboot_that_an_apply_asked_for_is_no_drift(start_lab, tmp_path):
    work = Workspace(start_lab("agx-xavier-32.7.2"), tmp_path)
    work.apply().expect(0)
    work.declare(jetson_l4t="32.7.4", jetson_bsp_upgrade=True)
    assert "staged" in work.apply().expect(3).host["message"]
    work.lab.reboot(work.lab.hosts[0])
    assert "last_good" not in {one["against"] for one in work.run("drift").host["differences"]}


@pytest.mark.memory
def test_an_offline_board_and_hostile_text(work):
    name = "x\x1bc');DROP(TABLE)runs;--"
    inventory = yaml.safe_load(work.inventory.read_text())
    inventory["all"]["hosts"] = {name: inventory["all"]["hosts"][HOST]}
    work.write("inventory.yml", yaml.safe_dump(inventory))
    work.run("drift", "--accept").expect(0)
    work.sh(r"""printf '# [red]\033[2J\377\n' >> /boot/extlinux/extlinux.conf
        touch "/etc/sysctl.d/[red]'; \$(reboot) x" "$(printf '/etc/sysctl.d/\377')" """)
    for words in (("drift",), ("history", name)):
        shown = jetprov(words[0], work.inventory, *words[1:]).stdout
        assert "\x1b" not in shown
        assert "+# [red]\\x1b[2J" in shown
        assert "file:/etc/sysctl.d/[red]'; $(reboot) x" in shown
    work.sh("sed -i '$d' /boot/extlinux/extlinux.conf; rm /etc/sysctl.d/*reboot* /etc/sysctl.d/?")

    work.lab.fault(HOST, "cut-link")
    try:
        offline = work.run("drift", "--offline-grace", "3d").expect(0).host
    finally:
        work.lab.fault(HOST, "clear")
    assert (offline["status"], offline["news"]) == ("unreachable", False)
    assert offline["last_seen"]


def adopt_and_plan(work, host, *flags):
    adopted = work.run("adopt", host, *flags).expect(0).report["variables"]
    assert yaml.safe_load((work.folder / f"host_vars/{host}.yml").read_text()) == adopted
    planned = work.plan("--limit", host).expect(0)
    assert [task["status"] for task in planned.host["tasks"][:2]] == ["ok", "ok"]
    assert planned.host["status"] == "ok"
    return adopted


def test_a_plan_is_empty_on_an_adopted_board(work):
    work.sh("nvpmodel -m 8; jetson_clocks; head -c 20 /opt/models/resnet50-gpu.engine > /opt/app/cut.engine")
    adopted = adopt_and_plan(work, HOST)
    assert (adopted["jetson_l4t"], adopted["jetson_power_mode"]) == ("35.4.1", "MODE_20W_6CORE")
    assert adopted["jetson_bsp_pin"] is False
    assert "jetson_clocks" not in adopted
    gates = {(gate["type"], gate["engine"]) for gate in adopted["jetson_gates"]}
    assert {
        ("latency", "/opt/models/resnet50-gpu.engine"),
        ("dla_active", "/opt/models/yolo-dla.engine"),
    } < gates
    file = work.folder / f"host_vars/{HOST}.yml"
    assert "Left out: /opt/app/cut.engine is incomplete" in file.read_text()

    work.declare(HOST, jetson_l4t="35.4.1", jetson_clocks=True)
    own = file.read_text()
    assert "--force" in work.run("adopt", HOST).expect(2).stderr
    assert file.read_text() == own
    work.apply().expect(0)
    adopted = adopt_and_plan(work, HOST, "--force")
    assert (adopted["jetson_clocks"], "jetson_bsp_pin" in adopted) == (True, False)
    assert file.with_name(f"{HOST}.yml~").read_text() == own


@pytest.mark.long
@pytest.mark.parametrize("profile", profile_names())
def test_every_profile_can_be_adopted(start_lab, tmp_path, profile):
    work = Workspace(start_lab(profile), tmp_path)
    assert adopt_and_plan(work, f"{profile}-1")["jetson_l4t"] == profile.rpartition("-")[2]


@pytest.mark.long
@pytest.mark.parametrize("profile", ["agx-xavier-32.7.2", "agx-orin-35.4.1", "orin-nx-39.2.0", "thor-38.4.0"])
def test_the_proposed_gates_pass(start_lab, tmp_path, profile):
    work = Workspace(start_lab(profile), tmp_path)
    work.run("adopt", f"{profile}-1").expect(0)
    assert "passed" in {gate["status"] for gate in work.run("drift", "--gates").expect(0).host["gates"]}
