"""Reads what an include or an import names."""

from jetprov.errors import InputError, did_you_mean
from jetprov.parsing.error_collector import expect_mapping
from jetprov.parsing.key_values import lift_options, parse_pairs
from jetprov.parsing.values import Map, Text, merged, source_text
from jetprov.playbook.actions import without_prefix
from jetprov.playbook.arguments import read_arguments
from jetprov.playbook.keywords import read_text

_ENTRY_POINTS = ("tasks_from", "defaults_from", "vars_from", "handlers_from")
_ROLE_OPTIONS = ("name", *_ENTRY_POINTS, "public", "allow_duplicates", "rolespec_validate")


def include_options(entry: Map, key: str, args: object) -> Map:
    action, value, origin = without_prefix(key), entry[key], entry.value_origin(key)
    accepted = (*(_ROLE_OPTIONS if action.endswith("_role") else ("file",)), "apply")
    if isinstance(value, Text) and not lift_options(value, accepted)[1]:
        given = Map({accepted[0]: value}, origin)
    else:
        given = expect_mapping(read_arguments(value, action, None, origin), action, origin)
    options = merged(expect_mapping(args, "`args`", origin), given, origin=origin)
    for option in options:
        if option not in accepted:
            remedy = did_you_mean(source_text(option), accepted)
            raise InputError(f"{action}: unknown argument '{option}'", options.key_origin(option), remedy)
    if accepted[0] not in options:
        raise InputError(f"{action}: '{accepted[0]}' is required", origin, "Add it.")
    return options


def names_among(options: Map) -> dict[str, str]:
    """The options that name a file or a role."""
    return {
        option: read_text(options[option], f"`{option}`", options.value_origin(option))
        for option in ("name", "file", *_ENTRY_POINTS)
        if option in options
    }


def with_pairs_as_vars(entry: Map, key: str) -> Map:
    """The old `include: users.yml name=ada`."""
    value = entry[key]
    if not isinstance(value, Text):
        return entry
    name, *rest = value.split(" ")
    first = next((index for index, word in enumerate(rest) if word.partition("=")[1]), len(rest))
    if "=" in name or first == len(rest):
        return entry
    pairs = parse_pairs(Text(" ".join(rest[first:]), value.origin))
    variables = merged(expect_mapping(entry.get("vars"), "`vars`", value.origin), pairs)
    file = Text(" ".join([name, *rest[:first]]), value.origin)
    return merged(entry, {key: file, "vars": variables}, origin=entry.origin)
