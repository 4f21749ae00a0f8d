import pytest

from jetprov.errors import InputError
from jetprov.parsing.arguments import validate
from jetprov.parsing.yaml_loader import parse_yaml
from jetprov.templating.scope import Scope
from tests.playbook.conftest import File


def scope(variables):
    return Scope(parse_yaml(variables, "inventory.yml"))


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("command: make  CC=gcc chdir=/src all", {"cmd": "make  CC=gcc all", "chdir": "/src"}),
        ("command: creates='/a b' echo 'x chdir=/y'", {"cmd": "echo 'x chdir=/y'", "creates": "/a b"}),
        ("command: echo {{ 'a chdir=b' }}", {"cmd": "echo a chdir=b"}),
        ("command: '{{ said }}'", {"cmd": "rm chdir=/ {{ 1 }}"}),
        ("command: '{{ said }} chdir={{ m }}'", {"cmd": "rm chdir=/ {{ 1 }}", "chdir": 0o644}),
        ("command: true", {"cmd": "true"}),
        ("{command: ls, args: {chdir: /a, cmd: other}}", {"cmd": "ls", "chdir": "/a"}),
        ("file: dest={{ '/a' ~ ' b' }} mode={{ m }}", {"dest": "/a b", "mode": 0o644}),
        ("file: {path: /a, owner: '{{ who | default(omit) }}'}", {"path": "/a"}),
        ("{file: '{{ item }}', args: {owner: me, path: /b}}", {"path": "/a", "owner": "me"}),
        ("{file: {owner: me}, args: '{{ item }}'}", {"path": "/a", "owner": "me"}),
        ("set_fact: any=thing", {"any": "thing"}),
    ],
)
def test_arguments(load_task, task, expected):
    variables = scope("{m: 0644, item: {path: /a}}").child({"said": "rm chdir=/ {{ 1 }}"})
    assert load_task(task).arguments(variables) == expected


def test_an_items_mistake_is_reported_in_the_inventory(load_task):
    task = load_task("{file: '{{ item }}', args: {owner: me}, loop: '{{ files }}'}")
    variables = scope("files:\n- path: /a\n  mode: 644\n- path: /b\n  mod: '644'\n- mode: '644'")
    lines = []
    for item in task.items(variables):
        with pytest.raises(InputError) as caught:
            validate(File, task.arguments(variables.child({"item": item})), origin=task.origin, what="file")
        lines.append((caught.value.origin.source, caught.value.origin.line))
    assert lines == [("inventory.yml", 3), ("inventory.yml", 5), ("inventory.yml", 6)]


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        ("name: no loop", None),
        ("loop: '{{ nested }}'", [[1, [2]], 3]),
        ("with_items: '{{ nested }}'", [1, [2], 3]),
        ("with_items: \"{{ 'one' }}\"", ["one"]),
        ("loop: '{{ range(2) }}'", [0, 1]),
        ("loop: '{{ absent }}', when: absent is defined", []),
    ],
)
def test_items(load_task, keywords, expected):
    assert load_task(f"{{command: x, {keywords}}}").items(scope("nested: [[1, [2]], 3]")) == expected


@pytest.mark.parametrize(
    ("keywords", "words"),
    [("loop: '{{ absent }}', when: item > 1", "'absent' is undefined"), ("loop: '{{ pins }}'", "dict2items")],
)
def test_a_loop_needs_a_list(load_task, keywords, words):
    with pytest.raises(InputError, match=words):
        load_task(f"{{command: x, {keywords}}}").items(scope("pins: {a: 1}"))


@pytest.mark.parametrize(
    ("own", "tags", "skip_tags", "expected"),
    [
        ("", "", "", True),
        ("a", "", "", True),
        ("a", "b", "", False),
        ("a,b", "b", "", True),
        ("a,b", "b", "a", False),
        ("always", "b", "", True),
        ("always", "b", "always", False),
        ("always", "", "all", True),
        ("a", "", "all", False),
        ("never,a", "", "", False),
        ("never,a", "tagged", "", False),
        ("never,a", "a", "", True),
        ("a", "tagged", "", True),
        ("", "tagged", "", False),
        ("", "untagged", "", True),
        ("a", "untagged", "", False),
        ("", "", "untagged", False),
        ("a", "", "tagged", False),
    ],
)
def test_tags(load_task, own, tags, skip_tags, expected):
    assert load_task(f"{{command: x, tags: '{own}'}}").selected(tags.split(), skip_tags.split()) is expected
