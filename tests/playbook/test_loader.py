import pytest

from jetprov.playbook.model import FlushHandlers, OneChange
from jetprov.templating.scope import Scope


def outline(play):
    return ["flush" if isinstance(step, FlushHandlers) else step.name for step in play.steps]


def scope_of(play, task, inventory=None, registered=None):
    return Scope(
        play.role_defaults,
        task.role_defaults,
        inventory or {},
        play.variables,
        task.variables,
        registered or {},
        task.parameters,
    )


def test_sections_run_in_ansibles_order_with_a_flush_after_each(load):
    playbook = load(
        """
        - hosts: [cameras, "!cam-01"]
          gather_facts: no
          post_tasks: [{name: post, command: x}]
          tasks:
            - {name: one, ansible.builtin.command: x, register: out}
            - meta: flush_handlers
            - jetprov.file: {path: /x}
          roles: [app]
          pre_tasks: [{name: pre, command: x}]
        """,
        {"roles/app/tasks/main.yaml": "- {name: in role, command: x}"},
    )
    [play] = playbook.plays
    assert outline(play) == ["pre", "flush", "in role", "one", "flush", "file", "flush", "post", "flush"]
    assert play.hosts == "cameras,!cam-01"
    assert playbook.registered_names == {"out"}


def test_keywords_are_folded_into_each_task(load):
    [play] = load(
        """
        - hosts: all
          become: yes
          tags: play
          environment: {A: play, B: play}
          gates: [{name: app}]
          tasks:
            - when: outer
              tags: [block]
              gates: false
              notify: restart
              vars: {x: block, y: block}
              block:
                - import_tasks: inner.yml
                  when: middle
                  become_user: nvidia
            - command: after
          handlers: [{name: restart, command: x}]
        """,
        {"inner.yml": "- {command: x, when: [inner], become: no, vars: {y: task}, environment: {B: 35.10}}"},
    ).plays
    inner, after, handler = play.tasks()
    assert inner.when == ("outer", "middle", "inner")
    assert inner.tags == {"play", "block"}
    assert (inner.become, inner.become_user, inner.gates, inner.notify) == (
        False,
        "nvidia",
        False,
        ("restart",),
    )
    assert (inner.variables["x"], inner.variables["y"]) == ("block", "task")
    assert inner.environment_for(Scope()) == {"A": "play", "B": "35.10"}
    assert (after.when, after.become, after.gates, after.notify) == ((), True, True, ())
    assert handler.become is True
    assert play.gates == [{"name": "app"}]


def test_one_change_gathers_nested_tasks(load):
    [play] = load(
        """
        - hosts: all
          tasks:
            - name: swap
              one_change: true
              block:
                - {name: a, command: x}
                - {one_change: true, block: [{name: b, command: x}]}
        """
    ).plays
    assert isinstance(play.steps[0], OneChange)
    assert (play.steps[0].name, [task.name for task in play.tasks()]) == ("swap", ["a", "b"])


def test_precedence_around_a_role(load):
    [play] = load(
        """
        - hosts: all
          vars: {c: play, d: play, e: play, f: play, g: play, h: play}
          vars_files: [more.yml]
          roles: [{role: app, h: parameter}]
          tasks: [{command: x}]
        """,
        {
            "more.yml": "{d: file, e: file}",
            "roles/app/defaults/main.yml": "{a: default, b: default, c: default}",
            "roles/app/vars/main/one.yml": "{e: role, f: role}",
            "roles/app/tasks/main.yml": "- {command: x, vars: {f: task, g: task}}",
        },
    ).plays
    inside, outside = play.tasks()
    scope = scope_of(play, inside, {"b": "host", "c": "host"}, {"g": "registered", "h": "registered"})
    expected = ["default", "host", "play", "file", "role", "task", "registered", "parameter"]
    assert [scope.get(name) for name in "abcdefgh"] == expected
    assert [scope_of(play, outside).get(name) for name in "aeh"] == ["default", "role", "play"]


