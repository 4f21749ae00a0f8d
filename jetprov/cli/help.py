"""A quick start: only the command that is named gets built, and help is plain text."""

import copy
import gc
import inspect
import re
import sys
from collections import defaultdict
from itertools import dropwhile
from typing import Any

import typer
from typer.core import TyperCommand
from typer.main import get_command_name, solve_typer_info_defaults
from typer.models import CommandInfo

# Nearly all that start-up allocates lives to the end, so looking for garbage in it is wasted work.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000
_WIDEST_HELP = 110
_TYPE = re.compile(r" <(?:list\[)?(str|path|Path|int|float)\b.*>\S*")


def run(app: typer.Typer) -> None:
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    try:
        _narrowed(app, sys.argv[1:])(max_content_width=_WIDEST_HELP)
    finally:
        # Spares the interpreter its last collections.
        gc.freeze()


def _narrowed(app: typer.Typer, words: list[str]) -> typer.Typer:
    """The commands that `words` do not name keep only their names and summaries."""
    narrow = copy.copy(app)
    narrow.rich_markup_mode = None
    # Completion has no words, and needs everything.
    words = list(dropwhile(lambda word: word.startswith("-"), words)) or [""] * bool(words)
    named = words[0] if words else None
    narrow.registered_commands, narrow.registered_groups = [], []
    for command in app.registered_commands:
        assert command.callback
        name = command.name or get_command_name(command.callback.__name__)
        summary = (command.help or inspect.getdoc(command.callback) or "").partition("\n\n")[0]
        if named in (name, None):
            command = copy.copy(command)
            command.cls = _Command
        else:
            command = CommandInfo(name, callback=lambda: None, hidden=command.hidden)
        command.short_help = summary
        narrow.registered_commands.append(command)
    for group in map(copy.copy, app.registered_groups):
        assert group.typer_instance
        is_named = named in (solve_typer_info_defaults(group).name, None)
        group.typer_instance = _narrowed(group.typer_instance, words[1:] if is_named else [""])
        narrow.registered_groups.append(group)
    return narrow


class _Command(TyperCommand):
    def format_help_text(self, ctx: Any, formatter: Any) -> None:
        _write_paragraphs(self.help, formatter)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        _write_paragraphs(self.epilog, formatter)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = defaultdict(list, Arguments=[], Options=[])
        for parameter in self.get_params(ctx):
            if row := parameter.get_help_record(ctx):
                is_argument = parameter.param_type_name == "argument"
                usual = "Arguments" if is_argument else "Options"
                row = _TYPE.sub("" if is_argument else _placeholder, row[0]), row[1]
                sections[getattr(parameter, "rich_help_panel", None) or usual].append(row)
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows, col_max=36)


def _placeholder(kind: re.Match[str]) -> str:
    return {"str": " TEXT", "int": " N", "float": " NUMBER"}.get(kind[1], " PATH")


def _write_paragraphs(text: str | None, formatter: Any) -> None:
    for paragraph in filter(None, inspect.cleandoc(text or "").replace("\b\n", "").split("\n\n")):
        formatter.write_paragraph()
        # An example keeps its lines.
        is_example = any(line.lstrip().startswith(("jetprov ", "Example")) for line in paragraph.split("\n"))
        with formatter.indentation():
            formatter.write_text(f"\b\n{paragraph}" if is_example else paragraph)
