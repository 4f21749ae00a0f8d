"""An undo destroys nothing that jetprov did not write."""

from pathlib import Path

import pytest

from tests.ansible import describe
from tests.driving import command_gate

BOARDS = ["nano-32.7.4"]
HELPERS = Path(describe.__file__).with_name("helpers.sh").read_text()
BREAKS = "- {name: breaks, copy: {dest: /opt/app/bad, content: x}}\n"
SETTING = "- {name: setting, copy: {dest: /opt/app/setting, content: new}}\n"
ENABLE = "- {name: enable, systemd: {name: app, enabled: true, state: started}}\n"
KEPT = "cat /var/lib/jetprov/kept/*/*"
MODE = "stat -c %a /opt/app/setting"


def undone_after(work, tasks, meddling):
    """Applies the tasks and one that breaks a gate. Someone else acts just before the undo."""
    once = f"test -e /opt/met || {{ touch /opt/met; cd /opt/app; {meddling}; }}"
    work.declare(jetson_gates=[command_gate(f"! test -e /opt/app/bad || {{ {once}; false; }}")])
    return work.apply(work.playbook(tasks + BREAKS)).expect(1)


def warnings(result):
    return "\n".join(one["message"] for one in result.host["findings"] if one["rule"] == "undo-incomplete")


