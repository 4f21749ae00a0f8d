"""Round trips are counted, and nothing that was read ahead is used once it may be stale."""

import json
import shutil
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import run

import pytest
import yaml

from benchmarks.speed.nightly import DECLARATION, EXAMPLE
from benchmarks.speed.tools import WORK
from jetprov.cli.main import app
from jetprov.engine.rollout import forks
from jetprov.remote import prefetch_cache
from jetprov.remote.session import Session
from tests.driving import Result, command_gate

BOARDS = ["agx-orin-35.4.1"]


@pytest.fixture
def counted(work, monkeypatch, capsys):
    """Runs a command in this process. Its result has the `batches` that were sent to the agent."""
    batches, exchange = [], Session.exchange

    def noting(session, requests, *more, **options):
        batches.append(requests)
        return exchange(session, requests, *more, **options)

    def command(name, *arguments):
        batches.clear()
        code = app([name, *map(str, (work.inventory, *arguments)), "--json"], standalone_mode=False)
        result = Result(code, *capsys.readouterr())
        result.batches = list(batches)
        return result

    monkeypatch.setattr(Session, "exchange", noting)
    # Neither the counts nor the dropping of answers may depend on how busy this machine is.
    monkeypatch.setattr(prefetch_cache, "_LONGEST_IDLE_SECONDS", 600)
    return command


def statuses(result):
    return [task["status"] for task in result.host["tasks"]]


def test_thirty_tasks_take_eight_round_trips_and_still_see_a_one_byte_edit(work, counted):
    first = counted("apply", WORK / "play.yml").expect(0)
    assert statuses(first).count("changed") == 20
    # The revert timer, the built-in checks and their new login take 12 of these.
    assert len(first.batches) <= 2 * 20 + 25
    converged = counted("apply", WORK / "play.yml").expect(0)
    assert statuses(converged) == ["ok"] * 30
    assert len(converged.batches) <= 8

    work.sh(
        "cd /opt/bench/dir4; cp -p copied.conf /tmp/a; printf W 1<>copied.conf; touch -r /tmp/a copied.conf"
    )
    for command, code, status in (("plan", 0, "changed"), ("drift", 3, "drifted")):
        result = counted(command, WORK / "play.yml").expect(code)
        assert statuses(result)[:20] == ["ok"] * 8 + [status] + ["ok"] * 11
        assert len(result.batches) <= 3
    assert statuses(counted("apply", WORK / "play.yml")) == ["ok"] * 8 + ["changed"] + ["ok"] * 21


def test_a_full_site_takes_few_round_trips(work, counted):
    run([sys.executable, shutil.copy(EXAMPLE / "make_payload.py", work.folder)], check=True)
    work.declare(**DECLARATION)
    assert statuses(counted("apply").expect(0)) == ["changed", "changed", "skipped", *["changed"] * 3]
    for command in ("apply", "plan", "drift"):
        result = counted(command).expect(0)
        assert statuses(result) == ["ok", "ok", "skipped", *["ok"] * 3]
        assert len(result.batches) <= 8


@pytest.mark.memory
def test_a_long_loop_is_read_in_one_round_trip(work, counted):
    loop = work.playbook(
        """- {file: {path: "/opt/app/{{ item }}", state: absent}, loop: "{{ range(200) | list }}"}"""
    )
    assert len(counted("apply", loop).expect(0).batches) == 2


