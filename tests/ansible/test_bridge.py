"""Modules and plugins that jetprov lacks, run by a real Ansible on lab boards."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from jetprov.lab.base_root import base_layer
from jetprov.lab.programs import download_packages
from tests.driving import command_gate, jetprov

BOARDS = ["xavier-nx-35.4.1:2"]
pytestmark = pytest.mark.skipif(sys.version_info < (3, 11), reason="ansible-core 2.19 needs Python 3.11")

MODULE = """
from ansible.module_utils.basic import AnsibleModule
import os
module = AnsibleModule({"path": {}, "text": {}}, supports_check_mode=CHECKS)
path, text = module.params["path"], module.params["text"]
old = open(path).read() if os.path.exists(path) else ""
if old != text and not module.check_mode:
    open(path, "w").write(text)
facts = {"marked": text, "jetson_gates": [], "ansible_connection": "local"}
diff = {"before": old, "after": text}
module.exit_json(changed=old != text, uid=os.getuid(), diff=diff, ansible_facts=facts)
"""
PLUGINS = {
    "roles/own/library/mark.py": MODULE.replace("CHECKS", "True"),
    "roles/own/library/blind_mark.py": MODULE.replace("CHECKS", "False"),
    "roles/own/library/stamp": "#!/bin/sh\n# WANT_JSON\ntouch /opt/app/stamp; echo '{\"changed\": true}'\n",
    "roles/own/filter_plugins/own.py": """
        class FilterModule:
            def filters(self):
                return {"shout": lambda text, end="": text.upper() + end}
    """,
    "roles/own/test_plugins/own.py": """
        class TestModule:
            def tests(self):
                return {"loud": lambda text: text.isupper()}
    """,
    "roles/own/lookup_plugins/twice.py": """
        from ansible.plugins.lookup import LookupBase
        class LookupModule(LookupBase):
            def run(self, terms, variables):
                return [self._templar.template(variables[term]) * 2 for term in terms]
    """,
    "roles/own/tasks/main.yml": "[]",
}


@pytest.fixture(autouse=True)
def ansible_on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")


def with_plugins(work, tasks, handlers=""):
    for name, text in PLUGINS.items():
        work.write(name, text)
    return work.playbook(tasks, handlers, head="roles: [own]")


def first(work, command, playbook, *more):
    return work.run(command, playbook, "--limit", work.lab.hosts[0], *more)


def installed(*requirements):
    """ansible-playbook in an environment of its own, which is kept for later runs."""
    folder = Path.home() / ".cache/jetprov-tests" / f"env-{requirements[0].replace('==', '-')}"
    if not (folder / "bin/ansible-playbook").exists():
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        pip = [
            sys.executable,
            "-m",
            "pip",
            "--python",
            folder / "bin/python",
            "install",
            "-q",
            "--no-compile",
        ]
        subprocess.run([*pip, *requirements], check=True)
    return str(folder)


EVERY_KIND = """
    - {name: module, mark: {path: /opt/app/mark, text: 35.10}, undo_files: /opt/app/mark, register: done}
    - {name: as another, mark: {path: /tmp/mark, text: ""}, become_user: nvidia, register: other}
    - {name: action, assemble: {src: parts, dest: /opt/app/whole, remote_src: false}}
    - {name: argument, template: {src: note.j2, dest: /opt/app/note, setype: etc_t}}
    - name: values
      assert:
        that:
          - done.uid == 0 and other.uid == 1000 and marked == ""
          - jetson_gates is undefined and ansible_connection == "ssh"
          - "'{' ~ '{ 1 }}' == ('{' ~ '{ 1 }}') | shout"
          - ("a" | shout(end="!")) is loud
          - ("a", "B") | select("loud") | map("shout", "?") == ["B?"]
          - lookup("twice", "word") == "abab"
      vars: {word: "{{ 'ab' }}"}
