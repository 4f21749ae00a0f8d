"""A play's own variables: `vars`, `vars_prompt` and `vars_files`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from jetprov.errors import InputError
from jetprov.inventory.variable_files import load_variables
from jetprov.parsing.arguments import Arguments, Word, validate
from jetprov.parsing.error_collector import Mistakes
from jetprov.parsing.values import Located, Map, merged, origin_of
from jetprov.playbook.context import Context, NotFound
from jetprov.playbook.model import Prompt, VariablesFile
from jetprov.templating.scope import UNKNOWN, NotKnownYet, Scope, UndefinedVariable, check_templates


class _Question(Arguments):
    name: str
    prompt: Word | None = None
    default: Word | None = None
    private: bool = True
    confirm: bool = False
    # An answer is never a template anyway.
    unsafe: bool = True


def read_variables(
    own: Mapping[str, Any], context: Context, mistakes: Mistakes
) -> tuple[Map, list[Prompt], list[VariablesFile]]:
    """From the first file whose name differs by host, the files are left for each host to read."""
    prompts = []
    entries = own.get("vars_prompt", ())
    for index, entry in enumerate(entries):
        with mistakes.collect():
            asked = validate(_Question, entry, origin=entries.item_origin(index), what="vars_prompt")
            prompts.append(
                Prompt(
                    asked.name,
                    asked.prompt or asked.name,
                    entry.get("default"),
                    asked.private,
                    asked.confirm,
                    entry.origin,
                )
            )
    # What `import_playbook` sets counts as the play's own variables.
    variables = merged(own.get("vars", {}), context.variables, {prompt.name: UNKNOWN for prompt in prompts})
    late: list[VariablesFile] = []
    for choices in own.get("vars_files", ()):
        file = _file_among(choices, context)
        with mistakes.collect():
            if not late:
                with suppress(UndefinedVariable, NotKnownYet):
                    variables = merged(
                        variables, file(replace(context, play_variables=variables).static_scope)
                    )
                    continue
            late.append(file)
    return variables, prompts, late


def _file_among(choices: Sequence[str], context: Context) -> VariablesFile:
    @cache
    def read(path: Path) -> Map:
        variables = load_variables(path)
        check_templates(variables)
        return variables

    def first_found(scope: Scope) -> Map:
        absent = InputError("`vars_files` has an empty list")
        for name in choices:
            try:
                return read(context.find_file(Located(str(scope.render(name)), origin_of(name)), "vars"))
            except NotFound as error:
                absent = error
        raise absent

    return first_found
