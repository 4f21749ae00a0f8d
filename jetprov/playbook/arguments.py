"""Reads what a task gives to its module, and checks the names. Values are checked later, host by host."""

from jetprov.bridge import installations
from jetprov.errors import InputError, Origin, did_you_mean
from jetprov.parsing.arguments import Arguments, spellings
from jetprov.parsing.error_collector import Mistakes, expect_mapping, suggest
from jetprov.parsing.key_values import is_only_template, lift_options, parse_pairs
from jetprov.parsing.values import Map, Seq, Text, merged, source_text
from jetprov.playbook import keywords
from jetprov.playbook.model import Expression
from jetprov.templating.scope import check_condition, check_templates, is_template

# Any other `name=value` in free text is part of the command.
_FREE_FORM_OPTIONS = ("chdir", "creates", "removes", "executable", "stdin", "stdin_add_newline", "warn")


def read_arguments(value: object, module: str, free_form: str | None, origin: Origin | None) -> Map | Text:
    """The module's own value as a mapping, or the template that will give one."""
    check_templates(value)
    if isinstance(value, Text):
        if is_template(value) and is_only_template(value) and not (free_form and "=" in value):
            return value
        if free_form is None:
            return parse_pairs(value)
        names = _FREE_FORM_OPTIONS if free_form != "file" else ("file", "dir", "name")
        text, options = lift_options(value, names)
        return merged(options, {free_form: text} if text else {}, origin=origin)
    if free_form and isinstance(value, str | int | float):
        return Map({free_form: source_text(value)}, origin)
    return expect_mapping(value, f"the arguments of {module}", origin)


def with_expressions(layer: object, model: type[Arguments]) -> object:
    """Marks the arguments that are bare expressions, where the user wrote them out."""
    keys = [key for key in getattr(model, "expressions", ()) if isinstance(layer, Map) and key in layer]
    if not isinstance(layer, Map) or not keys:
        return layer
    layer = merged(layer, origin=layer.origin)
    for key in keys:
        value = layer[key]
        layer[key] = (
            Seq(map(_expression, value), value.origin) if isinstance(value, Seq) else _expression(value)
        )
    return layer


def _expression(value: object) -> object:
    if not isinstance(value, Text) or is_template(value):
        return value
    check_condition(value, value.origin)
    return Expression(value)


def unknown_arguments(layers: tuple[object, ...], model: type[Arguments]) -> list[str]:
    if model.model_config.get("extra") != "forbid":
        return []
    accepted = spellings(model)
    return [key for key in merged(*(one for one in layers if isinstance(one, Map))) if key not in accepted]


def check_argument_names(
    layers: tuple[object, ...], module: str, model: type[Arguments], origin: Origin, mistakes: Mistakes
) -> None:
    accepted = spellings(model)
    given = merged(*(layer for layer in layers if isinstance(layer, Map)))
    covered = {accepted[key] for key in given if key in accepted}
    for key in unknown_arguments(layers, model):
        remedy = did_you_mean(source_text(key), accepted)
        if remedy.startswith("Choose") and not installations.available():
            remedy += " If Ansible's module has it, install Ansible, and jetprov will use that."
        covered |= {name for spelling, name in accepted.items() if remedy.endswith(f"'{spelling}'?")}
        if key in keywords.TASK | keywords.LOOPS:
            remedy = suggest(
                key, accepted, f"`{key}` is a keyword of the task: indent it as far as `{module}`."
            )
        mistakes.add(
            InputError(f"{module}: unknown argument '{source_text(key)}'", given.key_origin(key), remedy)
        )
    if all(isinstance(layer, Map) for layer in layers):
        for spelling, name in accepted.items():
            if model.model_fields[name].is_required() and name not in covered:
                covered.add(name)
                mistakes.add(InputError(f"{module}: '{spelling}' is required", origin, "Add it."))
