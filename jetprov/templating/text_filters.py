"""The filters that Ansible has for passwords, sizes, times, addresses and comments."""

import datetime
import re
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any
from urllib.parse import unquote_plus, urlsplit

import jinja2
from jinja2.exceptions import FilterArgumentError

from jetprov.redaction import hide

# The name in passlib, and the rounds that Ansible uses: with others, a salted hash would differ.
_SCHEMES = {"md5": None, "sha256": 535_000, "sha512": 656_000}
_UUID_NAMESPACE = "361e6d51-faec-444a-9079-341386da8e2e"
_SIZE_PREFIXES = "BKMGTPEZY"
_URL_PARTS = ("fragment", "hostname", "netloc", "password", "path", "port", "query", "scheme", "username")
# A comment's first line, the start of each line inside, and its last line.
_COMMENT_STYLES = {
    "plain": ("", "# ", ""),
    "erlang": ("", "% ", ""),
    "c": ("", "// ", ""),
    "cblock": ("/*", " * ", " */"),
    "xml": ("<!--", " - ", "-->"),
}


def _password_hash(
    password: Any,
    hashtype: str = "sha512",
    salt: Any = None,
    salt_size: int | None = None,
    rounds: int | None = None,
) -> str:
    scheme = hashtype.removesuffix("_crypt")
    if scheme not in _SCHEMES:
        raise FilterArgumentError(f"password_hash knows {', '.join(_SCHEMES)}")
    hashed = _crypt(str(password), scheme, salt and str(salt), salt_size, rounds or _SCHEMES[scheme])
    hide([password, hashed])
    return hashed


@lru_cache(maxsize=1024)
def _crypt(password: str, scheme: str, salt: str | None, salt_size: int | None, rounds: int | None) -> str:
    """Slow by design, and a task's arguments are rendered more than once."""
    from passlib.registry import get_crypt_handler

    settings = {"salt": salt, "salt_size": salt_size, "rounds": rounds}
    handler = get_crypt_handler(f"{scheme}_crypt")
    return str(handler.using(**{name: value for name, value in settings.items() if value}).hash(password))


def _to_uuid(value: Any, namespace: str = _UUID_NAMESPACE) -> str:
    import uuid

    return str(uuid.uuid5(uuid.UUID(namespace), str(value)))


def _human_readable(size: Any, isbits: bool = False, unit: str | None = None) -> str:
    number = float(size)
    fitting = max((power for power in range(len(_SIZE_PREFIXES)) if number >= 1024**power), default=0)
    power = _SIZE_PREFIXES.index(unit.upper()[0]) if unit else fitting
    name = _SIZE_PREFIXES[power] + "Bb"[isbits] if power else ("Bytes", "bits")[isbits]
    return f"{number / 1024**power:.2f} {name}"


def _human_to_bytes(size: Any, default_unit: str | None = None, isbits: bool = False) -> int:
    suffix = "b" if isbits else "B"
    found = re.fullmatch(rf"(\d*\.?\d+) *(?:((?i:[{_SIZE_PREFIXES}])){suffix}?)?", str(size).strip())
    if found is None:
        raise FilterArgumentError(f"human_to_bytes reads a size such as 512M or '1.5 G{suffix}'")
    power = _SIZE_PREFIXES.index((found[2] or default_unit or "B")[0].upper())
    return round(float(found[1]) * (1 << 10 * power))


# Taking the context stops Jinja from reading the clock once, as it compiles.
@jinja2.pass_context
def _strftime(_context: object, layout: str, second: Any = None, utc: bool = False) -> str:
    moment = None if second is None else float(second)
    return time.strftime(layout, time.gmtime(moment) if utc else time.localtime(moment))


def _to_datetime(text: Any, format: str = "%Y-%m-%d %H:%M:%S") -> datetime.datetime:
    return datetime.datetime.strptime(str(text), format)


def now(utc: bool = False, fmt: str | None = None) -> datetime.datetime | str:
    moment = datetime.datetime.now(datetime.timezone.utc if utc else None).replace(tzinfo=None)
    return moment.strftime(fmt) if fmt else moment


def _urlsplit(url: Any, query: str = "") -> Any:
    parts = {name: getattr(urlsplit(str(url)), name) for name in _URL_PARTS}
    if query and query not in parts:
        raise FilterArgumentError(f"the parts of a URL are {', '.join(_URL_PARTS)}")
    return parts[query] if query else parts


def _comment(
    text: Any,
    style: str = "plain",
    *,
    decoration: str | None = None,
    prefix: str | None = None,
    postfix: str | None = None,
    prefix_count: int = 1,
    postfix_count: int = 1,
    beginning: str | None = None,
    end: str | None = None,
) -> str:
    if style not in _COMMENT_STYLES:
        raise FilterArgumentError(f"the styles of comment are {', '.join(_COMMENT_STYLES)}")
    first, margin, last = _COMMENT_STYLES[style]
    margin = margin if decoration is None else decoration
    bare = margin.rstrip()
    above = [first if beginning is None else beginning, *[bare if prefix is None else prefix] * prefix_count]
    below = [bare if postfix is None else postfix] * postfix_count
    body = [margin + line if line else bare for line in str(text).split("\n")]
    return "\n".join([*filter(None, above), *body, *below, *filter(None, [last if end is None else end])])


FILTERS: dict[str, Callable[..., Any]] = {
    "comment": _comment,
    "human_readable": _human_readable,
    "human_to_bytes": _human_to_bytes,
    "password_hash": _password_hash,
    "strftime": _strftime,
    "to_datetime": _to_datetime,
    "to_uuid": _to_uuid,
    "urldecode": lambda text: unquote_plus(str(text)),
    "urlsplit": _urlsplit,
}
