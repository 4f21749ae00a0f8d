"""From a task and one board's variables to a module with checked arguments."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, cast

from pydantic import Field

from jetprov.argument_types import CommandLine
from jetprov.engine.project.loader import Project
from jetprov.engine.task.fingerprints import artifacts, fingerprint, noting
from jetprov.errors import InputError
from jetprov.modules.contract import AnyModule, Sources
from jetprov.parsing.arguments import Arguments, Word, validate
from jetprov.parsing.values import Map, Text, origin_of, source_text
from jetprov.playbook.model import Include, Step, Task
from jetprov.redaction import redact
from jetprov.templating.scope import Scope, is_template, templates_in

_LABEL_KEYS = ("name", "key", "path", "dest", "src")
_LONGEST_LABEL = 60
_Seconds = Annotated[float, Field(ge=0, le=1e9)]


class Keywords(Arguments):
    """The keywords of a task that may be templates."""

    become: bool
    become_user: Word | None
    ignore_errors: bool
    undo: CommandLine | None
    remote_user: Word | None = None
    ignore_unreachable: bool = False
    retries: int | None = None
    delay: _Seconds = 5
    async_seconds: _Seconds | None = Field(None, validation_alias="async")
    poll: _Seconds = 15


class _Pause(Arguments):
    pause: _Seconds


@dataclass(frozen=True)
class Item:
    """One pass of a task's loop. A task without a loop has one item, with no label."""

    scope: Scope
    label: str | None = None
    variables: Mapping[str, object] | None = None


def items_of(task: Task, scope: Scope) -> Iterator[Item]:
    values = task.items(scope)
    if values is None:
        yield Item(scope)
    for index, value in enumerate(values or ()):
        variables = {task.loop_var: value, "ansible_loop_var": task.loop_var}
        if task.index_var:
            variables |= {task.index_var: index, "ansible_index_var": task.index_var}
        if task.extended:
            variables["ansible_loop"] = _about_loop(values or [], index)
        own = scope.child(variables)
        yield Item(own, _label(value if task.label is None else own.render(task.label)), variables)


def _about_loop(values: list[object], index: int) -> dict[str, object]:
    left = len(values) - index
    return {
        "allitems": values,
        "length": len(values),
        "first": index == 0,
        "last": left == 1,
        "index": index + 1,
        "index0": index,
        "revindex": left,
        "revindex0": left - 1,
        **({"previtem": values[index - 1]} if index else {}),
        **({"nextitem": values[index + 1]} if left > 1 else {}),
    }


def inclusions(include: Include, scope: Scope) -> list[tuple[Item, list[Step]]]:
    """As in Ansible, all the items are decided before the tasks of the first run."""
    items = [item for item in items_of(include.task, scope) if item.scope.test(include.task.when)]
    return [(item, include.steps_for(item.scope)) for item in items]


def seconds_of(pause: object, scope: Scope) -> float:
    if not pause:
        return 0
    return validate(
        _Pause, scope.render(Map({"pause": pause})), origin=origin_of(pause), what="loop_control"
    ).pause


def _label(value: object) -> str:
    """Never a whole mapping, which may hold a secret."""
    if isinstance(value, Mapping):
        value = next((value[key] for key in _LABEL_KEYS if key in value), "item")
    return redact(source_text(value))[:_LONGEST_LABEL]


def keywords_of(task: Task, scope: Scope, project: Project, delegate: Scope | None = None) -> Keywords:
    # As in Ansible, the variables of the host that it runs on win over the keywords.
    host = delegate or scope
    own = {key: host.raw(f"ansible_{key}") for key in ("become", "become_user") if f"ansible_{key}" in host}
    if not own and (known := project.literals.get((Keywords, task))):
        return cast(Keywords, known)
    written = {name: getattr(task, name) for name in Keywords.model_fields} | own
    written["async"] = written.pop("async_seconds")
    if not all(
        isinstance(one, str | int | float | None) and not is_template(one) for one in written.values()
    ):
        return validate(Keywords, scope.render(Map(written)), origin=task.origin, what="keyword")
    # Nearly every task has the same few.
    key = tuple((name, type(one), one is None or source_text(one)) for name, one in written.items())
    if key not in project.literals:
        project.literals[key] = validate(
            Keywords, scope.render(Map(written)), origin=task.origin, what="keyword"
        )
    if not own:
        project.literals[Keywords, task] = project.literals[key]
    return cast(Keywords, project.literals[key])


def checked_arguments(task: Task, written: Map, project: Project) -> Arguments:
    return validate(project.modules[task.module].Arguments, written, origin=task.origin, what=task.module)


def _arguments(task: Task, scope: Scope, project: Project) -> tuple[Map, Arguments]:
    if task in project.literals:
        return cast(tuple[Map, Arguments], project.literals[task])
    written = task.arguments(scope)
    both = written, checked_arguments(task, written, project)
    layers = task.argument_layers
    if all(isinstance(layer, Map) and not any(templates_in([*layer, layer])) for layer in layers):
        project.literals[task] = both
    return both


def bind(task: Task, scope: Scope, project: Project) -> AnyModule:
    written, arguments = _arguments(task, scope, project)
    used: list[Path | str] = []
    sources = Sources(
        files=project.files,
        search_path=task.search_path,
        render_file=noting(scope.render_file, used),
        origin_of=written.value_origin,
        evaluate=lambda name: scope.evaluate(Text(name, task.origin)),
        cache_dir=project.state_dir / "cache",
        used=used,
        resolved=project.turns.resolved,
    )
    try:
        module = project.modules[task.module](arguments, sources)
        module.fingerprint = partial(fingerprint, arguments, used, project.files)
        module.artifacts = partial(artifacts, used, project.files)
        return module
    except OSError as error:
        raise InputError(
            f"cannot read {error.filename}: {error.strerror}", written.value_origin("src")
        ) from None
