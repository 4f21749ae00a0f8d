"""The filters that Ansible adds to Jinja's own."""

import base64
import datetime
import hashlib
import json
import os
import posixpath
import re
import shlex
from collections.abc import Callable
from typing import Any

import yaml
from jinja2 import Undefined
from jinja2.exceptions import FilterArgumentError

from jetprov.parsing.placeholders import defined, settled
from jetprov.parsing.values import kind_of, parse_boolean, plain
from jetprov.parsing.yaml_loader import check_aliases
from jetprov.templating import collection_filters, text_filters
from jetprov.templating.collection_filters import flatten

__all__ = ["FILTERS", "compile_regex", "flatten"]


def _bool(value: object) -> bool:
    return value == value.strip() and bool(parse_boolean(value)) if isinstance(value, str) else value == 1


def compile_regex(pattern: object, ignorecase: bool = False, multiline: bool = False) -> re.Pattern[str]:
    return re.compile(str(pattern), (re.IGNORECASE if ignorecase else 0) | (re.MULTILINE if multiline else 0))


def _mandatory(value: Any, msg: str | None = None) -> Any:
    if msg and isinstance(value, Undefined):
        raise FilterArgumentError(msg)
    return defined(value)


def _ternary(value: Any, true_val: Any, false_val: Any, none_val: Any = None) -> Any:
    if value is None and none_val is not None:
        return none_val
    return true_val if value else false_val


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
    mandatory_count: int = 0,
) -> str:
    text, made = compile_regex(pattern, ignorecase, multiline).subn(str(replacement), str(value), count=count)
    if mandatory_count and made != mandatory_count:
        raise FilterArgumentError(f"regex_replace matched {made} times, not {mandatory_count}")
    return text


def _regex_escape(value: Any, re_type: str = "python") -> str:
    if re_type not in ("python", "posix_basic"):
        raise FilterArgumentError("re_type is python or posix_basic")
    return re.escape(str(value)) if re_type == "python" else re.sub(r"[][.^$*\\]", r"\\\g<0>", str(value))


def _regex_findall(value: Any, regex: str, multiline: bool = False, ignorecase: bool = False) -> list[Any]:
    return compile_regex(regex, ignorecase, multiline).findall(str(value))


def _dumper(dump: Callable[..., Any], **defaults: Any) -> Callable[..., Any]:
    return lambda value, **options: dump(plain(settled(value)), **(defaults | options))


def _iso_time(value: object) -> str:
    if not isinstance(value, datetime.date):
        raise FilterArgumentError(f"JSON cannot hold {kind_of(value)}")
    return value.isoformat()


def _yaml(value: Any, **options: Any) -> str:
    # libyaml's writer, which Ansible uses, puts no `...` after a lone scalar.
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    return str(yaml.dump(value, Dumper=dumper, allow_unicode=True, **options))


def _from_yaml(text: Any, load: Callable[[str], Any] = yaml.safe_load) -> Any:
    if not isinstance(defined(text), str):
        return text
    check_aliases(text)
    return load(str(text))


def _b64encode(value: Any, encoding: str = "utf-8", urlsafe: bool = False) -> str:
    return base64.b64encode(
        str(value).encode(encoding, "surrogateescape"), b"-_" if urlsafe else None
    ).decode()


def _b64decode(value: Any, encoding: str = "utf-8", urlsafe: bool = False) -> str:
    return base64.b64decode(str(value), b"-_" if urlsafe else None).decode(encoding, "surrogateescape")


def _digest(value: Any, hashtype: str = "sha1") -> str:
    return hashlib.new(hashtype, str(value).encode()).hexdigest()


FILTERS: dict[str, Callable[..., Any]] = {
    **collection_filters.FILTERS,
    **text_filters.FILTERS,
    "b64decode": _b64decode,
    "b64encode": _b64encode,
    "basename": lambda path: posixpath.basename(str(path)),
    "bool": _bool,
    "checksum": _digest,
    "commonpath": lambda paths: posixpath.commonpath(list(map(str, paths))),
    "dirname": lambda path: posixpath.dirname(str(path)),
    "expanduser": lambda path: posixpath.expanduser(str(path)),
    "expandvars": lambda path: posixpath.expandvars(str(path)),
    "from_json": lambda text: json.loads(str(text)),
    "from_yaml": lambda text: _from_yaml(text),
    "from_yaml_all": lambda text: _from_yaml(text, yaml.safe_load_all),
    "hash": _digest,
    "mandatory": _mandatory,
    "md5": lambda value: _digest(value, "md5"),
    "normpath": lambda path: posixpath.normpath(str(path)),
    "path_join": lambda parts: parts if isinstance(parts, str) else posixpath.join(*map(str, parts)),
    "quote": lambda value: shlex.quote("" if value is None else str(value)),
    "realpath": lambda path: os.path.realpath(str(path)),
    "regex_escape": _regex_escape,
    "regex_findall": _regex_findall,
    "regex_replace": _regex_replace,
    "regex_search": _regex_search,
    "relpath": lambda path, start=".": posixpath.relpath(str(path), str(start)),
    "sha1": _digest,
    "split": lambda value, *arguments, **options: str(value).split(*arguments, **options),
    "splitext": lambda path: posixpath.splitext(str(path)),
    "ternary": _ternary,
    "to_json": _dumper(json.dumps, default=_iso_time),
    "to_nice_json": _dumper(json.dumps, default=_iso_time, indent=4, sort_keys=True),
    "to_nice_yaml": _dumper(_yaml, indent=4, default_flow_style=False),
    "to_yaml": _dumper(_yaml, default_flow_style=None),
    "type_debug": lambda value: type(plain(defined(value))).__name__,
}
