"""Typer, with help as plain text, and with commands that are dataclasses."""

import inspect
import pkgutil
import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperCommand

from jetprov.cli.flags import Command

_TYPE = re.compile(r" <(?:list\[)?(str|path|Path|int|float)\b.*>\S*")


class App(typer.Typer):
    def __init__(self, summary: str | None = None) -> None:
        super().__init__(
            help=summary, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False
        )

    def add(self, *commands: Callable[..., object], name: str | None = None) -> None:
        for command in commands:
            self.command(name, cls=_Command)(command)


class _Command(TyperCommand):
    def invoke(self, ctx: Any) -> None:
        if isinstance(flags := super().invoke(ctx), Command):
            raise typer.Exit(pkgutil.resolve_name(f"jetprov.cli.run.{flags.work}")(flags) or 0)

    def get_short_help_str(self, limit: int = 0) -> str:
        return (self.help or "").partition("\n\n")[0]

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
