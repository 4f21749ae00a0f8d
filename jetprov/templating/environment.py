"""Jinja as jetprov runs it: sandboxed, strict, lazy in its variables, and giving native values."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, wraps
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.compiler import Frame
from jinja2.nativetypes import NativeCodeGenerator
from jinja2.parser import Parser
from jinja2.sandbox import SandboxedEnvironment

from jetprov.bridge.installations import how_to_get
from jetprov.errors import InputError, did_you_mean
from jetprov.parsing.error_collector import suggest
from jetprov.parsing.placeholders import OMIT, Missing, known, settled
from jetprov.parsing.values import Located, Map
from jetprov.parsing.yaml_loader import read_text
from jetprov.redaction import hide_derived, hide_joined
from jetprov.templating.bridged import WithAnsibles
from jetprov.templating.filters import FILTERS
from jetprov.templating.jinja_tests import PREDICATES
from jetprov.templating.lookups import find_lookup
from jetprov.templating.text_filters import now

_PLAIN_TYPES = (dict, list, str, int, float)
_HEADER = re.compile(r"#jinja2:(.*)\r?\n?")
_SYNTAX = (
    *(f"{part}_{edge}_string" for part in ("block", "variable", "comment") for edge in ("start", "end")),
    *("trim_blocks", "lstrip_blocks", "newline_sequence", "keep_trailing_newline"),
)

# Jinja's settings that a file departs from, by name.
Syntax = tuple[tuple[str, Any], ...]


class Deferred:
    """A variable that is read where it is used. Jinja would read it up front, even in a branch not taken."""

    def __init__(self, read: Callable[[], Any]) -> None:
        self.read = read


class UnknownName(jinja2.TemplateSyntaxError):
    remedy = ""


def as_text(pieces: Iterable[Any]) -> str:
    values = list(pieces)
    if any(value is OMIT for value in values):
        raise jinja2.TemplateRuntimeError("`omit` stands for a whole value, not for part of a text")
    texts = ["" if value is None else str(value) for value in values]
    hide_joined(texts)
    return "".join(texts)


def _watched(function: Callable[..., Any]) -> Callable[..., Any]:
    """A filter whose result is a list where Jinja's would be lazy, and a secret where its input is."""

    @wraps(function)
    def watched(*arguments: Any, **options: Any) -> Any:
        result = function(*arguments, **options)
        result = list(result) if isinstance(result, Iterator) else result
        hide_derived((arguments, options), result)
        return result

    return watched


def _joined(*pieces: Any) -> str:
    hide_joined(texts := [str(piece) for piece in pieces])
    return "".join(texts)


def _sliced(value: Any, *bounds: Any) -> Any:
    hide_derived(value, result := value[slice(*bounds)])
    return result


# Taking the context stops Jinja from turning `{{ 1 }}` into text as it compiles.
@jinja2.pass_context
def _output(_context: object, value: Any) -> Any:
    if inspect.isroutine(value):
        raise jinja2.TemplateRuntimeError("this is a method; call it with (), or read a key as x['name']")
    return settled(value)


class _Generator(NativeCodeGenerator):
    def visit_Template(self, node: nodes.Template, frame: Frame | None = None) -> None:
        # Jinja lets an unknown name inside a branch pass until the branch is taken.
        for use in node.find_all((nodes.Filter, nodes.Test, nodes.Call)):
            try:
                self._check_name(use)
            except InputError as mistake:
                error = UnknownName(mistake.message, use.lineno, self.name, self.filename)
                error.remedy = mistake.remedy
                raise error from None
        super().visit_Template(node, frame)

    def _check_name(self, use: nodes.Node) -> None:
        match use:
            case nodes.Filter(name=name) if not self.environment.filters.get(name):
                raise InputError(f"unknown filter '{name}'", None, _remedy(name, self.environment.filters))
            case nodes.Test(name=name) if not self.environment.tests.get(name):
                raise InputError(f"unknown test '{name}'", None, _remedy(name, self.environment.tests))
            case nodes.Call(
                node=nodes.Name(name="lookup" | "query" | "q"), args=[nodes.Const(value=name), *_]
            ):
                find_lookup(name)

    def visit_Getitem(self, node: nodes.Getitem, frame: Frame) -> None:
        if isinstance(part := node.arg, nodes.Slice):
            bounds = (bound or nodes.Const(None) for bound in (part.start, part.stop, part.step))
            self._call("sliced", [node.node, *bounds], frame)
        else:
            super().visit_Getitem(node, frame)

    def visit_Concat(self, node: nodes.Concat, frame: Frame) -> None:
        self._call("joined", node.nodes, frame)

    def _call(self, helper: str, arguments: Iterable[nodes.Expr], frame: Frame) -> None:
        self.write(f"environment.{helper}(")
        for argument in arguments:
            self.visit(argument, frame)
            self.write(", ")
        self.write(")")

    def visit_Name(self, node: nodes.Name, frame: Frame) -> None:
        self.write("environment.value_of(" if node.ctx == "load" else "")
        super().visit_Name(node, frame)
        self.write(")" if node.ctx == "load" else "")


def _remedy(name: str, choices: Iterable[str]) -> str:
    return how_to_get(name) if "." in name else suggest(name, choices, how_to_get(name))


