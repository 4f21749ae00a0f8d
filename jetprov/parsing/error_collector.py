"""Helpers for reporting every mistake in the input at once."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from jetprov.errors import InputError, InputErrors, Origin, did_you_mean
from jetprov.parsing.values import Map, kind_of, origin_of


class Mistakes:
    def __init__(self) -> None:
        self._errors: list[InputError] = []

    def __len__(self) -> int:
        return len(self._errors)

    def add(self, error: InputError) -> None:
        self._errors.append(error)

    @contextmanager
    def collect(self) -> Iterator[None]:
        """Notes an InputError of the body, and carries on after it."""
        try:
            yield
        except InputError as error:
            self.add(error)

    def raise_any(self) -> None:
        if self._errors:
            raise InputErrors(self._errors)


def suggest(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    """Like did_you_mean, for choices that are too many to list."""
    remedy = did_you_mean(word, choices)
    return remedy if remedy.startswith("Did you mean") else otherwise


def not_supported(what: str, origin: Origin | None, remedy: str = "") -> InputError:
    return InputError(f"{what} is not supported yet", origin, remedy)


def expect_mapping(value: object, what: str, origin: Origin | None) -> Map:
    """The value as a Map; one that was left empty has no entries."""
    if isinstance(value, Map):
        return value
    if value is None:
        return Map(origin=origin)
    raise InputError(
        f"{what} must be a mapping, not {kind_of(value)}",
        origin_of(value) or origin,
        "Write one `name: value` a line, with a space after the colon and no dash in front.",
    )
