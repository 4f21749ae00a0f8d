"""Prints docs/reference.md from the argument models of the modules and gates."""

import inspect
import json
from collections.abc import Iterator
from typing import Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from jetprov.gates.contract import Gate, GateArguments
from jetprov.modules.contract import Module
from jetprov.parsing.arguments import annotation_parts, spellings
from jetprov.registry import discover


def _row(names: list[str], field: FieldInfo) -> str:
    default = field.get_default(call_default_factory=True)
    shown = (
        "required" if field.is_required() else "" if default in (None, [], {}) else f"`{json.dumps(default)}`"
    )
    choices = [
        word
        for part in annotation_parts(field.annotation)
        if get_origin(part) is Literal
        for word in get_args(part)
    ]
    listed = f" One of {', '.join(f'`{word}`' for word in choices)}." if choices else ""
    meaning = f"{field.description or ''}{listed}".replace("|", "\\|")
    return f"| {', '.join(f'`{name}`' for name in names)} | {shown} | {meaning} |"


def _tables(model: type[BaseModel], leave_out: type[BaseModel] | None = None) -> Iterator[str]:
    accepted = spellings(model)
    fields = {
        name: field
        for name, field in model.model_fields.items()
        if not leave_out or repr(leave_out.model_fields.get(name)) != repr(field)
    }
    rows = [_row([key for key in accepted if accepted[key] == name], field) for name, field in fields.items()]
    yield "\n".join(["| Argument | Default | Meaning |", "|---|---|---|", *rows])
    for name, field in fields.items():
        for part in annotation_parts(field.annotation):
            if not get_args(part) and inspect.isclass(part) and issubclass(part, BaseModel):
                yield f"In `{name}`:"
                yield from _tables(part)


def _kinds(package: str, base: type, leave_out: type[BaseModel] | None = None) -> Iterator[str]:
    for name, kind in sorted(discover(package, base).items()):
        if name == kind.name:
            aliases = ", ".join(f"`{alias}`" for alias in vars(kind).get("aliases", ()))
            yield f"### `{name}`"
            yield f"{inspect.getdoc(kind)}" + (f" Also called {aliases}." if aliases else "")
            yield from _tables(kind.Arguments, leave_out)


def page() -> str:
    blocks = [
        "# Modules and gates",
        "Written from the argument models by `python scripts/reference.py > docs/reference.md`.",
        "## Modules",
        *_kinds("jetprov.modules", Module),
        "## Gates",
        "Every gate takes:",
        *_tables(GateArguments),
        *_kinds("jetprov.gates", Gate, GateArguments),
    ]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    print(page(), end="")
