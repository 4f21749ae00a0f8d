"""The tests (`x is ...`) that Ansible adds to Jinja's own."""

import operator
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from jinja2.exceptions import FilterArgumentError

from jetprov.language.filters import compile_regex
from jetprov.language.markers import defined
from jetprov.language.values import kind_of, source_text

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


def _version(value: object, version: object, operator: str = "eq") -> bool:
    if operator not in _COMPARISONS:
        raise FilterArgumentError(f"a version is compared with one of {' '.join(_COMPARISONS)}")
    return bool(_COMPARISONS[operator](_version_parts(value), _version_parts(version)))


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


PREDICATES: dict[str, Callable[..., bool]] = {
    **dict.fromkeys(("changed", "change"), _result_is("changed")),
    **dict.fromkeys(("failed", "failure"), _result_is("failed")),
    **dict.fromkeys(("skipped", "skip"), _result_is("skipped")),
    **dict.fromkeys(("succeeded", "success", "successful"), lambda result: not _result_is("failed")(result)),
    **dict.fromkeys(("version", "version_compare"), _version),
    "all": all,
    "any": any,
    "contains": lambda items, item: item in items,
    "falsy": operator.not_,
    "match": partial(_regex, match_type="match"),
    "regex": _regex,
    "search": _regex,
    "subset": lambda ours, theirs: all(item in theirs for item in ours),
    "superset": lambda ours, theirs: all(item in ours for item in theirs),
    "truthy": operator.truth,
}
