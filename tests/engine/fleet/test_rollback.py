"""`rollback`, the journal behind it, and changes that revert by themselves."""

import json

import pytest

from tests.driving import command_gate, finish

pytestmark = pytest.mark.memory

BOARDS = ["agx-xavier-32.7.2"]
STATE = "cd /opt/app && find . -printf '%p %y %m %u %l\\n' | sort && cat setting"
MANY = """
    - copy: {dest: /opt/app/setting, content: new, mode: "0600"}
      notify: note
    - file: {path: /opt/app/tree, state: absent}
    - file: {path: /opt/app/a/b, state: directory, owner: nvidia}
    - file: {path: /opt/app/link, src: /opt/app/setting, state: link}
    - file: {path: /opt/app/kept, mode: "0700", owner: nvidia}
"""
NOTE = "- {name: note, shell: cat /opt/app/setting >> /var/lib/jetprov/seen}"
SETTING = "- copy: {{dest: /opt/app/setting, content: {}}}\n"
SSHD_EXTRA = "/etc/ssh/sshd_config.d/00-test.conf"


@pytest.mark.lab
def test_rollback_restores_everything_and_runs_the_handlers_again_without_the_playbook(work):
    work.sh(
        "cd /opt/app; printf old > setting; mkdir -p tree/deep; touch tree/deep/file kept; chown nvidia tree"
    )
    before = work.sh(STATE)
    applied = work.apply(work.playbook(MANY, NOTE)).expect(0)
    work.apply(work.playbook(MANY + "    - {command: /bin/false, changed_when: false}", NOTE)).expect(1)
    result = work.run("rollback").expect(0)
    assert (result.host["status"], result.report["undone_run"]) == ("rolled_back", applied.report["run_id"])
    assert work.sh(STATE) == before
    assert work.sh("cat /var/lib/jetprov/seen") == "newold"
    assert work.run("rollback").expect(0).host["message"] == "no run is left to undo"


def test_rollback_leaves_someone_elses_edit_alone_unless_forced(work):
    work.sh("printf old > /opt/app/setting")
    work.apply(work.playbook(SETTING.format("new") + "- copy: {dest: /opt/app/other, content: x}")).expect(0)
    work.sh("printf own > /opt/app/setting")
    refused = work.run("rollback").expect(1)
    assert "/opt/app/setting" in refused.host["message"]
    assert work.sh("cat /opt/app/setting /opt/app/other") == "ownx"
    work.run("rollback", "--force").expect(0)
    assert work.sh("cat /opt/app/*") == "old"


def test_named_runs_are_undone_newest_first(work):
    first, second = (
        work.apply(work.playbook(SETTING.format(text))).report["run_id"] for text in ("one", "two")
    )
    work.run("rollback", "--run", first).expect(1)
    work.run("rollback", "--run", second).expect(0)
    work.run("rollback", "--run", first).expect(0)
    assert work.sh("ls /opt/app") == ""
    assert second in work.run("rollback", "--run", "../../etc").expect(1).host["remedy"]


def test_rollback_stops_at_a_command_and_fails_when_a_gate_does(work):
    work.apply(work.playbook("- {name: command, command: /bin/true}\n" + SETTING.format("new"))).expect(0)
    assert work.run("rollback").expect(1).host["remaining"] == ["command"]
    work.declare(jetson_gates=[command_gate("test -e /opt/app/setting")])
    work.apply(work.playbook(SETTING.format("new"))).expect(0)
    assert "gate 'app' fails" in work.run("rollback").expect(1).host["message"]


def test_a_run_that_ended_in_a_failed_command_can_be_rolled_back(work):
    work.apply(work.playbook(SETTING.format("new") + "- command: /bin/false")).expect(1)
    work.run("rollback").expect(0)
    assert work.sh("ls /opt/app") == ""


