"""Decides whether someone else has changed what an undo step is about to replace. It changes nothing."""

from typing import Any, Callable, Dict, Iterable, List, NamedTuple, Optional, Set

from . import backups
from .common import Request

Record = Dict[str, Any]
Perform = Callable[[Request], Any]

_ATTRIBUTES = ("uid", "gid", "mode")
_CONTENT = ("kind", "target", "sha256")


class Conflict(NamedTuple):
    # What someone else has changed: paths, packages or units.
    subjects: List[str]
    # The step would destroy their work, so it must be left out.
    blocks: bool = True
    # The owner or mode that they have set. The step can run, and these stay.
    attributes: Optional[Dict[str, int]] = None


def _same(one: Optional[Record], other: Optional[Record], keys: Iterable[str] = _CONTENT) -> bool:
    return [one and one[key] for key in keys] == [other and other[key] for key in keys]


def answers(step: Request, perform: Perform) -> Dict[str, str]:
    """What the query of a watched step prints now, by subject."""
    subject = step["watch"]["subject"]
    text = perform(dict(step["watch"]["query"], user=step["user"]))["stdout"]
    if "{}" not in subject:
        return {subject: text}
    return {
        subject.replace("{}", line.split()[0]): line.strip() for line in text.splitlines() if line.strip()
    }


def old_file_was_edited(step: Request) -> bool:
    """The journal holds a hard link, so a program that has kept the old file open writes into it."""
    return "saved_as" in step and step["saved_as"] != backups.stamp(step["from"])


class Judge:
    """Judges the changes of one run, newest first, as each will find the board when its turn comes."""

    def __init__(self, perform: Perform) -> None:
        self._perform = perform
        # What later changes replaced, and where the journal keeps each.
        self._saved: Dict[str, Optional[str]] = {}
        # The paths and subjects that later changes cover, and the modules whose programs they undo with.
        self._covered: Set[str] = set()
        self._programs: Set[str] = set()
        # How later changes left the files whose owner or mode they set, by inode.
        self._retouched: Dict[int, Record] = {}

    def conflicts(self, entry: Record) -> Dict[int, Conflict]:
        """By the index of the undo step."""
        steps, at_rest = entry["undo"] or [], entry["state"] in ("applied", "undone")
        witnessed = [
            path
            for path in entry["witnesses"]
            if at_rest and path in entry["left_as"] and path not in self._covered
            if not _same(backups.fingerprint(self._place(path)), entry["left_as"][path])
        ]
        found = {}
        # The paths that the steps so far take care of, so that the folder around them need not.
        settled: Set[str] = set()
        for index, step in enumerate(steps):
            conflict = None
            if "watch" in step:
                conflict = self._of_watched(step, at_rest)
            elif "path" in step and not step.get("regenerated"):
                conflict = self._of_path(entry, step, at_rest, settled)
            if witnessed:
                conflict = Conflict(witnessed + (conflict.subjects if conflict else []))
            if conflict:
                found[index] = conflict
            elif step["verb"] == "restore":
                settled.add(step["path"])
        return found

    def assume_undone(self, entry: Record) -> None:
        for step in entry["undo"] or []:
            if step["verb"] == "restore":
                self._saved[step["path"]] = step["from"]
            elif step["verb"] == "run":
                self._programs.add(entry["module"])
                self._covered.update(step.get("left_as", ()))
        self._covered.update(entry["witnesses"])
        for path, inode in entry.get("inodes", {}).items():
            self._retouched.setdefault(inode, entry["left_as"][path])

    def _place(self, path: str) -> Optional[str]:
        """Where the file is now that `path` will hold once the later changes are undone."""
        above = path
        while above and above not in self._saved:
            above = above.rpartition("/")[0]
        if not above:
            return path
        saved = self._saved[above]
        return saved and saved + path[len(above) :]

    def _of_watched(self, step: Request, at_rest: bool) -> Optional[Conflict]:
        left, expected = step.get("left_as") if at_rest else None, step["watch"]["expected"]
        if left is None and not expected:
            return None
        changed = [
            subject
            for subject, text in answers(step, self._perform).items()
            if subject not in self._covered
            if (text not in expected if left is None else text != left.get(subject))
        ]
        return Conflict(changed) if changed else None

    def _of_path(self, entry: Record, step: Request, at_rest: bool, settled: Set[str]) -> Optional[Conflict]:
        path = backups.path_in(step)
        if path in self._covered:
            return None
        place = self._place(path)
        found, left = backups.fingerprint(place), entry["left_as"].get(path)
        is_restore, saved = step["verb"] == "restore", step.get("from")
        if is_restore and place and found and found["kind"] == "directory":
            return self._of_folder(entry, step, place, settled)
        if path not in entry["left_as"]:
            # The change was cut short, so only the content that it meant to write is known.
            is_ours = not found or step.get("intended") is None or found["sha256"] in (None, step["intended"])
            return None if is_ours or _same(found, backups.fingerprint(saved)) else Conflict([path])
        if not _same(found, left):
            if is_restore and (_same(found, backups.fingerprint(saved)) or not (found or at_rest)):
                return None
            # Putting back an owner or mode leaves the new content alone.
            if step["verb"] != "attributes" or not _same(found, left, ["kind"]):
                return Conflict([path])
        theirs = self._their_attributes(found, left) if at_rest and place == path else {}
        if theirs and _same(found, self._retouched.get(backups.inode(path)), _ATTRIBUTES):
            theirs = {}
        has_changed = theirs or old_file_was_edited(step) or not _same(found, left)
        return Conflict([path], False, theirs) if has_changed else None

    @staticmethod
    def _their_attributes(found: Optional[Record], left: Optional[Record]) -> Dict[str, int]:
        return {key: found[key] for key in _ATTRIBUTES if found[key] != left[key]} if found and left else {}

    def _of_folder(self, entry: Record, step: Request, place: str, settled: Set[str]) -> Optional[Conflict]:
        """A new folder is removed only if it is empty, unless the step takes its contents too."""
        path = step["path"]
        if step["from"]:
            ours = backups.listing(step["from"])
        elif step["with_contents"] and entry["module"] not in self._programs:
            ours = step.get("contents", {})
        else:
            return None
        theirs = [
            path + name
            for name, stamp in backups.listing(place).items()
            if stamp != ours.get(name) and path + name not in settled
            if self._place(path + name) == place + name
        ]
        return Conflict(sorted(theirs)[:3]) if theirs else None
