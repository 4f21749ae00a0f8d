"""The filters that Ansible has for lists and mappings."""

import itertools
import math
import random
from collections.abc import Callable, Hashable, Iterable, Mapping, Set
from typing import Any

import jinja2
from jinja2.exceptions import FilterArgumentError

from jetprov.parsing.placeholders import defined
from jetprov.parsing.values import kind_of, merged, plain

MOST_ITEMS = 100_000

_LIST_MERGES: dict[str, Callable[[list[Any], list[Any]], list[Any]]] = {
    "replace": lambda old, new: new,
    "keep": lambda old, new: old,
    "append": lambda old, new: old + new,
    "prepend": lambda old, new: new + old,
    "append_rp": lambda old, new: [item for item in old if item not in new] + new,
    "prepend_rp": lambda old, new: new + [item for item in old if item not in new],
}


def flatten(items: Iterable[Any], levels: int | None = None, skip_nulls: bool = True) -> list[Any]:
    flat, nulls = [], (None, "None", "null") if skip_nulls else ()
    for item in items:
        if isinstance(item, list | tuple) and levels != 0:
            flat += flatten(item, None if levels is None else levels - 1, skip_nulls)
        elif item not in nulls:
            flat.append(item)
    return flat


def product(*lists: Iterable[Any], repeat: int = 1) -> list[Any]:
    return _limited(itertools.product(*lists, repeat=repeat))


def subelements(owners: Any, path: Any, skip_missing: bool = False) -> list[tuple[Any, Any]]:
    pairs = []
    for owner in owners.values() if isinstance(owners, Mapping) else owners:
        items = owner
        for key in path.split(".") if isinstance(path, str) else path:
            if key not in _mapping(items, "subelements"):
                if not skip_missing:
                    raise FilterArgumentError(f"an item has no '{key}'; skip_missing passes over such items")
                items = []
                break
            items = items[key]
        if not isinstance(items, list):
            raise FilterArgumentError(f"subelements needs '{path}' to be a list, not {kind_of(items)}")
        pairs += [(owner, item) for item in items]
    return pairs


def _limited(rows: Iterable[Any]) -> list[Any]:
    kept = list(itertools.islice(rows, MOST_ITEMS + 1))
    if len(kept) > MOST_ITEMS:
        raise FilterArgumentError(f"this makes more than {MOST_ITEMS:,} items")
    return kept


def _mapping(value: Any, filter_name: str) -> Mapping[Any, Any]:
    if not isinstance(defined(value), Mapping):
        raise FilterArgumentError(f"{filter_name} needs a mapping, not {kind_of(value)}")
    return value  # type: ignore[no-any-return]


def _combine(*mappings: Any, recursive: bool = False, list_merge: str = "replace") -> Mapping[Any, Any]:
    if list_merge not in _LIST_MERGES:
        raise FilterArgumentError(f"list_merge is one of {', '.join(_LIST_MERGES)}")
    result = merged()
    for mapping in flatten(mappings, levels=1):
        before, result = result, merged(result, _mapping(mapping, "combine"))
        for key, new in mapping.items():
            old = before.get(key)
            if recursive and isinstance(old, Mapping) and isinstance(new, Mapping):
                result[key] = _combine(old, new, recursive=True, list_merge=list_merge)
            elif isinstance(old, list) and isinstance(new, list):
                result[key] = _LIST_MERGES[list_merge](old, new)
    return result


def _dict2items(mapping: Any, key_name: str = "key", value_name: str = "value") -> list[dict[str, Any]]:
    return [{key_name: key, value_name: value} for key, value in _mapping(mapping, "dict2items").items()]


def _items2dict(items: Any, key_name: str = "key", value_name: str = "value") -> dict[Any, Any]:
    return {item[key_name]: item[value_name] for item in items}


