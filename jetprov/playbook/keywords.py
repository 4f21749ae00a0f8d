"""The keywords of plays, blocks, roles and tasks, and how each one's value is read."""

import re
from collections.abc import Callable, Collection, Iterable
from typing import Any

from jetprov.errors import InputError, Origin, did_you_mean
from jetprov.parsing.error_collector import Mistakes, expect_mapping, not_supported
from jetprov.parsing.values import Map, Seq, Text, kind_of, merged, parse_boolean, source_text
from jetprov.templating.scope import check_condition, check_templates, is_template

INHERITED = frozenset(
    "when tags become become_user become_method vars environment gates notify ignore_errors "  # noqa: SIM905
    "check_mode timeout no_log confirm_within delegate_to delegate_facts connection remote_user run_once "
    "any_errors_fatal ignore_unreachable diff module_defaults collections throttle".split()
)
TASK = INHERITED | frozenset(
    "name args register changed_when failed_when loop_control undo until retries delay async poll "  # noqa: SIM905
    "undo_files".split()
)
# Any other `with_NAME` loops over what the lookup NAME gives.
LOOPS = frozenset({"loop", "with_items", "with_list"})
BLOCK = INHERITED | {"name", "block", "rescue", "always", "one_change"}
SECTIONS = frozenset({"pre_tasks", "roles", "tasks", "post_tasks", "handlers"})
_BATCHING = ("serial", "max_fail_percentage")
PLAY = (
    (INHERITED - {"when", "notify", "delegate_to", "delegate_facts"})
    | SECTIONS
    | {"name", "hosts", "vars_files", "vars_prompt", "force_handlers", "strategy", *_BATCHING}
    | {"gather_facts", "gather_subset", "gather_timeout", "order", "port"}
)
_LOOP_CONTROL = ("loop_var", "label", "index_var", "pause", "extended", "break_when")

_NOT_YET = frozenset({"become_exe", "become_flags", "debugger", "extended_allitems", "fact_path", "port"})
_INSTEAD = {
    "port": "Set ansible_port in the inventory.",
}


def is_planned(key: object) -> bool:
    """Whether this is a keyword of Ansible's that jetprov does not have."""
    return key in _NOT_YET


def loops_in(keys: Iterable[object]) -> frozenset[str]:
    return frozenset(str(key) for key in keys if key == "loop" or str(key).startswith("with_"))


def is_of_task(key: object) -> bool:
    """Whether a key of a task is anything but its module."""
    return key in TASK or key == "listen" or is_planned(key) or bool(loops_in([key]))


def read_keywords(
    entry: Map,
    allowed: Collection[str],
    what: str,
    mistakes: Mistakes,
    skip: Collection[object] = (),
    warnings: list[InputError] | None = None,
) -> dict[str, Any]:
    """The checked values of the keywords of an entry. Those with a mistake, or left empty, are left out."""
    values = {}
    for key, value in entry.items():
        if key in skip:
            continue
        with mistakes.collect():
            if key not in allowed:
                raise _refusal(source_text(key), allowed, what, entry.key_origin(key))
            if key == "vars" and isinstance(value, Seq) and warnings is not None:
                remedy = "Remove the dashes."
                warnings.append(InputError("Ansible no longer takes `vars` as a list", value.origin, remedy))
                value = _mappings(value, "each of `vars`", value.origin)
            if value is not None:
                read = _READERS.get(key, _templated)
                values[str(key)] = read(value, f"`{key}`", entry.value_origin(key))
    return values


def _refusal(key: str, allowed: Iterable[str], what: str, origin: Origin | None) -> InputError:
    if is_planned(key):
        return not_supported(f"`{key}`", origin, _INSTEAD.get(key, ""))
    return InputError(f"'{key}' is not a keyword of {what}", origin, did_you_mean(key, allowed))


def expect_list(value: object, what: str, origin: Origin | None) -> Seq:
    if value is not None and not isinstance(value, Seq):
        raise InputError(
            f"{what} must be a list, not {kind_of(value)}", origin, "Start each entry with `- `."
        )
    return value or Seq(origin=origin)


def read_text(value: object, what: str, origin: Origin | None) -> str:
    if not isinstance(value, str | int | float):
        raise InputError(f"{what} must be text, not {kind_of(value)}", origin, "Put it in quotes.")
    check_templates(value)
    return value if isinstance(value, str) else Text(source_text(value), origin)


def read_flag(value: object, what: str, origin: Origin | None) -> bool:
    _refuse_template(value, what, origin)
    if (flag := parse_boolean(value)) is None:
        raise InputError(f"{what} must be true or false", origin)
    return flag


def _mappings(value: object, what: str, origin: Origin | None) -> Map:
    return merged(*(expect_mapping(one, what, where) for one, where in _each(value, origin)), origin=origin)


def _environment(value: object, what: str, origin: Origin | None) -> object:
    for part, where in _each(value, origin):
        if not is_template(part):
            expect_mapping(part, what, where)
    return _templated(value)


def _module_defaults(value: object, what: str, origin: Origin | None) -> object:
    defaults = _mappings(value, what, origin)
    for name in defaults:
        if str(name).startswith("group/"):
            raise not_supported(f"a group in {what}", defaults.key_origin(name), "Name each module.")
        if not is_template(defaults[name]):
            defaults[name] = expect_mapping(defaults[name], f"each of {what}", defaults.key_origin(name))
    return _templated(defaults)