def test_a_role_knows_its_folders(load, tmp_path):
    files = {"shared/app/tasks/main.yml": "- import_tasks: '{{ role_path }}/tasks/more.yml'"}
    files |= {"shared/app/tasks/more.yml": "- command: x", "shared/app/files/key": "secret\n"}
    [play] = load("- {hosts: all, roles: [app]}", files, [tmp_path / "shared"]).plays
    [task] = play.tasks()
    role = tmp_path / "shared/app"
    assert (task.role, task.search_path) == ("app", (role, role / "tasks", tmp_path))
    assert task.variables["role_path"] == str(role)


DEPENDENT_ROLES = {
    "roles/base/tasks/main.yml": "- {name: base, command: x}",
    "roles/a/tasks/main.yml": "- {name: a, command: x}",
    "roles/a/meta/main.yml": "{dependencies: [base], galaxy_info: {license: MIT}}",
    "roles/b/tasks/main.yml": "- {name: b, command: x}",
    "roles/b/meta/main.yml": "dependencies: [{role: base}]",
}


@pytest.mark.parametrize(
    ("roles", "expected"),
    [
        ("[a, b, a]", "base a b"),
        ("[{role: base, n: 1}, {role: base, n: 2}, {role: base, n: 1}]", "base base"),
        ("[{role: a, when: maybe}, b]", "base a base b"),
        ("[a, {role: b, tags: b}]", "base a base b"),
    ],
)
def test_a_role_runs_again_only_where_its_first_use_may_not_do(load, roles, expected):
    [play] = load(f"- {{hosts: all, roles: {roles}}}", DEPENDENT_ROLES).plays
    assert [task.name for task in play.tasks()] == expected.split()


def test_included_roles_take_parameters_and_keep_their_defaults_private(load):
    [play] = load(
        """
        - hosts: all
          tasks:
            - include_role: {name: app, tasks_from: other, apply: {become: true}}
              vars: {port: 80}
        """,
        {"roles/app/tasks/other.yml": "- command: x", "roles/app/defaults/main.yml": "size: 1"},
    ).plays
    [task] = play.tasks()
    assert (task.parameters, task.role_defaults, task.become) == ({"port": 80}, {"size": 1}, True)
    assert play.role_defaults == {}


def test_handlers_answer_to_names_topics_and_role_names(load):
    [play] = load(
        """
        - hosts: all
          roles: [{role: app, when: wanted}]
          tasks: [{command: x, notify: [restart, "app : restart", topic]}]
          handlers: [{name: restart, command: own}]
        """,
        {"roles/app/handlers/main.yml": "- {name: restart, command: role, listen: topic}"},
    ).plays
    of_role, of_play = play.handlers
    assert (of_role.name, of_role.listen, of_role.when) == ("app : restart", ("topic", "app : restart"), ())
    assert of_play.name == "restart"


def test_an_imported_playbook_has_its_own_folder(load, tmp_path):
    files = {"sub/other.yml": "- {hosts: all, roles: [app]}", "sub/roles/app/tasks/main.yml": "- command: x"}
    [play] = load("- {import_playbook: sub/other.yml, tags: imported, vars: {n: 1}}", files).plays
    [task] = play.tasks()
    assert (task.tags, scope_of(play, task).get("n")) == ({"imported"}, 1)
    assert task.variables["playbook_dir"] == str(tmp_path / "sub")


def test_every_mistake_is_reported_at_its_line(mistakes):
    errors = mistakes(
        """
        - hosts: all
          debugger: never
          becom: true
          roles: [ap]
          tasks:
            - comand: x
            - file: {pth: /x}
            - file: {mode: "0644"}
            - command: "{{ x | defualt(1) }}"
            - command: x
              whn: y
              notify: restrat
            - {command: x, when: "a =="}
            - block: []
              rescu: []
            - import_tasks: mor.yml
          handlers:
            - {name: restart, command: x}
        """,
        {"roles/app/tasks/main.yml": "[]", "more.yml": "[]"},
    )
    found = {error.origin.line: str(error) for error in errors}
    expected = {
        2: "`debugger` is not supported yet",
        3: "Did you mean 'become'?",
        4: "Did you mean 'app'?",
        6: "Did you mean 'command'?",
        7: "Did you mean 'path'?",
        8: "'path' is required",
        9: "Did you mean 'default'?",
        11: "Did you mean 'when'?",
        12: "Did you mean 'restart'?",
        13: "syntax error",
        15: "Did you mean 'rescue'?",
        16: "Did you mean 'more.yml'?",
    }
    assert len(errors) == len(expected)
    for line, words in expected.items():
        assert words in found[line]


