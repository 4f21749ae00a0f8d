"""Typed arguments for modules and gates, with errors at the line that the user wrote."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, TypeVar, get_args, get_origin

import pydantic
from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict
from pydantic_core import ErrorDetails

from jetprov.errors import InputError, InputErrors, Origin, did_you_mean
from jetprov.parsing.placeholders import rebuilt, unlocated
from jetprov.parsing.values import Integer, Map, Seq, is_number, kind_of, origin_of, source_text

T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)

_EXPECTED = {
    "bool": "true or false",
    "dict": "a mapping",
    "float": "a number",
    "int": "a whole number",
    "list": "a list",
    "model": "a mapping",
    "model_attributes": "a mapping",
    "path": "a path",
    "string": "text",
    "tuple": "a list",
}


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    # The field that takes a task's free text, as in `command: ls -l`.
    free_form: ClassVar[str | None] = None
    # Fields that a released module has gained. At their defaults, they leave a task's fingerprint as it was.
    added_later: ClassVar[tuple[str, ...]] = ()

    def fingerprinted(self) -> dict[str, Any]:
        unused = [
            name for name in self.added_later if getattr(self, name) == type(self).model_fields[name].default
        ]
        return {name: value for name, value in vars(self).items() if name not in ("relative_to", *unused)}


def _as_written(value: object) -> object:
    return source_text(value) if is_number(value) else value


def _file_mode(value: object) -> int:
    if type(value) is int and 0 <= value <= 0o7777:
        return value  # From Python. A number from a file or a template is an Integer.
    written = source_text(value).strip()
    digits = re.fullmatch(r"(?:0o|0*)([0-7]{1,4})", written)
    if digits is None:
        raise ValueError('a mode is written in octal digits, such as "0644"')
    if isinstance(value, Integer) and not written.startswith("0"):
        raise ValueError(
            f'{written} is a decimal number, which would set mode {value:04o}; write "0{written}"'
        )
    return int(digits[1], 8)


def _as_list(value: object) -> object:
    if value is None:
        return []
    return value if isinstance(value, list | tuple) else [value]


Word = Annotated[str, BeforeValidator(_as_written)]
Version = Annotated[str, BeforeValidator(_as_written), pydantic.StringConstraints(strip_whitespace=True)]
FileMode = Annotated[int, BeforeValidator(_file_mode)]
OneOrMany = Annotated[list[T], BeforeValidator(_as_list)]


def spellings(model: type[BaseModel]) -> dict[str, str]:
    """Every key that a model accepts, with the field that it sets."""
    accepted: dict[str, str] = {}
    for name, field in model.model_fields.items():
        alias = field.validation_alias or name
        choices = alias.choices if isinstance(alias, AliasChoices) else [alias]
        by_name = [name] if model.model_config.get("populate_by_name") else []
        accepted |= {choice: name for choice in (*choices, *by_name) if isinstance(choice, str)}
    return accepted


def annotation_parts(annotation: Any) -> Iterator[Any]:
    """A type, and all the types that it is made of."""
    yield annotation
    if get_origin(annotation) is not Literal:
        for argument in get_args(annotation):
            yield from annotation_parts(argument)


def validate(
    model: type[Model], value: object, *, origin: Origin | None, what: str, context: Any = None
) -> Model:
    try:
        return model.model_validate(unlocated(rebuilt(value, lambda scalar: scalar)), context=context)
    except pydantic.ValidationError as failure:
        problems = failure.errors(include_url=False)
    # A union complains once for each of its members; the most specific complaint speaks for the place.
    problems.sort(key=_is_wrong_type)
    errors: dict[str, InputError] = {}
    for problem in problems:
        place = _Place(value, origin, problem["loc"])
        own_key = problem["loc"][-1:] if problem["type"] == "missing" else ()
        if not (_is_wrong_type(problem) and any(path.startswith(place.path + ".") for path in errors)):
            path = ".".join(map(str, (place.path, *own_key)))
            errors.setdefault(path, _explain(problem, place, model, what))
    raise InputErrors(_without_echoes(list(errors.values())))


def _is_wrong_type(problem: ErrorDetails) -> bool:
    return problem["type"].endswith(("_type", "_parsing"))


def _without_echoes(errors: list[InputError]) -> list[InputError]:
    """A misspelt key is one mistake, although it also leaves the right key missing."""
    meant = {found[1] for error in errors if (found := re.fullmatch(r"Did you mean ('.*')\?", error.remedy))}
    kept = [
        error for error in errors if not any(error.message.endswith(f"{key} is required") for key in meant)
    ]
    return sorted(kept, key=lambda error: error.origin.line if error.origin else 0)


class _Place:
    """Follows pydantic's location through the input. Steps that name a union's member lead nowhere."""

    def __init__(self, value: Any, origin: Origin | None, steps: Sequence[int | str]) -> None:
        self.path = self.parent_path = ""
        self.origin = self.key_origin = origin_of(value) or origin
        for step in steps:
            if isinstance(value, Mapping) and step in value:
                self.parent_path, self.path = self.path, f"{self.path}.{step}".lstrip(".")
                if isinstance(value, Map):
                    self.key_origin = value.key_origin(step) or self.origin
                    self.origin = value.value_origin(step) or self.origin
                value = value[step]
            elif isinstance(value, list) and isinstance(step, int) and step < len(value):
                self.parent_path, self.path = self.path, f"{self.path}[{step}]"
                self.origin = (value.item_origin(step) if isinstance(value, Seq) else None) or self.origin
                value = value[step]
        self.value = value


def _explain(problem: ErrorDetails, place: _Place, model: type[BaseModel], what: str) -> InputError:
    kind, given, details = problem["type"], problem["input"], problem.get("ctx", {})
    subject = f"{what}: {place.path}" if place.path else what
    if kind in ("extra_forbidden", "invalid_key"):
        key, accepted = str(problem["loc"][-1]), _spellings_at(model, problem["loc"][:-1])
        owner = f"{what}: {place.parent_path}" if place.parent_path else what
        if key in accepted:
            names = " and ".join(f"'{name}'" for name in accepted if accepted[name] == accepted[key])
            return InputError(f"{owner}: {names} are names for one argument", place.key_origin, "Keep one.")
        return InputError(f"{owner}: unknown argument '{key}'", place.key_origin, did_you_mean(key, accepted))
    if kind == "missing":
        return InputError(f"{subject}: '{problem['loc'][-1]}' is required", place.origin, "Add it.")
    if kind == "union_tag_not_found":
        return InputError(f"{subject}: {details['discriminator']} is required", place.origin, "Add it.")
    if kind == "union_tag_invalid":
        key = details["discriminator"].strip("'")
        origin = place.value.value_origin(key) if isinstance(place.value, Map) else place.origin
        return _bad_choice(f"{subject}: {key}", details["tag"], details["expected_tags"], origin)
    if kind in ("literal_error", "enum"):
        return _bad_choice(subject, given, details["expected"], place.origin)
    if _is_wrong_type(problem) and (expected := _EXPECTED.get(kind.rpartition("_")[0])):
        remedy = "Put it in quotes." if expected == "text" and isinstance(given, int | float) else ""
        found = "" if kind.endswith("_parsing") else f", not {kind_of(given)}"
        return InputError(f"{subject} must be {expected}{found}", place.origin, remedy)
    reason = (
        str(details["error"]) if kind == "value_error" else problem["msg"].replace("Input should", "must")
    )
    return InputError(f"{subject}: {reason}", place.origin)


def _bad_choice(subject: str, given: object, expected: str, origin: Origin | None) -> InputError:
    choices = [choice.strip("'") for choice in re.split(r", | or ", expected)]
    word = source_text(given)
    shown = f"'{word}'" if isinstance(given, str | int | float) else kind_of(given)
    return InputError(f"{subject} cannot be {shown}", origin, did_you_mean(word, choices))


def _spellings_at(model: type[BaseModel], steps: Sequence[int | str]) -> dict[str, str]:
    models = list(_models_in(model))
    for step in steps:
        fields = [each.model_fields[spellings(each)[step]] for each in models if step in spellings(each)]
        inner = [found for field in fields for found in _models_in(field.annotation)]
        models = inner or [each for each in models if _is_called(each, step)] or models
    return {key: name for each in models for key, name in spellings(each).items()}


def _is_called(model: type[BaseModel], label: int | str) -> bool:
    """A union's member goes by the name of its class, or by the value of its discriminator."""
    return label == model.__name__ or any(
        label in get_args(f.annotation) for f in model.model_fields.values()
    )


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if get_args(annotation):
        for argument in get_args(annotation):
            yield from _models_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, pydantic.RootModel):
        yield from _models_in(annotation.model_fields["root"].annotation)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
