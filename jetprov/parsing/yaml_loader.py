"""Reads YAML into values that know their file and line."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from jetprov.errors import InputError, Origin
from jetprov.files import decode, note_input
from jetprov.parsing.values import (
    Float,
    Integer,
    Located,
    Map,
    Sealed,
    Seq,
    Text,
    merged,
    origin_of,
    source_text,
)
from jetprov.parsing.vault import MAGIC, WrongPassword, is_encrypted
from jetprov.parsing.vault_passwords import decrypt
from jetprov.redaction import hide

__all__ = [
    "Float",
    "Integer",
    "Map",
    "Seq",
    "Text",
    "load_yaml",
    "origin_of",
    "parse_yaml",
    "read_text",
    "source_text",
]

MAX_FILE_BYTES = 16 * 2**20
MAX_DEPTH = 64
MAX_ALIASED_VALUES = 1_000_000

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_RESOLVER: Any = yaml.resolver.Resolver()
_CONSTRUCTOR = yaml.constructor.SafeConstructor()
_STANDARD = "tag:yaml.org,2002:"
_TAGS = {None, "!", "!unsafe"} | {
    _STANDARD + name for name in ("str", "int", "float", "bool", "null", "seq", "map")
}
_NO_BREAK_SPACE = re.compile(r"(^ *-?|:) ?\xa0")
_INVISIBLE = re.compile(r"^((?: *-)*)[ \t]+$", re.MULTILINE)
_ESCAPED_PAIR = re.compile(r"(?<!\\)\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")
_QUOTE_TEMPLATES = 'Put quotes around a value that starts with a template: "{{ name }}".'


def read_text(path: Path) -> str:
    """Each line of an encrypted file becomes a secret."""
    text, was_encrypted = read_source(path)
    if was_encrypted:
        hide(text)
    return text


def read_source(path: Path) -> tuple[str, bool]:
    """A file's text, and whether it was encrypted. If so, the caller hides the values in it."""
    origin = Origin(str(path))
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}", origin, "Check the path.") from None
    note_input(path)
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"the file is larger than {MAX_FILE_BYTES >> 20} MiB", origin, "Split it up.")
    if was_encrypted := is_encrypted(data):
        data = decrypt(data, Origin(str(path), 1))
    try:
        return decode(data), was_encrypted
    except UnicodeDecodeError as error:
        origin = Origin(str(path), error.object.count(b"\n", 0, error.start) + 1)
        raise InputError("the file is not UTF-8 or UTF-16 text", origin, "Save it as UTF-8.") from None


def load_yaml(path: Path) -> object:
    text, was_encrypted = read_source(path)
    check_vault_header(text, path)
    document = parse_yaml(text, str(path))
    if was_encrypted:
        hide(document)
    return document


def check_vault_header(text: str, path: Path) -> None:
    """Below an empty line, a comment or `---`, encrypted text would be read as it stands."""
    above, header, _ = text.partition(MAGIC.decode())
    if not header:
        return
    *lines, margin = above.split("\n")
    if not margin.strip() and all(line.strip() in ("", "---") or line.startswith("#") for line in lines):
        origin = Origin(str(path), len(lines) + 1)
        raise InputError("an encrypted file has to start with this line", origin, "Remove what is above it.")


def check_aliases(text: str) -> None:
    """Holds YAML that a template was given, perhaps by a board, to the limits of a file."""
    for document in re.split(r"^---(?=\s|$)", text, flags=re.MULTILINE):
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(document, _LOADER)):
            try:
                parse_yaml(document, "")
            except InputError as error:
                raise InputError(f"cannot read the text as YAML: {error.message}") from None


def open_value(encrypted: str, origin: Origin | None) -> Located:
    """An inline secret, which is never a template. One that no password opens fails where it is used."""
    try:
        text = decrypt(encrypted.encode(), origin).decode(errors="surrogateescape")
    except WrongPassword as error:
        return Sealed(error)
    hide(text)
    return Located(text, origin)


