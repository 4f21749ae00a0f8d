"""From a task and one board's variables to a module with checked arguments."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from jetprov.argument_types import CommandLine
from jetprov.engine.fingerprints import fingerprint, noting
from jetprov.engine.project import Project
from jetprov.errors import InputError
from jetprov.language.schema import Arguments, Word, validate
from jetprov.language.templating import Scope
from jetprov.language.values import Map, Text, source_text
from jetprov.modules.contract import AnyModule, Sources
from jetprov.playbook.model import Task

_LABEL_KEYS = ("name", "key", "path", "dest", "src")
_LONGEST_LABEL = 60


class Keywords(Arguments):
    """The keywords of a task that may be templates."""

    become: bool
    become_user: Word | None
    ignore_errors: bool
    undo: CommandLine | None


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
    for value in values or ():
        variables = {task.loop_var: value}
        own = scope.child(variables)
        yield Item(own, _label(value if task.label is None else own.render(task.label)), variables)


def _label(value: object) -> str:
    """Never a whole mapping, which may hold a secret."""
    if isinstance(value, Mapping):
        value = next((value[key] for key in _LABEL_KEYS if key in value), "item")
    return source_text(value)[:_LONGEST_LABEL]


def keywords_of(task: Task, scope: Scope) -> Keywords:
    written = {"become": task.become, "become_user": task.become_user, "ignore_errors": task.ignore_errors}
    written["undo"] = task.undo
    # As in Ansible, the variables win over the keywords.
    written |= {
        key: scope.raw(f"ansible_{key}") for key in ("become", "become_user") if f"ansible_{key}" in scope
    }
    return validate(Keywords, scope.render(Map(written)), origin=task.origin, what="keyword")


def checked_arguments(task: Task, written: Map, project: Project) -> Arguments:
    return validate(project.modules[task.module].Arguments, written, origin=task.origin, what=task.module)


def bind(task: Task, scope: Scope, project: Project) -> AnyModule:
    written = task.arguments(scope)
    arguments = checked_arguments(task, written, project)
    used: list[Path | str] = []
    sources = Sources(
        files=project.files,
        search_path=task.search_path,
        render_file=noting(scope.render_file, used),
        origin_of=written.value_origin,
        evaluate=lambda name: scope.evaluate(Text(name, task.origin)),
        cache_dir=project.state_dir / "cache",
        used=used,
    )
    try:
        module = project.modules[task.module](arguments, sources)
        module.fingerprint = partial(fingerprint, arguments, used, project.files)
        return module
    except OSError as error:
        raise InputError(
            f"cannot read {error.filename}: {error.strerror}", written.value_origin("src")
        ) from None
