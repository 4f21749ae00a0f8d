"""Host patterns, as in a play's `hosts:` and in --limit."""

import fnmatch
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from jetprov.errors import InputError, Origin
from jetprov.parsing.error_collector import suggest
from jetprov.parsing.yaml_loader import read_text

_BETWEEN_COMMAS = re.compile(r"(?:\[[^\]]*\]|\{[^}]*\}|[^,])+")
_BETWEEN_COLONS = re.compile(r"(?:\[[^\]]*\]|[^:\s])+")
_SUBSCRIPT = re.compile(r"(.+)\[(?:(-?[0-9]{1,9})|([0-9]{0,9}):([0-9]{0,9}))\]")

Members = Mapping[str, Sequence[str]]


class Absent(InputError):
    """A name is not in the inventory, and is not near any that is."""


def select_hosts(
    pattern: str, members: Members, origin: Origin | None, absent: list[InputError] | None = None
) -> list[str]:
    """`members` gives the hosts behind every name. Given `absent`, a name that is missing is noted there."""
    chosen: dict[str, list[Sequence[str]]] = {"": [], "&": [], "!": []}
    for term in _terms(pattern, members):
        sign = term[0] if term[0] in "&!" else ""
        try:
            chosen[sign].append(_hosts_of(term.removeprefix(sign).strip(), members, origin))
        except Absent as error:
            if absent is None:
                raise
            absent.append(error)
            chosen[sign].append([])
    if not any(chosen.values()):
        raise InputError("the host pattern is empty", origin, "Name a host, a group or `all`.")
    hosts = dict.fromkeys(host for found in chosen[""] or [members["all"]] for host in found)
    required = [set(found) for found in chosen["&"]]
    excluded = {host for found in chosen["!"] for host in found}
    return [host for host in hosts if host not in excluded and all(host in found for found in required)]


def limit_from(text: str) -> str:
    """A --limit, with each `@FILE` replaced by the patterns on the lines of that file."""
    parts = []
    for part in _BETWEEN_COMMAS.findall(text):
        if part.strip().startswith("@"):
            lines = read_text(Path(part.strip()[1:]).expanduser()).splitlines()
            part = ",".join(line for line in map(str.strip, lines) if line and not line.startswith("#"))
        parts.append(part)
    return ",".join(parts)


def _terms(pattern: str, members: Members) -> Iterator[str]:
    for part in map(str.strip, _BETWEEN_COMMAS.findall(pattern)):
        # Regular expressions and IPv6 addresses have colons of their own.
        if part.lstrip("&!").startswith("~") or part.lstrip("&!") in members:
            yield part
        else:
            yield from _BETWEEN_COLONS.findall(re.sub(r"([&!])\s+", r"\1", part))


def _hosts_of(term: str, members: Members, origin: Origin | None) -> list[str]:
    if term in members:
        return list(members[term])
    if not term.startswith("~") and (subscript := _SUBSCRIPT.fullmatch(term)):
        name, index, first, last = subscript.groups()
        hosts = _hosts_of(name, members, origin)
        if index is None:
            picked = hosts[int(first or 0) : int(last) + 1 if last else None]
        else:
            picked = [hosts[int(index)]] if -len(hosts) <= int(index) < len(hosts) else []
        if hosts and not picked:
            remedy = f"'{name}' has {len(hosts)}, counted from 0."
            raise InputError(f"'{term}' selects no host", origin, remedy)
        return picked
    try:
        matcher = re.compile(term[1:] if term.startswith("~") else fnmatch.translate(term))
    except re.error as error:
        raise InputError(f"'{term}' is not a regular expression: {error}", origin) from None
    names = [name for name in members if matcher.match(name)]
    if not names:
        message = f"no host or group matches '{term}'"
        if remedy := suggest(term, members):
            raise InputError(message, origin, remedy)
        raise Absent(message, origin, "--list-hosts shows the hosts of the inventory.")
    return list(dict.fromkeys(host for name in names for host in members[name]))