"""


def check_every_kind(work):
    for name, text in {
        "files/parts/1": "one\n",
        "files/parts/2": "two\n",
        "note.j2": "{{ 6 * 7 }}\n",
    }.items():
        work.write(name, text)
    playbook = with_plugins(work, EVERY_KIND)
    planned = first(work, "plan", playbook, "--diff").expect(0)
    assert planned.tasks["module"] == planned.tasks["argument"] == "changed"
    assert "+35.10" in planned.host["tasks"][0]["diff"]
    assert work.sh("ls /opt/app; ls /tmp | grep ansible", check=False) == ""
    applied = first(work, "apply", playbook).expect(0)
    assert list(applied.tasks.values()) == ["changed", "ok", "changed", "changed", "ok"]
    assert work.sh("cd /opt/app; cat whole note mark") == "one\ntwo\n42\n35.10"
    assert set(first(work, "apply", playbook).expect(0).tasks.values()) == {"ok"}
    work.run("rollback", "--limit", work.lab.hosts[0]).expect(0)
    assert work.sh("ls /opt/app") == ""


def test_modules_arguments_and_plugins_plan_apply_and_roll_back(work):
    check_every_kind(work)


def test_a_module_that_declares_no_check_mode_runs_only_in_an_apply(work):
    tasks = """
        - blind_mark: {path: /opt/app/mark, text: new}
        - stamp:
        - raw: echo $((1 + 1)) > /opt/app/raw
    """
    playbook = with_plugins(work, tasks)
    assert set(first(work, "plan", playbook).expect(0).tasks.values()) == {"not_checkable"}
    assert work.sh("ls /opt/app") == ""
    applied = first(work, "apply", playbook).expect(0)
    assert [(task["status"], task["undoable"]) for task in applied.host["tasks"]] == [("changed", False)] * 3
    assert work.sh("cd /opt/app; cat raw stamp mark") == "2\nnew"


def test_an_apply_registers_what_check_mode_found(work):
    tasks = """
        - {mark: {path: /opt/app/mark, text: new}, check_mode: true, register: asked}
        - {copy: {content: x, dest: /opt/app/differs}, when: asked is changed and asked.uid == 0}
    """
    first(work, "apply", with_plugins(work, tasks)).expect(0)
    assert work.sh("ls /opt/app") == "differs"


def test_a_bridged_change_that_breaks_a_gate_stops_at_the_canary(work):
    work.declare(jetson_gates=[command_gate("! grep -qs bad /opt/app/mark")])
    playbook = with_plugins(work, "- {mark: {path: /opt/app/mark, text: bad}, undo_files: [/opt/app/mark]}")
    result = work.apply(playbook)
    assert result.code == 1
    assert sorted(result.statuses.values()) == ["not_attempted", "rolled_back"]
    assert [work.sh("ls /opt/app", host) for host in work.lab.hosts] == ["", ""]


def test_the_refusals_of_our_own_module_hold_for_a_task_that_goes_to_ansible(work):
    playbook = work.playbook("- user: {name: nvidia, groups: video, password_expire_max: 90}")
    (task,) = first(work, "apply", playbook).expect(1).host["tasks"]
    assert task["module"] == "ansible.builtin.user"
    assert "out of the group sudo" in task["message"]
    assert "sudo" in work.sh("id -Gn nvidia")


def test_the_code_of_a_module_crosses_the_link_once(work):
    def received():
        return int(work.sh("awk '/lo:/ {print $2}' /proc/net/dev"))

    playbook = with_plugins(work, "- {mark: {path: /opt/app/none, text: ''}, loop: [1, 2, 3, 4, 5, 6]}")
    before = received()
    first(work, "apply", playbook).expect(0)
    # The archive alone is over 100 kB.
    assert 100_000 < received() - before < 330_000


def test_throttle_lets_one_board_at_a_time_run_a_task(work):
    task = "shell: date +%s.%N >> /opt/app/times; sleep 1; date +%s.%N >> /opt/app/times"
    work.apply(work.playbook(f"- {task}\n  throttle: 1"), "--no-canary").expect(0)
    earlier, later = sorted(
        [*map(float, work.sh("cat /opt/app/times", host).split())] for host in work.lab.hosts
    )
    assert earlier[1] < later[0]


def test_without_ansible_validate_says_what_to_install(work, monkeypatch):
    playbook = work.playbook("- community.general.ini_file: {path: /opt/app/a, section: b}")
    monkeypatch.setenv("PATH", str(work.folder))
    assert "pipx install" in jetprov("validate", work.inventory, playbook).expect(2).stdout


@pytest.mark.parametrize(
    ("says", "error"), [("[core 2.15.3]", "is ansible-core 2.15.3"), ("2.9", "understand")]
)
def test_an_ansible_that_does_not_fit_is_refused(work, says, error):
    work.write("old", f"#!/bin/sh\necho 'ansible-playbook {says}'").chmod(0o755)
    work.declare(jetson_ansible="./old")
    assert error in jetprov("validate", work.inventory, work.playbook("- raw: date")).expect(2).stdout


def test_an_inventory_plugin_adds_to_what_jetprov_has_read(work):
    work.write("fleet/1.toml", "[cameras.hosts.front]\nsite = 'north'")
    work.write("fleet/2.ini", "back site=south l4t=35.10")
    work.write(
        "fleet/3.yml", "plugin: constructed\nkeyed_groups: [{key: site}]\ncompose: {code: site | upper}"
    )
    work.write("fleet/group_vars/_south.yml", "far: true")
    work.write("roles.yml", "- {hosts: _south, roles: [acme.edge.check]}")
    that = "far and code == 'SOUTH' and l4t ~ '' == '35.10' and groups.cameras == ['front']"
    role = "collections/ansible_collections/acme/edge/roles/check/tasks/main.yml"
    work.write(role, f'- {{fail: {{msg: "{{{{ wrong }}}}"}}, when: "not ({that})"}}')
    jetprov("validate", "fleet", "roles.yml", cwd=work.folder).expect(0)
    listed = jetprov("plan", "fleet", "roles.yml", "--list-hosts", cwd=work.folder).expect(0)
    assert listed.stdout.split() == ["back"]


UFW = (
    *("ufw", "iptables", "libip4tc2", "libip6tc2", "libxtables12", "libnftnl11", "libmnl0"),
    *("libnetfilter-conntrack3", "libnfnetlink0"),
)
SET_UP_UFW = """
    for deb in /opt/app/*.deb; do dpkg-deb --fsys-tarfile $deb | tar -x --keep-directory-symlink -C /; done
    for tool in iptables ip6tables; do for end in '' -restore -save; do
        ln -sf xtables-nft-multi /usr/sbin/$tool$end
    done; done
    sed -i '1s|.*|#!/usr/bin/python3.11|' /usr/sbin/ufw
    cp /usr/share/ufw/ufw.conf /usr/share/ufw/iptables/*.rules /etc/ufw; rm /opt/app/*.deb
"""
# A task, and the file in which its value shows.
OF_COLLECTIONS = [
    (
        "community.general.ufw: {rule: allow, port: '{{ n }}'}, undo: 'ufw delete allow {{ n }}'",
        "/etc/ufw/user.rules",
    ),
    ("ini_file: {path: /opt/app/a.ini, section: camera, option: port, value: '{{ n }}'}", "/opt/app/a.ini"),
    ("openssh_keypair: {path: /opt/app/key, type: ed25519, comment: 'port {{ n }}'}", "/opt/app/key.pub"),
]


@pytest.mark.long
def test_modules_of_collections_converge_and_stop_at_the_canary(work, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PATH", f"{installed('ansible==12.3.0')}/bin:{os.environ['PATH']}")
    debs = download_packages(base_layer(), UFW, tmp_path_factory.mktemp("debs"))
    work.apply(
        work.playbook(f"- {{copy: {{src: '{{{{ item }}}}', dest: /opt/app/}}, loop: {[*map(str, debs)]}}}")
    ).expect(0)
    for host in work.lab.hosts:
        work.sh(SET_UP_UFW, host)
    files = " ".join(path for _, path in OF_COLLECTIONS)
    work.declare(n=8554, jetson_gates=[command_gate(f"! grep -qsw 6666 {files}", become=True)])
    playbook = work.playbook("\n".join(f"- {{{task}}}" for task, _ in OF_COLLECTIONS))
    for status in ("changed", "ok"):
        hosts = work.apply(playbook).expect(0).hosts.values()
        assert [task["status"] for host in hosts for task in host["tasks"]] == [status] * 6
    for task, _ in OF_COLLECTIONS:
        result = work.apply(work.playbook(f"- {{{task}}}"), "-e", "n=6666")
        assert sorted(result.statuses.values()) == ["not_attempted", "rolled_back"], task
    for host in work.lab.hosts:
        assert work.sh(f"grep -lw 8554 {files}", host).split() == files.split()
        assert work.sh(f"grep -lw 6666 {files}", host, check=False) == ""


@pytest.mark.long
def test_a_board_with_python_3_6_takes_an_older_ansible(work, start_lab):
    work.lab = start_lab("nano-32.7.4")
    work.write("inventory.yml", work.lab.inventory.read_text())
    work.sh("mkdir /opt/app")
    playbook = with_plugins(work, "- copy: {content: x, dest: /opt/app/first}\n- mark: {path: /a, text: b}")
    assert "needs Python 3.8" in first(work, "apply", playbook).expect(1).host["message"]
    assert work.sh("ls /opt/app") == ""
    work.declare(jetson_ansible=installed("ansible-core==2.16.20"))
    check_every_kind(work)


@pytest.mark.long
@pytest.mark.skipif("JETPROV_TEST_ANSIBLE" not in os.environ, reason="JETPROV_TEST_ANSIBLE names no Ansible")
def test_another_release_of_ansible(work, start_lab, monkeypatch):
    work.lab = start_lab("orin-nano-36.4.3")
    work.write("inventory.yml", work.lab.inventory.read_text())
    work.sh("mkdir /opt/app")
    monkeypatch.setenv("PATH", f"{Path(os.environ['JETPROV_TEST_ANSIBLE']).parent}:{os.environ['PATH']}")
    check_every_kind(work)
