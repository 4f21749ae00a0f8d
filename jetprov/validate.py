"""`jetprov validate`: everything that is wrong or suspect in a project, found without any board."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from jetprov.audit.policy import check_policies
from jetprov.engine.preflight.checks import preflight
from jetprov.engine.preflight.offline_walk import Seen
from jetprov.engine.project.loader import Project, load_project
from jetprov.engine.project.options import Options
from jetprov.engine.rollout.serial import batching_of
from jetprov.errors import InputError, each_error
from jetprov.findings import Problem, Severity
from jetprov.inventory.ignored import ignored_files, ignored_variables
from jetprov.parsing.error_collector import Mistakes
from jetprov.playbook.model import Task
from jetprov.templating.scope import NotKnownYet, Scope


@dataclass
class Validation:
    # In the order of files and lines.
    problems: list[Problem] = field(default_factory=list)
    # Those that could be read, handlers included.
    tasks: list[Task] = field(default_factory=list)
    hosts: int = 0


def validate_project(inventory: Path, playbook: Path | None, options: Options) -> Validation:
    mistakes, seen, result = Mistakes(), Seen(), Validation()
    problems = options.settings.warnings
    with mistakes.collect():
        project = load_project(inventory, playbook, options, mistakes)
        # Before the rehearsals add theirs, which `_unsupported` words better.
        problems += [_problem("suspect", "warning", warning) for warning in project.playbook.warnings]
        problems += [*ignored_variables(project.inventory.definitions()), *ignored_files(project.inventory)]
        known = len(project.playbook.warnings)
        _check(project, mistakes, seen, result)
        refusals = {task.unsupported.origin for task in result.tasks if task.unsupported}
        later = [warning for warning in project.playbook.warnings[known:] if warning.origin not in refusals]
        problems += [_problem("suspect", "warning", warning) for warning in later]
        problems += _unread(seen)
    errors = _errors_in(mistakes)
    problems += _unsupported(result.tasks, errors)
    problems += _bridged(result.tasks)
    refused = [task.unsupported for task in result.tasks]
    problems += [_problem("mistake", "error", error) for error in errors if error not in refused]
    result.problems = sorted({(_place(one), one.message): one for one in problems}.values(), key=_place)
    return result


def _check(project: Project, mistakes: Mistakes, seen: Seen, result: Validation) -> None:
    with mistakes.collect():
        preflight(project, seen)
    with mistakes.collect(), suppress(NotKnownYet):
        check_policies(project)
    with suppress(InputError):
        result.hosts = len(project.plays_by_host)
    for play in project.playbook.plays:
        result.tasks += play.tasks()
        with mistakes.collect(), suppress(NotKnownYet):
            batching_of(play, Scope(play.variables, project.extra_vars))
    result.tasks += seen.late_tasks


def _errors_in(mistakes: Mistakes) -> list[InputError]:
    try:
        mistakes.raise_any()
    except InputError as failure:
        return each_error(failure)
    return []


def _unsupported(tasks: list[Task], errors: list[InputError]) -> Iterator[Problem]:
    certain = {error.origin for error in errors}
    for task in tasks:
        if (refusal := task.unsupported) and refusal.origin in certain:
            yield _problem("unsupported-module", "error", refusal)
        elif refusal:
            message = f"{refusal.message}, so a host that reaches this task fails"
            yield Problem("unsupported-module", "warning", message, refusal.origin, refusal.remedy)


def _bridged(tasks: list[Task]) -> Iterator[Problem]:
    for task in tasks:
        if task.bridged:
            unseen = (
                "" if task.bridged.has_check_mode else ". It has no check mode, so a plan cannot check it"
            )
            yield Problem(
                "bridged", "info", f"Ansible runs this task, with {task.module}{unseen}", task.origin
            )


def _unread(seen: Seen) -> Iterator[Problem]:
    for include in seen.unread:
        message = "what this includes is known only during a run, and is checked then"
        yield Problem("not-checked", "info", message, include.task.origin)


def _problem(rule: str, severity: Severity, error: InputError) -> Problem:
    return Problem(rule, severity, error.message, error.origin, error.remedy)


def _place(problem: Problem) -> tuple[str, int]:
    return (problem.origin.source, problem.origin.line) if problem.origin else ("", 0)