def _one_of(*choices: str) -> Callable[[object, str, Origin | None], str]:
    def read(value: object, what: str, origin: Origin | None) -> str:
        if (choice := source_text(value).removeprefix("ansible.builtin.")) not in choices:
            raise not_supported(f"this {what}", origin, f"Choose from: {', '.join(choices)}.")
        return choice

    return read


def _connection(value: object, what: str, origin: Origin | None) -> str:
    """One that jetprov lacks is refused later, so that the tasks can still be listed."""
    return Text(read_text(value, what, origin).removeprefix("ansible.builtin."), origin)


def _no_log(value: object, what: str, origin: Origin | None) -> bool:
    """A template counts as true: hiding too much is the safe mistake."""
    return is_template(value) or read_flag(value, what, origin)


def _diff(value: object, what: str, origin: Origin | None) -> bool:
    """A template counts as false, for the same reason."""
    return not is_template(value) and read_flag(value, what, origin)


def _count(value: object, what: str, origin: Origin | None) -> int:
    _refuse_template(value, what, origin)
    if not re.fullmatch(r"[0-9]{1,9}", source_text(value)):
        raise InputError(f"{what} must be a whole number", origin)
    return int(source_text(value))


def _choices_of_files(value: object, what: str, origin: Origin | None) -> list[tuple[str, ...]]:
    if isinstance(value, Seq) and [] in value:
        raise InputError(f"{what} holds an empty list", origin, "Name a file.")
    return [_texts(item, what, where) for item, where in _each(value, origin)]


def _refuse_template(value: object, what: str, origin: Origin | None) -> None:
    if is_template(value):
        raise not_supported(f"a template in {what}", origin, "Write the value out.")


def _templated(value: object, _what: str = "", _origin: Origin | None = None) -> object:
    check_templates(value)
    return value


def _or_template(read: Callable[[object, str, Origin | None], object]) -> Callable[..., object]:
    return lambda value, what, origin: _templated(value if is_template(value) else read(value, what, origin))


def _each(value: object, origin: Origin | None) -> list[tuple[object, Origin | None]]:
    if isinstance(value, Seq):
        return [(item, value.item_origin(index)) for index, item in enumerate(value)]
    return [(value, origin)]


def _conditions(value: object, _what: str, origin: Origin | None) -> tuple[object, ...]:
    mistakes = Mistakes()
    for condition, where in _each(value, origin):
        with mistakes.collect():
            check_condition(condition, where)
    mistakes.raise_any()
    return tuple(condition for condition, _ in _each(value, origin))


def _texts(value: object, what: str, origin: Origin | None) -> tuple[str, ...]:
    return tuple(read_text(item, what, where) for item, where in _each(value, origin))


def _tags(value: object, what: str, origin: Origin | None) -> frozenset[str]:
    """Templates stay as they are, for `Context.within`."""
    return frozenset(_texts(value, what, origin))


def _variable_name(value: object, what: str, origin: Origin | None) -> str:
    if not isinstance(value, str) or not value.isidentifier():
        raise InputError(f"{what} must be the name of a variable", origin, "Use letters, digits and '_'.")
    return str(value)


def _seconds(value: object, what: str, origin: Origin | None) -> float | None:
    _refuse_template(value, what, origin)
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]*)?", str(value)):
        raise InputError(f"{what} must be a number of seconds", origin)
    return float(str(value)) or None


def _become_method(value: object, what: str, origin: Origin | None) -> None:
    if value not in ("sudo", "ansible.builtin.sudo"):
        raise not_supported(f"a {what} other than sudo", origin)


def _loop(value: object, what: str, origin: Origin | None) -> object:
    if not isinstance(value, Seq) and not is_template(value):
        remedy = 'Write a list, or name one as "{{ packages }}".'
        raise InputError(f"{what} needs a list, not {kind_of(value)}", origin, remedy)
    return _templated(value)


def _loop_control(value: object, what: str, origin: Origin | None) -> dict[str, Any]:
    control, mistakes = expect_mapping(value, what, origin), Mistakes()
    values = read_keywords(control, _LOOP_CONTROL, what, mistakes)
    mistakes.raise_any()
    return values


_READERS: dict[str, Callable[[object, str, Origin | None], object]] = {
    **dict.fromkeys(("when", "changed_when", "failed_when", "until", "break_when"), _conditions),
    **dict.fromkeys(("become", "ignore_errors", "gather_facts"), _or_template(read_flag)),
    **dict.fromkeys(("run_once", "any_errors_fatal", "ignore_unreachable"), _or_template(read_flag)),
    **dict.fromkeys(("gates", "check_mode", "one_change"), read_flag),
    "diff": _diff,
    "throttle": _count,
    **dict.fromkeys(("delegate_facts", "force_handlers", "extended"), read_flag),
    **dict.fromkeys(("name", "become_user", "undo", "delegate_to", "remote_user"), read_text),
    **dict.fromkeys(("timeout", "confirm_within"), _seconds),
    **dict.fromkeys(("hosts", "notify", "listen", "collections"), _texts),
    **dict.fromkeys(("register", "loop_var", "index_var"), _variable_name),
    "args": _or_template(expect_mapping),
    "environment": _environment,
    **dict.fromkeys(("block", "rescue", "always", "vars_prompt", *SECTIONS), expect_list),
    **dict.fromkeys(("loop", "with_list"), _loop),
    "become_method": _become_method,
    "connection": _connection,
    "module_defaults": _module_defaults,
    "no_log": _no_log,
    "strategy": _one_of("linear", "free", "host_pinned"),
    "vars_files": _choices_of_files,
    "loop_control": _loop_control,
    "tags": _tags,
    "vars": lambda value, what, origin: _templated(expect_mapping(value, what, origin)),
}