@pytest.mark.parametrize(
    ("task", "words"),
    [
        ("{command: x, file: {path: /x}}", "two modules"),
        ("{name: only}", "names no module"),
        ("just text", "must be a mapping"),
        ("{command: x, debugger: never}", "not supported yet"),
        ("{command: x, with_itmes: [1]}", "'itmes'"),
        ("{import_tasks: '{{ os }}.yml'}", "before any host is known"),
        ("{import_tasks: x.yml, loop: [1]}", "cannot loop"),
        ("{include_tasks: x.yml}", "cannot find"),
        ("{comand: x, when: y}", "Did you mean 'command'?"),
        ("{always: []}", "need a `block`"),
        ("{command: x, become_method: su}", "not supported yet"),
        ("{command: x, loop: packages}", "needs a list"),
        ("{command: x, loop: [1], with_items: [2]}", "two loops"),
        ("{command: x, listen: topic}", "not a keyword"),
        ("{command: x, register: a-b}", "name of a variable"),
        ("{command: x, become: maybe}", "true or false"),
        ("{command: x, timeout: soon}", "seconds"),
        ("{command: x, when: \"'{{ a }}' in b\"}", "cannot hold {{ }}"),
        ("{command: x, when: 1}", "cannot be a number"),
        ("{file: {path: /x, register: out}}", "indent it as far as"),
        ("{file: /x}", "name=value"),
        ("{one_change: true, block: [{meta: flush_handlers}]}", "cannot be flushed"),
    ],
)
def test_a_bad_task_is_one_error_at_its_line(mistakes, task, words):
    [error] = mistakes(f"- hosts: all\n  tasks:\n  - {task}")
    assert words in str(error)
    assert error.origin.line == 3


@pytest.mark.parametrize(
    ("playbook", "files"),
    [
        ("- {hosts: all, tasks: [{import_tasks: a.yml}]}", {"a.yml": "- include_tasks: ./a.yml"}),
        ("- import_playbook: site.yml", {}),
        ("- {hosts: all, roles: [a]}", {"roles/a/tasks/main.yml": "- import_role: {name: a}"}),
        (
            "- {hosts: all, roles: [a]}",
            {"roles/a/meta/main.yml": "dependencies: [b]", "roles/b/meta/main.yml": "dependencies: [a]"},
        ),
    ],
)
def test_cycles_are_named(mistakes, playbook, files):
    [error] = mistakes(playbook, files)
    assert "include each other" in error.message


def test_imports_that_multiply_are_stopped(mistakes, monkeypatch):
    monkeypatch.setattr("jetprov.playbook.steps.MAX_ENTRIES", 200)
    files = {f"{n}.yml": f"- import_tasks: {n + 1}.yml\n" * 2 for n in range(30)} | {"30.yml": "- command: x"}
    [error] = mistakes("- {hosts: all, tasks: [{import_tasks: 0.yml}]}", files)
    assert "expands to more than" in error.message


@pytest.mark.parametrize(
    ("playbook", "words"),
    [
        ("all: {hosts: {cam: }}", "looks like an inventory"),
        ("- command: x", "this is a task"),
        ("- tasks: []", "names no hosts"),
        ("hosts: all", "list of plays"),
        ("", "empty"),
    ],
)
def test_other_files_are_said_to_be_so(mistakes, playbook, words):
    [error] = mistakes(playbook)
    assert words in str(error)
