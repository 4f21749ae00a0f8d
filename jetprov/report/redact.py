"""Takes the secrets out of reports and progress, before anything prints, renders or stores them."""

import dataclasses
from functools import cache
from typing import Any, Literal, TypeVar, cast, get_origin

from pydantic import BaseModel

from jetprov.redaction import MASK, has_secrets, holds_secret, redact

T = TypeVar("T")

HIDDEN_DIFF = "hidden, since the text holds a secret\n"
# Words of jetprov's own and facts of the board, which programs compare and no template has a hand in.
_PUBLIC = {
    *("command", "module", "type", "rule", "rules", "severity", "facts", "groups", "shard"),
    *("run_id", "undone_run", "merged_runs", "first_seen", "last_seen", "origin"),
}


def conceal(report: T) -> T:
    """Changes a model in place, with all the models inside it, and returns it."""
    return cast(T, _concealed(report)) if has_secrets() else report


def _concealed(value: Any) -> Any:
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, BaseModel):
        fields = vars(value)
        for name in _free_fields(type(value)):
            # Most fields of most tasks are empty.
            if item := fields[name]:
                fields[name] = _field(name, item)
        return value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.replace(value, **{name: _field(name, item) for name, item in vars(value).items()})
    if isinstance(value, dict):
        return _entries(value)
    if isinstance(value, list | tuple):
        items = [_concealed(item) for item in value]
        # Whoever else holds the list of a report goes on holding the report's own.
        return value if all(new is old for new, old in zip(items, value, strict=True)) else items
    return value


def _field(name: str, value: Any) -> Any:
    if name in _PUBLIC:
        return value
    if name == "hosts" and isinstance(value, dict):
        for host in value.values():
            _concealed(host)
        return value
    if name == "diff" and isinstance(value, str):
        # All of it: the line that a new password replaces holds the old one, which nobody knows to mask.
        shown = (line[1:] for line in value.splitlines())
        return HIDDEN_DIFF if holds_secret(value) or any(map(holds_secret, shown)) else value
    return _concealed(_without_numbers(value) if name in ("before", "after") else value)


def _without_numbers(value: Any) -> Any:
    """A module may have made a number of a secret. Elsewhere, numbers are jetprov's own."""
    if isinstance(value, dict):
        return {key: _without_numbers(item) for key, item in value.items()}
    return (
        MASK if isinstance(value, int) and not isinstance(value, bool) and holds_secret(str(value)) else value
    )


def _entries(entries: dict[Any, Any]) -> dict[Any, Any]:
    """A loop's items are keys, and two that are masked must stay two."""
    result: dict[Any, Any] = {}
    for key, item in entries.items():
        name = redact(key) if isinstance(key, str) else key
        result[f"{name} ({len(result) + 1})" if name in result else name] = _concealed(item)
    return result


@cache
def _free_fields(model: type[BaseModel]) -> list[str]:
    return [name for name, field in model.model_fields.items() if get_origin(field.annotation) is not Literal]