def test_the_journal_is_private_versioned_and_bounded(work):
    work.sh("for n in $(seq 10 25); do mkdir -p /var/lib/jetprov/journal/200001$n/0001; done")
    work.sh("truncate -s 2G /var/lib/jetprov/journal/20000122/0001/saved-0")
    run = work.apply(work.playbook(SETTING.format("new"))).expect(0).report["run_id"]
    assert work.sh("ls /var/lib/jetprov/journal").split() == [
        "20000123",
        "20000124",
        "20000125",
        run,
        "status.json",
    ]
    record = f"/var/lib/jetprov/journal/{run}/0001/record.json"
    assert work.sh(f"stat -c %a {record} /var/lib/jetprov/journal/{run}").split() == ["600", "700"]
    assert json.loads(work.sh(f"cat {record}"))["format"] == 1
    work.sh(f'sed -i \'s/"format": 1/"format": 2/\' {record}')
    assert "newer jetprov" in work.run("rollback").expect(1).host["message"]


def test_a_journal_of_format_1_still_opens(work):
    """Written out in full, so that a change of the format cannot pass unnoticed."""
    folder = "/var/lib/jetprov/journal/20261225-120000.000-0000/0001"
    restore = {"verb": "restore", "path": "/opt/app/setting", "from": f"{folder}/saved-0"}
    run = {"verb": "run", "argv": ["touch", "/opt/app/ran"], "timeout": 60, "stdin": "", "cwd": None}
    run |= {
        "environment": {},
        "expand": False,
        "check": True,
        "reboot_prompt": None,
        "label": None,
        "user": None,
    }
    record = {"format": 1, "task": "old", "module": "copy", "is_handler": False, "state": "applied"}
    record |= {"witnesses": [], "left_as": {}, "cursor": {"undo": 0, "repeat": 0}}
    copy = record | {"undo": [restore | {"with_contents": False, "intended": None}], "repeat": []}
    restart = record | {"undo": [], "repeat": [run]}
    work.sh(f"""
        mkdir -p {folder} && cd {folder} && mkdir ../0002 && printf old > saved-0
        echo '{json.dumps(copy)}' > record.json
        echo '{json.dumps(restart)}' > ../0002/record.json
    """)
    work.run("rollback").expect(0)
    assert work.sh("cat /opt/app/setting /opt/app/ran") == "old"


def lock_out(work, setting, seconds):
    tasks = f"""
        - name: sshd
          copy: {{dest: {SSHD_EXTRA}, content: {setting}}}
          notify: reload
          confirm_within: {seconds}
        - {{name: later, copy: {{dest: /opt/app/later, content: x}}}}
    """
    return work.playbook(tasks, "- {name: reload, systemd: {name: ssh, state: restarted}}")


@pytest.mark.lab
def test_a_change_that_locks_jetprov_out_is_reverted_by_the_board(work):
    result = work.apply(lock_out(work, "DenyUsers nvidia", 8)).expect(1)
    assert (result.host["status"], result.tasks["sshd"]) == ("rolled_back", "undone")
    assert "later" not in result.tasks
    work.wait_for(
        f"! ls {SSHD_EXTRA} && ! ls /var/lib/jetprov/revert && ! ls /etc/systemd/system/jetprov-revert*"
    )


@pytest.mark.lab
def test_the_board_reverts_with_no_controller_even_across_a_power_loss(work):
    running = work.start(lock_out(work, "DenyUsers nvidia", 10))
    work.wait_for("grep -qs applied /var/lib/jetprov/journal/*/0002/record.json")
    running.kill()
    finish(running)
    work.lab.fault(work.lab.hosts[0], "power-loss")
    work.wait_for(f"! ls {SSHD_EXTRA} && ! ls /var/lib/jetprov/revert")
    work.run("facts").expect(0)


@pytest.mark.lab
def test_a_confirmed_change_stays_and_leaves_nothing_armed(work):
    work.apply(lock_out(work, "MaxAuthTries 5", 120)).expect(0)
    assert work.sh(f"cat {SSHD_EXTRA}; rm {SSHD_EXTRA}") == "MaxAuthTries 5"
    assert work.sh("ls /var/lib/jetprov /etc/systemd/system/jetprov-revert*", check=False).split()[1:] == [
        "journal",
        "records",
    ]


def test_confirm_within_refuses_what_cannot_be_undone(work):
    result = work.apply(work.playbook("- {command: touch /opt/app/ran, confirm_within: 30}")).expect(1)
    assert "undo" in result.host["remedy"]
    assert work.sh("ls /opt/app") == ""
