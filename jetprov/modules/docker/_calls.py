"""Calls of the Docker programs in `onboard/`. Their arguments travel on standard input."""

import inspect
import json
from dataclasses import dataclass, replace
from importlib import import_module
from typing import TypeVar

from jetprov.errors import JetprovError
from jetprov.modules.contract import MissingPrerequisite, Situation
from jetprov.modules.util.board_scripts import Errand, understood
from jetprov.remote.reader import Reader
from jetprov.remote.reads import SLOW_SECONDS
from jetprov.remote.steps import Run

T = TypeVar("T")

_API = "jetprov.facts.onboard.docker_api"
_NEEDS = {"docker_survey": ["docker_changes"], "docker_daemon": ["docker_changes"]}


@dataclass(frozen=True)
class DockerCall(Errand):
    @property
    def stdin(self) -> str:
        file, function = self.function.split(".")
        modules = [_API, *(f"jetprov.modules.onboard.{name}" for name in (*_NEEDS.get(file, ()), file))]
        sources = [(module, inspect.getsource(import_module(module))) for module in modules]
        return json.dumps({"sources": sources, "function": function, "arguments": self.arguments})


def step(situation: Situation, doing: str, function: str, *arguments: object) -> Run:
    """`doing` names the step in an error, as in "starting app"."""
    call = DockerCall(
        function, arguments, doing, None, situation.environment, situation.timeout or SLOW_SECONDS
    )
    return replace(call.step(check=True), label=doing)


def survey(board: Reader, situation: Situation, kind: type[T], function: str, *arguments: object) -> T:
    call = DockerCall(
        "docker_survey.look", [function, *arguments], "ask Docker", None, situation.environment, SLOW_SECONDS
    )
    answer = understood(dict[str, object], board.get(call), "Docker's answer")
    if "unavailable" in answer:
        raise MissingPrerequisite(*understood(tuple[str, str], answer["unavailable"], "Docker's answer"))
    try:
        return understood(kind, answer.get("found"), "Docker's answer")
    except JetprovError:
        # Not quoted, since it holds the environment of containers.
        raise JetprovError(f"cannot understand what Docker says of the {function}") from None
