"""From the flags of `validate` to its list of problems and its exit code."""

import json
from collections import Counter
from dataclasses import asdict

from rich.text import Text

from jetprov.cli.commands.validate import Validate
from jetprov.cli.errors import error_lines
from jetprov.cli.flags import Tasks
from jetprov.cli.options import inputs_from
from jetprov.cli.run.apply import new_console
from jetprov.errors import InputError
from jetprov.findings import Problem
from jetprov.inventory.settings import load_settings
from jetprov.report.model import ExitCode
from jetprov.validate import validate_project


def run_validate(flags: Validate) -> ExitCode:
    found = validate_project(*inputs_from("apply", Tasks(**asdict(flags)), flags.inventory, load_settings()))
    counts = Counter(problem.severity for problem in found.problems)
    if flags.json:
        sizes = {"hosts": found.hosts, "tasks": len(found.tasks)}
        findings = list(map(_as_json, found.problems))
        print(json.dumps({"format": 1, "command": "validate", **sizes, "findings": findings}, indent=2))
    else:
        console = new_console()
        for problem in found.problems:
            error = InputError(problem.message, problem.origin, problem.remedy)
            console.print(Text("\n").join(error_lines(error, problem.severity)), soft_wrap=True)
        sizes = {
            "task": len(found.tasks),
            "host": found.hosts,
            "error": counts["error"],
            "warning": counts["warning"],
        }
        console.print(", ".join(f"{count} {word}{'s' * (count != 1)}" for word, count in sizes.items()))
    return ExitCode.BAD_INPUT if counts["error"] else ExitCode.OK


def _as_json(problem: Problem) -> dict[str, object]:
    origin = problem.origin
    return {**asdict(problem.as_finding()), "file": origin and origin.source, "line": origin and origin.line}