def parse_yaml(text: str, source_name: str) -> object:
    lines = re.split(r"\r\n?|\n", text.removeprefix("\ufeff"))
    text = "\n".join(lines)
    if text.startswith(("{", "[")):
        # JSON writes a character beyond U+FFFF as two escapes, which YAML refuses.
        text = _ESCAPED_PAIR.sub(lambda pair: json.loads(f'"{pair[0]}"'), text)
    if unprintable := yaml.reader.Reader.NON_PRINTABLE.search(text):
        raise InputError(
            f"YAML does not allow the character U+{ord(unprintable[0]):04X}",
            Origin(source_name, text.count("\n", 0, unprintable.start()) + 1),
            "Remove it, and save the file as UTF-8.",
        )
    with suppress(yaml.MarkedYAMLError):
        return _Builder(text, source_name).document()
    # YAML refuses a tab on a line that is otherwise empty, and an editor does not show it.
    try:
        return _Builder(_INVISIBLE.sub(r"\1", text), source_name).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, lines, source_name) from None


def _syntax_error(error: yaml.MarkedYAMLError, lines: list[str], source_name: str) -> InputError:
    # An unclosed quote or a missing colon is noticed lines later than where it is.
    noticed_late = any(word in (error.context or "") for word in ("quoted scalar", "simple key"))
    mark = error.context_mark if noticed_late else error.problem_mark
    index = min(mark.line if mark else 0, len(lines) - 1)
    origin = Origin(source_name, index + 1, mark.column + 1 if mark else 0)
    if re.match(r"[ -]*\t", lines[index]):
        return InputError("a tab indents this line", origin, "YAML is indented with spaces only.")
    if lines[index].startswith("```"):
        return InputError("this line is a Markdown fence", origin, "Remove the lines of backticks.")
    for suspect in range(max(index - 1, 0), index + 1):
        if _NO_BREAK_SPACE.search(lines[suspect]):
            return _no_break_space(Origin(source_name, suspect + 1))
    remedy = "Check the indentation and the colons, and quote a value that holds ': ' or starts with a sign."
    if re.search(r"[:-] +\{\{", lines[index]):
        remedy = _QUOTE_TEMPLATES
    return InputError(f"not valid YAML: {error.problem} {error.context or ''}".strip(), origin, remedy)


def _no_break_space(origin: Origin) -> InputError:
    remedy = "It comes with text pasted from a web page. Type a plain space instead."
    return InputError("a no-break space (U+00A0) stands where YAML needs a space", origin, remedy)


class _Anchored(NamedTuple):
    value: object
    size: int
    height: int