# The board before, the tasks, what someone else does, a question with its answer, and what is named.
CASES = {
    "touched": ("", "- file: {path: /opt/app/db, state: touch}\n", "printf rows >db", "cat db", "rows", "db"),
    "touched again": (
        "printf old >db; touch -d 2001-01-01 db",
        "- file: {path: /opt/app/db, state: touch}\n",
        "printf rows >>db",
        "find db -newermt 2002-01-01 -exec cat {} +",
        "oldrows",
        "db",
    ),
    "a line edited": (
        "echo a >list",
        "- lineinfile: {path: /opt/app/list, line: b}\n",
        "echo c >>list",
        "xargs <list",
        "a b c",
        "list",
    ),
    "edited twice": (
        "echo a >list",
        "- lineinfile: {path: /opt/app/list, line: '{{ item }}'}\n  loop: [b, c]\n",
        "echo d >>list",
        "xargs <list",
        "a b c d",
        "list",
    ),
    "deleted": ("printf old >setting", SETTING, "rm setting", "ls", "", "setting"),
    "given a mode": (
        "printf old >setting",
        SETTING,
        "chmod 604 setting",
        f"cat setting; {MODE}",
        "old604",
        "setting",
    ),
    "a mode changed again": (
        "printf old >setting",
        "- file: {path: /opt/app/setting, mode: '0600', owner: nvidia}\n",
        "chmod 604 setting",
        "stat -c %a-%u setting",
        "604-0",
        "setting",
    ),
    "the old file written to": (
        "printf old >setting; ln setting /opt/open",
        SETTING,
        "printf er >>/opt/open",
        "cat setting",
        "older",
        "setting",
    ),
    "both files written to": (
        "printf old >setting; ln setting /opt/open",
        SETTING,
        "printf er | tee -a /opt/open >>setting",
        f"cat setting; {KEPT}",
        "newerolder",
        "setting",
    ),
    "in a new folder": (
        "",
        "- file: {path: /opt/app/data, state: directory}\n",
        "printf rows >data/db",
        "cat data/db",
        "rows",
        "data",
    ),
    "in a temporary folder": (
        "",
        "- tempfile: {path: /opt/app, state: directory}\n",
        "cd ansible*; printf rows >db",
        "cat */db",
        "rows",
        "ansible",
    ),
    "a removed folder made again": (
        "mkdir data; touch data/old",
        "- file: {path: /opt/app/data, state: absent}\n",
        "mkdir data; printf rows >data/db",
        "cat data/db",
        "rows",
        "data/db",
    ),
    "a link replaced by a file": (
        "",
        "- file: {path: /opt/app/link, src: /opt, state: link}\n",
        "rm link; printf rows >link",
        "cat link",
        "rows",
        "link",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_automatic_undo_keeps_and_names_what_someone_else_has_changed(memory, case):
    before, tasks, meddling, question, answer, named = CASES[case]
    memory.sh(f"cd /opt/app; {before}")
    result = undone_after(memory, tasks, meddling)
    assert memory.sh(f"cd /opt/app; {question}") == answer
    assert f"/opt/app/{named}" in warnings(result)
    assert result.tasks["breaks"] == "undone"


@pytest.mark.parametrize("case", [case for case in CASES if case != "in a new folder"])
def test_rollback_refuses_until_it_is_forced(memory, case):
    before, tasks, meddling, _, _, named = CASES[case]
    memory.sh(f"cd /opt/app; {before}")
    names = memory.sh("ls /opt/app")
    memory.apply(memory.playbook(tasks + BREAKS)).expect(0)
    memory.sh(f"cd /opt/app; {meddling}")
    files = memory.board.files("/opt/app")
    assert f"/opt/app/{named}" in memory.run("rollback").expect(1).host["message"]
    assert memory.board.files("/opt/app") == files
    memory.run("rollback", "--force").expect(0)
    assert memory.sh("ls /opt/app") == names


@pytest.mark.parametrize(
    ("before", "tasks", "meddling"),
    [
        ("printf old >setting", SETTING, "printf old >setting"),
        ("", SETTING, "rm setting"),
        ("mkdir data; touch data/old", "- file: {path: /opt/app/data, state: absent}\n", "mkdir data"),
    ],
)
def test_what_holds_nobodys_work_is_undone_without_a_word(memory, before, tasks, meddling):
    memory.sh(f"cd /opt/app; {before}")
    files = memory.board.files("/opt/app")
    result = undone_after(memory, tasks, meddling)
    assert (result.host["status"], result.host["remaining"], warnings(result)) == ("rolled_back", [], "")
    assert memory.board.files("/opt/app") == files


def test_a_harmful_change_that_had_to_stay_is_a_failure_and_force_finishes_its_undo(memory):
    memory.sh("printf old > /opt/app/setting")
    gate = "cd /opt/app; ! grep -q new setting || { grep -q own setting || printf own >>setting; false; }"
    memory.declare(jetson_gates=[command_gate(gate)])
    result = memory.apply(memory.playbook(SETTING)).expect(1)
    assert (result.host["status"], result.host["remaining"]) == ("failed", ["setting"])
    assert result.tasks["setting"] == "changed"
    memory.run("rollback").expect(1)
    assert "/var/lib/jetprov/kept/" in warnings(memory.run("rollback", "--force").expect(0))
    assert memory.sh(f"cat /opt/app/setting; {KEPT}") == "oldnewown"


def test_an_edit_between_two_changes_of_one_file_is_seen(memory):
    edits = "- lineinfile: {path: /opt/app/list, line: %s, create: true}\n"
    memory.declare(jetson_gates=[command_gate('cd /opt/app; test "$(cat list)" != a || echo own >>list')])
    memory.apply(memory.playbook(edits % "a" + edits % "b")).expect(0)
    assert "/opt/app/list" in memory.run("rollback").expect(1).host["message"]
    assert memory.sh("xargs </opt/app/list") == "a own b"


def test_an_interrupted_undo_keeps_what_was_written_before_it_is_finished(memory):
    memory.apply(memory.playbook("- file: {path: /opt/app/db, state: touch}\n" + SETTING)).expect(0)
    memory.board.fault_at(lambda request: request["verb"] == "replay" and request["entry"] == 1, "power-loss")
    memory.run("rollback").expect(4)
    memory.sh("printf rows > /opt/app/db")
    memory.run("rollback").expect(1)
    assert memory.board.files("/opt/app") == {"db": "rows"}


def test_a_unit_keeps_the_enablement_that_someone_else_gave_it(memory):
    memory.board.service("app", started=False)
    memory.sh("systemctl disable app")
    result = undone_after(memory, ENABLE, "systemctl disable app")
    assert "the enablement of app" in warnings(result)
    assert memory.board.systemd.unit("app").state == "inactive"
    memory.declare()
    memory.apply(memory.playbook(ENABLE)).expect(0)
    memory.sh("systemctl disable app")
    assert "the enablement of app" in memory.run("rollback").expect(1).host["message"]


def test_packages_accounts_and_crontabs_that_a_colleague_has_changed_stop_a_rollback(work):
    work.sh(f"""{HELPERS}
        for version in 1.0 2.0; do deb /srv/debs tool $version; done; offer /srv/debs
        mkdir -p /var/spool/cron/crontabs; useradd -m camera
    """)
    tasks = """
        - apt: {name: tool=1.0}
        - cron: {name: ours, job: "true", user: root}
        - user: {name: camera, password: "*", comment: Ours}
    """
    work.apply(work.playbook(tasks)).expect(0)
    work.sh("""
        apt-get install -qy tool=2.0; usermod -p '$6$theirs' camera
        (crontab -l; echo '* * * * * theirs') >/run/table; crontab /run/table
    """)
    message = work.run("rollback").expect(1).host["message"]
    assert message.endswith(": the package tool, the crontab of root, the password of camera")
    assert work.sh("dpkg-query -W -f '${Version}' tool") == "2.0"
    work.run("rollback", "--force").expect(0)
    assert work.sh("dpkg -s tool | grep 'ok installed'; crontab -l", check=False) == ""


def test_the_boards_own_revert_restores_access_and_sets_the_other_version_aside(work):
    extra = "/etc/ssh/sshd_config.d/00-test.conf"
    tasks = f"""
        - copy: {{dest: {extra}, content: "DenyUsers nvidia\\n"}}
          notify: [meddle, reload]
          confirm_within: 6
    """
    handlers = f"""
        - {{name: meddle, shell: "echo '# theirs' >>{extra}", args: {{removes: {extra}}}, no_log: true}}
        - {{name: reload, systemd: {{name: ssh, state: restarted}}}}
    """
    assert work.apply(work.playbook(tasks, handlers)).expect(1).host["status"] == "rolled_back"
    work.wait_for(f"! ls {extra}")
    assert work.sh(KEPT) == "DenyUsers nvidia\n# theirs"
