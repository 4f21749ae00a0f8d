"""JSON Schemas that give editors completion, from the models that check the same files at a run.

They hold names and choices, and leave types open: any value may be a template, `yes` is text to an editor,
and many arguments take one value or a list.
"""

import inspect
import re
from collections.abc import Iterable
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from jetprov.engine.project.loader import BUNDLED
from jetprov.engine.project.settings import KNOWN_VARIABLES, ConnectionVariables, Settings
from jetprov.gates.contract import Gate
from jetprov.modules.contract import Module
from jetprov.parsing.arguments import annotation_parts, spellings
from jetprov.parsing.yaml_loader import load_yaml
from jetprov.playbook import keywords
from jetprov.registry import discover
from jetprov.report.schema import report_schema
from jetprov.rules.util.evaluate import all_rules
from jetprov.rules.util.waivers import REMARKS, Waiver

Schema = dict[str, Any]

_TEMPLATE = {"type": "string", "pattern": r"\{[{%]"}
_TASK_LISTS = ("pre_tasks", "tasks", "post_tasks", "handlers", "block", "rescue", "always")


def inventory_schema() -> Schema:
    by_name = {"hosts": _reference("variables"), "children": _reference("group")}
    properties = {key: {"additionalProperties": value} for key, value in by_name.items()}
    group = {"properties": {**properties, "vars": _reference("variables")}, "additionalProperties": False}
    return _document(
        "inventory", {"type": "object", "additionalProperties": _reference("group")}, group=group
    )


def variables_schema() -> Schema:
    return _document("variables", {"allOf": [_reference("variables")]})


def playbook_schema() -> Schema:
    play = {"type": "object", "properties": _keywords([*keywords.PLAY, "import_playbook"])}
    return _document("playbook", {"type": "array", "items": play}, task=_task())


def tasks_schema() -> Schema:
    return _document("tasks", {"items": _reference("task")}, task=_task())


SCHEMAS = {
    "inventory": inventory_schema,
    "variables": variables_schema,
    "playbook": playbook_schema,
    "tasks": tasks_schema,
    "report": report_schema,
}


def _document(title: str, root: Schema, **definitions: Schema) -> Schema:
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": f"jetprov {title}",
        **root,
        "definitions": {"variables": _variables(), "gate": _gate(), **definitions},
    }


def _reference(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def _one_or_many(schema: Schema) -> Schema:
    """`items` says nothing of a mapping, and `properties` nothing of a list."""
    return {"items": schema, "allOf": [schema]}


def _model(model: type[BaseModel]) -> Schema:
    fields = {key: _field(model.model_fields[name]) for key, name in spellings(model).items()}
    return {"properties": fields, "additionalProperties": model.model_config.get("extra") != "forbid"}


def _field(field: FieldInfo) -> Schema:
    schema: Schema = {"description": field.description} if field.description else {}
    if isinstance(field.default, bool | int | float | str):
        schema["default"] = field.default
    annotation: Any = field.annotation
    parts = list(annotation_parts(annotation))
    models = [part for part in parts if not get_args(part) and BaseModel in getattr(part, "__mro__", ())]
    choices = [choice for part in parts if get_origin(part) is Literal for choice in get_args(part)]
    if len(models) == 1:
        schema |= _one_or_many(_model(models[0]))
    elif choices and annotation in (Literal[tuple(choices)], Literal[tuple(choices)] | None):
        schema["anyOf"] = [{"enum": choices}, _TEMPLATE, {"not": {"type": "string"}}]
    elif choices or bool in parts:
        schema["examples"] = [*choices, *((True, False) if bool in parts else ())]
    return schema


def _described(kind: Any) -> Schema:
    return {"description": (inspect.getdoc(kind) or "").partition("\n\n")[0], **_model(kind.Arguments)}


def _gate() -> Schema:
    kinds = discover("jetprov.gates", Gate)
    cases = [
        {"if": {"properties": {"type": {"const": name}}, "required": ["type"]}, "then": _described(kind)}
        for name, kind in kinds.items()
    ]
    return {
        "properties": {"name": {}, "type": {"anyOf": [{"enum": sorted(kinds)}, _TEMPLATE]}},
        "required": ["name", "type"],
        "allOf": cases,
    }


def _waiver() -> Schema:
    waiver = _model(Waiver)
    waiver["properties"]["rule"]["examples"] = sorted({*all_rules(), *REMARKS})
    return waiver


def _variables() -> Schema:
    known: Schema = {name: {} for name in KNOWN_VARIABLES}
    known |= _model(ConnectionVariables)["properties"] | _model(Settings)["properties"] | _role_variables()
    known |= dict.fromkeys(("jetson_gates", "jetson_extra_gates"), _one_or_many(_reference("gate")))
    known |= dict.fromkeys(("jetson_waivers", "jetson_extra_waivers"), _one_or_many(_waiver()))
    return {"properties": known}


def _role_variables() -> Schema:
    """A bundled role hands each variable to its module: as one argument, or as all of them."""
    modules = discover("jetprov.modules", Module)
    found: Schema = {}
    for file in sorted(BUNDLED.glob("roles/*/tasks/main.yml")):
        tasks: Any = load_yaml(file)
        name = file.parents[1].name
        written, described = tasks[0][name], _described(modules[name])
        if isinstance(written, str):
            uses = [(tasks[0].get("with_items", written), _one_or_many(described))]
        else:
            uses = [(template, described["properties"][key]) for key, template in written.items()]
        found |= {used[0]: schema for text, schema in uses if (used := re.search(r"jetson_\w+", text))}
    return found


def _keywords(names: Iterable[str]) -> Schema:
    special = {key: {"items": _reference("task")} for key in _TASK_LISTS} | {"vars": _reference("variables")}
    # On a task, `gates` is a flag.
    special["gates"] = _one_or_many(_reference("gate"))
    return {name: special.get(name, {}) for name in sorted(names)}


def _task() -> Schema:
    """Other keys are allowed: a module may be written with its collection's prefix."""
    actions = {name: _described(kind) for name, kind in sorted(discover("jetprov.modules", Module).items())}
    includes = ("import_tasks", "include_tasks", "import_role", "include_role", "meta")
    own = _keywords({*keywords.TASK, *keywords.LOOPS, *keywords.BLOCK, *includes, "listen"})
    return {"type": "object", "properties": own | actions}
