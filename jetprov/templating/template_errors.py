"""Turns whatever a template raises into an error at the user's line, without showing any value."""

import re
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import jinja2

from jetprov.errors import InputError, Origin
from jetprov.parsing.error_collector import suggest
from jetprov.parsing.placeholders import MissingName, NotKnownYet, UndefinedVariable
from jetprov.parsing.values import Text, kind_of
from jetprov.templating.environment import UnknownName

# The messages of these name types and operations; those of others may quote a value.
_QUOTABLE = (jinja2.TemplateError, TypeError, ZeroDivisionError, re.error)
_BUILT_IN_NAMES = {"Located": "str", "Integer": "int", "Float": "float", "Seq": "list", "Map": "dict"}


@contextmanager
def explained(source: Text | Origin, variables: Iterable[str] = ()) -> Iterator[None]:
    try:
        yield
    except NotKnownYet:
        raise
    except InputError as error:
        error.origin = error.origin or _origin(error, source)
        raise
    except Exception as error:
        raise _explanation(error, _origin(error, source), variables) from None


def _origin(error: Exception, source: Text | Origin) -> Origin | None:
    filename, line = None, 1
    if isinstance(error, jinja2.TemplateSyntaxError):
        filename, line = error.filename, error.lineno
    else:
        for frame, python_line in traceback.walk_tb(error.__traceback__):
            if template := frame.f_globals.get("__jinja_template__"):
                filename, line = template.filename, template.get_corresponding_lineno(python_line)
    if isinstance(source, Origin):
        return Origin(filename, line) if filename else source
    if source.origin and source.is_literal_block:
        return Origin(source.origin.source, source.origin.line + line)
    return source.origin


def _explanation(error: Exception, origin: Origin | None, variables: Iterable[str]) -> InputError:
    if isinstance(error, MissingName):
        return _undefined(error, origin, variables)
    if isinstance(error, UnknownName):
        return InputError(str(error.message), origin, error.remedy)
    if isinstance(error, jinja2.TemplateSyntaxError):
        remedy = "Text that only looks like a template goes after !unsafe, or in {% raw %}...{% endraw %}."
        return InputError(f"template syntax error: {error.message}", origin, remedy)
    if isinstance(error, jinja2.TemplateNotFound):
        return InputError(f"cannot find the template '{error.name}'", origin, "Check the path.")
    if isinstance(error, RecursionError):
        return InputError("templates nest too deeply", origin, "Look for one that includes or calls itself.")
    if not isinstance(error, _QUOTABLE):
        return InputError(
            f"cannot evaluate the template: a value does not suit it ({type(error).__name__})", origin
        )
    reason = re.sub(rf"\b({'|'.join(_BUILT_IN_NAMES)})\b", lambda name: _BUILT_IN_NAMES[name[0]], str(error))
    mixes_types = isinstance(error, TypeError) and "str" in reason and re.search(r"\b(int|float)\b", reason)
    remedy = "Make text a number with `| int`, or join text with ~." if mixes_types else ""
    return InputError(f"cannot evaluate the template: {reason}", origin, remedy)


def _undefined(error: MissingName, origin: Origin | None, variables: Iterable[str]) -> UndefinedVariable:
    name, fallback = str(error.name), "Define it, or give it a fallback with `| default(...)`."
    if error.message:
        return UndefinedVariable(error.message, origin)
    if error.owner is jinja2.utils.missing:
        return UndefinedVariable(f"'{name}' is undefined", origin, suggest(name, variables, fallback))
    keys = map(str, error.owner) if isinstance(error.owner, Mapping) else ()
    message = f"there is no '{name}' in this value, which is {kind_of(error.owner)}"
    return UndefinedVariable(message, origin, suggest(name, keys, fallback))
