"""`dpkg_selections`: holds, and dpkg's other marks."""

from dataclasses import replace
from typing import Literal

from pydantic import Field

from jetprov.errors import JetprovError, UnreadableOutput
from jetprov.facts.packages import PinSurvey
from jetprov.jetson.packages import NAME
from jetprov.modules.contract import Change, MissingPrerequisite, Module, Situation
from jetprov.modules.util.apt_runner import LockArguments, with_locks
from jetprov.modules.util.config_file import switch, together
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Query
from jetprov.remote.steps import Run, Watched

_SELECT = 'await_locks && echo "$1 $2" | dpkg --set-selections'


class SelectionArguments(LockArguments):
    name: str = Field(pattern=rf"^{NAME}(:[a-z0-9]+)?$", description="One package.")
    selection: Literal["install", "hold", "deinstall", "purge"] = Field(description="Its mark.")


class DpkgSelections(Module[SelectionArguments, str]):
    """Holds or releases a package. It refuses to release one that jetprov has pinned."""

    name = "dpkg_selections"
    Arguments = SelectionArguments

    def observe(self, board: Reader, situation: Situation) -> str:
        name = self.arguments.name
        pins = PinSurvey(board)
        listing = board.get(Query(["dpkg", "--get-selections", name])).answer("dpkg")
        words = listing.split()
        if not words:
            raise MissingPrerequisite(f"dpkg knows no package '{name}'", "Install it first.")
        if len(words) % 2:
            raise UnreadableOutput("dpkg's selections", listing)
        pinned = any(name.partition(":")[0] in file.members for file in pins.files().values())
        if pinned and self.arguments.selection != "hold":
            raise JetprovError(
                f"this would release the pinned package {name}",
                "Lift a pin by declaring 'unpinned', in jetson_l4t or jetson_packages.",
            )
        return words[1]

    def diff(self, state: str, situation: Situation) -> Change:
        wanted, change = self.arguments.selection, Change()
        if state != wanted:
            name = self.arguments.name
            undo = Watched(
                self._select(state), f"the selection of {name}", Query(["dpkg", "--get-selections", name])
            )
            change = switch("selection", state, wanted, self._select(wanted), undo)
        change = together(change, name=self.arguments.name, touches_inference=False)
        return replace(change, result={"before": state, "after": wanted})

    def _select(self, selection: str) -> Run:
        wanted = self.arguments
        return with_locks(_SELECT, [wanted.name, selection], wanted.lock_timeout, "dpkg --set-selections")
