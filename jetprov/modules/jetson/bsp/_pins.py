"""The steps that freeze packages where they are, or let them go: apt preferences and holds together."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from jetprov.jetson import pins
from jetprov.jetson.pins import Pin, PinFile
from jetprov.modules.contract import Change
from jetprov.modules.util.apt_runner import with_locks
from jetprov.modules.util.file_plan import PUBLIC_FILE, PUBLIC_FOLDER, Placement, Seen
from jetprov.remote.content import Content
from jetprov.remote.steps import Step

# An undo passes over packages that have gone since, and needs no lock when there is nothing to undo.
_MARK = r"""
verb=$1
shift
[ "$verb" = hold ] && unlike='[^h]' || unlike=h
names=$(dpkg-query -W -f='${db:Status-Abbrev}${Package}\n' "$@" 2>/dev/null | sed -n "s/^$unlike[^nc].//p")
[ -z "$names" ] || patiently apt-mark "$verb" $names
"""


@dataclass(frozen=True)
class Pinned:
    """The pins and holds that a board has."""

    files: Mapping[str, PinFile]
    seen: Seen
    held: Collection[str]

    @property
    def held_by_others(self) -> set[str]:
        ours = {name for file in self.files.values() for name in file.members - file.held_by_others}
        return set(self.held) - ours


def pinning(
    wanted: Sequence[Pin], lifted: Sequence[str], board: Pinned, present: Collection[str], patience: int
) -> Change:
    """`present` are the packages that can be held now; `wanted` may describe the board after a move."""
    placement = Placement(board.seen)
    before: dict[str, object] = {}
    after: dict[str, object] = {}
    members = {path: file.members for path, file in board.files.items()}
    for pin in wanted:
        before[pin.subject] = after[pin.subject] = "not installed"
        if pin.members:
            path = pins.path_of(pin.subject)
            members[path] = frozenset(member.name for member in pin.members)
            placement.folder(pins.FOLDER, PUBLIC_FOLDER)
            placement.file(path, Content.of(pin.preferences(board.held_by_others)), PUBLIC_FILE)
            frozen = path not in placement.after and members[path] <= set(board.held)
            before[pin.subject] = f"{pin.found}, {'pinned' if frozen else 'not pinned'}"
            after[pin.subject] = f"{pin.found}, pinned"
    for subject in lifted:
        path = pins.path_of(subject)
        was_pinned = members.pop(path, None) or any(subject in file.members for file in board.files.values())
        before[subject], after[subject] = "pinned" if was_pinned else pins.UNPINNED, pins.UNPINNED
        placement.absent(path)

    declared = {member.name for pin in wanted for member in pin.members}
    hold = sorted(declared.intersection(present).difference(board.held))
    release = sorted(set(board.held).difference(board.held_by_others, *members.values()))
    # The files say which holds are ours, so they are written before a hold and removed after a release.
    steps, undo = placement.steps, placement.undo
    if release:
        steps.insert(0, _mark("unhold", release, patience))
        undo.append(_mark("hold", release, patience))
    if hold:
        steps.append(_mark("hold", hold, patience))
        undo.insert(0, _mark("unhold", hold, patience))
    return Change(before, after, steps, undo, touches_inference=False)


def _mark(verb: str, names: Sequence[str], patience: int) -> Step:
    return with_locks(_MARK, [verb, *names], patience, f"apt-mark {verb}")
