"""What no host reaches does not stop a run, and what one will reach is found before its first change."""

import pytest

from jetprov.engine.project.options import Options
from jetprov.validate import validate_project
from tests.ansible_tools import write_files

RED_HAT = "when: ansible_facts.os_family == 'RedHat'"


@pytest.fixture
def problems(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))

    def problems(playbook, **files):
        write_files(tmp_path, {"hosts": "[cameras]\nfront", "site.yml": playbook, **files})
        found = validate_project(tmp_path / "hosts", tmp_path / "site.yml", Options(command="apply"))
        return [problem.severity for problem in found.problems]

    return problems


@pytest.mark.parametrize(
    ("task", "severities"),
    [
        (f"package: {{name: htop, enablerepo: extras}}, {RED_HAT}", ["warning"]),
        (f"package: {{name: '@c-development'}}, {RED_HAT}", ["warning"]),
        (f"ini_file: {{path: /etc/dnf/dnf.conf}}, {RED_HAT}", ["warning"]),
        (f"package: {{name: htop, staet: '{{{{ 1 }}}}'}}, {RED_HAT}", ["error"]),
        ("package: {name: htop, enablerepo: extras}, when: ansible_kernel > '5'", ["error"]),
        ("file: {path: /a, mode: 644}, when: ansible_os_family == 'Debian'", ["error"]),
        ("command: env, environment: [{ONE: 1}, '{{ {} }}']", []),
        ("meta: end_role", ["error"]),
    ],
)
def test_a_branch_for_another_system_is_only_a_warning(problems, task, severities):
    assert problems(f"- {{hosts: all, tasks: [{{{task}}}]}}") == severities


@pytest.mark.parametrize(
    ("patterns", "severities"),
    [
        (["gateways", "all"], ["warning"]),
        (["cameras,gateways"], ["warning"]),
        (["camreas", "all"], ["error"]),
        (["gateways"], ["error"]),
    ],
)
def test_a_play_for_a_group_that_the_fleet_lacks(problems, patterns, severities):
    assert problems("".join(f"- hosts: {pattern}\n" for pattern in patterns)) == severities


@pytest.mark.parametrize(("tags", "severities"), [("never", []), ("usual", ["error"])])
def test_a_handler_is_judged_only_if_something_can_notify_it(problems, tags, severities):
    tasks = "tasks: [{command: date, notify: tell}], handlers: [{name: tell, debug: {msg: '{{ who }}'}}]"
    assert problems(f"- {{hosts: all, tags: {tags}, {tasks}}}") == severities


def test_roles_and_playbooks_of_a_collection_need_no_ansible(problems):
    edge = "collections/ansible_collections/acme/edge"
    files = {
        f"{edge}/playbooks/site.yml": "- {hosts: all, roles: [acme.edge.outer]}",
        f"{edge}/roles/outer/tasks/main.yml": "- include_role: {name: inner}",
        f"{edge}/roles/inner/tasks/main.yml": """
- debug: {msg: "{{ undefined }}"}
  tags: "{{ ansible_parent_role_names | first }}"
  when: ansible_parent_role_names != ['acme.edge.outer'] or ansible_role_name != 'acme.edge.inner'
""",
    }
    assert problems("- import_playbook: acme.edge.site", **files) == []
    assert problems("- {hosts: all, roles: [acme.edge.absent]}") == ["error"]


def test_a_tag_may_be_a_template(load_task):
    task = load_task("{command: x, vars: {app: camera}, tags: ['{{ app }}_setup, b', '{{ [1, 2] }}']}")
    assert task.tags == {"camera_setup", "b", "1", "2"}
