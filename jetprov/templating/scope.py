"""Variables and their templates. Only Text is ever a template, so nothing a board says is evaluated."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import repeat
from operator import contains
from pathlib import Path
from typing import Any, TypeGuard

import jinja2

from jetprov.errors import InputError, Origin
from jetprov.parsing.error_collector import Mistakes
from jetprov.parsing.key_values import is_only_template
from jetprov.parsing.placeholders import (
    OMIT,
    UNKNOWN,
    Missing,
    NotKnownYet,
    OnDemand,
    Pending,
    UndefinedVariable,
    known,
    rebuilt,
    settled,
    unlocated,
)
from jetprov.parsing.values import (
    Integer,
    Located,
    Sealed,
    Text,
    is_number,
    kind_of,
    origin_of,
    parse_boolean,
)
from jetprov.parsing.yaml_loader import read_source
from jetprov.redaction import hide, hide_derived
from jetprov.templating import environment, lookups
from jetprov.templating.lookup_context import Caller
from jetprov.templating.template_errors import explained

__all__ = [
    "UNKNOWN",
    "NotKnownYet",
    "Scope",
    "UndefinedVariable",
    "check_condition",
    "check_templates",
    "is_template",
    "templates_in",
]

_TEMPLATE_START = re.compile(r"\{[{%#]")
_LOOKUP_FUNCTIONS = {"lookup": lookups.lookup, "query": lookups.query, "q": lookups.query}
# Ansible's wording, so that files it wrote do not count as changed.
_FILE_DEFAULTS = {"ansible_managed": "Ansible managed"}


class Scope:
    """Layers of variables, from low to high precedence. Later edits to a layer show through."""

    def __init__(self, *layers: Mapping[str, object]) -> None:
        self.layers = layers

    def child(self, *more_layers: Mapping[str, object]) -> "Scope":
        return Scope(*self.layers, *more_layers)

    def __contains__(self, name: object) -> bool:
        return any(map(contains, self.layers, repeat(name)))

    def raw(self, name: str) -> object:
        """The winning definition of a variable as it was written, or None."""
        return next((layer[name] for layer in reversed(self.layers) if name in layer), None)

    def get(self, name: str, default: object = None) -> object:
        value = settled(_Evaluation(self).variable(name)) if name in self else OMIT
        return default if value is OMIT else unlocated(value)

    def render(self, value: object) -> object:
        """A copy with every template evaluated. `omit` drops an entry, and on its own gives None."""
        result = settled(_Evaluation(self).render(value, "a value"))
        return None if result is OMIT else unlocated(result)

    def flag(self, value: object) -> bool:
        """A keyword such as `become`, whose template may give yes or no as text."""
        rendered = self.render(value)
        flag = False if rendered is None else parse_boolean(rendered)
        if flag is None:
            raise InputError(f"this gives {kind_of(rendered)}, not true or false", origin_of(value))
        return flag

    def evaluate(self, expression: Text) -> object:
        """The value of a bare expression, as `when` takes it."""
        with explained(expression, evaluation := _Evaluation(self)):
            return unlocated(evaluation.run(_compile_condition(expression))[0])

    def test(self, conditions: Sequence[object]) -> bool:
        """Whether all conditions hold. Those after the first that does not are left unread."""
        for condition in conditions:
            result = self.evaluate(condition) if isinstance(condition, Text) else self.render(condition)
            if not isinstance(result, bool):
                raise _not_boolean(result, origin_of(condition))
            if not result:
                return False
        return True

    def loop(self, lookup_name: str, terms: object, subfolder: str = "files") -> list[Any]:
        """The items of `with_NAME: terms`. `subfolder` is where `first_found` looks for the task's module."""
        evaluation = _Evaluation(self)
        try:
            rendered = settled(evaluation.render(terms, "a loop"))
        except UndefinedVariable:
            if not (lookup_name.endswith("first_found") and isinstance(terms, list)):
                raise
            rendered = rebuilt(terms, self._rendered_if_defined)
        with explained(origin_of(terms) or Origin(f"with_{lookup_name}"), evaluation):
            caller = Caller(evaluation.folders(), self, subfolder)
            listed = rendered if isinstance(rendered, list) else [rendered]
            return list(settled(lookups.query(caller, lookup_name, *listed)))

    def _rendered_if_defined(self, value: object) -> object:
        try:
            return self.render(value)
        except UndefinedVariable:
            return OMIT

    def render_file(self, path: Path, **syntax: Any) -> str:
        """`syntax` holds Jinja's settings, such as `lstrip_blocks`."""
        source, was_encrypted = read_source(path)
        about = {"template_path": str(path), "template_fullpath": str(path.absolute())}
        evaluation = _Evaluation(Scope(_FILE_DEFAULTS, about, *self.layers))
        folders = tuple(base for folder in evaluation.folders() for base in (folder / "templates", folder))
        with explained(Origin(str(path)), evaluation):
            template = environment.compile_file(path, folders, environment.syntax_of(source, syntax))
            text = environment.as_text(evaluation.run(template))
        if was_encrypted:
            hide(text)
        return _with_final_newlines(text, source.replace("\r\n", "\n"), template.environment.newline_sequence)


