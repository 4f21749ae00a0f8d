"""`alternatives`: which of several programs a common name leads to."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from pydantic import AliasChoices, Field

from jetprov.argument_types import AbsolutePath
from jetprov.errors import JetprovError, UnreadableOutput
from jetprov.modules.contract import Change, MissingPrerequisite, Module, Situation
from jetprov.modules.util.config_file import Name, shell
from jetprov.parsing.arguments import Arguments
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Query, Stat
from jetprov.remote.steps import Restore, Run, Step

_USUAL_PRIORITY = 50
_NO_SUCH_NAME = 2
_IF_KNOWN = '! update-alternatives --list "$1" >/dev/null 2>&1 || update-alternatives --remove "$@"'


class Follower(Arguments):
    name: Name = Field(description="Its name.")
    link: AbsolutePath = Field(description="Its link.")
    path: AbsolutePath = Field(description="What that leads to.")


class AlternativesArguments(Arguments):
    name: Name = Field(description="The common name.")
    path: AbsolutePath = Field(description="The program.")
    link: AbsolutePath | None = Field(None, description="The link that users call. A new name needs it.")
    priority: int | None = Field(None, description="Its rank in automatic mode. A new one gets 50.")
    state: Literal["selected", "present", "auto", "absent"] = Field(
        "selected", description="`present` only offers it; `auto` then lets the highest rank win."
    )
    subcommands: list[Follower] | None = Field(
        None,
        validation_alias=AliasChoices("subcommands", "slaves"),
        description="Links that follow this one.",
    )


@dataclass(frozen=True)
class Offer:
    priority: int
    # Link and path, by name.
    followers: Mapping[str, tuple[str, str]]


@dataclass(frozen=True)
class Choice:
    link: str | None = None
    manual: bool = False
    selected: str | None = None
    offers: Mapping[str, Offer] = field(default_factory=dict)


def parse_choice(text: str) -> Choice:
    """From `update-alternatives --query`."""
    try:
        (head, links), *rest = (
            (dict(re.findall(r"^(\w+): (.*)", block, re.M)), dict(re.findall(r"^ (\S+) (.*)", block, re.M)))
            for block in text.strip().split("\n\n")
        )
        offers = {
            fields["Alternative"]: Offer(
                int(fields["Priority"]), {name: (links[name], path) for name, path in paths.items()}
            )
            for fields, paths in rest
        }
        return Choice(head["Link"], head["Status"] == "manual", head["Value"], offers)
    except (KeyError, ValueError):
        raise UnreadableOutput("update-alternatives", text) from None


class Alternatives(Module[AlternativesArguments, Choice]):
    """Offers a program under a common name, and selects it."""

    name = "alternatives"
    Arguments = AlternativesArguments

    def observe(self, board: Reader, situation: Situation) -> Choice:
        wanted = self.arguments
        program = board.ask(Stat(wanted.path, follow=True))
        outcome = board.get(Query(["update-alternatives", "--query", wanted.name]))
        if not program.value and wanted.state != "absent":
            raise MissingPrerequisite(f"{wanted.path} does not exist", "Install it first.")
        text = outcome.answer("update-alternatives", (0, _NO_SUCH_NAME))
        return parse_choice(text) if outcome.ok else Choice()

    def diff(self, state: Choice, situation: Situation) -> Change:
        wanted, name, path = self.arguments, self.arguments.name, self.arguments.path
        old = state.offers.get(path)
        new = None if wanted.state == "absent" else self._offer(old)
        steps: list[Step] = []
        undo: list[Step] = []
        if new != old:
            steps.append(self._offering(wanted.link or state.link, new))
            undo.append(self._offering(state.link, old))
            # A new name takes over the link that was there, such as /usr/bin/python3.
            if new and wanted.link and not state.offers:
                undo += map(Restore, [wanted.link, *(link for link, _ in new.followers.values())])
        found = state.selected if state.manual else "auto"
        selected = found
        if wanted.state == "selected" and state.selected != path:
            selected = path
        elif wanted.state == "auto":
            selected = "auto"
        if selected != found:
            steps.append(self._selecting(selected))
        if state.offers:
            undo.append(self._selecting(found))
        before = {"name": name, "priority": old and old.priority, "selected": found}
        return Change(
            before, {"name": name, "priority": new and new.priority, "selected": selected}, steps, undo
        )

    def _offer(self, old: Offer | None) -> Offer:
        wanted, old = self.arguments, old or Offer(_USUAL_PRIORITY, {})
        followers = {each.name: (each.link, each.path) for each in wanted.subcommands or ()}
        return Offer(old.priority if wanted.priority is None else wanted.priority, followers or old.followers)

    def _offering(self, link: str | None, offer: Offer | None) -> Run:
        name, path = self.arguments.name, self.arguments.path
        if offer is None:
            return shell(_IF_KNOWN, name, path, label="update-alternatives --remove")
        if link is None:
            raise JetprovError(f"the board has no alternatives for '{name}' yet", "Give 'link'.")
        followers = [word for key, (at, to) in offer.followers.items() for word in ("--slave", at, key, to)]
        return Run(["update-alternatives", "--install", link, name, path, str(offer.priority), *followers])

    def _selecting(self, path: str | None) -> Run:
        words = (
            ["--auto", self.arguments.name] if path == "auto" else ["--set", self.arguments.name, str(path)]
        )
        return Run(["update-alternatives", *words])
