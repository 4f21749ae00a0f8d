"""Values that remember where, and how, the user wrote them."""

from collections.abc import Iterable, Mapping
from typing import Any

from jetprov.errors import InputError, Origin


class Located(str):
    """Text with a known origin. It is data, and never a template."""

    origin: Origin | None

    def __new__(cls, value: str, origin: Origin | None = None) -> "Located":
        self = super().__new__(cls, value)
        self.origin = origin
        return self


class Text(Located):
    """Text that the user wrote in a file or a flag: the only kind that may be a template."""

    # After `|` the text keeps its lines, and starts on the one below its origin.
    is_literal_block = False

    def __new__(cls, value: str, origin: Origin | None = None) -> "Text":
        self = str.__new__(cls, value)
        self.origin = origin
        return self


class Sealed(Text):
    """A vault value that no password opens. Like a template, it gets its value, or its error, when used."""

    error: InputError

    def __new__(cls, error: InputError) -> "Sealed":
        self = str.__new__(cls, "(encrypted)")
        self.error, self.origin = error, error.origin
        return self


class Integer(int):
    origin: Origin | None
    written: str

    def __new__(cls, value: int, written: str = "", origin: Origin | None = None) -> "Integer":
        self = super().__new__(cls, value)
        self.written, self.origin = written or str(value), origin
        return self


class Float(float):
    origin: Origin | None
    written: str

    def __new__(cls, value: float, written: str = "", origin: Origin | None = None) -> "Float":
        self = super().__new__(cls, value)
        self.written, self.origin = written or str(value), origin
        return self

    def __str__(self) -> str:
        return self.written


class Seq(list[Any]):
    def __init__(self, items: Iterable[Any] = (), origin: Origin | None = None) -> None:
        super().__init__(items)
        self.origin = origin
        self._origins: dict[int, Origin | None] = {}

    def add(self, item: object, origin: Origin | None) -> None:
        self._origins[len(self)] = origin
        self.append(item)

    def item_origin(self, index: int) -> Origin | None:
        return self._origins.get(index) or origin_of(self[index]) or self.origin


class Map(dict[Any, Any]):
    def __init__(self, entries: Any = (), origin: Origin | None = None) -> None:
        super().__init__(entries)
        self.origin = origin
        self._origins: dict[object, tuple[Origin | None, Origin | None]] = {}

    def put(self, key: object, value: object, key_origin: Origin | None, value_origin: Origin | None) -> None:
        self[key] = value
        self._origins[key] = (key_origin, value_origin)

    def key_origin(self, key: object) -> Origin | None:
        return self._origins.get(key, (None, None))[0] or self.origin

    def value_origin(self, key: object) -> Origin | None:
        return self._origins.get(key, (None, None))[1] or origin_of(self.get(key)) or self.key_origin(key)


def merged(*layers: Mapping[Any, Any], origin: Origin | None = None) -> Map:
    """One Map in which later layers win, and every entry keeps its origin."""
    result = Map(origin=origin)
    for layer in layers:
        result.update(layer)
        result._origins.update(dict.fromkeys(layer, (None, None)))
        if isinstance(layer, Map):
            result._origins.update(layer._origins)
    return result


def origin_of(value: object) -> Origin | None:
    return value.origin if isinstance(value, Located | Integer | Float | Seq | Map) else None


def source_text(value: object) -> str:
    """A scalar as it was typed: 35.10 and 0644 keep their zeros."""
    if isinstance(value, Integer | Float):
        return value.written
    return str(value).lower() if isinstance(value, bool) else str(value)


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def plain(value: Any) -> Any:
    """The same data in built-in types, for libraries that refuse subclasses."""
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    for kind in (bool, str, int, float):
        if isinstance(value, kind):
            return kind(value)
    return value


def kind_of(value: object) -> str:
    """Names a value in an error without showing it, since it could be a password."""
    kinds = {bool: "true or false", str: "text", int: "a number", float: "a number", list: "a list"}
    if value is None:
        return "an empty value"
    if isinstance(value, Mapping):
        return "a mapping"
    return next((name for kind, name in kinds.items() if isinstance(value, kind)), type(value).__name__)


def parse_boolean(value: object, *, initials: bool = False) -> bool | None:
    """With `initials` it also takes y, n, t and f, as ansible.cfg does."""
    word = source_text(value).strip().lower()
    for flag, words in ((True, ("true", "yes", "on", "1")), (False, ("false", "no", "off", "0"))):
        if word in words or (initials and word in (words[0][0], words[1][0])):
            return flag
    return None
