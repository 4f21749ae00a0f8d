"""Lookups that reshape their terms, which is what most `with_*` loops do."""

import itertools
import random
import re
from collections.abc import Callable, Mapping
from typing import Any

from jetprov.errors import InputError
from jetprov.parsing.values import kind_of, parse_boolean, source_text
from jetprov.templating.collection_filters import MOST_ITEMS, flatten, product, subelements
from jetprov.templating.lookup_context import Caller

_SHORT_SEQUENCE = re.compile(r"(?:(?P<start>\w+)-)?(?P<end>\w+)(?:/(?P<stride>\w+))?(?::(?P<format>.+))?")
_SEQUENCE_KEYS = ("start", "end", "count", "stride", "format")
_SEQUENCE_REMEDY = "Write `start=1 end=9 stride=2 format=cam%02d`, `count=4` or `1-9/2`."


def _spread(terms: Any) -> list[Any]:
    return flatten(terms, levels=1, skip_nulls=False)


def _as_lists(terms: list[Any]) -> list[list[Any]]:
    return [_spread([term]) for term in terms]


def _dict(_: Caller, terms: list[Any]) -> list[Any]:
    for term in terms:
        if not isinstance(term, Mapping):
            raise InputError(f"the lookup 'dict' needs a mapping, not {kind_of(term)}")
    return [{"key": key, "value": value} for term in terms for key, value in term.items()]


def _subelements(_: Caller, terms: list[Any]) -> list[Any]:
    if len(terms) not in (2, 3) or not all(isinstance(flags, Mapping) for flags in terms[2:]):
        remedy = "A third term may be `{skip_missing: true}`."
        raise InputError("the lookup 'subelements' takes a list and the name of a key", None, remedy)
    owners, path, *flags = terms
    skip_missing = bool(flags and parse_boolean(flags[0].get("skip_missing")))
    last = str(path).rpartition(".")[2]
    # Unlike the filter, the lookup gives each owner without the list that it walks.
    return [
        [{key: value for key, value in owner.items() if key != last or "." in path}, item]
        for owner, item in subelements(owners, path, skip_missing)
    ]


def _sequence(_: Caller, terms: list[Any], **options: Any) -> list[str]:
    items = []
    for term in map(source_text, terms or [""]):
        if short := _SHORT_SEQUENCE.fullmatch(term):
            written = {key: value for key, value in short.groupdict().items() if value}
        else:
            written = dict(word.partition("=")[::2] for word in term.split())
        items += _numbers({key: source_text(value) for key, value in (options | written).items()})
    return items


def _numbers(wanted: dict[str, str]) -> list[str]:
    if wanted.keys() - _SEQUENCE_KEYS or ("end" in wanted) == ("count" in wanted):
        raise InputError("a sequence needs either `end` or `count`", None, _SEQUENCE_REMEDY)
    try:
        start, end, count, stride = (_whole(wanted.get(key, "1")) for key in _SEQUENCE_KEYS[:4])
        end = start + (count - 1) * stride if "count" in wanted else end
        numbers = range(start, end + (1 if stride > 0 else -1), stride)
        if not numbers and "end" in wanted:
            raise InputError("this sequence never reaches its end", None, "Count down with `stride=-1`.")
        if len(numbers) > MOST_ITEMS:
            raise InputError(f"a sequence has at most {MOST_ITEMS:,} items")
        return [wanted.get("format", "%d").strip("\"'") % number for number in numbers]
    except (ValueError, TypeError):
        raise InputError("cannot read this sequence", None, _SEQUENCE_REMEDY) from None


def _whole(text: str) -> int:
    return int(text, 16 if text.lower().startswith("0x") else 10)


def _nested(_: Caller, terms: list[Any]) -> list[Any]:
    return [_spread(row) for row in product(*_as_lists(terms))]


LOOKUPS: dict[str, Callable[..., list[Any]]] = {
    "cartesian": _nested,
    "dict": _dict,
    "flattened": lambda _, terms: flatten(terms),
    "indexed_items": lambda _, terms: [list(pair) for pair in enumerate(_spread(terms))],
    "items": lambda _, terms: _spread(terms),
    "list": lambda _, terms: terms,
    "nested": _nested,
    "random_choice": lambda _, terms: [random.choice(terms)] if terms else [],
    "sequence": _sequence,
    "subelements": _subelements,
    "together": lambda _, terms: [_spread(row) for row in itertools.zip_longest(*_as_lists(terms))],
}