class _Evaluation(Mapping[str, Any]):
    """One call's view of a scope, as Jinja sees it. Each variable is rendered at most once."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._rendered: dict[str, Any] = {}
        self._trail: list[str] = []

    def __getitem__(self, name: str) -> Any:
        if name in self._scope:
            return environment.Deferred(partial(self._variable_or_missing, name))
        if name in _LOOKUP_FUNCTIONS:
            caller = Caller(self.folders(), self._scope)
            return lambda *terms, **options: _LOOKUP_FUNCTIONS[name](caller, *terms, **options)
        return _AllVariables(self._scope) if name == "vars" else environment.GLOBALS[name]

    def __iter__(self) -> Iterator[str]:
        layers = (*self._scope.layers, environment.GLOBALS, _LOOKUP_FUNCTIONS)
        return iter({name: None for layer in layers for name in layer if isinstance(name, str)})

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def folders(self) -> list[Path]:
        """Where relative paths start: a task's search path, or else the inventory's folder."""
        search_path = self._scope.raw("ansible_search_path")
        if isinstance(search_path, list):
            return [Path(str(folder)) for folder in search_path]
        return [Path(str(self._scope.raw("inventory_dir") or "."))]

    def variable(self, name: str) -> Any:
        if name not in self._rendered:
            definition = self._scope.raw(name)
            if name in self._trail:
                circle = " -> ".join([*self._trail[self._trail.index(name) :], name])
                remedy = "A variable cannot build on an earlier value of itself: give one of them a new name."
                raise InputError(
                    f"'{name}' is defined in terms of itself: {circle}", origin_of(definition), remedy
                )
            self._trail.append(name)
            try:
                self._rendered[name] = self.render(definition, name)
            finally:
                self._trail.pop()
        return known(self._rendered[name])

    def _variable_or_missing(self, name: str) -> Any:
        try:
            return self.variable(name)
        except UndefinedVariable as error:
            # With `a: "{{ b }}"` and no b, a is undefined too. A list with a hole in it is a mistake.
            if not isinstance(self._scope.raw(name), Text):
                raise
            return Missing(name=name, exc=lambda _message, cause=error: cause)

    def render(self, value: object, name: str) -> Any:
        return value if isinstance(value, OnDemand) else rebuilt(value, partial(self._scalar, name))

    def _scalar(self, name: str, value: object) -> object:
        if value is UNKNOWN:
            return Pending(name)
        if isinstance(value, Sealed):
            raise InputError(value.error.message, value.origin, value.error.remedy)
        if is_template(value):
            return self._template(value)
        return Located(value, value.origin) if isinstance(value, Text) else value

    def _template(self, text: Text) -> object:
        with explained(text, self):
            pieces = self.run(environment.compile_template(str(text)))
            value = pieces[0] if len(pieces) == 1 else environment.as_text(pieces)
        if len(pieces) > 1:
            # The template itself may come from an encrypted file.
            hide_derived(text, value)
        if isinstance(value, str) or (is_number(value) and text.endswith("\n")):
            return Located(_with_final_newlines(str(value), text), origin_of(value) or text.origin)
        # A computed number has only a decimal form, which matters to a file mode.
        return Integer(value, origin=text.origin) if type(value) is int else value

    def run(self, template: jinja2.Template) -> list[Any]:
        return list(template.root_render_func(template.new_context(self, shared=True)))  # type: ignore[arg-type]


class _AllVariables(OnDemand):
    """`vars`, for a name that is computed."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def __contains__(self, name: object) -> bool:
        return name in self._scope

    def __getitem__(self, name: str) -> object:
        if name not in self._scope:
            raise KeyError(name)
        return self._scope.get(name)

    def __iter__(self) -> Iterator[str]:
        return iter({name: None for layer in self._scope.layers for name in layer})

    def __len__(self) -> int:
        return sum(1 for _ in self)


def is_template(value: object) -> TypeGuard[Text]:
    return isinstance(value, Sealed) or (isinstance(value, Text) and bool(_TEMPLATE_START.search(value)))


def templates_in(value: object) -> Iterator[Text]:
    if is_template(value):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from templates_in(item)


def check_templates(value: object) -> None:
    """Finds syntax errors and unknown filters, which takes no variables."""
    mistakes = Mistakes()
    for text in templates_in(value):
        with mistakes.collect(), explained(text):
            environment.compile_template(str(text))
    mistakes.raise_any()


def check_condition(condition: object, origin: Origin | None) -> None:
    if isinstance(condition, Text):
        with explained(condition):
            _compile_condition(condition)
    elif not isinstance(condition, bool):
        remedy = "Write an expression such as `count > 0`, and quote it whole if it holds ': '."
        raise InputError(f"a condition cannot be {kind_of(condition)}", origin, remedy)


def _compile_condition(condition: Text) -> jinja2.Template:
    source = condition.strip()
    if source.startswith("{{") and is_only_template(source) and source.count("{{") == 1:
        source = source[2:-2]
    elif "{{" in source:
        remedy = "A condition is an expression already: write `name` for `{{ name }}`, and join text with ~."
        raise InputError("a condition cannot hold {{ }}", condition.origin, remedy)
    return environment.compile_expression(source)


def _not_boolean(result: object, origin: Origin | None) -> InputError:
    remedy = "Compare it with something, as in `name | length > 0`, or convert yes and no with `name | bool`."
    return InputError(f"the condition gives {kind_of(result)}, not true or false", origin, remedy)


def _with_final_newlines(text: str, source: str, newline: str = "\n") -> str:
    """Jinja drops newlines at the end; a result has at least as many as its template."""
    wanted, present = (len(each) - len(each.rstrip("\n")) for each in (source, text))
    return text + newline * (wanted - present)
