"""The Python API, and the example plug-in, really installed."""

import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest

from jetprov import api
from tests.driving import command_gate

BOARDS = ["orin-nano-36.4.3"]
PLUGIN = Path(__file__).parents[1] / "examples" / "plugin"


def test_a_program_plans_applies_and_reads_the_report(work):
    (name,) = work.lab.hosts
    work.declare(jetson_gates=[command_gate("! grep -s bad /opt/app/conf")])
    playbook = work.playbook('- copy: {dest: /opt/app/conf, content: "{{ text }}"}')
    boards = api.load(work.inventory, playbook, extra_vars={"text": "good"})
    assert boards.hosts == [name]
    assert boards.plan().hosts[name].status == "changed"
    assert work.sh("ls /opt/app") == ""
    applied = boards.apply()
    assert applied.exit_code == api.ExitCode.OK
    assert boards.drift().hosts[name].status == "ok"

    report = api.load(work.inventory, playbook, extra_vars={"text": "bad"}).apply()
    assert (report.exit_code, report.hosts[name].status) == (1, "rolled_back")
    assert "rolled" in api.render(report, "markdown")
    assert work.sh("cat /opt/app/conf") == "good"
    assert boards.facts().hosts[name].facts["jetson"]["l4t"] == "36.4.3"
    assert boards.audit(fail_on="error").exit_code == 0
    assert boards.rollback(applied.run_id).hosts[name].status == "rolled_back"
    assert work.sh("ls /opt/app") == ""


@pytest.mark.memory
def test_a_program_has_the_safety_options_of_the_command_line(work):
    (name,) = work.lab.hosts
    work.declare(jetson_gates=[command_gate("false") | {"name": "broken"}])
    boards = api.load(
        work.inventory, work.playbook("- copy: {dest: /opt/app/conf, content: x}"), skip_gates="broken"
    )
    applied = boards.apply(canary=name, max_failures=0, retry_rejected=True)
    assert (applied.exit_code, applied.skipped_gates, applied.hosts[name].canary) == (0, ["broken"], True)
    work.sh("echo y > /opt/app/conf")
    assert boards.drift(fix=True, no_canary=True).exit_code == 0
    assert work.sh("cat /opt/app/conf") == "x"
    for call, options, words in (
        (boards.apply, {"no_canary": True, "soak": 5}, "contradicts"),
        (boards.apply, {"max_failures": "some"}, "whole number"),
        (boards.drift, {"retry_rejected": True}, "is for --fix"),
    ):
        with pytest.raises(api.InputError, match=words):
            call(**options)
    with pytest.raises(TypeError, match="canaries"):
        boards.apply(canaries=name)


def test_a_mistake_is_raised_with_its_place(tmp_path):
    (tmp_path / "inventory.yml").write_text("all:\n  hots: {}\n")
    with pytest.raises(api.InputError, match=r"inventory\.yml:2"):
        api.load(tmp_path / "inventory.yml")


def test_a_wrong_argument_is_refused_before_any_board_is_reached(tmp_path):
    (inventory := tmp_path / "inventory.yml").write_text("all: {hosts: {cam: }}")
    waiver = {"rule": "low-disk", "reason": "new disks", "expires": date(2027, 3, 31)}
    boards = api.load(inventory, extra_vars={"jetson_waivers": [waiver]})
    with pytest.raises(api.InputError, match="not 'warn'"):
        boards.audit(fail_on="warn")
    with pytest.raises(api.InputError, match="cannot hold a set"):
        api.load(inventory, extra_vars={"names": {"a"}})
    with pytest.raises(api.InputError, match="no format 'md'"):
        api.render(api.Report(command="plan", run_id="1", hosts={}), "md")


def test_a_package_adds_a_module_a_gate_and_a_rule(work, monkeypatch):
    site = work.folder / "site"
    uv = Path(sys.executable).with_name("uv")
    subprocess.run(
        [uv, "pip", "install", "-q", "--python", sys.executable, "--target", site, PLUGIN], check=True
    )
    unit = "[Service]\nEnvironment=enableCamPclLogs=1\nExecStart=/bin/true"
    work.sh(f"touch /dev/video0; echo '{unit}' > /etc/systemd/system/nvargus-daemon.service")
    work.declare(jetson_gates=[{"name": "eyes", "type": "cameras", "min": 1}])
    playbook = work.playbook("""
        - {name: Expose, camera_exposure: {microseconds: 800, path: /opt/app/exposure}}
        - {name: Unplug, file: {path: /dev/video0, state: absent}}
    """)
    monkeypatch.setenv("PYTHONPATH", str(site))

    assert work.apply(playbook).expect(1).tasks == {"Expose": "undone", "Unplug": "undone"}
    assert work.sh("ls /opt/app") == ""
    findings = work.run("audit").expect(3).host["findings"]
    assert "argus-left-debugging" in [finding["rule"] for finding in findings]
