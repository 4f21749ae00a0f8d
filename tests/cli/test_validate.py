import textwrap

import pytest

from jetprov.engine.project.options import Options
from jetprov.validate import validate_project
from tests.driving import jetprov

PLAYBOOK = """\
- hosts: all
  vars: [{port: 80}]
  tasks:
    - snap: name=code
    - {yum: name=x, when: ansible_os_family == 'RedHat'}
    - copy: {content: x, dest: /x, mode: 644}
    - {comand: x}
    - {command: x, args: {warn: false}}
    - include: more.yml
    - include_tasks: "{{ kind }}.yml"
    - {debug: {msg: "{{ prot }}"}}
    - include_tasks: "{{ ansible_distribution }}.yml"
"""


@pytest.fixture(autouse=True)
def without_ansible(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))


@pytest.fixture
def write(tmp_path):
    def write(playbook, **files):
        files = {f"{name}.yml": text for name, text in {"site": playbook, **files}.items()}
        for name, text in {"hosts": "cam kind=camera", **files}.items():
            (tmp_path / name).write_bytes(textwrap.dedent(text).encode())
        return tmp_path / "hosts", tmp_path / "site.yml"

    return write


@pytest.fixture
def problems(write):
    def problems(playbook, tags=(), **files):
        found = validate_project(*write(playbook, **files), Options(command="apply", tags=tags))
        return [f"{problem.severity}: {problem.message}" for problem in found.problems]

    return problems


def test_everything_is_listed_at_once_with_its_place(write):
    saved_on_windows = "\ufeff" + PLAYBOOK.replace("\n", " \r\n")
    paths = write(saved_on_windows, more="- debug:", camera="- debug:\n- file: {pth: /x}")
    findings = jetprov("validate", *paths, "--json").expect(2).report["findings"]
    assert [(one["file"].rpartition("/")[2], one["line"], one["severity"]) for one in findings] == [
        ("camera.yml", 2, "error"),
        ("site.yml", 2, "warning"),
        ("site.yml", 4, "error"),
        ("site.yml", 5, "warning"),
        ("site.yml", 6, "error"),
        ("site.yml", 7, "error"),
        ("site.yml", 8, "warning"),
        ("site.yml", 9, "warning"),
        ("site.yml", 11, "error"),
        ("site.yml", 12, "info"),
    ]


def test_the_listing_is_ansibles(write):
    playbook = """\
    - hosts: all
      tasks:
        - {block: [{name: a, snap: x}], rescue: [{name: b, debug: }], always: [{name: c, debug: }]}
        - {name: d, include_tasks: more.yml, tags: t}
        - {import_tasks: more.yml, tags: t}
        - meta: flush_handlers
    """
    listed = jetprov("plan", *write(playbook, more="- {name: e, debug: }"), "--list-tasks").expect(0)
    assert listed.stdout == "play: all\n  a\n  d  [t]\n  e  [t]\n  meta\n"


@pytest.mark.parametrize(
    "tasks",
    [
        "{set_fact: {a: 1}}, {debug: {msg: '{{ a }}'}}",
        "{include_vars: '{{ ansible_distribution }}.yml'}, {debug: {msg: '{{ a }}'}}",
        "{package_facts: }, {debug: {msg: '{{ packages.git }}'}}",
        "{meta: end_host, when: a is undefined}, {debug: {msg: '{{ a }}'}}",
        "{assert: {that: a is defined}}, {debug: {msg: '{{ a }}'}}",
        "{block: [{debug: {msg: '{{ a }}'}}], rescue: [{debug: {msg: '{{ ansible_failed_task }}'}}]}",
        "{command: make, delegate_to: localhost}, {copy: {src: built, dest: /x}}",
        "{debug: {msg: '{{ hostvars.cam.kind }} {{ ansible_play_hosts }}'}}",
    ],
)
def test_what_a_run_would_provide_is_no_mistake(problems, tasks):
    assert problems(f"- {{hosts: all, tasks: [{tasks}]}}") == []


def test_a_wrong_number_is_wrong_under_any_condition(problems):
    [problem] = problems("- {hosts: all, tasks: [{debug: , retries: many, when: ansible_kernel == 'x'}]}")
    assert "retries must be a whole number" in problem


def test_a_password_may_be_left_to_a_prompt(problems):
    assert problems("- {hosts: all, vars_prompt: [name: ansible_become_pass], tasks: [debug: ]}") == []


def test_no_program_is_run_for_a_task(problems, tmp_path):
    assert (
        problems(
            f"- {{hosts: all, tasks: [debug: {{msg: \"{{{{ lookup('pipe', 'touch {tmp_path}/ran') }}}}\"}}]}}"
        )
        == []
    )
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("again", "words"),
    [
        ("- include_tasks: again.yml", "include each other"),
        ("- {include_tasks: again.yml, when: true}\n" * 2, "nest more than"),
        ("- {include_tasks: \"{{ 'again' }}.yml\", loop: [1, 2]}", "nest more than"),
    ],
)
def test_an_endless_include_is_an_error(problems, again, words):
    assert any(
        words in one for one in problems("- {hosts: all, tasks: [include_tasks: again.yml]}", again=again)
    )


def test_a_tag_that_reaches_only_an_include_is_suspect(problems):
    [problem] = problems(
        "- {hosts: all, tasks: [{include_tasks: more.yml, tags: t}]}", ["t"], more="- debug:"
    )
    assert "none of the tasks in it" in problem


@pytest.mark.parametrize(
    "keyword",
    [
        "failed_when: sayd.rc > 1",
        "changed_when: sayd.rc > 1",
        "until: sayd.rc > 1",
        "run_once: '{{ sayd }}'",
        "notify: '{{ sayd }}'",
    ],
)
def test_a_slip_that_would_show_only_after_the_command_is_found(problems, keyword):
    playbook = f"- {{hosts: all, tasks: [{{command: x, register: said, {keyword}}}]}}"
    (problem,) = problems(playbook)
    assert problem.startswith("warning: ")
    assert "sayd" in problem
    assert problems(playbook.replace("sayd", "said")) == []
