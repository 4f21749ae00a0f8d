"""Rescues, barriers and delegation, where they meet undo, gates and rollouts. Ansible has none of those."""

import shlex
import textwrap

import pytest

from tests.driving import command_gate

pytestmark = pytest.mark.memory

BOARDS = ["nano-32.7.4:2"]
FIRST, SECOND = "nano-32.7.4-1", "nano-32.7.4-2"
GATE = command_gate("test ! -e /opt/app/broken")


def messages(host):
    return {task["name"]: task["message"] for task in host["tasks"]}


def test_a_rescue_follows_the_undo_and_is_measured_with_the_failure(work):
    work.declare(jetson_gates=[GATE])
    playbook = work.playbook(
        """
        - one_change: true
          block:
            - {name: half, copy: {content: x, dest: /opt/app/half}, notify: restart}
            - {name: breaks, shell: touch /opt/app/broken; exit 3}
          rescue:
            - {name: says, debug: {msg: "{{ ansible_failed_task.name }} {{ ansible_failed_result.rc }}"}}
            - {name: mends, file: {path: /opt/app/broken, state: absent}}
        - one_change: true
          block:
            - {name: stays, copy: {content: x, dest: /opt/app/stays}}
            - {block: [{name: inner, fail: }], rescue: [{name: inner rescue, debug: }]}
        """,
        handlers="- {name: restart, command: touch /opt/app/restarted}",
    )
    result = work.apply(playbook, "-l", FIRST).expect(0)
    assert (result.tasks["half"], result.tasks["mends"], result.tasks["stays"]) == (
        "undone",
        "changed",
        "changed",
    )
    assert messages(result.host)["says"] == "breaks 3"
    assert [task["name"] for task in result.host["tasks"] if task["rescued"]] == ["breaks", "inner"]
    assert work.sh("ls /opt/app") == "stays"


def test_a_broken_gate_is_never_rescued(work):
    work.declare(jetson_gates=[GATE])
    playbook = work.playbook(
        """
        - block: [{name: breaks, copy: {content: x, dest: /opt/app/broken}}]
          rescue: [{name: rescue, debug: }]
          always: [{name: always, debug: }]
        """
    )
    result = work.apply(playbook, "-l", FIRST).expect(1)
    assert (result.host["status"], result.tasks) == ("rolled_back", {"breaks": "undone"})


@pytest.mark.lab
def test_a_request_that_is_reported_ok_is_measured_all_the_same(work):
    work.declare(jetson_gates=[GATE])
    server = """
    from http.server import BaseHTTPRequestHandler, HTTPServer
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            open("/opt/app/broken", "w")
            self.send_response(200)
            self.end_headers()
    server = HTTPServer(("127.0.0.1", 8123), Handler)
    open("/opt/app/up", "w")
    server.handle_request()
    """
    work.sh(f"setsid python3 -c {shlex.quote(textwrap.dedent(server))} </dev/null >/dev/null 2>&1 &")
    work.wait_for("test -e /opt/app/up")
    playbook = work.playbook("- {name: posts, uri: {url: 'http://127.0.0.1:8123/', method: POST}}")
    result = work.apply(playbook, "-l", FIRST).expect(1)
    assert "gate 'app' failed after 'posts'" in result.host["message"]


def test_barriers_get_past_one_fork_a_canary_and_a_dead_board(work):
    inventory = work.inventory.read_text().replace(
        "  hosts:\n", "  hosts:\n    dead: {ansible_host: 127.0.0.1, ansible_port: 1}\n", 1
    )
    work.inventory.write_text(inventory)
    playbook = work.playbook(
        """
        - {shell: "echo {{ inventory_hostname }} | tee /opt/app/name", register: said}
        - name: peers
          debug: {msg: "{{ ansible_play_hosts | map('extract', hostvars, ['said', 'stdout']) | join(' ') }}"}
        - {command: echo again, register: said}
        - {shell: "echo {''{ 1 }} {{ inventory_hostname }} | tee /opt/app/o", run_once: true, register: once}
        - {set_fact: {kept: "{{ once.stdout }}"}}
        - {name: shared, debug: {msg: "{{ hostvars[ansible_play_hosts[0]].kept }}"}}
        - lineinfile: {path: /opt/app/all, line: "{{ inventory_hostname }}", create: true}
          delegate_to: "{{ ansible_play_hosts[0] }}"
        - {name: gone, ping: , delegate_to: dead, ignore_unreachable: true, register: gone}
        - {assert: {that: gone.unreachable}}
        """
    )
    result = work.apply(playbook, "-f", "1", "--canary", SECOND).expect(4)
    assert result.statuses == {"dead": "unreachable", FIRST: "changed", SECOND: "changed"}
    for host in (FIRST, SECOND):
        said = messages(result.hosts[host])
        assert (said["peers"], said["shared"]) == (f"{FIRST} {SECOND}", f"{{{{ 1 }}}} {FIRST}")
    assert (work.sh("ls /opt/app", SECOND), work.sh("cat /opt/app/all")) == ("name", f"{SECOND}\n{FIRST}")