def test_what_was_read_before_anything_happened_is_never_used(work, counted):
    ways = {
        "a change": {"copy": {"dest": "/opt/app/x", "content": "x"}},
        "a command that claims to change nothing": {"command": "touch /opt/app/x", "changed_when": False},
        "a command that only a result lets run": {
            "command": "touch /opt/app/x",
            "when": "not before.stat.exists",
        },
        "a handler": {"meta": "flush_handlers"},
        "a task on the controller": {
            "command": f"ssh -F {work.lab.ssh_config} {work.lab.hosts[0]} touch /opt/app/x",
            "delegate_to": "localhost",
            "become": False,
            "changed_when": False,
            "check_mode": False,
        },
    }
    look = {"stat": {"path": "/opt/app/x"}}
    tasks = []
    for name, way in ways.items():
        notify = {"notify": "make"} if name == "a handler" else {}
        tasks += [{"command": "rm -f /opt/app/x", **notify}, look | {"register": "before"}, way]
        tasks += [
            look
            | {
                "name": name,
                "register": "after",
                "failed_when": "before.stat.exists or not after.stat.exists",
            }
        ]
    work.sh("chmod 777 /opt/app")
    handlers = "- {name: make, command: touch /opt/app/x}"
    result = counted("apply", work.playbook("\n".join(f"- {json.dumps(task)}" for task in tasks), handlers))
    assert {name: result.tasks.get(name) for name in ways} == dict.fromkeys(ways, "ok")


def test_waiting_ends_the_answers_from_before_it(work, counted):
    tasks = """
    - shell: (sleep 0.5; touch /opt/app/x; sleep 0.3; touch /opt/app/y) >/dev/null 2>&1 &
    - stat: {path: /opt/app/y}
    - {stat: {path: /opt/app/x}, register: x, until: x.stat.exists, retries: 100, delay: 0.1}
    - stat: {path: /opt/app/y}
    - include_tasks: "{{ x.stat.exists | ternary('wait.yml', '') }}"
    - {stat: {path: /opt/app/y}, register: y, failed_when: not y.stat.exists}
    """
    work.write("wait.yml", "- pause: {seconds: 1}")
    counted("apply", work.playbook(tasks)).expect(0)


@pytest.mark.memory
def test_a_guess_runs_nothing_and_its_trouble_fails_nothing(work, counted):
    tasks = f"""
    - {{stat: {{path: /opt/app}}, register: app}}
    - {{block: [], rescue: [stat: {{path: /opt/unasked}}]}}
    - {{include_tasks: other.yml, when: false}}
    - {{slurp: {{src: /opt/app}}, when: app is not defined}}
    - {{set_fact: {{wanted: "{{{{ not app.stat.exists }}}}"}}}}
    - {{slurp: {{src: /opt/app}}, when: wanted | default(true)}}
    - debug: {{msg: "{{{{ lookup('pipe', 'echo >> {work.folder}/runs') }}}}"}}
      when: wanted | default(ansible_facts.system == 'Linux')
    - shell: touch /opt/app/ran
      when: wanted | default(true)
    """
    work.write("other.yml", "- stat: {path: /opt/unasked}")
    result = counted("apply", work.playbook(tasks)).expect(0)
    assert "/opt/unasked" not in str(result.batches)
    assert statuses(result) == ["ok", "skipped", "skipped", "ok", "skipped", "skipped", "skipped"]
    assert any(read.get("guess") for read in result.batches[1])
    assert (work.sh("ls /opt/app"), Path(work.folder, "runs").exists()) == ("", False)


def test_boards_that_never_answer_keep_no_other_from_being_checked(work, counted, monkeypatch):
    monkeypatch.setattr(forks, "_PATIENCE_SECONDS", 0.1)
    inventory = yaml.safe_load(work.inventory.read_text())
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor() as pool:
        dead = {"ansible_host": "127.0.0.1", "ansible_port": silent.getsockname()[1], "ansible_timeout": 600}
        inventory["all"]["hosts"] = {f"dead-{n}": dead for n in range(4)} | inventory["all"]["hosts"]
        work.inventory.write_text(yaml.safe_dump(inventory, sort_keys=False))
        # The dead boards hang up only once the live one has been checked.
        waited = pool.submit(work.wait_for, "test -e /opt/app/x")
        waited.add_done_callback(lambda _: silent.close())
        work.declare(jetson_gates=[command_gate("touch /opt/app/x")])
        result = counted("apply", work.playbook("- ping:"), "-f", 2, "--gates")
    waited.result()
    assert list(result.expect(4).statuses.values()) == ["unreachable"] * 4 + ["ok"]
