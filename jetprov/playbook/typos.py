"""Catches a misspelt variable that would otherwise declare nothing, silently."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from jetprov.errors import InputError, InputErrors, Origin
from jetprov.inventory.model import Inventory
from jetprov.parsing.values import Located, Map, origin_of
from jetprov.parsing.yaml_loader import read_text
from jetprov.playbook.model import Play, Playbook, Task, entries_in, reads_late
from jetprov.templating.environment import names_in
from jetprov.templating.scope import is_template, templates_in

# From this length on, two slips still leave no doubt about what was meant.
_LONG_NAME = 14


def check_near_misses(
    known: Collection[str], inventory: Inventory, playbook: Playbook, extra_vars: Mapping[str, object]
) -> None:
    meant = cache(lambda name: meant_name(name, known))
    everything = (*inventory.definitions(), *definitions_in(playbook.plays), extra_vars)
    definitions = list({id(variables): variables for variables in everything}.values())
    suspects = [(name, variables) for variables in definitions for name in variables if meant(str(name))]
    # A file that is read later may refer to it.
    if not suspects or any(reads_late(play.steps) for play in playbook.plays):
        return
    sources = set(sources_in(playbook.plays, definitions))
    used = {name for source in sources for name in names_in(source)} | playbook.registered_names
    errors = [
        InputError(
            f"'{name}' is not a variable of jetprov, and nothing refers to it",
            _origin(name, variables),
            f"Did you mean '{meant(str(name))}'?",
        )
        for name, variables in suspects
        if name not in used
    ]
    if errors:
        raise InputErrors(errors)


def meant_name(name: str, known: Collection[str]) -> str | None:
    """The known name that `name` nearly is."""
    if name in known:
        return None
    words = re.findall(r"[^\W_]+", name.casefold())
    letters = "".join(words)
    for candidate in sorted(known):
        wanted_words = candidate.split("_")
        wanted = "".join(wanted_words)
        if (
            _singular(letters.removesuffix("version")) == _singular(wanted)
            or sorted(words) == sorted(wanted_words)
            or _within_slips(letters, wanted, 2 if len(wanted) >= _LONG_NAME else 1)
        ):
            return candidate
    return None


def _singular(word: str) -> str:
    return re.sub(r"ies$", "y", word).removesuffix("s")


def _within_slips(typed: str, wanted: str, slips: int) -> bool:
    """A slip adds, drops or changes a letter, or swaps two."""
    if typed == wanted or slips == 0 or abs(len(typed) - len(wanted)) > slips:
        return typed == wanted
    while typed[:1] == wanted[:1]:
        typed, wanted = typed[1:], wanted[1:]
    repairs = [
        (typed[1:], wanted),
        (typed, wanted[1:]),
        (typed[1:], wanted[1:]),
        (typed[1::-1] + typed[2:], wanted),
    ]
    return any(_within_slips(one, other, slips - 1) for one, other in repairs)


def _origin(name: str, variables: Mapping[str, object]) -> Origin | None:
    return variables.key_origin(name) if isinstance(variables, Map) else origin_of(name)


def definitions_in(plays: Sequence[Play]) -> Iterator[Mapping[str, object]]:
    for play in plays:
        yield from (play.variables, play.role_defaults)
        for task in play.tasks():
            yield from (task.role_defaults, task.variables, task.parameters)


def sources_in(plays: Sequence[Play], definitions: list[Mapping[str, object]]) -> Iterator[str]:
    """Every template that the plays may evaluate, with its origin."""
    tasks = [task for play in plays for task in entries_in([*play.steps, *play.handlers])]
    values = [definitions, [[play.name, play.hosts, play.gates] for play in plays]]
    yield from templates_in([values, [vars(task) for task in tasks]])
    for task in tasks:
        conditions = (*task.when, *(task.changed_when or ()), *(task.failed_when or ()), *(task.until or ()))
        # These arguments, of debug and assert, are bare expressions too.
        for expression in (*conditions, *_arguments(task, "var"), *_arguments(task, "that")):
            template = expression if is_template(expression) else f"{{{{ {expression} }}}}"
            yield Located(template, origin_of(expression))
    for path in _template_files(tasks):
        try:
            yield Located(read_text(path), Origin(str(path)))
        except InputError:
            continue  # Not text, so it refers to nothing.


def _arguments(task: Task, name: str) -> list[object]:
    found = [layer[name] for layer in task.argument_layers if isinstance(layer, Map) and name in layer]
    return [item for value in found for item in (value if isinstance(value, list) else [value])]


def _template_files(tasks: list[Task]) -> set[Path]:
    folders = {folder for task in tasks for folder in task.search_path}
    paths = {path for folder in folders for path in (*folder.glob("templates/**/*"), *folder.glob("*.j2"))}
    for task in tasks:
        if task.module == "template":
            names = [
                re.sub(r"^\{\{ *(playbook_dir|role_path) *\}\}/", "", str(src))
                for src in _arguments(task, "src")
            ]
            paths |= {folder / name for folder in task.search_path for name in names}
    return set(filter(os.path.isfile, paths))
