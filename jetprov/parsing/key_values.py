"""Splits `name=value` shorthand, in which quotes and templates may hold spaces."""

import codecs
import re
from collections.abc import Collection, Iterator

from jetprov.errors import InputError
from jetprov.parsing.values import Map, Text

_JINJA = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_QUOTED = r""""(?:\\.|[^"\\])*"|'[^']*'"""
_WORD = re.compile(rf"(?:{_QUOTED}|\\.|\S)+", re.DOTALL)
_NAME = re.compile(r"([\w.-]+)=")
_ESCAPE = re.compile(
    r"""\\(?:U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|[\\'"abfnrtv])"""
)
_MASK = "\0"


def is_only_template(text: str) -> bool:
    """Whether the text starts and ends in Jinja, and so may stand for a value of any type."""
    masked = _masked(text).strip()
    return masked.startswith(_MASK) and masked.endswith(_MASK)


def parse_pairs(text: Text) -> Map:
    pairs = Map(origin=text.origin)
    for position, (_, name, value) in enumerate(_words(text), 1):
        if name is None:
            remedy = 'Put quotes around a value that holds spaces: name="two words".'
            raise InputError(f"word {position} is not of the form name=value", text.origin, remedy)
        pairs.put(name, Text(value, text.origin), text.origin, text.origin)
    return pairs


def lift_options(text: Text, names: Collection[str]) -> tuple[Text, Map]:
    """Takes the given `name=value` options out of free text, and leaves the rest as written."""
    options = Map(origin=text.origin)
    kept, position = "", 0
    for word, name, value in _words(text):
        if name in names:
            options.put(name, Text(value, text.origin), text.origin, text.origin)
            kept += text[position : word.start()].rstrip(" ")
            position = word.end()
    return Text((kept + text[position:]).lstrip(), text.origin) if options else text, options


def _masked(text: str) -> str:
    return _JINJA.sub(lambda block: _MASK * len(block[0]), text)


def _words(text: str) -> Iterator[tuple[re.Match[str], str | None, str]]:
    for word in _WORD.finditer(_masked(text)):
        name = _NAME.match(word[0])
        if name is None:
            yield word, None, ""
            continue
        value = text[word.start() + name.end() : word.end()]
        if re.fullmatch(_QUOTED, word[0][name.end() :], re.DOTALL):
            value = value[1:-1]
        yield word, name[1], _ESCAPE.sub(lambda escape: codecs.decode(escape[0], "unicode-escape"), value)
