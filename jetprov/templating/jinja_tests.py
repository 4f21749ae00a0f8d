"""The tests (`x is ...`) that Ansible adds to Jinja's own."""

import math
import operator
import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from jinja2.exceptions import FilterArgumentError

from jetprov.parsing.placeholders import defined
from jetprov.parsing.values import kind_of, parse_boolean, source_text
from jetprov.templating.filters import compile_regex

_COMPARISONS = {
    spelling: compare
    for compare, spellings in {
        operator.eq: "== = eq",
        operator.ne: "!= <> ne",
        operator.lt: "< lt",
        operator.le: "<= le",
        operator.gt: "> gt",
        operator.ge: ">= ge",
    }.items()
    for spelling in spellings.split()
}


def _version_parts(version: object) -> list[tuple[int, int | str]]:
    text = source_text(version).strip()
    if version is None or not text:
        raise FilterArgumentError("cannot compare an empty version")
    parts = re.findall(r"([0-9]+)|([a-z]+|[^0-9a-z.]+)", text)
    return [(1, int(digits)) if digits else (0, letters) for digits, letters in parts]


def _release_parts(version: object) -> tuple[object, ...]:
    """For strict and semantic versions: 1.2 is 1.2.0, and a pre-release comes before its release."""
    found = re.fullmatch(
        r"(\d+)\.(\d+)(?:\.(\d+))?-?([a-zA-Z0-9.-]+)?(?:\+.*)?", source_text(version).strip()
    )
    if found is None:
        raise FilterArgumentError("a strict or semantic version looks like 1.2.3")
    words = re.findall(r"(\d+)|([^\d.]+)", found[4] or "")
    early = [(0, int(digits)) if digits else (1, letters) for digits, letters in words]
    return (*(int(number or 0) for number in found.groups()[:3]), not early, early)


def _pep440(version: object) -> object:
    from packaging.version import Version

    return Version(source_text(version))


_VERSION_TYPES: dict[str, Callable[[object], Any]] = {
    "loose": _version_parts,
    "pep440": _pep440,
    **dict.fromkeys(("strict", "semver", "semantic"), _release_parts),
}


def _version(
    value: object, version: object, operator: str = "eq", strict: bool = False, version_type: str = "loose"
) -> bool:
    if version_type not in _VERSION_TYPES:
        raise FilterArgumentError(f"version_type is one of {', '.join(_VERSION_TYPES)}")
    parts = _VERSION_TYPES["strict" if strict else version_type]
    if operator not in _COMPARISONS:
        raise FilterArgumentError(f"a version is compared with one of {' '.join(_COMPARISONS)}")
    return bool(_COMPARISONS[operator](parts(value), parts(version)))


def _result_is(outcome: str) -> Callable[[Any], bool]:
    def check(result: Any) -> bool:
        if not isinstance(defined(result), Mapping):
            raise FilterArgumentError(f"`is {outcome}` needs a registered result, not {kind_of(result)}")
        return bool(result.get(outcome, False))

    return check


def _regex(
    value: Any, pattern: str, ignorecase: bool = False, multiline: bool = False, match_type: str = "search"
) -> bool:
    if match_type not in ("search", "match", "fullmatch"):
        raise FilterArgumentError("match_type is search, match or fullmatch")
    return bool(getattr(compile_regex(pattern, ignorecase, multiline), match_type)(str(value)))


def _truthy(value: Any, convert_bool: bool = False) -> bool:
    converted = parse_boolean(value) if convert_bool else None
    return bool(value) if converted is None else converted


def _url(value: Any, schemes: list[str] | None = None) -> bool:
    found = re.match(r"([a-zA-Z][\w+.-]*)://", str(value))
    return found is not None and (not schemes or found[1] in schemes)


def _of_path(check: Callable[[str], bool]) -> Callable[[Any], bool]:
    return lambda path: check(str(path))


PREDICATES: dict[str, Callable[..., bool]] = {
    **dict.fromkeys(("changed", "change"), _result_is("changed")),
    **dict.fromkeys(("failed", "failure"), _result_is("failed")),
    **dict.fromkeys(("skipped", "skip"), _result_is("skipped")),
    **dict.fromkeys(("succeeded", "success", "successful"), lambda result: not _result_is("failed")(result)),
    **dict.fromkeys(("version", "version_compare"), _version),
    **dict.fromkeys(("abs", "is_abs"), _of_path(os.path.isabs)),
    **dict.fromkeys(("directory", "is_dir"), _of_path(os.path.isdir)),
    **dict.fromkeys(("file", "is_file"), _of_path(os.path.isfile)),
    **dict.fromkeys(("link", "is_link"), _of_path(os.path.islink)),
    **dict.fromkeys(("mount", "is_mount"), _of_path(os.path.ismount)),
    **dict.fromkeys(("nan", "isnan"), lambda value: isinstance(value, float) and math.isnan(value)),
    **dict.fromkeys(("subset", "issubset"), lambda ours, theirs: all(item in theirs for item in ours)),
    **dict.fromkeys(("superset", "issuperset"), lambda ours, theirs: all(item in ours for item in theirs)),
    "all": all,
    "any": any,
    "contains": lambda items, item: item in items,
    "exists": _of_path(os.path.exists),
    "falsy": lambda value, convert_bool=False: not _truthy(value, convert_bool),
    "finished": _result_is("finished"),
    "link_exists": _of_path(os.path.lexists),
    "match": partial(_regex, match_type="match"),
    "regex": _regex,
    "search": _regex,
    "started": _result_is("started"),
    "reachable": lambda result: not _result_is("unreachable")(result),
    "truthy": _truthy,
    "unreachable": _result_is("unreachable"),
    "url": _url,
}
