"""A board's answers as a file: a person can read it before sharing it, and it can stand in for the board."""

import base64
import json
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from jetprov.errors import InputError, Origin, excerpt
from jetprov.remote.reader import Exchange, Reader
from jetprov.remote.session import Answer, Request
from jetprov.selftest.examination import NOT_RECORDED, Check, examine
from jetprov.selftest.owner_assumptions import PRIVATE

LARGEST = 16 << 20
# What makes a question the same one. A program's input is left out: it is the source of a probe.
_ASKED = ("verb", "path", "pattern", "name", "argv", "follow", "digest")


class Entry(BaseModel):
    question: dict[str, Any]
    # A file's content is text here, with one character for each byte.
    answer: dict[str, Any]


class Bundle(BaseModel):
    format: Literal[1] = 1
    jetprov: str
    is_root: bool
    # What the entries showed to the jetprov that saved them, and the outcomes of the private assumptions.
    checks: list[Check] = []
    entries: list[Entry]

    def replay(self) -> list[Check]:
        answers = {_key(entry.question): entry.answer for entry in self.entries}

        def answer(request: Request) -> Answer:
            key = _key(_question(request))
            return _recoded(request, answers.get(key, {"error": f"{NOT_RECORDED} {excerpt(key)}"}), _encoded)

        checks = examine(Reader(lambda requests: list(map(answer, requests)), None), self.is_root)
        saved = {check.assumption: check for check in self.checks}
        if any(check.assumption not in saved for check in checks):
            # An earlier jetprov asked other questions. Where an answer is missing, its own outcome stands.
            outcomes = (saved.get(one.assumption) if NOT_RECORDED in one.detail else one for one in checks)
            checks = [one for one in outcomes if one]
        return checks + [check for check in self.checks if check.assumption in PRIVATE]


class Recorder:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._entries: dict[str, Entry] = {}

    def __call__(self, requests: Sequence[Request]) -> list[Answer]:
        answers = self._exchange(requests)
        for request, answer in zip(requests, answers, strict=True):
            entry = Entry(question=_question(request), answer=_recoded(request, answer, _decoded))
            self._entries[_key(entry.question)] = entry
        return answers

    def bundle(self, scrub: Callable[[str], str], is_root: bool, live: Sequence[Check]) -> Bundle:
        entries = [
            Entry(question=_scrubbed_question(entry.question, scrub), answer=_scrubbed(entry.answer, scrub))
            for entry in self._entries.values()
        ]
        outcomes = [_outcome(check) for check in live if check.assumption in PRIVATE]
        bundle = Bundle(jetprov=version("jetprov"), is_root=is_root, checks=outcomes, entries=entries)
        return bundle.model_copy(update={"checks": bundle.replay()})


def load_bundle(path: Path) -> Bundle:
    origin = Origin(str(path))
    try:
        if path.stat().st_size > LARGEST:
            raise InputError(f"a bundle has at most {LARGEST >> 20} MiB", origin)
        return Bundle.model_validate(json.loads(path.read_bytes()))
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", origin) from None
    except (ValueError, ValidationError, RecursionError):
        remedy = "Give a file that 'jetprov selftest' saved. If a newer jetprov saved it, upgrade."
        raise InputError("this is not a bundle that this jetprov can read", origin, remedy) from None


def _outcome(check: Check) -> Check:
    """The words of a failure may quote the board."""
    withheld = {"detail": "the reason was shown when the bundle was saved"}
    return check.model_copy(update=withheld) if check.status == "broken" else check


def _question(request: Request) -> dict[str, Any]:
    return {key: request[key] for key in _ASKED if key in request}


def _key(question: dict[str, Any]) -> str:
    return json.dumps(question, sort_keys=True)


def _decoded(value: str) -> str:
    return base64.b64decode(value).decode("latin-1")


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode("latin-1", "replace")).decode("ascii")


def _recoded(request: Request, answer: Answer, recode: Callable[[str], str]) -> Answer:
    has_content = request["verb"] == "read" and isinstance(answer.get("value"), str)
    return {**answer, "value": recode(answer["value"])} if has_content else answer


def _scrubbed_question(question: dict[str, Any], scrub: Callable[[str], str]) -> dict[str, Any]:
    """Only a path can have come from the board. The rest is jetprov's own, and must match at a replay."""
    return {**question, "path": scrub(question["path"])} if "path" in question else question


def _scrubbed(value: Any, scrub: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _scrubbed(inner, scrub) for key, inner in value.items()}
    if isinstance(value, list):
        return [_scrubbed(inner, scrub) for inner in value]
    return scrub(value) if isinstance(value, str) else value
