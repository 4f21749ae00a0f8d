"""`group`: a group of users."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

from pydantic import Field

from jetprov.facts.accounts import Entries, GroupEntry, parse_group
from jetprov.modules.contract import Change, Module, Situation
from jetprov.modules.util.config_file import Name, shell, switch, together
from jetprov.modules.util.lockout_checks import SUDO_GROUPS, out_of_group
from jetprov.parsing.arguments import Arguments
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Outcome
from jetprov.remote.steps import Run

_IF_THERE = '! getent group "$1" >/dev/null || groupdel "$1"'
_BACK = 'getent group "$1" >/dev/null || { groupadd -o -g "$2" "$1" && gpasswd -M "$3" "$1"; }'


class GroupArguments(Arguments):
    name: Name = Field(description="The group.")
    state: Literal["present", "absent"] = Field("present", description="Whether it exists.")
    gid: int | None = Field(None, ge=0, description="Its id.")
    system: bool = Field(False, description="A new group takes an id from the system's range.")
    non_unique: bool = Field(False, description="`gid` may be another group's too.")
    force: bool = Field(False, description="Remove it even if it is a user's primary group.")


def bringing_back(group: GroupEntry) -> Run:
    return shell(_BACK, group.name, str(group.gid), ",".join(group.members), label="groupadd")


class Group(Module[GroupArguments, GroupEntry | None]):
    """Adds or removes a group, or changes its id."""

    name = "group"
    Arguments = GroupArguments

    def observe(self, board: Reader, situation: Situation) -> GroupEntry | None:
        return next(map(parse_group, Entries(board, "group", self.arguments.name).lines()), None)

    def diff(self, state: GroupEntry | None, situation: Situation) -> Change:
        wanted, name, change = self.arguments, self.arguments.name, Change()
        flags = [] if wanted.gid is None else ["-g", str(wanted.gid), *["-o"] * wanted.non_unique]
        if wanted.state == "absent" and state:
            if name in SUDO_GROUPS and situation.login in set(state.members) - {"root"}:
                raise out_of_group(situation.login, name, "Log in as another user.")
            remove = Run(["groupdel", *["-f"] * wanted.force, name])
            change = switch("state", "present", "absent", remove, bringing_back(state))
        elif wanted.state == "present" and not state:
            add = Run(["groupadd", *flags, *["-r"] * wanted.system, name])
            change = switch("state", "absent", "present", add, shell(_IF_THERE, name, label="groupdel"))
            change = replace(change, steps=[add, Run(["getent", "group", name])])
        elif state and wanted.gid not in (None, state.gid):
            undo = Run(["groupmod", "-o", "-g", str(state.gid), name])
            change = switch("gid", state.gid, wanted.gid, Run(["groupmod", *flags, name]), undo)
        gid = state.gid if state and wanted.gid is None else wanted.gid
        result = {"name": name, "state": wanted.state, "system": wanted.system, "gid": gid}
        # A group that exists may be the one that opens the GPU to a workload.
        return replace(together(change, name=name, touches_inference=bool(state)), result=result)

    def conclude(self, outcomes: Sequence[Outcome]) -> Mapping[str, object]:
        return {"gid": parse_group(outcomes[1].stdout).gid} if len(outcomes) > 1 else {}
