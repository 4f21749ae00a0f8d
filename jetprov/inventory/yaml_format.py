"""An inventory in YAML: a mapping of groups, each with `hosts`, `children` and `vars`."""

from jetprov.errors import InputError, Origin
from jetprov.inventory.tree import Tree
from jetprov.parsing.error_collector import expect_mapping, not_supported, suggest
from jetprov.parsing.values import Map, Seq, Text, source_text
from jetprov.parsing.yaml_loader import parse_yaml
from jetprov.redaction import hide

_SECTIONS = ("hosts", "children", "vars")
_SHAPE = "An inventory is a mapping of groups: `all:`, below it `hosts:`, and below that one `name:` a line."


def read_yaml(text: str, source: str, tree: Tree, *, is_secret: bool) -> None:
    document, origin = parse_yaml(text, source), Origin(source)
    if is_secret:
        hide(document)
    if isinstance(document, Seq) and any(isinstance(play, Map) for play in document):
        remedy = "Name the inventory first, or with -i, or as `inventory` in ansible.cfg."
        raise InputError("this looks like a playbook, not an inventory", origin, remedy)
    if document is not None and not isinstance(document, Map):
        raise InputError("this is no inventory", origin, _SHAPE)
    if document and isinstance(document.get("plugin"), str):
        remedy = "Start a line of the file with `plugin: NAME`."
        raise not_supported(
            "an inventory plugin that is written this way", document.key_origin("plugin"), remedy
        )
    _add_groups(tree, document or Map(), "all")


def _add_groups(tree: Tree, groups: Map, parent: str) -> None:
    for key, body in groups.items():
        name, origin = source_text(key), groups.key_origin(key)
        if (name, parent) != ("all", "all"):
            tree.declare(name).parents[parent] = origin
        with tree.mistakes.collect():
            sections = expect_mapping(body, f"the group '{name}'", origin)
            for section in sections:
                with tree.mistakes.collect():
                    _add_section(tree, name, sections, section)


def _add_section(tree: Tree, name: str, sections: Map, section: object) -> None:
    origin = sections.key_origin(section)
    if section not in _SECTIONS:
        layout = "A group has `hosts:`, `children:` and `vars:`; indent this under one of them."
        message = f"the group '{name}' cannot have '{source_text(section)}'"
        raise InputError(message, origin, suggest(source_text(section), _SECTIONS, layout))
    body = sections[section]
    if section != "vars" and isinstance(body, Text) and " " not in body:
        body = Map({body: None}, body.origin)
    if section != "vars" and isinstance(body, Seq):
        remedy = "Write one `name:` a line, with a colon after it and no dash in front."
        raise InputError(f"`{section}` must be a mapping, not a list", origin, remedy)
    entries = expect_mapping(body, f"`{section}`", origin)
    if section == "vars":
        tree.add_variables(name, entries)
    elif section == "children":
        _add_groups(tree, entries, name)
    else:
        for entry in entries:
            with tree.mistakes.collect():
                _add_hosts(tree, name, source_text(entry), entries[entry], entries.key_origin(entry))


def _add_hosts(tree: Tree, group: str, entry: str, body: object, origin: Origin | None) -> None:
    if entry in _SECTIONS:
        remedy = "Indent it as far as the `hosts:` above it."
        raise InputError(f"`{entry}` stands among the hosts of a group", origin, remedy)
    tree.add_entry(group, entry, expect_mapping(body, f"the variables of the host '{entry}'", origin), origin)
