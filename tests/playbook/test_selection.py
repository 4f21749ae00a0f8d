"""What tags select, where includes and flushes are involved."""

import pytest

from jetprov.engine.task.arguments import inclusions
from jetprov.playbook.model import FlushHandlers, Include, listed_in, tasks_in
from jetprov.templating.scope import Scope, UndefinedVariable

FILES = {
    "plain.yml": "[{name: a, command: x}, {name: wipe, command: x, tags: never}, {include_tasks: deep.yml}]",
    "deep.yml": "[{block: [{name: b, command: x}], always: [{name: c, command: x}]}]",
    "mixed.yml": "[{name: a, command: x}, {name: b, command: x, tags: t}]",
    "flush.yml": "[{meta: flush_handlers}]",
    "roles/base/tasks/main.yml": "[{name: base, command: x}]",
    "roles/one/meta/main.yml": "dependencies: [base]",
    "roles/two/meta/main.yml": "dependencies: [base]",
    "roles/both/meta/main.yml": "dependencies: [one, two]",
}


def names_run(steps, tags, skip_tags):
    for step in steps:
        if isinstance(step, Include | FlushHandlers) and not (
            step.task and step.task.selected(tags, skip_tags)
        ):
            continue
        if isinstance(step, Include):
            for _, inside in inclusions(step, Scope({"chosen": "one"})):
                yield from names_run(inside, tags, skip_tags)
        elif isinstance(step, FlushHandlers):
            yield "flush"
        else:
            yield from (task.name for task in tasks_in([step]) if task.selected(tags, skip_tags))


@pytest.mark.parametrize(
    ("tasks", "tags", "skip_tags", "expected"),
    [
        ("{include_tasks: plain.yml, tags: t}", "t", "", ""),
        ("{include_tasks: {file: plain.yml, apply: {tags: t}}, tags: t}", "t", "", "a wipe b c"),
        ("{block: [{include_tasks: deep.yml}], tags: t}", "t", "", "b c"),
        ("{include_tasks: plain.yml, tags: t}", "", "t", ""),
        ("{include_tasks: mixed.yml, tags: [never, t]}", "t", "", "b"),
        ("{include_tasks: plain.yml, tags: [never, t]}", "", "", ""),
        ("{include_tasks: plain.yml, tags: t, loop: [1]}", "t", "", ""),
        ("{include_tasks: mixed.yml, tags: t}", "t", "", "b"),
        ("{include_tasks: mixed.yml, tags: always}", "t", "", "b"),
        ("{include_tasks: mixed.yml}", "t", "", ""),
        ("{include_tasks: mixed.yml, tags: other}", "t", "", ""),
        ("{include_tasks: mixed.yml, tags: other}", "t", "other", ""),
        ("{include_tasks: mixed.yml, tags: never}", "t", "", ""),
        ("{include_tasks: mixed.yml, loop: [1]}", "t", "", ""),
        ("{meta: flush_handlers}", "t", "", ""),
        ("{meta: flush_handlers, tags: other}", "t", "", ""),
        ("{meta: flush_handlers, tags: always}", "t", "", "flush"),
        ("{meta: flush_handlers, tags: t}", "", "t", ""),
        ("{meta: flush_handlers, tags: never}", "", "", ""),
        ("{block: [{meta: flush_handlers}], tags: t}", "", "t", ""),
        ("{include_tasks: flush.yml}", "", "", "flush"),
        (
            "{include_role: {name: one}, tags: s}, {include_role: {name: two, apply: {tags: t}}, tags: t}",
            "t",
            "",
            "base",
        ),
        ("{include_role: {name: both}, when: true}", "", "", "base"),
        ("{include_role: {name: one}, when: false}, {include_role: {name: two}}", "", "", "base"),
        (
            "{include_role: {name: '{{ chosen }}'}}, {command: x}, {import_role: {name: two}}",
            "",
            "",
            "base command base",
        ),
    ],
)
def test_what_runs(load, tasks, tags, skip_tags, expected):
    (play,) = load(f"- {{hosts: all, tasks: [{tasks}]}}", FILES).plays
    assert list(names_run(play.steps, tags.split(), skip_tags.split())) == expected.split()


def test_an_include_is_listed_alone_and_its_keywords_reach_its_tasks(load):
    include = "{include_tasks: plain.yml, tags: t, become: true, no_log: true, gates: false, timeout: 5}"
    (play,) = load(f"- {{hosts: all, tasks: [{include}]}}", FILES).plays
    assert [task.name for task in listed_in(play.steps)] == ["include_tasks"]
    keywords = [(task.become, task.no_log, task.gates, task.timeout) for task in tasks_in(play.steps)]
    assert keywords == [(True, True, False, 5)] * 4


def test_the_condition_of_an_include_cannot_name_what_only_its_tasks_have(load):
    (play,) = load("- {hosts: all, tasks: [{include_tasks: deep.yml, when: item > 1}]}", FILES).plays
    with pytest.raises(UndefinedVariable, match="item"):
        inclusions(play.steps[0], Scope())


def test_a_wait_in_the_middle_of_one_change_is_warned_of(load):
    block = "{one_change: true, block: [{command: x}, {command: y, run_once: true}]}"
    (warning,) = load(f"- {{hosts: all, tasks: [{block}]}}").warnings
    assert "with no canary" in warning.message