@pytest.mark.parametrize(
    ("wait", "when", "flags"),
    [
        ("debug: , run_once: true", "each", ["--soak", "0.1"]),
        (f"debug: {{var: \"hostvars['{SECOND}'].made\"}}, ignore_errors: true", "end", []),
    ],
)
def test_a_canary_is_proven_before_a_wait_lets_the_others_follow(work, wait, when, flags):
    # With a soak, it passes the first measurement after the change.
    gate = "test ! -e /opt/app/new" + (" || mkdir /opt/app/seen" if flags else "")
    work.declare(jetson_gates=[command_gate(gate)], jetson_gates_when=when)
    tasks = f"""
    - {{copy: {{content: x, dest: /opt/app/new}}, register: made}}
    - {{block: [{{{wait}}}], rescue: [debug: ]}}
    """
    result = work.apply(work.playbook(tasks), "--canary", FIRST, *flags).expect(1)
    assert result.statuses == {FIRST: "rolled_back", SECOND: "not_attempted"}
    assert work.sh("ls /opt/app", SECOND) == ""


@pytest.mark.lab
def test_what_follows_a_wait_has_a_canary_even_in_always(work):
    work.declare(jetson_gates=[command_gate("true")])
    playbook = work.playbook(
        """
        - block: [{copy: {content: x, dest: /opt/app/new}}, {debug: , run_once: true}]
          always: [{shell: "date +%s%N > /opt/app/began; sleep 0.5; date +%s%N > /opt/app/ended"}]
        """
    )
    work.apply(playbook, "--canary", SECOND).expect(0)
    assert int(work.sh("cat /opt/app/ended", SECOND)) < int(work.sh("cat /opt/app/began", FIRST))


@pytest.mark.lab
def test_a_fatal_check_on_one_board_keeps_the_others_unchanged(work):
    playbook = work.playbook(
        f"""
        - {{pause: {{seconds: 0.5}}, when: inventory_hostname == '{SECOND}'}}
        - {{name: lacking, add_host: name=x, when: inventory_hostname == '{SECOND}'}}
        - {{copy: {{content: x, dest: /opt/app/new}}}}
        """,
        head="any_errors_fatal: '{{ strict }}'",
    )
    work.declare(strict=True)
    result = work.apply(playbook).expect(1)
    assert result.statuses == {FIRST: "not_attempted", SECOND: "failed"}
    assert "'add_host' is not supported" in result.hosts[SECOND]["message"]
    assert "a host that reaches this task fails" in result.stderr
    assert work.sh("ls /opt/app") == ""


def test_a_plan_does_not_guess_what_follows_from_a_command(work):
    work.write("more.yml", "- set_fact: {extra: 1}")
    playbook = work.playbook(
        """
        - {command: echo more, register: said}
        - {set_fact: {copy: "{{ said.stdout }}"}}
        - {name: fact, debug: {var: copy}}
        - {name: include, include_tasks: "{{ said.stdout }}.yml"}
        - {name: from the include, debug: {msg: "{{ extra | default(0) }}"}}
        - {name: waits, stat: {path: /opt/app/later}, register: later, until: later.stat.exists}
        - {name: pause, pause: {minutes: 60}}
        """
    )
    tasks = work.plan(playbook, "-l", FIRST).expect(0).tasks
    assert tasks.pop("pause") == "ok"
    assert set(tasks.values()) == {"not_checkable"}


@pytest.mark.lab
@pytest.mark.long
def test_a_lost_link_can_be_expected_and_a_login_changed(work):
    work.sh("id guest || useradd -m guest")
    playbook = work.playbook(
        """
        - {name: drops, shell: systemctl reboot; sleep 60, ignore_unreachable: true, ignore_errors: true}
        - wait_for_connection: {delay: 3}
        - {command: id -un, become: false, remote_user: guest, register: who}
        - {name: who, debug: {var: who.stdout}}
        """
    )
    work.inventory.write_text(work.inventory.read_text().replace("ansible_user: nvidia", "unused: 1"))
    result = work.apply(playbook, "-l", FIRST, "-u", "nvidia").expect(0)
    assert messages(result.host)["who"] == "who.stdout: guest"
