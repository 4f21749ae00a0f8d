"""`plan --out` and `apply --plan`."""

import json
import shutil

import pytest

from jetprov import api
from jetprov.parsing.vault import encrypt

BOARDS = ["agx-orin-35.4.1:3"]
TASKS = """
    - {name: Model, copy: {src: model.bin, dest: /opt/app/model}}
    - {name: Name, template: {src: name.j2, dest: /opt/app/name}}
"""


@pytest.fixture
def play(memory):
    (memory.folder / "model.bin").write_text("one")
    (memory.folder / "name.j2").write_text("{{ inventory_hostname }} {{ site | default('') }}")
    return memory.playbook(TASKS)


@pytest.fixture
def saved(memory):
    return memory.folder / "plan.json"


def files(memory):
    return [sorted(board.files("/opt/app")) for board in memory.lab]


def test_a_plan_is_applied_from_another_checkout_and_again(
    memory, play, saved, tmp_path_factory, monkeypatch
):
    monkeypatch.chdir(memory.folder)
    planning = ("plan", memory.inventory.name, play.name, "--exit-code", "-l", "all[0:1]")
    memory.lab.jetprov(*planning, "--out", saved.name).expect(3)
    assert files(memory) == [[], [], []]
    monkeypatch.chdir(shutil.copytree(memory.folder, tmp_path_factory.mktemp("merge") / "checkout"))
    saved.write_text("only the other checkout's plan is used")
    for status in ("changed", "ok"):
        applied = memory.lab.jetprov("apply", "--plan", saved.name, "--json").expect(0)
        assert list(applied.statuses.values()) == [status] * 2
    assert files(memory) == [["model", "name"]] * 2 + [[]]
    memory.lab.jetprov(*planning).expect(0)


@pytest.mark.parametrize(
    ("name", "text", "flags", "named"),
    [
        ("model.bin", "two", (), "model.bin"),
        ("name.j2", "other", (), "name.j2"),
        ("host_vars/agx-orin-35.4.1-2.yml", "site: b", (), "agx-orin-35.4.1-2.yml (new)"),
        ("unused", "", ("-e", "site=b"), "--extra-vars"),
        ("unused", "", ("--skip-tags", "any"), "--skip-tags"),
    ],
)
def test_a_changed_input_is_refused_before_any_board_is_reached(
    memory, play, saved, name, text, flags, named
):
    memory.plan(play, "--out", saved).expect(0)
    logins = [board.logins for board in memory.lab]
    (memory.folder / name).parent.mkdir(exist_ok=True)
    (memory.folder / name).write_text(text)
    assert named in memory.apply(play, "--plan", saved, *flags).expect(2).stderr
    assert [board.logins for board in memory.lab] == logins


def test_a_board_that_needs_other_changes_is_left_alone_and_named(memory, play, saved):
    first, second, third = memory.lab
    second.write("/opt/app/model", "one")
    memory.plan(play, "--out", saved).expect(0)
    second.write("/opt/app/model", "edited")
    third.write("/opt/app/model", "one")
    applied = memory.apply(play, "--plan", saved).expect(1)
    assert list(applied.statuses.values()) == ["changed", "failed", "changed"]
    assert "does not list: 'Model'" in applied.hosts[memory.lab.hosts[1]]["message"]
    assert second.files("/opt/app") == {"model": "edited"}
    assert list(memory.apply(play, "--resume").expect(0).hosts) == [memory.lab.hosts[1]]
    assert first.read("/opt/app/model") == "one"


def test_a_task_that_would_now_write_something_else_is_not_covered(memory, saved, monkeypatch):
    play = memory.playbook("""- copy: {dest: /opt/app/tag, content: "{{ lookup('env', 'TAG') }}"}""")
    monkeypatch.setenv("TAG", "reviewed")
    memory.plan(play, "--out", saved).expect(0)
    monkeypatch.setenv("TAG", "newer")
    memory.apply(play, "--plan", saved).expect(1)
    assert files(memory) == [[], [], []]


def test_an_offline_board_gets_only_what_is_listed_for_its_kind(start_memory):
    work = start_memory("agx-orin-35.4.1:3", "nano-32.7.4")
    play = work.playbook("""
        - {name: Name, copy: {dest: /opt/app/name, content: "{{ inventory_hostname }}"}}
        - {name: Model, copy: {dest: /opt/app/model, content: one}}
    """)
    for board in list(work.lab)[:2]:
        board.write("/opt/app/model", "one")
    for host in work.lab.hosts[1:]:
        work.lab.fault(host, "cut-link")
    work.plan(play, "--out", work.folder / "plan.json").expect(4)
    for host in work.lab.hosts[1:]:
        work.lab.fault(host, "clear")
    applied = work.apply(play, "--plan", work.folder / "plan.json").expect(1)
    assert list(applied.statuses.values()) == ["changed", "changed", "failed", "failed"]
    assert files(work) == [["model", "name"], ["model", "name"], [], []]


def test_a_change_that_only_an_earlier_task_makes_necessary_is_not_made(memory, saved):
    play = memory.playbook(
        """
        - {name: Break, shell: echo broken > /opt/app/conf, notify: Note}
        - {meta: flush_handlers}
        - {name: Repair, copy: {dest: /opt/app/conf, content: good}}
        """,
        handlers="- {name: Note, copy: {dest: /opt/app/noted, content: x}}",
    )
    limit = ("-l", memory.lab.hosts[0])
    memory.board.write("/opt/app/conf", "good")
    memory.plan(play, "--out", saved, *limit).expect(0)
    applied = memory.apply(play, "--plan", saved).expect(1)
    assert applied.tasks == {"Break": "changed", "Note": "changed", "Repair": "failed"}
    assert "the plan does not list" in applied.host["message"]
    assert memory.board.read("/opt/app/conf") == "broken\n"


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "", "cut short"),
        (lambda text: text.replace("/opt/app/model", "/opt/app/other"), "has been edited"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "newer jetprov"),
        (lambda text: "[1]", "not a saved plan"),
    ],
)
def test_a_spoilt_file_gets_a_clear_error(memory, play, saved, spoil, words):
    memory.plan(play, "--out", saved).expect(0)
    saved.write_text(spoil(saved.read_text()))
    assert words in memory.apply(play, "--plan", saved).expect(2).stderr
    assert files(memory) == [[], [], []]


def test_the_file_has_no_secret_and_survives_windows(memory, saved):
    (password := memory.folder / "password").write_text("vault password")
    (memory.folder / "group_vars").mkdir(exist_ok=True)
    (memory.folder / "group_vars/all.yaml").write_bytes(encrypt(b"token: correct-horse", b"vault password"))
    play = memory.playbook("""
        - {name: "Token {{ token }}", copy: {dest: "/opt/app/{{ token }}", content: "{{ token }}"}}
    """)
    boards = api.load(memory.inventory, play, vault_password_file=password)
    boards.plan(diff=True, out=saved)
    assert "correct-horse" not in saved.read_text()
    assert len(json.loads(saved.read_text())["hosts"]) == 3
    saved.write_text(saved.read_text(), encoding="utf-16", newline="\r\n")
    assert boards.apply(plan=saved).exit_code == 0
    assert files(memory) == [["correct-horse"]] * 3


def test_a_plan_is_not_written_over_an_input(memory, play):
    for path in (play, memory.folder / "model.bin"):
        before = path.read_text()
        assert "an input" in memory.plan(play, "--out", path).expect(2).stderr
        assert path.read_text() == before
