"""Stand-ins for values that are missing, left out or not known yet."""

import enum
from collections.abc import Callable, Iterator, Mapping, Set, ValuesView
from typing import Any, NoReturn

import jinja2

from jetprov.errors import InputError
from jetprov.parsing.values import Located, Map, Seq, origin_of

_SCALARS = (str, int, float)
_SEQUENCES = (list, tuple, range, Set, ValuesView, Iterator)


class Marker(enum.Enum):
    UNKNOWN = "unknown"
    OMIT = "omit"


UNKNOWN = Marker.UNKNOWN
OMIT = Marker.OMIT


class OnDemand(Mapping[str, Any]):
    """Data whose entries are worked out as they are read, and so is never rendered as a whole."""


class NotKnownYet(Exception):
    """A template needs a value that only a board can give."""

    def __init__(self, name: str) -> None:
        super().__init__(f"'{name}' is not known yet")
        self.name = name


class UndefinedVariable(InputError):
    """A template uses a variable, or a part of one, that does not exist."""


class MissingName(jinja2.UndefinedError):
    """The same before its origin is known. `owner` is what lacks the name, unless that is the scope."""

    def __init__(self, name: object, owner: object, hint: str | None) -> None:
        super().__init__(hint)
        self.name, self.owner = name, owner


class Missing(jinja2.ChainableUndefined, jinja2.StrictUndefined):
    """Fails on any use, but lets `a.b.c | default(...)` through."""

    def __init__(
        self, hint: str | None = None, obj: Any = jinja2.utils.missing, name: Any = None, exc: Any = None
    ) -> None:
        super().__init__(hint, obj, name, exc or (lambda _message: MissingName(name, obj, hint)))  # type: ignore[arg-type]

    def __repr__(self) -> str:
        return str(self)


class Pending:
    """UNKNOWN inside a larger value: the rest of that value can be used, and this part cannot."""

    def __init__(self, name: str) -> None:
        self._name = name

    def _refuse(self, *_: object) -> NoReturn:
        raise NotKnownYet(self._name)

    def _use(self, *_: object) -> NoReturn:
        self._refuse()

    __bool__ = __str__ = __repr__ = __iter__ = __len__ = __int__ = __float__ = __hash__ = _use
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __add__ = __radd__ = __contains__ = _use


class Unavailable(Pending):
    """A part of a value that jetprov does not have. Any use of it fails, even with a default."""

    def __init__(self, message: str, remedy: str) -> None:
        self._message, self._remedy = message, remedy

    def _refuse(self, *_: object) -> NoReturn:
        raise InputError(self._message, None, self._remedy)


def known(value: Any) -> Any:
    if isinstance(value, Pending):
        value._refuse()
    return value


def defined(value: Any) -> Any:
    if isinstance(value, Missing):
        value._fail_with_undefined_error()
    return known(value)


def rebuilt(value: Any, convert: Callable[[Any], Any]) -> Any:
    """A copy with every scalar converted and OMIT dropped. Containers take over the origins of their text."""
    # First, since asking the abstract classes is slow.
    if value is None or isinstance(value, _SCALARS):
        return convert(value)
    if isinstance(value, Mapping):
        entries = Map(origin=origin_of(value))
        source = value if isinstance(value, Map) else entries
        for key, item in value.items():
            if (new := rebuilt(item, convert)) is not OMIT:
                where = origin_of(new) or source.value_origin(key)
                entries.put(unlocated(key), unlocated(new), source.key_origin(key), where)
        return entries
    if isinstance(value, _SEQUENCES):
        items = Seq(origin=origin_of(value))
        for index, item in enumerate(value):
            if (new := rebuilt(item, convert)) is not OMIT:
                where = origin_of(new) or (value.item_origin(index) if isinstance(value, Seq) else None)
                items.add(unlocated(new), where)
        return items
    return convert(value)


def unlocated(value: Any) -> Any:
    return str(value) if isinstance(value, Located) else value


def settled(value: Any) -> Any:
    """The value as complete data: lazy sequences are lists, and no part is missing or pending."""
    # Jinja gives its own lenient Undefined for `x if false` with no else.
    return rebuilt(value, lambda scalar: "" if type(scalar) is jinja2.Undefined else defined(scalar))