def _rekey_on_member(items: Any, key: str, duplicates: str = "error") -> dict[Any, Any]:
    listed = list(items.values() if isinstance(items, Mapping) else items)
    keyed = {_mapping(item, "rekey_on_member")[key]: item for item in listed}
    if len(keyed) < len(listed) and duplicates != "overwrite":
        raise FilterArgumentError(f"two items have the same '{key}'; duplicates='overwrite' keeps the last")
    return keyed


def _distinct(items: Iterable[Any]) -> list[Any]:
    # Not a set: items may be mappings, and their order should not change from run to run.
    distinct: dict[Hashable, Any] = {}
    for item in items:
        distinct.setdefault(_hashable(item), item)
    return list(distinct.values())


def _hashable(value: Any) -> Hashable:
    """Equal for values that are equal."""
    if isinstance(value, str):
        return value
    if isinstance(value, Mapping):
        return (Mapping, frozenset((key, _hashable(item)) for key, item in value.items()))
    if isinstance(value, list | tuple):
        return tuple(map(_hashable, value))
    return frozenset(map(_hashable, value)) if isinstance(value, Set) else value


def _common(ours: Iterable[Any], theirs: Iterable[Any], shared: bool) -> list[Any]:
    others = set(map(_hashable, theirs))
    return _distinct(item for item in ours if (_hashable(item) in others) == shared)


@jinja2.pass_environment
def _unique(
    environment: jinja2.Environment, items: Any, case_sensitive: bool = False, attribute: Any = None
) -> list[Any]:
    """Jinja's own cannot compare mappings or lists."""
    if attribute is None and any(isinstance(item, Mapping | list) for item in items):
        return _distinct(items)
    return list(jinja2.filters.sync_do_unique(environment, items, case_sensitive, attribute))


@jinja2.pass_environment
def _extract(environment: jinja2.Environment, key: Any, container: Any, morekeys: Any = None) -> Any:
    for step in flatten([key, morekeys], levels=1):
        container = environment.getitem(container, step)
    return container


# Taking the context stops Jinja from drawing once, as it compiles.
@jinja2.pass_context
def _random(_context: object, end: Any, start: int = 0, step: int = 1, seed: Any = None) -> Any:
    generator = random.SystemRandom() if seed is None else random.Random(plain(defined(seed)))
    return generator.randrange(start, end, step) if isinstance(end, int) else generator.choice(list(end))


@jinja2.pass_context
def _shuffle(_context: object, items: Any, seed: Any = None) -> list[Any]:
    shuffled = list(items)
    random.Random(plain(defined(seed))).shuffle(shuffled)
    return shuffled


def _root(value: float, base: float = 2) -> float:
    return math.sqrt(value) if base == 2 else math.pow(value, 1 / base)


FILTERS: dict[str, Callable[..., Any]] = {
    "combinations": lambda items, size: _limited(itertools.combinations(items, size)),
    "combine": _combine,
    "dict2items": _dict2items,
    "difference": lambda ours, theirs: _common(ours, theirs, shared=False),
    "extract": _extract,
    "flatten": flatten,
    "intersect": lambda ours, theirs: _common(ours, theirs, shared=True),
    "items2dict": _items2dict,
    "log": lambda value, base=math.e: math.log10(value) if base == 10 else math.log(value, base),
    "permutations": lambda items, size=None: _limited(itertools.permutations(items, size)),
    "pow": math.pow,
    "product": product,
    "random": _random,
    "rekey_on_member": _rekey_on_member,
    "root": _root,
    "shuffle": _shuffle,
    "subelements": subelements,
    "symmetric_difference": lambda ours, theirs: _common(ours, theirs, False) + _common(theirs, ours, False),
    "union": lambda ours, theirs: _distinct([*ours, *theirs]),
    "unique": _unique,
    "zip": lambda *lists: list(zip(*lists, strict=False)),
    "zip_longest": lambda *lists, fillvalue=None: list(itertools.zip_longest(*lists, fillvalue=fillvalue)),
}
