"""The filters that Ansible adds to Jinja's own."""

import base64
import hashlib
import itertools
import json
import posixpath
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import yaml
from jinja2 import Undefined
from jinja2.exceptions import FilterArgumentError

from jetprov.language.markers import defined, settled
from jetprov.language.values import kind_of, merged, plain, source_text

_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}


def parse_boolean(value: object) -> bool | None:
    return _BOOLEANS.get(source_text(value).strip().lower())


def compile_regex(pattern: object, ignorecase: bool = False, multiline: bool = False) -> re.Pattern[str]:
    return re.compile(str(pattern), (re.IGNORECASE if ignorecase else 0) | (re.MULTILINE if multiline else 0))


def flatten(items: Iterable[Any], levels: int | None = None, skip_nulls: bool = True) -> list[Any]:
    flat = []
    for item in items:
        if isinstance(item, list | tuple) and levels != 0:
            flat += flatten(item, None if levels is None else levels - 1, skip_nulls)
        elif item is not None or not skip_nulls:
            flat.append(item)
    return flat


def _mapping(value: Any, filter_name: str) -> Mapping[Any, Any]:
    if not isinstance(defined(value), Mapping):
        raise FilterArgumentError(f"{filter_name} needs a mapping, not {kind_of(value)}")
    return value  # type: ignore[no-any-return]


def _mandatory(value: Any, msg: str | None = None) -> Any:
    if msg and isinstance(value, Undefined):
        raise FilterArgumentError(msg)
    return defined(value)


def _ternary(value: Any, true_val: Any, false_val: Any, none_val: Any = None) -> Any:
    if value is None and none_val is not None:
        return none_val
    return true_val if value else false_val


def _combine(*mappings: Any, recursive: bool = False, list_merge: str = "replace") -> Mapping[Any, Any]:
    list_merges: dict[str, Callable[[list[Any], list[Any]], list[Any]]] = {
        "replace": lambda old, new: new,
        "keep": lambda old, new: old,
        "append": lambda old, new: old + new,
        "prepend": lambda old, new: new + old,
        "append_rp": lambda old, new: [item for item in old if item not in new] + new,
        "prepend_rp": lambda old, new: new + [item for item in old if item not in new],
    }
    if list_merge not in list_merges:
        raise FilterArgumentError(f"list_merge is one of {', '.join(list_merges)}")
    result = merged()
    for mapping in flatten(mappings, levels=1):
        before, result = result, merged(result, _mapping(mapping, "combine"))
        for key, new in mapping.items():
            old = before.get(key)
            if recursive and isinstance(old, Mapping) and isinstance(new, Mapping):
                result[key] = _combine(old, new, recursive=True, list_merge=list_merge)
            elif isinstance(old, list) and isinstance(new, list):
                result[key] = list_merges[list_merge](old, new)
    return result


def _dict2items(mapping: Any, key_name: str = "key", value_name: str = "value") -> list[dict[str, Any]]:
    return [{key_name: key, value_name: value} for key, value in _mapping(mapping, "dict2items").items()]


def _items2dict(items: Any, key_name: str = "key", value_name: str = "value") -> dict[Any, Any]:
    return {item[key_name]: item[value_name] for item in items}


def _distinct(items: Iterable[Any]) -> list[Any]:
    # Not a set: items may be mappings, and their order should not change from run to run.
    distinct = []
    for item in items:
        if item not in distinct:
            distinct.append(item)
    return distinct


def _common(ours: Iterable[Any], theirs: Iterable[Any], shared: bool) -> list[Any]:
    others = list(theirs)
    return _distinct(item for item in ours if (item in others) == shared)


def _regex_search(value: Any, pattern: str, *groups: str, **flags: bool) -> str | list[str] | None:
    references = [re.fullmatch(r"\\(\d+)|\\g<(\w+)>", group) for group in groups]
    if not all(references):
        raise FilterArgumentError(r"regex_search names a group as \1 or \g<name>")
    found = compile_regex(pattern, **flags).search(str(value))
    if found is None or not groups:
        return found[0] if found else None
    names = [reference[1] or reference[2] for reference in references if reference]
    return [found[int(name) if name.isdigit() else name] for name in names]


def _regex_replace(
    value: Any,
    pattern: str = "",
    replacement: str = "",
    ignorecase: bool = False,
    multiline: bool = False,
    count: int = 0,
) -> str:
    return compile_regex(pattern, ignorecase, multiline).sub(str(replacement), str(value), count=count)


def _regex_findall(value: Any, regex: str, multiline: bool = False, ignorecase: bool = False) -> list[Any]:
    return compile_regex(regex, ignorecase, multiline).findall(str(value))


def _dumper(dump: Callable[..., Any], **defaults: Any) -> Callable[..., Any]:
    return lambda value, **options: dump(plain(settled(value)), **(defaults | options))


def _digest(value: Any, hashtype: str = "sha1") -> str:
    return hashlib.new(hashtype, str(value).encode()).hexdigest()


FILTERS: dict[str, Callable[..., Any]] = {
    "b64decode": lambda value, encoding="utf-8": base64.b64decode(str(value)).decode(encoding),
    "b64encode": lambda value, encoding="utf-8": base64.b64encode(str(value).encode(encoding)).decode(),
    "basename": lambda path: posixpath.basename(str(path)),
    "bool": lambda value: bool(parse_boolean(value)),
    "checksum": _digest,
    "combine": _combine,
    "dict2items": _dict2items,
    "difference": lambda ours, theirs: _common(ours, theirs, shared=False),
    "dirname": lambda path: posixpath.dirname(str(path)),
    "expanduser": lambda path: posixpath.expanduser(str(path)),
    "flatten": flatten,
    "from_json": lambda text: json.loads(str(text)),
    "from_yaml": lambda text: yaml.safe_load(str(text)) if isinstance(defined(text), str) else text,
    "hash": _digest,
    "intersect": lambda ours, theirs: _common(ours, theirs, shared=True),
    "items2dict": _items2dict,
    "mandatory": _mandatory,
    "path_join": lambda parts: parts if isinstance(parts, str) else posixpath.join(*map(str, parts)),
    "product": lambda *lists: list(itertools.product(*lists)),
    "quote": lambda value: shlex.quote("" if value is None else str(value)),
    "regex_escape": lambda value: re.escape(str(value)),
    "regex_findall": _regex_findall,
    "regex_replace": _regex_replace,
    "regex_search": _regex_search,
    "split": lambda value, *arguments, **options: str(value).split(*arguments, **options),
    "splitext": lambda path: posixpath.splitext(str(path)),
    "ternary": _ternary,
    "to_json": _dumper(json.dumps),
    "to_nice_json": _dumper(json.dumps, indent=4, sort_keys=True),
    "to_nice_yaml": _dumper(yaml.safe_dump, indent=4, allow_unicode=True, default_flow_style=False),
    "to_yaml": _dumper(yaml.safe_dump, allow_unicode=True, default_flow_style=None),
    "type_debug": lambda value: type(plain(defined(value))).__name__,
    "union": lambda ours, theirs: _distinct([*ours, *theirs]),
    "zip": lambda *lists: list(zip(*lists, strict=False)),
}