class _Sandbox(SandboxedEnvironment):
    code_generator_class = _Generator
    concat = staticmethod(as_text)
    joined = staticmethod(_joined)
    sliced = staticmethod(_sliced)
    intercepted_binops = frozenset("+%")

    def __init__(self, loader: jinja2.BaseLoader | None = None, syntax: Syntax = ()) -> None:
        settings: dict[str, Any] = {"trim_blocks": True, **dict(syntax)}
        super().__init__(loader=loader, undefined=Missing, finalize=_output, **settings)
        filters = {name: _watched(function) for name, function in (self.filters | FILTERS).items()}
        # It tells nothing of its input, and its answers would be masked everywhere.
        filters["type_debug"] = FILTERS["type_debug"]
        tests = self.tests | PREDICATES
        for prefix in ("", "ansible.builtin."):
            self.filters.update({prefix + name: function for name, function in filters.items()})
            self.tests.update({prefix + name: function for name, function in tests.items()})
        self.filters, self.tests = WithAnsibles("filter", self.filters), WithAnsibles("test", self.tests)
        self.globals |= {"omit": OMIT, "now": now, "undef": lambda hint="this must be defined": Missing(hint)}

    @staticmethod
    def value_of(value: Any) -> Any:
        return value.read() if isinstance(value, Deferred) else value

    def getattr(self, obj: Any, attribute: str) -> Any:
        if _is_bookkeeping(obj, attribute):
            return self.getitem(obj, attribute)
        return known(super().getattr(obj, attribute))

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, Mapping) and argument in obj:
            value = known(obj[argument])
            located = isinstance(obj, Map) and isinstance(value, str)
            return Located(value, obj.value_origin(argument)) if located else value  # type: ignore[attr-defined]
        if isinstance(argument, str) and _is_bookkeeping(obj, argument):
            return self.undefined(obj=obj, name=argument)
        return known(super().getitem(obj, argument))

    def call(self, context: Any, function: Any, /, *arguments: Any, **options: Any) -> Any:
        result = known(super().call(context, function, *arguments, **options))
        # A method of text, such as upper() or the sandbox's stand-in for format().
        owner = getattr(getattr(function, "__wrapped__", function), "__self__", None)
        if isinstance(owner, str | bytes):
            hide_derived((owner, arguments, options), result)
        return result

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        result = super().call_binop(context, operator, left, right)
        if isinstance(result, str):
            hide_derived((left, right), result)
        return result


def _is_bookkeeping(value: object, attribute: str) -> bool:
    """Whether built-in data lacks the attribute, so that `repo.origin` means the user's key and not ours."""
    return any(isinstance(value, kind) and not hasattr(kind, attribute) for kind in _PLAIN_TYPES)


class _Files(jinja2.BaseLoader):
    def __init__(self, folders: tuple[Path, ...]) -> None:
        self._folders = folders

    def get_source(
        self, environment: jinja2.Environment, template: str
    ) -> tuple[str, str, Callable[[], bool]]:
        path = next((folder / template for folder in self._folders if (folder / template).is_file()), None)
        if path is None:
            raise jinja2.TemplateNotFound(template)
        source = read_text(path)
        # A comment in place of the header keeps the numbers of the lines.
        start, end = environment.comment_start_string, environment.comment_end_string
        comment = f"{start} {end}\n" if environment.trim_blocks else f"{start}\n{end}"
        header = _HEADER.match(source)
        body = comment + source[header.end() :] if header else source
        return body, str(path), lambda: read_text(path) == source


_INLINE = _Sandbox()
GLOBALS: Mapping[str, Any] = _INLINE.globals


@lru_cache(maxsize=4096)
def compile_template(source: str) -> jinja2.Template:
    return _INLINE.from_string("".join(_with_literal_backslashes(source)) if "\\" in source else source)


@lru_cache(maxsize=4096)
def compile_expression(source: str) -> jinja2.Template:
    parser = Parser(_INLINE, source, state="variable")
    expression = parser.parse_expression()
    if not parser.stream.eos:
        parser.fail("there is more text after the end of the expression")
    template = nodes.Template([nodes.Output([expression], lineno=1)], lineno=1)
    template.set_environment(_INLINE)
    return _INLINE.from_string(template)


def compile_file(path: Path, include_folders: tuple[Path, ...], syntax: Syntax = ()) -> jinja2.Template:
    return _file_sandbox((path.parent, *include_folders), syntax).get_template(path.name)


@lru_cache(maxsize=256)
def _file_sandbox(folders: tuple[Path, ...], syntax: Syntax) -> _Sandbox:
    return _Sandbox(_Files(folders), syntax)


def syntax_of(source: str, asked: Mapping[str, Any]) -> Syntax:
    """What a `#jinja2:` line at the top of a file sets wins over what the task asks for."""
    settings = dict(asked)
    if header := _HEADER.match(source):
        for name, _, written in (pair.partition(":") for pair in header[1].split(",")):
            value = written.strip().strip("\"'").replace("\\r", "\r").replace("\\n", "\n")
            settings[name.strip()] = {"true": True, "false": False}.get(value.lower(), value)
    for name in settings.keys() - _SYNTAX:
        raise InputError(f"a template has no setting '{name}'", None, did_you_mean(name, _SYNTAX))
    return tuple(sorted(settings.items()))


def _with_literal_backslashes(source: str) -> Iterator[str]:
    """YAML has had its turn at escapes, so inside {{ }} a backslash stands for itself, as in Ansible."""
    printing = False
    for _, kind, text in _INLINE.lex(source):
        printing = kind == "variable_begin" or (printing and kind != "variable_end")
        yield text.replace("\\", "\\\\") if printing and kind == "string" else text


def names_in(source: str) -> set[str]:
    """Every word inside the Jinja parts of a template that could name a variable."""
    names = set()
    try:
        for _, kind, text in _INLINE.lex(source):
            if kind in ("name", "string"):
                names.add(text.strip("'\""))
    except jinja2.TemplateSyntaxError:
        pass  # Reported when the template is checked or used.
    return names