class _Builder:
    """Works from parser events, so that a limit is met before the work that it guards is done."""

    def __init__(self, text: str, source_name: str) -> None:
        self._next_event: Any = _LOADER(text).get_event
        self._source_name = source_name
        self._anchors: dict[str, _Anchored] = {}
        self._size = 0
        self._aliased_size = 0
        self._deepest = 0

    def document(self) -> object:
        document = None
        while not isinstance(event := self._next_event(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent):
                value = self._value(event, self._origin(event), 1, unsafe=False)
                if value is not None and document is not None:
                    remedy = "Remove the `---` above this line."
                    raise InputError("a second YAML document starts here", self._origin(event), remedy)
                document = document if value is None else value
        return document

    def _origin(self, event: Any) -> Origin:
        mark = event.start_mark
        return Origin(self._source_name, mark.line + 1, mark.column + 1)

    def _reach(self, depth: int, origin: Origin) -> None:
        if depth > MAX_DEPTH:
            raise InputError(f"values are nested more than {MAX_DEPTH} deep", origin, "Flatten the data.")
        self._deepest = max(self._deepest, depth)

    def _value(self, event: Any, origin: Origin, depth: int, unsafe: bool) -> object:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), origin, depth)
        if event.tag not in _TAGS and not (event.tag == "!vault" and isinstance(event, yaml.ScalarEvent)):
            raise InputError("unknown YAML tag", origin, "Put quotes around a value that starts with '!'.")
        unsafe = unsafe or event.tag == "!unsafe"
        size_before, deepest_before, self._deepest = self._size, self._deepest, 0
        self._size += 1
        self._reach(depth, origin)
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event, origin, unsafe)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._sequence(origin, depth + 1, unsafe)
        else:
            value = self._mapping(origin, depth + 1, unsafe)
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(value, self._size - size_before, self._deepest - depth)
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _alias(self, name: str, origin: Origin, depth: int) -> object:
        if name not in self._anchors:
            remedy = "Define the anchor above, or put quotes around a value that starts with '*'."
            raise InputError("this alias names no anchor that is complete at this point", origin, remedy)
        value, size, height = self._anchors[name]
        self._reach(depth + height, origin)
        self._size += size
        self._aliased_size += size
        if self._aliased_size > MAX_ALIASED_VALUES:
            message = f"aliases expand to more than {MAX_ALIASED_VALUES:,} values"
            raise InputError(message, origin, "Share the data through a variable instead.")
        return value

    def _sequence(self, origin: Origin, depth: int, unsafe: bool) -> Seq:
        items = Seq(origin=origin)
        while not isinstance(event := self._next_event(), yaml.SequenceEndEvent):
            item_origin = self._origin(event)
            items.add(self._value(event, item_origin, depth, unsafe), item_origin)
        return items

    def _mapping(self, origin: Origin, depth: int, unsafe: bool) -> Map:
        entries = Map(origin=origin)
        inherited: list[Map] = []
        while not isinstance(key_event := self._next_event(), yaml.MappingEndEvent):
            key_origin = self._origin(key_event)
            key = self._key(key_event, key_origin, depth)
            event = self._next_event()
            value_origin = self._origin(event)
            value = self._value(event, value_origin, depth, unsafe)
            if key == "<<" and not getattr(key_event, "style", None):
                sources: list[Any] = value if isinstance(value, Seq) else [value]
                if not all(isinstance(source, Map) for source in sources):
                    raise InputError("`<<` merges mappings only", value_origin, "Write `<<: *anchor`.")
                inherited += reversed(sources)
            elif key in entries:
                first = entries.key_origin(key) or origin
                message = (
                    f"'{source_text(key)}' is written twice, on lines {first.line} and {key_origin.line}"
                )
                raise InputError(message, key_origin, "Remove one of them, or merge the two.")
            else:
                entries.put(key, value, key_origin, key_origin if value is None else value_origin)
        return merged(*inherited, entries, origin=origin) if inherited else entries

    def _key(self, event: Any, origin: Origin, depth: int) -> object:
        key = self._value(event, origin, depth, unsafe=False)
        if isinstance(key, Map | Seq):
            raise InputError("a mapping or a list cannot be a key", origin, _QUOTE_TEMPLATES)
        # A group called `no` or an option called `on` is a name.
        if isinstance(key, bool) and getattr(event, "value", "true").lower() not in ("true", "false"):
            return Text(event.value, origin)
        return key


def _scalar(event: Any, origin: Origin, unsafe: bool) -> object:
    written: str = event.value
    if event.tag == "!vault":
        return open_value(written, origin)
    if not event.style and _NO_BREAK_SPACE.search(written):
        raise _no_break_space(origin)
    tag = event.tag or _RESOLVER.resolve(yaml.ScalarNode, written, event.implicit)
    kind = tag.removeprefix(_STANDARD)
    if kind == "null":
        return None
    # YAML 1.1 reads 1:30 as 90, which nobody means.
    if kind in ("bool", "int", "float") and ":" not in written:
        node = yaml.ScalarNode(tag, written)
        try:
            if kind == "bool":
                return _CONSTRUCTOR.construct_yaml_bool(node)
            if kind == "int":
                return Integer(_CONSTRUCTOR.construct_yaml_int(node), written, origin)
            return Float(_CONSTRUCTOR.construct_yaml_float(node), written, origin)
        except (ValueError, LookupError):
            raise InputError(f"cannot read this value as {kind}", origin, "Put it in quotes.") from None
    if unsafe:
        return written
    text = Text(written, origin)
    if event.style == "|":
        text.is_literal_block = True
    return text
