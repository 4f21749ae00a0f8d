"""Which run a `rollback` undoes, and which boards `--resume` takes."""

import json

import pytest

from jetprov.history.resume_state import load_applies
from jetprov.parsing.vault import encrypt
from tests.driving import command_gate

BOARDS = ["agx-orin-35.4.1:2"]
ONE, TWO = "agx-orin-35.4.1-1", "agx-orin-35.4.1-2"
SETTING = "- {{copy: {{dest: /opt/app/setting, content: {}}}, notify: note}}\n"
NOTE = "- {name: note, shell: cat /opt/app/setting > /opt/app/live || true}"


def release(work, text, *flags):
    return work.apply(work.playbook(SETTING.format(text), NOTE), *flags)


def settings(work, name="setting"):
    return [board.files("/opt/app").get(name) for board in work.lab]


@pytest.fixture
def three_releases(memory):
    for text in ("a", "b", "c"):
        release(memory, text).expect(0)


def test_each_rollback_goes_one_run_further_back_until_none_is_left(memory, three_releases):
    for number, text in enumerate(["b", "a", None]):
        flags = ["--state-dir", memory.folder / "colleague"] * (number == 1)
        memory.run("rollback", *flags).expect(0)
        assert settings(memory) == [text, text]
    result = memory.run("rollback").expect(0)
    assert (result.hosts[ONE]["message"], result.report["undone_run"]) == ("no run is left to undo", None)


@pytest.mark.parametrize(("flags", "code"), [((), 4), (("-l", ONE), 0)])
def test_no_board_goes_further_back_until_all_have_finished(memory, three_releases, flags, code):
    memory.lab[TWO].is_reachable = False
    for _ in range(2):
        result = memory.run("rollback", *flags).expect(code)
        assert settings(memory) == ["b", "c"]
    assert f"is still on {TWO}" in str(result.hosts[ONE]["findings"])
    memory.lab[TWO].is_reachable = True
    memory.run("rollback").expect(0)
    assert settings(memory) == ["b", "b"]


def test_a_colleagues_run_is_not_passed_while_a_board_is_away(memory):
    release(memory, "a").expect(0)
    release(memory, "b", "--state-dir", memory.folder / "colleague").expect(0)
    memory.lab[TWO].is_reachable = False
    memory.run("rollback").expect(4)
    assert "was not reached" in memory.run("rollback").hosts[ONE]["message"]
    assert settings(memory) == ["a", "b"]


def test_a_rollback_after_an_automatic_undo_spares_the_release_before_it(memory):
    memory.declare(jetson_gates=[command_gate("! grep -qs bad /opt/app/setting")])
    for text, code in (("a", 0), ("b", 0), ("bad", 1)):
        release(memory, text).expect(code)
    assert "Run rollback again" in memory.run("rollback").expect(0).stdout
    assert settings(memory) == ["b", "b"]
    memory.run("rollback").expect(0)
    assert settings(memory) == ["a", "a"]


@pytest.mark.parametrize("part", ["undo", "repeat"])
@pytest.mark.parametrize("fault", ["lost-link", "power-loss"])
def test_an_interrupted_rollback_is_finished_with_its_handlers(memory, three_releases, part, fault):
    memory.lab[TWO].fault_at(lambda request: request.get("part") == part, fault)
    memory.run("rollback").expect(4)
    memory.run("rollback").expect(0)
    assert settings(memory) == settings(memory, "live") == ["b", "b"]


def test_a_failing_undo_shows_no_vault_value_to_a_rollback_without_the_password(memory):
    memory.write("secrets.yml", encrypt(b"token: kept-7f3a9c\n", b"opens-it").decode())
    tasks = "- {command: 'true', undo: 'echo refused {{ token }}; false'}"
    playbook = memory.playbook(tasks, head="vars_files: [secrets.yml]")
    memory.apply(playbook, "--vault-password-file", memory.write("password", "opens-it")).expect(0)
    result = memory.run("rollback").expect(1)
    assert "7f3a9c" not in result.stdout + result.stderr
    assert memory.sh(f"cat {result.hosts[ONE]['message'].split()[-1]}") == "refused kept-7f3a9c"


def test_a_failing_undo_of_a_run_without_secrets_is_quoted(memory):
    memory.apply(memory.playbook("- {command: 'true', undo: 'echo no way back; false'}")).expect(0)
    assert "no way back" in memory.run("rollback").expect(1).hosts[ONE]["message"]


def test_resume_stays_within_the_hosts_of_the_last_apply(memory):
    memory.lab[TWO].is_reachable = False
    release(memory, "old").expect(4)
    memory.lab[ONE].is_reachable, memory.lab[TWO].is_reachable = False, True
    release(memory, "pilot", "-l", ONE).expect(4)
    memory.lab[ONE].is_reachable = True
    assert list(release(memory, "pilot", "--resume").expect(0).hosts) == [ONE]
    assert settings(memory) == ["pilot", None]


def test_the_applies_of_format_1_still_open(tmp_path):
    stored = {
        "format": 1,
        "unfinished": {"site.yml": [TWO]},
        "last_changing_run": "1",
        "changed_hosts": [ONE],
    }
    (tmp_path / "applies.json").write_text(json.dumps(stored))
    applies = load_applies(tmp_path)
    assert (applies.unfinished, applies.changed) == ({"site.yml": [TWO]}, {"1": [ONE]})


def test_a_repeated_restart_does_not_start_a_unit_that_the_rollback_has_stopped(memory):
    for board in memory.lab:
        board.service("app", started=board.name == TWO)
    tasks = SETTING.format("a") + "- systemd: {name: app, state: started}"
    memory.apply(
        memory.playbook(tasks, "- {name: note, systemd: {name: app.service, state: restarted}}")
    ).expect(0)
    starts = memory.lab[TWO].systemd.unit("app").starts
    memory.run("rollback").expect(0)
    assert [board.systemd.unit("app").state for board in memory.lab] == ["inactive", "active"]
    assert memory.lab[TWO].systemd.unit("app").starts == starts + 1
